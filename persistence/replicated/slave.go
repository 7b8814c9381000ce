package replicated

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/persistence/replicated/link"
)

const (
	// A slave reads the record often just after something has happened, and ever less often then.
	minPoll = 4 * time.Millisecond
	maxPoll = 250 * time.Millisecond
	// rejectedPause keeps a slave that its master turns down from filling both logs.
	rejectedPause = time.Second
	// minSilence is the least time for which a slave bears with a silent master before it reconnects.
	minSilence = 2 * time.Second
)

// task is a goroutine that its owner can stop. Its methods accept nil, a task that never ends.
type task[T any] struct {
	cancel context.CancelFunc
	done   chan struct{}
	result T
	err    error
}

func start[T any](ctx context.Context, run func(context.Context) (T, error)) *task[T] {
	ctx, cancel := context.WithCancel(ctx)
	t := &task[T]{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		defer cancel()
		t.result, t.err = run(ctx)
	}()
	return t
}

func (t *task[T]) ended() <-chan struct{} {
	if t == nil {
		return nil
	}
	return t.done
}

func (t *task[T]) stop() (result T, err error) {
	if t == nil {
		return result, nil
	}
	t.cancel()
	<-t.done
	return t.result, t.err
}

// slave waits for the lock: it follows the master that the record names, and competes for as long
// as the record says that it is in sync.
type slave struct {
	*Adapter
	own     *replica
	notice  lock.Notice
	started time.Time
	poll    time.Duration

	group    record // as last read
	campaign *task[lock.Term]

	// link has as its result whether it got as far as copying.
	link     *task[bool]
	linkErr  error     // of the last link to this epoch's master
	redialAt time.Time // not before
	caughtUp atomic.Bool
}

// run returns the lock once this node has won it. By then it has stopped acknowledging the old master.
func (s *slave) run(ctx context.Context) (elected lock.Term, err error) {
	for elected == nil && err == nil {
		if err = s.steer(ctx); err == nil {
			elected, err = s.await(ctx)
		}
	}
	s.withdraw()
	if err = errors.Join(err, s.unlink()); err != nil && elected != nil {
		_ = elected.Release()
	}
	return elected, err
}

// await waits for the next reason to look at the record.
func (s *slave) await(ctx context.Context) (lock.Term, error) {
	pause := time.After(s.poll)
	s.poll = min(s.poll+s.poll/4, maxPoll)
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-pause:
			return nil, nil
		case <-s.campaign.ended():
			elected, err := s.campaign.stop()
			s.campaign = nil
			if err != nil && ctx.Err() == nil {
				err = refusal{err}
			}
			return elected, err
		case <-s.link.ended():
			copied := s.link.result
			if err := s.unlink(); err != nil || copied {
				return nil, err
			}
			s.actOnHint(ctx)
		}
	}
}

// steer reads the record and does what it calls for. Without the coordinator it keeps its course.
func (s *slave) steer(ctx context.Context) error {
	group, version, err := s.register.load(ctx)
	if err == nil {
		err = s.obey(ctx, group, version)
	}
	switch {
	case incurable(err) || errors.As(err, new(diskError)):
		return err
	case err == nil:
		level, reason, fields := s.reason()
		s.announce(level, reason, fields...)
	case ctx.Err() == nil && !errors.Is(err, lock.ErrConflict):
		s.announce(hclog.Warn, "waiting for the locker's service", "error", err)
	}
	if s.link == nil && s.hasOtherMaster() && !time.Now().Before(s.redialAt) {
		group := s.group
		s.link = start(ctx, func(ctx context.Context) (bool, error) { return s.copyFrom(ctx, group) })
	}
	return nil
}

func (s *slave) hasOtherMaster() bool {
	return s.group.Master.ID != "" && s.group.Master.ID != s.own.self().ID
}

func (s *slave) obey(ctx context.Context, group record, version int64) error {
	if group.Epoch != s.group.Epoch || group.Cluster != s.group.Cluster {
		if err := s.unlink(); err != nil {
			return err
		}
		s.linkErr, s.redialAt, s.poll = nil, time.Time{}, minPoll
	}
	s.group = group
	self := s.own.self()
	course := group.courseFor(self)
	if course != compete {
		s.withdraw()
	}
	switch course {
	case refuse:
		return refusal{fmt.Errorf("%s holds a journal that is not of group %s, and is left as it is. "+
			"To join the group, move the directory away. To make the group start over from it, stop the other nodes and use baton promote",
			s.options.Store.Directory, group.Cluster)}
	case found:
		if !self.empty || time.Since(s.started) >= s.foundingDelay {
			s.poll = minPoll
			return s.register.swap(ctx, version, founded(newID(), self.member))
		}
	case freeze:
		s.options.Logger.Error("the group's record is missing or older than this node's journal, so no node is known to be in sync")
		return s.register.swap(ctx, version, frozen(self))
	case compete:
		s.compete(ctx)
	}
	return nil
}

