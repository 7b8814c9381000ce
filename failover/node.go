// Package failover runs a node of a master-slave group: it waits as a slave, serves a term as the
// master, steps down, and waits again.
package failover

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/admin"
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

	mu      sync.Mutex
	options broker.Options
	state   admin.State
}

// NewNode returns a node that runs a broker with these options in each of its terms.
func NewNode(adapter persistence.Adapter, options broker.Options, serve Serve) *Node {
	return &Node{adapter: adapter, serve: serve, log: options.Log, options: options, state: admin.State{Since: time.Now()}}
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
	pause := firstPause
	for first := true; ctx.Err() == nil; first = false {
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
func (n *Node) lead(ctx context.Context, store persistence.Store, term lock.Term, coldStart bool) error {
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
	n.become(b, term.Epoch())
	defer n.become(nil, term.Epoch())
	n.log.Info("this node is the master", "epoch", term.Epoch(), "listeners", options.URLs)

	select {
	case <-ctx.Done():
		return nil
	case <-b.Failed():
		return b.Err()
	case <-term.Done():
		return cmp.Or(term.Check(), lock.ErrLost)
	}
}

func (n *Node) become(b *broker.Broker, epoch uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.state = admin.State{Broker: b, Epoch: epoch, Since: time.Now()}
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
