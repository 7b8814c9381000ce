package lock

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

var (
	errReleased = errors.New("it was released")
	errOverdue  = errors.New("it could not be renewed in time")
)

// Tenure is the Term that lockers build on. It ends once: by Lose, by Release or at its deadline.
type Tenure struct {
	epoch  uint64
	waited bool
	done   chan struct{}
	parts  []Term

	mutex    sync.Mutex
	release  func() error
	err      error
	deadline time.Time
	timer    *time.Timer // nil without a deadline
}

// NewTenure starts a term with no deadline. Release closes Done and then calls release, once,
// even if the term was lost before. A term that rests on others, its parts, is lost when one of them is.
func NewTenure(epoch uint64, waited bool, release func() error, parts ...Term) *Tenure {
	t := &Tenure{epoch: epoch, waited: waited, done: make(chan struct{}), parts: parts, release: release}
	for _, part := range parts {
		go func() {
			select {
			case <-part.Done():
				t.Lose(part.Check())
			case <-t.done:
			}
		}()
	}
	return t
}

// Epoch implements Term.
func (t *Tenure) Epoch() uint64 { return t.epoch }

// Waited implements Term.
func (t *Tenure) Waited() bool { return t.waited }

// Done implements Term.
func (t *Tenure) Done() <-chan struct{} { return t.done }

// Check implements Term. It reads the clock itself, because a process that wakes from a freeze
// may get here before its timers fire. An ended term asks its parts nothing, as their disk may hang.
func (t *Tenure) Check() error {
	select {
	case <-t.done:
		return t.err
	default:
	}
	for _, part := range t.parts {
		if err := part.Check(); err != nil {
			t.Lose(err)
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.expire()
	return t.err
}

// Extend makes the term end at deadline unless it is extended again before then. Count the
// deadline from when the renewal was sent, not from its answer. An ended term stays ended.
func (t *Tenure) Extend(deadline time.Time) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.expire(); t.err != nil {
		return
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	t.deadline = deadline
	t.timer = time.AfterFunc(time.Until(deadline), func() { _ = t.Check() })
}

// Lose ends the term. Check reports the first cause.
func (t *Tenure) Lose(cause error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.end(cause)
}

// Release implements Term.
func (t *Tenure) Release() error {
	t.mutex.Lock()
	t.end(errReleased)
	release := t.release
	t.release = nil
	t.mutex.Unlock()
	if release == nil {
		return nil
	}
	return release()
}

// expire ends the term if its deadline has passed. The caller holds the mutex.
func (t *Tenure) expire() {
	if t.timer != nil && !time.Now().Before(t.deadline) {
		t.end(errOverdue)
	}
}

// end records the first cause and closes Done. The caller holds the mutex.
func (t *Tenure) end(cause error) {
	if t.err != nil {
		return
	}
	t.err = cause
	if !errors.Is(cause, ErrLost) {
		t.err = fmt.Errorf("%w: %w", ErrLost, cause)
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	close(t.done)
}