func (s *slave) compete(ctx context.Context) {
	if s.campaign != nil || time.Now().Before(s.holdBackUntil) {
		return
	}
	if !s.hasOtherMaster() && s.group.evictable() {
		// This directory's last holder is dead, or it would still have the directory's lock.
		_ = s.register.evict(ctx, s.group.LockEpoch)
	}
	s.campaign = start(ctx, s.register.Acquire)
}

func (s *slave) withdraw() {
	if elected, err := s.campaign.stop(); err == nil && elected != nil {
		_ = elected.Release()
	}
	s.campaign = nil
}

// actOnHint evicts a master whose port is closed. If it is alive after all, no harm is done:
// it cannot confirm without this node unless it changes the record first.
func (s *slave) actOnHint(ctx context.Context) {
	if s.campaign != nil && s.group.evictable() && errors.Is(s.linkErr, link.ErrNoMaster) {
		_ = s.register.evict(ctx, s.group.LockEpoch) // The next dial brings another try.
	}
}

// unlink ends the link, and returns an error only if the node's own disk has failed.
func (s *slave) unlink() error {
	if s.link == nil {
		return nil
	}
	copied, err := s.link.stop()
	s.link, s.linkErr, s.redialAt = nil, err, time.Time{}
	s.caughtUp.Store(false)
	var network net.Error
	switch {
	case errors.As(err, new(diskError)):
		return err
	case copied:
		s.poll = minPoll
	case s.campaign == nil && !errors.Is(err, link.ErrNoMaster) && !errors.As(err, &network):
		s.redialAt = time.Now().Add(rejectedPause)
	}
	return nil
}

// copyFrom follows the record's master until the link fails or ctx ends.
func (s *slave) copyFrom(ctx context.Context, group record) (copied bool, err error) {
	socket, err := dial(ctx, group.Master.Address)
	if err != nil {
		return false, err
	}
	host, _, _ := splitAddress(group.Master.Address)
	conn, err := s.credentials.Join(socket, host)
	if err != nil {
		return false, err
	}
	err = s.own.receive(conn, group, max(s.options.ReplicaTimeout, minSilence), func() {
		copied = true
		s.caughtUp.Store(true)
	})
	return copied, err
}

// reason says what the slave waits for. Details that change from try to try are in the fields.
func (s *slave) reason() (level hclog.Level, reason string, fields []any) {
	master := s.group.Master
	if s.linkErr != nil {
		fields = []any{"master", master, "error", s.linkErr}
	}
	switch {
	case s.group.Cluster == "":
		return hclog.Info, "there is no group yet; waiting a moment for a node that has data to found it", nil
	case s.caughtUp.Load() && s.campaign != nil:
		return hclog.Info, fmt.Sprintf("in sync with master %s", master), nil
	case s.caughtUp.Load() || (s.hasOtherMaster() && s.linkErr == nil):
		return hclog.Info, fmt.Sprintf("catching up with master %s", master), nil
	case s.group.courseFor(s.own.self()) == compete:
		return hclog.Info, "in sync, and waiting for the lock", fields
	case !s.redialAt.IsZero():
		return hclog.Error, fmt.Sprintf("cannot follow master %s: %v", master, s.linkErr), nil
	case len(s.group.InSync) == 0:
		return hclog.Warn, "no node is known to be in sync; run baton promote on the one with the newest data", nil
	case s.group.Epoch == 0:
		return hclog.Info, fmt.Sprintf("waiting for %s, which has founded the group", describe(s.group.InSync)), nil
	}
	return hclog.Warn, fmt.Sprintf("not in sync, and no master answers; waiting for %s, or for baton promote", describe(s.group.InSync)), fields
}

func (s *slave) announce(level hclog.Level, reason string, fields ...any) {
	s.reportWaiting(s.group, s.own.self().ID, reason)
	s.notice.Log(level, "slave: "+reason, fields...)
}
