// Package replicated is a KahaDB store on each node's own disk, whose master forwards its journal
// to the slaves: replicatedKahaDB.
//
// A lock.Coordinator holds the lock and one record, which names the members that are in sync.
// There is no consensus here. These rules keep every confirmed message on all of those members:
//
//  1. Only a member in the record may win, by one swap that raises the epoch. Before that it stops
//     acknowledging the old master, which then can neither confirm nor change the record.
//  2. A master confirms once all members that the record might name have synced.
//  3. A slave goes from one whole journal of a master to another in one step, and never to an older epoch's.
//  4. A new master serves only once those members hold all that it holds.
//
// Async replication relaxes rule 2 within a bound, which a successor waits out.
//
// The decisions are in election.go, roster.go and history.go, which do no I/O.
package replicated

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/lock/file"
	"baton/persistence"
	"baton/persistence/kahadb"
	"baton/persistence/kahadb/disk"
)

const (
	// foundingDelay lets a node that has data found the group, if it starts together with empty ones.
	foundingDelay = time.Second
	// holdBack lets others win after a master has stepped down for want of slaves. It may be the one
	// that is cut off.
	holdBack = 500 * time.Millisecond
	// failurePause is the wait before a node tries again after its disk has failed it.
	failurePause = time.Second
	// diskPatience is how long a master's disk may hang before a slave takes over.
	diskPatience = 30 * time.Second
)

var errNotInSync = errors.New("this node was dropped from the in-sync members before it won")

// Adapter is one node of a replicated group, a persistence.Adapter.
type Adapter struct {
	options Options
	endpoint
	register      register
	dir           disk.Dir
	directoryLock lock.Locker
	foundingDelay time.Duration
	diskPatience  time.Duration
	status        atomic.Pointer[func() Status]

	// These belong to Acquire.
	lastTerm      lock.Term
	holdBackUntil time.Time
}

// New checks the options and returns an Adapter. It touches neither disk nor network.
func New(options Options, coordinator lock.Coordinator) (*Adapter, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	endpoint, err := options.endpoint()
	if err != nil {
		return nil, err
	}
	a := &Adapter{
		options: options, endpoint: endpoint, register: register{coordinator}, foundingDelay: foundingDelay, diskPatience: diskPatience,
		dir:           disk.OS(options.Store.Directory),
		directoryLock: file.New(file.Options{Directory: options.Store.Directory, Logger: options.Logger}),
	}
	if options.Store.Disk != nil {
		a.dir = options.Store.Disk
	}
	a.reportWaiting(record{}, "", "starting")
	return a, nil
}

// Acquire implements persistence.Adapter.
func (a *Adapter) Acquire(ctx context.Context) (persistence.Store, lock.Term, error) {
	if a.lastTerm != nil && errors.Is(a.lastTerm.Check(), errStarved) {
		a.holdBackUntil = time.Now().Add(holdBack)
	}
	notice := lock.Notice{Logger: a.options.Logger}
	for waited := false; ; waited = true {
		attempt := attempt{Adapter: a, waited: waited}
		store, term, err := attempt.run(ctx)
		if err == nil {
			a.lastTerm = term
			return store, term, nil
		}
		_ = attempt.release()
		switch {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case incurable(err):
			return nil, nil, err
		case errors.Is(err, lock.ErrLost) || errors.Is(err, errNotInSync):
			a.options.Logger.Warn("slave: starting over", "reason", err)
		default:
			a.reportWaiting(record{}, "", "waiting for the data directory to work: "+err.Error())
			notice.Log(hclog.Error, "slave: waiting for the data directory to work", "error", err)
			_ = lock.Sleep(ctx, failurePause)
		}
	}
}

// attempt is one time of being a slave and then, perhaps, master. It holds what its term releases.
type attempt struct {
	*Adapter
	waited bool

	owned   lock.Term // the directory
	port    *port
	elected lock.Term
	shut    context.CancelFunc // the port's door
	keeper  sync.WaitGroup
}

