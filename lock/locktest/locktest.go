// Package locktest holds every locker to the contracts of package lock.
package locktest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"baton/lock"
)

const (
	// Patience bounds the wait for anything that must happen.
	Patience = 30 * time.Second
	// glance is how long a test watches for something that must not happen.
	glance = 300 * time.Millisecond
)

// Group is one fresh lock.
type Group struct {
	// NewLocker returns the locker of one more node.
	NewLocker func() lock.Locker
	// Break takes the lock from its holder from outside, as an operator or an outage would.
	Break func()
}

// Run tests a locker, calling newGroup for each case. A lock.Elector or lock.Coordinator is held
// to those contracts too.
func Run(t *testing.T, newGroup func(t *testing.T) Group) {
	run := func(name string, test func(*testing.T, Group)) {
		t.Run(name, func(t *testing.T) { test(t, newGroup(t)) })
	}
	run("a slave waits until the master releases", handOver)
	run("release ends the term", releaseEndsTerm)
	run("cancelling ends the wait and leaves no claim", cancelWait)
	run("the term outlives its context", outliveContext)
	run("a broken lock ends the term", brokenLock)
	run("contenders take turns with rising epochs", takeTurns)
	sample := newGroup(t).NewLocker()
	if _, ok := sample.(lock.Elector); ok {
		run("evict ends only the term it names", evict)
	}
	if _, ok := sample.(lock.Coordinator); ok {
		run("the record swaps by version", swapByVersion)
		run("racing swaps lose no update", racingSwaps)
	}
}

// Attempt is an Acquire under way.
type Attempt struct {
	cancel context.CancelFunc
	done   chan struct{}
	term   lock.Term
	err    error
}

// Start calls Acquire in the background. The end of the test cancels it or releases its term.
func Start(t *testing.T, locker lock.Locker) *Attempt {
	ctx, cancel := context.WithCancel(context.Background())
	attempt := &Attempt{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(attempt.done)
		attempt.term, attempt.err = locker.Acquire(ctx)
	}()
	t.Cleanup(func() {
		cancel()
		if <-attempt.done; attempt.err == nil {
			_ = attempt.term.Release()
		}
	})
	return attempt
}

// Wins returns the term once it is won.
func (a *Attempt) Wins(t *testing.T) lock.Term {
	t.Helper()
	await(t, a.done, "Acquire to win")
	must(t, a.err)
	return a.term
}

// Fails returns the error of Acquire.
func (a *Attempt) Fails(t *testing.T) error {
	t.Helper()
	if await(t, a.done, "Acquire to fail"); a.err == nil {
		t.Fatal("Acquire won")
	}
	return a.err
}

// Waits fails the test if Acquire returns within a moment.
func (a *Attempt) Waits(t *testing.T) {
	t.Helper()
	select {
	case <-a.done:
		t.Fatalf("Acquire did not wait; its error is %v", a.err)
	case <-time.After(glance):
	}
}

// Ends waits for the term to end, and checks that it says so.
func Ends(t *testing.T, term lock.Term) {
	t.Helper()
	await(t, term.Done(), "the term to end")
	if err := term.Check(); !errors.Is(err, lock.ErrLost) {
		t.Fatalf("Check of an ended term = %v, want ErrLost", err)
	}
}

func await(t *testing.T, done <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func follows(t *testing.T, earlier, later lock.Term) {
	t.Helper()
	if later.Epoch() <= earlier.Epoch() {
		t.Fatalf("epoch %d follows epoch %d", later.Epoch(), earlier.Epoch())
	}
}

func handOver(t *testing.T, group Group) {
	first := Start(t, group.NewLocker()).Wins(t)
	slave := Start(t, group.NewLocker())
	for range 3 { // Long enough for the slave to have found the lock taken.
		slave.Waits(t)
	}
	must(t, first.Check())
	must(t, first.Release())
	second := slave.Wins(t)
	follows(t, first, second)
	if first.Waited() || !second.Waited() {
		t.Fatalf("Waited = %v for the first master and %v for its slave", first.Waited(), second.Waited())
	}
}

func releaseEndsTerm(t *testing.T, group Group) {
	locker := group.NewLocker()
	first := Start(t, locker).Wins(t)
	must(t, first.Release())
	Ends(t, first)
	second := Start(t, locker).Wins(t)
	follows(t, first, second)
	must(t, first.Release())
	Start(t, group.NewLocker()).Waits(t)
	must(t, second.Check())
}

func cancelWait(t *testing.T, group Group) {
	master := Start(t, group.NewLocker()).Wins(t)
	slave := Start(t, group.NewLocker())
	slave.Waits(t)
	slave.cancel()
	if err := slave.Fails(t); !errors.Is(err, context.Canceled) {
		t.Fatalf("Acquire = %v, want the context's error", err)
	}
	must(t, master.Release())
	Start(t, group.NewLocker()).Wins(t)
}

func outliveContext(t *testing.T, group Group) {
	attempt := Start(t, group.NewLocker())
	term := attempt.Wins(t)
	attempt.cancel()
	Start(t, group.NewLocker()).Waits(t)
	must(t, term.Check())
}

func brokenLock(t *testing.T, group Group) {
	locker := group.NewLocker()
	first := Start(t, locker).Wins(t)
	group.Break()
	Ends(t, first)
	_ = first.Release() // It may fail to reach what it has lost.
	second := Start(t, locker).Wins(t)
	follows(t, first, second)
	must(t, second.Check())
}

func takeTurns(t *testing.T, group Group) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*Patience)
	defer cancel()
	var holders atomic.Int32
	var epoch atomic.Uint64
	var nodes sync.WaitGroup
	for range 4 {
		locker := group.NewLocker()
		nodes.Go(func() {
			for range 5 {
				term, err := locker.Acquire(ctx)
				if err != nil {
					t.Error(err)
					return
				}
				if holders.Add(1) != 1 {
					t.Error("two nodes hold the lock")
				}
				if last := epoch.Swap(term.Epoch()); last >= term.Epoch() {
					t.Errorf("epoch %d follows epoch %d", term.Epoch(), last)
				}
				time.Sleep(2 * time.Millisecond) // Gives a second holder time to show.
				holders.Add(-1)
				if err := term.Release(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	nodes.Wait()
}
