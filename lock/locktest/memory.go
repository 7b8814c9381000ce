package locktest

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"baton/lock"
)

// Memory is a lock.Coordinator within one process, which all nodes of a test share. Its lock never
// times out, so a takeover from a holder that did not release proves that Evict was called.
type Memory struct {
	mutex   sync.Mutex
	holder  *lock.Tenure
	epoch   uint64
	record  []byte
	version int64
}

// Acquire implements lock.Locker.
func (m *Memory) Acquire(ctx context.Context) (lock.Term, error) {
	for waited := false; ctx.Err() == nil; waited = true {
		if term := m.try(waited); term != nil {
			return term, nil
		}
		_ = lock.Sleep(ctx, 2*time.Millisecond)
	}
	return nil, ctx.Err()
}

func (m *Memory) try(waited bool) *lock.Tenure {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.holder != nil && m.holder.Check() == nil {
		return nil
	}
	m.epoch++
	m.holder = lock.NewTenure(m.epoch, waited, nil)
	return m.holder
}

// Evict implements lock.Elector.
func (m *Memory) Evict(_ context.Context, epoch uint64) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.holder != nil && m.epoch == epoch {
		m.holder.Lose(errors.New("evicted"))
	}
	return nil
}

// Expire frees the lock. Its holder is not told, like one that is frozen.
func (m *Memory) Expire() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.holder = nil
}

// Load implements lock.Coordinator.
func (m *Memory) Load(context.Context) ([]byte, int64, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return bytes.Clone(m.record), m.version, nil
}

// Swap implements lock.Coordinator.
func (m *Memory) Swap(_ context.Context, version int64, record []byte) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if version != m.version {
		return lock.ErrConflict
	}
	m.record = bytes.Clone(record)
	m.version++
	return nil
}
