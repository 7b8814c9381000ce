package file

import (
	"context"
	"errors"
	"os"
	"sync"

	"baton/lock"
)

// Beneath returns a locker for shared files where another locker elects. An epoch cannot fence
// files, so the winner also takes the file lock, and waits while a frozen master still has it.
//
// If the other locker is a lock.Elector, a slave evicts a master whose file lock has come free,
// and so need not wait for a lease or a session to run out.
func Beneath(elector lock.Locker, options Options) lock.Locker {
	options.FailIfLocked, options.AcquireSleepInterval = false, 0
	return &beneath{elector: elector, file: New(options)}
}

type beneath struct {
	elector lock.Locker
	file    *Locker
}

// Acquire implements lock.Locker.
func (b *beneath) Acquire(ctx context.Context) (lock.Term, error) {
	for waited := false; ; waited = true {
		elected, err := b.elect(ctx)
		if err != nil {
			return nil, err
		}
		during, stop := lock.During(ctx, elected)
		held, err := b.file.acquire(during, elected.Epoch())
		stop()
		if err == nil {
			release := func() error { return errors.Join(held.Release(), elected.Release()) }
			return lock.NewTenure(elected.Epoch(), waited || elected.Waited() || held.Waited(), release, elected, held), nil
		}
		_ = elected.Release()
		if ctx.Err() != nil || !errors.Is(err, context.Canceled) {
			return nil, err
		}
	}
}

// elect waits for the elector's lock, looking out for the hint meanwhile.
func (b *beneath) elect(ctx context.Context) (lock.Term, error) {
	if elector, ok := b.elector.(lock.Elector); ok {
		watching, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		watcher.Go(func() { b.evictWhenFreed(watching, elector) })
		defer watcher.Wait()
		defer stop()
	}
	return b.elector.Acquire(ctx)
}

// evictWhenFreed evicts a term that it has seen to hold the file lock and then to hold it no more.
// A free lock alone proves nothing: on a mount whose locks are local to each host it is always free.
func (b *beneath) evictWhenFreed(ctx context.Context, elector lock.Elector) {
	var holder uint64
	for ; ctx.Err() == nil; _ = lock.Sleep(ctx, pollInterval) {
		elected, taken, err := probe(b.file.path)
		switch {
		case err != nil:
		case taken:
			holder = elected
		case holder != 0 && holder == elected && elector.Evict(ctx, holder) == nil:
			b.file.options.Logger.Info("the master has let go of the lock file", "epoch", holder)
			holder = 0
		}
	}
}

// probe returns the elector's epoch in the lock file and whether the lock was taken after that was read.
func probe(path string) (elected uint64, taken bool, err error) {
	opened, err := os.Open(path)
	if err != nil {
		return 0, false, err
	}
	defer opened.Close()
	handle := lockFile{opened}
	found, err := handle.readStamp()
	if err != nil {
		return 0, false, err
	}
	taken, err = handle.taken()
	return found.Elected, taken, err
}
