// Package file elects the master by a lock on a file in a shared directory: ActiveMQ's
// shared-file-locker. Baton and ActiveMQ exclude each other through it.
package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
)

const (
	// pollInterval is how often a slave tries the lock. A blocking fcntl lost to polling: it cannot
	// be cancelled, it would wait on a file that has been replaced, and NFS backs it off for seconds.
	pollInterval = 10 * time.Millisecond
	// watchInterval is how often an idle master looks whether it still has the lock.
	watchInterval = 250 * time.Millisecond
	// hangPatience is how long a master bears with a silent file system. It is within the usual NFS lease.
	hangPatience = 30 * time.Second
)

// Options configures a Locker.
type Options struct {
	// Directory holds the file named "lock". It is created if need be.
	Directory string
	// FailIfLocked makes Acquire fail with lock.ErrLocked where it would wait.
	FailIfLocked bool
	// AcquireSleepInterval is lockAcquireSleepInterval. With 0 a slave notices a free lock at once.
	AcquireSleepInterval time.Duration
	// KeepAlivePeriod is lockKeepAlivePeriod. If it is set, a master also steps down when the file's
	// time changes, and a slave gives an ActiveMQ master that long to notice that it has lost.
	KeepAlivePeriod time.Duration
	Logger          hclog.Logger
}

// DefaultOptions returns the options of a shared-file-locker with no attributes.
func DefaultOptions() Options { return Options{Logger: hclog.NewNullLogger()} }

// Locker is the shared-file locker.
type Locker struct {
	options Options
	path    string
	// epoch is the highest seen, which keeps epochs rising when somebody deletes the file.
	epoch uint64
	fileSystem
}

// New returns a Locker. It touches nothing until Acquire.
func New(options Options) *Locker {
	if options.AcquireSleepInterval <= 0 {
		options.AcquireSleepInterval = pollInterval
	}
	return &Locker{options: options, path: filepath.Join(options.Directory, "lock"), fileSystem: fileSystem{os.Stat, hangPatience}}
}

// Acquire implements lock.Locker.
func (l *Locker) Acquire(ctx context.Context) (lock.Term, error) { return l.acquire(ctx, 0) }

// acquire waits for the lock and notes in the file the elector's epoch, if there is one.
func (l *Locker) acquire(ctx context.Context, elected uint64) (lock.Term, error) {
	notice := lock.Notice{Logger: l.options.Logger}
	waited := false
	for ctx.Err() == nil {
		won, err := l.try(ctx, elected, waited)
		switch {
		case err == nil:
			return won, nil
		case errors.Is(err, errTaken) && l.options.FailIfLocked:
			return nil, fmt.Errorf("%s: %w", l.path, lock.ErrLocked)
		case errors.Is(err, errTaken):
			waited = true
			notice.Log(hclog.Info, "slave: waiting for another broker to free the lock file", "file", l.path)
		case incurable(err):
			return nil, fmt.Errorf("cannot lock %s, which must be writable and on a file system with POSIX locks: %w", l.path, err)
		case ctx.Err() == nil:
			notice.Log(hclog.Warn, "slave: waiting for the lock file to become usable", "file", l.path, "error", err)
		}
		_ = lock.Sleep(ctx, l.options.AcquireSleepInterval)
	}
	return nil, ctx.Err()
}

// try makes one attempt at the lock.
func (l *Locker) try(ctx context.Context, elected uint64, waited bool) (*term, error) {
	handle, err := openLockFile(l.path)
	if err != nil {
		return nil, err
	}
	won, err := l.claim(handle, elected, waited)
	if err != nil {
		_ = handle.release()
		return nil, err
	}
	if waited && !won.followsBaton && l.options.KeepAlivePeriod > 0 {
		l.options.Logger.Info("won the lock file; waiting one lockKeepAlivePeriod for the old master to stop", "period", l.options.KeepAlivePeriod)
		err = lock.Sleep(ctx, l.options.KeepAlivePeriod)
	}
	if err = errors.Join(err, won.Check()); err != nil {
		_ = won.Release()
		return nil, err
	}
	go won.watch()
	return won, nil
}

// claim locks the open file and stamps it.
func (l *Locker) claim(handle lockFile, elected uint64, waited bool) (*term, error) {
	lockErr := handle.tryLock()
	previous, err := handle.readStamp()
	l.epoch = max(l.epoch, previous.Epoch)
	if err = errors.Join(lockErr, err); err != nil {
		return nil, err
	}
	l.epoch++
	mine := newStamp(l.epoch, elected)
	if err := handle.writeStamp(mine); err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, err
	}
	return &term{
		Tenure:       lock.NewTenure(l.epoch, waited, handle.release),
		handle:       handle,
		info:         info,
		stamp:        mine,
		checkTime:    l.options.KeepAlivePeriod > 0,
		followsBaton: previous.byBaton(),
		fileSystem:   l.fileSystem,
	}, nil
}
