// Package zookeeper elects the master by an ephemeral node in ZooKeeper, and keeps the record of a
// replicated group there. Beneath the group's path it uses these nodes:
//
//	master   ephemeral; exists while a term lasts, and names its holder
//	epoch    its version is the epoch, raised in the transaction that creates master
//	record   the record of lock.Coordinator
//	node-*   ephemeral; the entries of lock.Roll
//
// All slaves race for master when it goes. The usual recipe, a queue of sequential nodes, lost:
// a dead slave at its head would hold up a takeover for a whole session timeout.
package zookeeper

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/hashicorp/go-hclog"

	"baton/lock"
)

// retryInterval is the pause before a new session after one has failed.
const retryInterval = 100 * time.Millisecond

// Locker is the ZooKeeper locker, a lock.Coordinator.
type Locker struct {
	options                                 Options
	servers                                 []string
	root, masterPath, epochPath, recordPath string
	acl                                     []zk.ACL
	// holder is the content of the master node. It is unique to this Locker.
	holder string
	shared sharedSession
	// failures counts the sessions in a row that could not be set up.
	failures atomic.Int64
}

// New checks the options and returns a Locker. It connects only when it is used.
func New(options Options) (*Locker, error) {
	servers, root, err := options.resolve()
	if err != nil {
		return nil, err
	}
	acl := zk.WorldACL(zk.PermAll)
	if options.User != "" {
		acl = zk.DigestACL(zk.PermAll, options.User, options.Password)
	}
	host, _ := os.Hostname()
	return &Locker{
		options: options, servers: servers, acl: acl,
		root: root, masterPath: root + "/master", epochPath: root + "/epoch", recordPath: root + "/record",
		holder: fmt.Sprintf("%s (process %d on %s, %s)", options.Name, os.Getpid(), host, rand.Text()[:10]),
	}, nil
}

// campaign is the state of one Acquire.
type campaign struct {
	*Locker
	notice lock.Notice
	waited bool
}

// Acquire implements lock.Locker. Each term has a session of its own, and ends by closing it.
func (l *Locker) Acquire(ctx context.Context) (lock.Term, error) {
	c := campaign{Locker: l, notice: lock.Notice{Logger: l.options.Logger}}
	for {
		term, err := c.run(ctx)
		switch {
		case err == nil:
			return term, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, lock.ErrLocked) || errors.Is(err, lock.ErrRefused):
			return nil, err
		}
		c.notice.Log(hclog.Warn, "slave: waiting for ZooKeeper", "address", l.options.Address, "error", err)
		_ = lock.Sleep(ctx, retryInterval)
	}
}

// run competes for as long as one session lasts.
func (c *campaign) run(ctx context.Context) (lock.Term, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	for err == nil {
		var epoch uint64
		sent := time.Now()
		if err = s.do(ctx, func() (err error) { epoch, err = c.claim(s); return err }); err == nil {
			return c.startTerm(s, epoch, sent), nil
		}
		if errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrBadVersion) {
			err = c.awaitVacancy(ctx, s)
		}
	}
	closeSoon(s) // A claim of unknown outcome goes with its session.
	return nil, c.explain(err)
}

// claim creates the master node and raises the epoch, or does neither.
func (l *Locker) claim(s *session) (epoch uint64, err error) {
	_, stat, err := s.Get(l.epochPath)
	if err != nil {
		return 0, err
	}
	_, err = s.Multi(
		&zk.CreateRequest{Path: l.masterPath, Data: []byte(l.holder), Acl: l.acl, Flags: zk.FlagEphemeral},
		&zk.SetDataRequest{Path: l.epochPath, Version: stat.Version})
	return uint64(stat.Version) + 1, err
}

// awaitVacancy returns when the master node may have gone.
func (c *campaign) awaitVacancy(ctx context.Context, s *session) error {
	var epoch *zk.Stat
	var holder []byte
	var changed <-chan zk.Event
	err := s.do(ctx, func() (err error) {
		if _, epoch, err = s.Get(c.epochPath); err == nil {
			holder, _, changed, err = s.GetW(c.masterPath)
		}
		return err
	})
	switch {
	case errors.Is(err, zk.ErrNoNode):
		return nil
	case err != nil:
		return err
	case string(holder) == c.holder: // Left by a session of ours that could not be closed.
		return s.do(ctx, func() error { return c.evict(s, uint64(epoch.Version)) })
	case c.options.FailIfLocked:
		return fmt.Errorf("%s in ZooKeeper: %w", c.root, lock.ErrLocked)
	}
	c.waited = true
	c.notice.Log(hclog.Info, "slave: waiting for another broker to free the lock in ZooKeeper", "path", c.root, "master", string(holder))
	return c.watch(ctx, s, changed)
}

// watch waits for the event. The library keeps a watch silent for as long as it cannot connect,
// so the session is probed meanwhile.
func (c *campaign) watch(ctx context.Context, s *session, changed <-chan zk.Event) error {
	for {
		select {
		case event := <-changed:
			return event.Err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(s.timeout() / 2):
			if err := s.do(ctx, func() error { _, err := s.Sync(c.root); return err }); err != nil {
				return err
			}
		}
	}
}

// evict deletes the master node if it belongs to the epoch.
func (l *Locker) evict(s *session, epoch uint64) error {
	_, err := s.Multi(
		&zk.CheckVersionRequest{Path: l.epochPath, Version: int32(epoch)},
		&zk.DeleteRequest{Path: l.masterPath, Version: -1})
	if errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

// explain marks the errors that waiting cannot cure, and names their remedy.
func (l *Locker) explain(err error) error {
	switch {
	case errors.Is(err, zk.ErrNoAuth), errors.Is(err, zk.ErrAuthFailed), errors.Is(err, zk.ErrInvalidACL):
		return fmt.Errorf("%w: ZooKeeper denies access to %s; check zkUser and zkPassword: %w", lock.ErrRefused, l.root, err)
	case errors.Is(err, zk.ErrInvalidPath), errors.Is(err, zk.ErrNoChildrenForEphemerals):
		return fmt.Errorf("%w: ZooKeeper cannot use %s; check zkPath: %w", lock.ErrRefused, l.root, err)
	}
	return err
}
