package replicated

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/persistence"
	"baton/persistence/kahadb/disk"
	"baton/persistence/replicated/link"
)

const (
	maxHeartBeat = 100 * time.Millisecond
	// verifyInterval is how often an undisturbed master looks whether the record is still its own.
	verifyInterval = time.Second
)

var (
	errDeposed = errors.New("the group's record names another master")
	errStarved = errors.New("fewer nodes are in sync than minInSync")
)

// master is one term of leading the group.
//
// Lock order: reclaiming, then mutex.
type master struct {
	*lock.Tenure
	register  register
	record    record // as it was won
	identity  identity
	dir       disk.Dir
	logger    hclog.Logger
	began     time.Time // the zero of stamps
	heartBeat time.Duration
	review    chan struct{} // wakes keepRecord
	serving   atomic.Bool

	reclaiming sync.Mutex // held while clean-up changes a file, and while senders open files

	mutex      sync.Mutex
	progressed sync.Cond // on any change to the roster, and when the term ends
	roster     *roster
	files      catalog
	reclaims   int
	senders    map[*peer]*sender
	ended      bool
}

func (a *Adapter) newMaster(tenure *lock.Tenure, term record, own *replica) *master {
	rules := a.options.policy()
	m := &master{
		Tenure: tenure, register: a.register, record: term, dir: own.dir, logger: a.options.Logger,
		identity:  own.leading(term),
		began:     time.Now(),
		heartBeat: min(maxHeartBeat, rules.timeout/8),
		review:    make(chan struct{}, 1),
		roster:    newRoster(rules, term),
		files:     own.files,
		senders:   map[*peer]*sender{},
	}
	if rules.maxLagTime > 0 {
		m.heartBeat = min(m.heartBeat, rules.maxLagTime/4)
	}
	m.progressed.L = &m.mutex
	go func() {
		<-m.Done()
		m.change(func() { m.ended = true })
	}()
	return m
}

func (m *master) now() time.Duration { return time.Since(m.began) }

// change alters the roster and lets those who wait on it look again.
func (m *master) change(alter func()) {
	m.mutex.Lock()
	alter()
	m.mutex.Unlock()
	m.progressed.Broadcast()
}

// start records the new era, and takes stock of what opening the store has done to the files. For a
// directory from elsewhere, such as ActiveMQ's, that may be anything. The slaves' time to connect
// counts from here.
func (m *master) start(adopted bool) (err error) {
	m.reclaiming.Lock()
	defer m.reclaiming.Unlock()
	m.change(func() {
		if adopted {
			m.files = nil
		}
		m.files, _, err = scanJournal(m.dir, m.files)
		if err == nil {
			err = errors.Join(discardStaged(m.dir), m.identity.save(m.dir))
		}
		m.began = time.Now()
	})
	return err
}

// attach makes the sender the node's only one.
func (m *master) attach(s *sender, node member) (p *peer) {
	m.change(func() {
		p = m.roster.connect(node)
		if replaced := m.senders[p]; replaced != nil {
			replaced.socket.Close()
		}
		m.senders[p] = s
	})
	return p
}

func (m *master) detach(s *sender, p *peer) {
	m.change(func() {
		if m.senders[p] == s {
			delete(m.senders, p)
			m.roster.disconnect(p)
		}
	})
	wake(m.review)
}

func (m *master) acknowledge(p *peer, progress link.Progress) {
	m.change(func() {
		if m.roster.acknowledge(p, progress, m.now()); p.joining {
			wake(m.review)
		}
	})
}

// keepRecord keeps the in-sync set of the record up to date until the term ends.
func (m *master) keepRecord() {
	ctx, stop := lock.During(context.Background(), m)
	defer stop()
	notice := lock.Notice{Logger: m.logger}
	for verified := time.Now(); m.Check() == nil; {
		var members []member
		var starved bool
		m.change(func() { members, starved = m.roster.propose(m.now()) })
		switch {
		case starved && m.serving.Load():
			m.Lose(errStarved)
		case members != nil:
			m.setInSync(ctx, members)
		case time.Since(verified) > verifyInterval:
			m.verify(ctx)
			verified = time.Now()
		case starved:
			notice.Log(hclog.Warn, "won the lock; waiting for slaves before serving", "minInSync", m.roster.minInSync)
		}
		select {
		case <-m.review:
		case <-time.After(m.heartBeat):
		case <-ctx.Done():
		}
	}
}

// watchDisk ends the term if the store stops answering. It frees the lock itself, since the node
// would first wait for the store to close.
func (m *master) watchDisk(store persistence.Store, elected lock.Term, patience time.Duration) {
	ctx, stop := lock.During(context.Background(), m)
	defer stop()
	answered := make(chan struct{}, 1)
	for lock.Sleep(ctx, verifyInterval) == nil {
		store.Apply(new(persistence.Batch), func(error) { wake(answered) })
		select {
		case <-answered:
		case <-time.After(patience):
			m.Lose(fmt.Errorf("a write to %s has hung for %s", m.dir.Path(""), patience))
			_ = elected.Release() // Failing that, it times out.
			m.logger.Error("the disk hangs, so the lock is left to a slave", "cause", m.Check())
			return
		}
	}
}

// amend changes the record for as long as it is this term's.
func (m *master) amend(ctx context.Context, change func(*record)) error {
	_, err := m.register.update(ctx, func(current record) (record, error) {
		if !current.sameTerm(m.record) {
			return current, errDeposed
		}
		change(&current)
		return current, nil
	})
	return err
}

func (m *master) setInSync(ctx context.Context, members []member) {
	if err := m.amend(ctx, func(current *record) { current.InSync = members }); err != nil {
		m.Lose(err)
		return
	}
	m.change(m.roster.commit)
	m.logger.Info("in-sync members changed", "count", len(members), "members", describe(members))
	m.warnIfAlone(members)
}

func (m *master) warnIfAlone(inSync []member) {
	if len(inSync) == 1 {
		m.logger.Warn("no slave is in sync: messages are confirmed on this node's disk alone")
	}
}

func (m *master) verify(ctx context.Context) {
	if current, _, err := m.register.load(ctx); err == nil && !current.sameTerm(m.record) {
		m.Lose(errDeposed)
	}
}

// Release implements lock.Term. It first lets the slaves catch up, so that a clean handover loses
// nothing under async replication either. One that does not is dropped from the record meanwhile.
func (m *master) Release() error {
	giveUp := time.AfterFunc(2*m.roster.timeout, func() { m.Lose(errors.New("the slaves did not catch up")) })
	defer giveUp.Stop()
	if m.serving.Load() && m.await(m.roster.replicated) == nil && m.record.MaxLag > 0 {
		m.waiveLag()
	}
	return m.Tenure.Release()
}

// waiveLag spares the successor the wait for a master that confirms no more, if it can do so quickly.
func (m *master) waiveLag() {
	ctx, cancel := context.WithTimeout(context.Background(), min(m.record.MaxLag, time.Second))
	defer cancel()
	_ = m.amend(ctx, func(current *record) { current.MaxLag = 0 })
}

func (m *master) status() Status {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	status := Status{Role: Master, Cluster: m.record.Cluster, Epoch: m.record.Epoch, InSync: true, Members: m.roster.report(m.now())}
	if !m.serving.Load() {
		status.Role, status.Waiting = Slave, fmt.Sprintf("this node has won, and waits for its slaves (minInSync is %d)", m.roster.minInSync)
	}
	return status
}

func describe(members []member) string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.String()
	}
	return strings.Join(names, ", ")
}
