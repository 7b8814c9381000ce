// Package failover runs a node of a master-slave group: it waits as a slave, serves a term as the
// master, steps down, and waits again.
package failover

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/admin"
	"baton/broker/admin/api"
	"baton/lock"
	"baton/persistence"
)

// Serve opens a term's listeners and bridges. The function that it returns closes them, with their
// connections.
type Serve func(*broker.Broker) (stop func(), err error)

// Node is one process's part in a group. Its methods are safe for concurrent use.
type Node struct {
	adapter persistence.Adapter
	serve   Serve
	log     hclog.Logger

	membership Membership
	group      group
	// handingOver is above 0 while the node follows the others closely.
	handingOver atomic.Int32

	mu      sync.Mutex
	options broker.Options
	state   admin.State
	member  api.Member
	// stepDown ends the present term. resting says why a slave is not competing, if it is not.
	stepDown context.CancelCauseFunc
	resting  string
}

// Membership is how a node learns of the rest of its group.
type Membership struct {
	// Roll is nil if the store has no lock, and Replication if it is not replicated.
	Roll        lock.Roll
	Replication func() *api.Replication
}

// NewNode returns a node that runs a broker with these options in each of its terms.
func NewNode(adapter persistence.Adapter, membership Membership, options broker.Options, serve Serve) *Node {
	host, _ := os.Hostname()
	return &Node{
		adapter: adapter, serve: serve, log: options.Log, options: options, state: admin.State{Since: time.Now()},
		membership: membership, group: group{seen: map[string]*sighting{}},
		member: api.Member{ID: rand.Text()[:16], Name: options.Name, Host: host},
	}
}

// Advertise tells the group the URL of the node's HTTP interface.
func (n *Node) Advertise(url string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.member.URL = url
}

// After a term has failed, a node leaves the lock to a healthier one for a while. The pause grows
// while terms keep failing.
const (
	firstPause  = 250 * time.Millisecond
	lastPause   = 8 * time.Second
	healthyTerm = 30 * time.Second
)

// Run takes part in the group until ctx ends, and then hands over at once if it is the master.
// It returns an error only for a fault that waiting cannot cure.
func (n *Node) Run(ctx context.Context) error {
	defer n.join()()
	pause := firstPause
	for first := true; ctx.Err() == nil; first = false {
		n.rest("")
		store, term, err := n.adapter.Acquire(ctx)
		if err != nil {
			if ctx.Err() != nil {
				break
			}
			return err
		}
		began := time.Now()
		cause := n.lead(ctx, store, term, first && !term.Waited())
		if cause == nil {
			n.log.Info("handed over: the lock is free", "epoch", term.Epoch())
			break
		}
		if errors.Is(cause, errHandover) {
			n.log.Info("handed over: this node is a slave now", "epoch", term.Epoch())
			n.yield(ctx, term.Epoch())
			continue
		}
		if !errors.Is(cause, lock.ErrLost) && !errors.Is(cause, broker.ErrStore) {
			return cause
		}
		if time.Since(began) > healthyTerm {
			pause = firstPause
		}
		n.log.Error("stepped down: this node is a slave again, and its clients were let go", "epoch", term.Epoch(), "cause", cause)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		pause = min(2*pause, lastPause)
	}
	return nil
}

// lead serves one term. It returns why that ended, or nil if ctx did.
func (n *Node) lead(ctx context.Context, store persistence.Store, term lock.Term, coldStart bool) (cause error) {
	defer func() {
		if err := errors.Join(store.Close(), term.Release()); err != nil {
			n.log.Warn("the term did not end cleanly", "error", err)
		}
	}()
	n.mu.Lock()
	options := n.options
	n.mu.Unlock()
	if options.DeleteAllMessages && !coldStart {
		n.log.Warn("keeping the stored messages: deleteAllMessagesOnStartup does not apply at a failover")
		options.DeleteAllMessages = false
	}
	b, err := broker.New(options, store)
	if err != nil {
		return err
	}
	defer b.Close()
	stop, err := n.serve(b)
	if err != nil {
		return err
	}
	defer stop()
	serving, stepDown := context.WithCancelCause(context.Background())
	defer stepDown(nil)
	record := api.Term{Epoch: term.Epoch(), Master: n.self().String(), Began: time.Now()}
	n.group.record(record)
	n.become(b, term.Epoch(), stepDown)
	defer func() {
		record.Ended, record.Cause = time.Now(), cmp.Or(cause, errStopped).Error()
		n.group.record(record)
		n.rest("it has just stepped down: " + record.Cause)
		n.become(nil, term.Epoch(), nil)
	}()
	n.log.Info("this node is the master", "epoch", term.Epoch(), "listeners", options.URLs)

	select {
	case <-ctx.Done():
		return nil
	case <-serving.Done():
		return context.Cause(serving)
	case <-b.Failed():
		return b.Err()
	case <-term.Done():
		return cmp.Or(term.Check(), lock.ErrLost)
	}
}

var errStopped = errors.New("the process was stopped")

func (n *Node) rest(reason string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.resting = reason
}

func (n *Node) become(b *broker.Broker, epoch uint64, stepDown context.CancelCauseFunc) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.state, n.stepDown = admin.State{Broker: b, Epoch: epoch, Since: time.Now()}, stepDown
	if b != nil {
		// A reload may have come while the broker was starting.
		b.Reload(n.options)
	}
}

// State returns the node's present role.
func (n *Node) State() admin.State {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.state
}

// Reload applies the Security and Policies of new options, now and in later terms.
func (n *Node) Reload(options broker.Options) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.options.Security, n.options.Policies = options.Security, options.Policies
	if b := n.state.Broker; b != nil {
		b.Reload(n.options)
	}
}