func (t *attempt) run(ctx context.Context) (_ persistence.Store, _ lock.Term, err error) {
	t.reportWaiting(record{}, "", "opening the data directory")
	if err := disk.OS(t.options.Store.Directory).Make(); err != nil {
		return nil, nil, refusal{err}
	}
	if t.owned, err = t.directoryLock.Acquire(ctx); err != nil {
		return nil, nil, refusal{err}
	}
	if t.port, err = t.listen(t.options.Logger); err != nil {
		return nil, nil, err
	}
	own, err := t.openReplica(t.owned, t.port.address)
	if err != nil {
		return nil, nil, err
	}
	if t.elected, err = t.follow(ctx, own); err != nil {
		t.elected = nil
		return nil, nil, errors.Join(t.owned.Check(), err)
	}
	return t.lead(ctx, own)
}

// follow is a slave until it has won the lock.
func (t *attempt) follow(ctx context.Context, own *replica) (lock.Term, error) {
	ctx, stop := lock.During(ctx, t.owned)
	var indexer sync.WaitGroup
	indexer.Go(func() { own.keepIndexing(ctx) })
	defer indexer.Wait()
	defer stop()
	s := slave{Adapter: t.Adapter, own: own, notice: lock.Notice{Logger: t.options.Logger}, started: time.Now(), poll: minPoll}
	return s.run(ctx)
}

// lead turns the lock into a term, and returns once the in-sync slaves hold all that the store does.
// Until then a message could be taken for a duplicate, and so confirmed, that only this node has.
func (t *attempt) lead(ctx context.Context, own *replica) (persistence.Store, lock.Term, error) {
	var held context.Context
	held, t.shut = lock.During(context.Background(), t.elected)
	door := t.port.open(held)
	term, err := t.win(ctx, own.self())
	if err != nil {
		return nil, nil, errors.Join(t.elected.Check(), err)
	}
	m := t.newMaster(lock.NewTenure(term.Epoch, t.waited || t.elected.Waited(), t.release, t.elected, t.owned), term, own)
	defer context.AfterFunc(ctx, func() { m.Lose(ctx.Err()) })()
	store, err := own.follower.Open(m, m)
	if err != nil {
		err = errors.Join(m.Check(), err)
		m.Lose(err)
		if kahadb.Incurable(err) {
			err = refusal{err}
		}
		return nil, nil, err
	}
	if err = m.start(own.identity.Cluster == ""); err == nil {
		t.report(m.status)
		t.keeper.Go(m.keepRecord)
		door.admit(m)
		err = m.await(m.roster.replicated)
	}
	if err != nil {
		m.Lose(err)
		_ = store.Close()
		return nil, nil, err
	}
	m.serving.Store(true)
	go m.watchDisk(store, t.elected, t.diskPatience+t.options.ReplicaTimeout)
	t.options.Logger.Info("leading the replicated group", "group", term.Cluster, "epoch", term.Epoch, "async", t.options.Async)
	if t.options.MinInSync == 1 { // Otherwise it has waited for slaves.
		m.warnIfAlone(term.InSync)
	}
	return store, m, nil
}

// win makes this node the master in the record, and waits until the old one can confirm no more.
func (t *attempt) win(ctx context.Context, self standing) (record, error) {
	ctx, stop := lock.During(ctx, t.elected)
	defer stop()
	var previous, proposed record
	won, err := t.register.update(ctx, func(current record) (record, error) {
		if proposed.Epoch > 0 && current.sameTerm(proposed) {
			return current, nil
		}
		next, ok := current.wonBy(self, t.elected.Epoch(), t.options.policy().maxLagTime)
		if !ok {
			return current, errNotInSync
		}
		previous, proposed = current, next
		return next, nil
	})
	if err != nil {
		return won, err
	}
	t.waited = t.waited || (previous.Master.ID != "" && previous.Master.ID != self.ID)
	// Its own last term is waited out too: that may have ended while it waited for the one before.
	if previous.MaxLag > 0 {
		t.reportWaiting(won, self.ID, fmt.Sprintf("this node has won, and waits out the old master's lag bound of %s", previous.MaxLag))
	}
	return won, lock.Sleep(ctx, previous.MaxLag)
}

// release gives up all that the attempt holds. The term, if there was one, has ended: the slaves
// that now see their links close are not dropped from the record for it.
func (t *attempt) release() (err error) {
	t.keeper.Wait()
	t.reportWaiting(record{}, "", "stepping down")
	if t.shut != nil {
		t.shut()
	}
	if t.port != nil {
		t.port.close()
	}
	for _, term := range []lock.Term{t.elected, t.owned} {
		if term != nil {
			err = errors.Join(err, term.Release())
		}
	}
	return err
}
