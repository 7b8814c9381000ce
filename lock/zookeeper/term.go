package zookeeper

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"

	"baton/lock"
)

const (
	// renewalsPerTimeout leaves time to move to another server when one falls silent.
	renewalsPerTimeout = 10
	// closeWait bounds the wait for servers that may be unreachable.
	closeWait = 500 * time.Millisecond
)

var errNodeGone = errors.New("its node in ZooKeeper is gone")

// term is a time of owning the master node. The library reports an expired session only once it
// has reconnected, so the term has a deadline of its own, just ahead of the servers'.
type term struct {
	*lock.Tenure
	session *session
	path    string
	owner   int64
}

func (c *campaign) startTerm(s *session, epoch uint64, sent time.Time) lock.Term {
	if granted := s.timeout(); granted != c.options.SessionTimeout {
		c.options.Logger.Warn("ZooKeeper granted another session timeout; see its minSessionTimeout and maxSessionTimeout",
			"asked", c.options.SessionTimeout, "granted", granted)
	}
	release := func() error { c.release(s, epoch); return nil }
	t := &term{Tenure: lock.NewTenure(epoch, c.waited, release), session: s, path: c.masterPath, owner: s.SessionID()}
	t.extendFrom(sent)
	go t.keep()
	return t
}

// release closes the term's session. One that is between servers cannot say so, and its node
// would stay until the timeout, so another session tries to delete it.
func (l *Locker) release(s *session, epoch uint64) {
	if s.State() == zk.StateHasSession {
		closeSoon(s)
		return
	}
	go s.Close()
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	_ = l.Evict(ctx, epoch) // Failing that, the session times out.
}

func (t *term) extendFrom(sent time.Time) {
	timeout := t.session.timeout()
	t.Extend(sent.Add(timeout - timeout/20))
}

// keep renews the term until it ends. Other failures than a lost node are left to the deadline.
func (t *term) keep() {
	ctx, stop := lock.During(context.Background(), t)
	defer stop()
	var changed <-chan zk.Event
	for ctx.Err() == nil {
		sent := time.Now()
		watch, err := t.confirm(changed)
		switch {
		case err == nil:
			changed = watch
			t.extendFrom(sent)
		case errors.Is(err, errNodeGone), errors.Is(err, zk.ErrSessionExpired):
			t.Lose(err)
		}
		select {
		case <-changed:
			changed = nil
		case <-ctx.Done():
		case <-time.After(t.session.timeout() / renewalsPerTimeout):
		}
	}
}

// confirm checks that the node is ours, and sets a watch on it unless there is one. It goes through
// the leader, since a server that is cut off from the rest answers reads for a while.
func (t *term) confirm(watch <-chan zk.Event) (<-chan zk.Event, error) {
	if _, err := t.session.Sync(t.path); err != nil {
		return nil, err
	}
	var exists bool
	var stat *zk.Stat
	var err error
	if watch == nil {
		exists, stat, watch, err = t.session.ExistsW(t.path)
	} else {
		exists, stat, err = t.session.Exists(t.path)
	}
	if err == nil && (!exists || stat.EphemeralOwner != t.owner) {
		err = errNodeGone
	}
	return watch, err
}

// closeSoon closes a session, which deletes its ephemeral node, and waits only briefly for that.
func closeSoon(s *session) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.Close()
	}()
	select {
	case <-closed:
	case <-time.After(closeWait):
	}
}
