package kahadb

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/takeover"
)

const (
	// followInterval is how often a slave reads on, and so about how much a takeover has to replay.
	followInterval = 20 * time.Millisecond
	// retryInterval follows a failure to follow or to open.
	retryInterval = time.Second
)

// New returns the Adapter for a directory that master and slaves share. The locker must include the
// lock on the directory's own lock file.
func New(options Options, locker lock.Locker) persistence.Adapter { return &adapter{options, locker} }

type adapter struct {
	options Options
	locker  lock.Locker
}

// Acquire implements persistence.Adapter. It follows the journal while it waits for the lock.
func (a *adapter) Acquire(ctx context.Context) (persistence.Store, lock.Term, error) {
	if err := a.options.Validate(); err != nil {
		return nil, nil, err
	}
	// A slave that could never take over says so while ActiveMQ still serves. Any other error may
	// come from reading beside a master.
	if a.options.activeMQWroteLast() {
		if err := takeover.Check(a.options.Takeover()); takeover.Unsupported(err) {
			return nil, nil, err
		}
	}
	follower := NewFollower(a.options)
	for reported := ""; ; {
		term, err := a.await(ctx, follower)
		if err != nil {
			return nil, nil, err
		}
		follower.interrupted = ctx.Err
		store, err := follower.Open(term, nil)
		if err == nil {
			return store, term, nil
		}
		if err = errors.Join(err, term.Release()); ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		if Incurable(err) {
			return nil, nil, err
		}
		if err.Error() != reported {
			reported = err.Error()
			follower.log.Error("cannot open the store; the lock is free for another node, and this one keeps trying", "error", err)
		}
		if !pause(ctx, retryInterval) {
			return nil, nil, ctx.Err()
		}
	}
}

// Incurable reports whether an error of Open is one that trying again cannot cure. A disk that is
// full, read-only or failing may recover.
func Incurable(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	ofTheDisk := isFull(err) || errno == syscall.EROFS || errno == syscall.EIO || errno == syscall.ESTALE
	return refused && !ofTheDisk && !errors.Is(err, lock.ErrLost) ||
		errors.Is(err, ErrDamaged) || errors.Is(err, journal.ErrVersion) || errors.Is(err, fs.ErrPermission)
}

// pause reports whether the time has passed before ctx ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

func (a *adapter) await(ctx context.Context, follower *Follower) (lock.Term, error) {
	waiting, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		follower.follow(waiting)
	}()
	term, err := a.locker.Acquire(ctx)
	stop()
	<-stopped
	return term, err
}

// follow keeps catching up, except while ActiveMQ is master. An error is only logged: a master may
// cause it in passing, and if it lasts, Open meets it again.
func (f *Follower) follow(ctx context.Context) {
	f.interrupted = ctx.Err
	for interval := followInterval; pause(ctx, interval); {
		interval = followInterval
		if f.options.activeMQWroteLast() {
			f.replay, interval = replay{}, retryInterval
			continue
		}
		err := f.CatchUp()
		if _, stale := errors.AsType[*staleError](err); err == nil || stale || errors.Is(err, errInterrupted) {
			continue
		}
		level := hclog.Debug
		if Incurable(err) && !f.warned {
			level, f.warned = hclog.Warn, true
		}
		f.log.Log(level, "cannot follow the journal", "error", err)
		interval = retryInterval
	}
}
