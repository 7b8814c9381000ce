package zookeeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"baton/lock"
)

// idleTimeout closes the shared session of a Locker that is no longer used.
const idleTimeout = time.Minute

// sharedSession serves the calls that are no part of a term.
type sharedSession struct {
	mutex   sync.Mutex
	session *session
	idle    *time.Timer
}

// get returns the session, or nil if there is none.
func (h *sharedSession) get() *session {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.session != nil {
		h.idle.Reset(idleTimeout)
	}
	return h.session
}

// offer shares a new session unless another call was quicker, and returns the one to use.
func (h *sharedSession) offer(s *session) *session {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.session != nil {
		go s.Close()
		return h.session
	}
	h.session, h.idle = s, time.AfterFunc(idleTimeout, func() { h.discard(s) })
	return s
}

func (h *sharedSession) discard(s *session) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.session == s {
		h.session = nil
		h.idle.Stop()
		go s.Close()
	}
}

// call runs calls on the shared session.
func (l *Locker) call(ctx context.Context, calls func(*session) error) error {
	s := l.shared.get()
	if s == nil {
		fresh, err := l.connect(ctx)
		if err != nil {
			return l.explain(err)
		}
		s = l.shared.offer(fresh)
	}
	err := s.do(ctx, func() error { return calls(s) })
	if err != nil && !errors.Is(err, lock.ErrConflict) && !errors.Is(err, context.Canceled) {
		l.shared.discard(s)
	}
	return l.explain(err)
}

// Evict implements lock.Elector.
func (l *Locker) Evict(ctx context.Context, epoch uint64) error {
	return l.call(ctx, func(s *session) error { return l.evict(s, epoch) })
}

// Load implements lock.Coordinator. A record's version is that of its node plus one.
func (l *Locker) Load(ctx context.Context) ([]byte, int64, error) {
	var record []byte
	var stat *zk.Stat
	err := l.call(ctx, func(s *session) (err error) {
		if _, err = s.Sync(l.root); err == nil {
			record, stat, err = s.Get(l.recordPath)
		}
		if errors.Is(err, zk.ErrNoNode) {
			stat, err = &zk.Stat{Version: -1}, nil
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return record, int64(stat.Version) + 1, nil
}

// Swap implements lock.Coordinator.
func (l *Locker) Swap(ctx context.Context, version int64, record []byte) error {
	return l.call(ctx, func(s *session) (err error) {
		if version == 0 {
			_, err = s.Create(l.recordPath, record, zk.FlagPersistent, l.acl)
		} else {
			_, err = s.Set(l.recordPath, record, int32(version-1))
		}
		if errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrBadVersion) || (version > 0 && errors.Is(err, zk.ErrNoNode)) {
			return lock.ErrConflict
		}
		return err
	})
}
