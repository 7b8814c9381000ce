// Package change lets goroutines wait for a change of state beside other events, which sync.Cond
// does not.
package change

import (
	"context"
	"sync"
)

// Signal announces changes. Its zero value is ready, and it is safe for concurrent use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Notify closes. Call it before looking at the state.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Notify wakes all who wait.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Await waits until ready is true or ctx ends. The caller holds the lock that guards the state,
// which is released while waiting.
func (s *Signal) Await(ctx context.Context, lock sync.Locker, ready func() bool) error {
	for !ready() {
		next := s.Next()
		lock.Unlock()
		select {
		case <-next:
			lock.Lock()
		case <-ctx.Done():
			lock.Lock()
			return context.Cause(ctx)
		}
	}
	return nil
}
