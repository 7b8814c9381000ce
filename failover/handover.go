package failover

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"baton/broker/admin/api"
	"baton/lock"
)

const (
	// answerPatience is how long a handover waits for a sign of life from a slave. One that has only
	// just started needs two beats.
	answerPatience = 3 * beatInterval
	// yieldPatience is how long a node that has handed over leaves the lock to the others. It is above
	// ActiveMQ's default lockAcquireSleepInterval.
	yieldPatience = 15 * time.Second
	// successorPatience is how long a handover waits to see the next master serve.
	successorPatience = yieldPatience + 5*time.Second
)

var errHandover = errors.New("an operator asked for a handover")

// Handover makes the master a slave, if another is ready to take over, and waits to see that one serve.
// A refusal is an *api.Error.
func (n *Node) Handover(ctx context.Context, force bool) (api.HandedOver, error) {
	n.handingOver.Add(1)
	defer n.handingOver.Add(-1)
	n.mu.Lock()
	state, stepDown := n.state, n.stepDown
	n.mu.Unlock()
	switch {
	case state.Broker == nil:
		return api.HandedOver{}, api.Errorf(http.StatusServiceUnavailable, "this node is not the master")
	case n.membership.Roll == nil:
		return api.HandedOver{}, api.Errorf(http.StatusConflict, "this broker keeps its messages in memory, so it has no slave to hand over to")
	case !force:
		if err := n.awaitReadySlave(ctx); err != nil {
			return api.HandedOver{}, err
		}
	}

	began := time.Now()
	stepDown(errHandover)
	var master *api.Member
	poll(ctx, successorPatience, func() bool {
		members := n.Group().Members
		if i := slices.IndexFunc(members, func(m api.Member) bool { return m.Role == api.Master && m.Epoch > state.Epoch }); i >= 0 {
			master = &members[i]
		}
		return master != nil
	})
	if master != nil && master.ID == n.member.ID {
		return api.HandedOver{}, api.Errorf(http.StatusBadGateway, "no slave took over within %s, so this node is the master again", yieldPatience)
	}
	return api.HandedOver{Master: master, Millis: time.Since(began).Milliseconds()}, nil
}

// awaitReadySlave waits for a slave to say that it is ready. What it said before does not count, for
// it may have died since.
func (n *Node) awaitReadySlave(ctx context.Context) error {
	// This takes in all that was written so far, so that any later change is news.
	if err := n.group.read(ctx, n.membership.Roll, n.member.ID); err != nil {
		return api.Errorf(http.StatusConflict, "no slave is known to be ready, because the other nodes cannot be seen: %v", err)
	}
	asked := time.Now()
	var heard []api.Member
	if poll(ctx, answerPatience, func() bool {
		heard, _ = n.group.heardSince(asked)
		return slices.ContainsFunc(heard, func(m api.Member) bool { return m.Ready }) && n.hasReplica()
	}) {
		return nil
	}
	refusal := api.Errorf(http.StatusConflict, "no slave is ready to take over")
	for _, m := range heard {
		refusal.Text += "; " + m.String() + " is not: " + m.Waiting
	}
	if len(heard) == 0 {
		refusal.Text += ". Start one or, if the slave is ActiveMQ, which cannot be seen, force the handover"
	}
	return refusal
}

// hasReplica reports whether a replicating master, too, counts a slave as in sync.
func (n *Node) hasReplica() bool {
	r := n.replication()
	return r == nil || slices.ContainsFunc(r.Members, func(m api.Replica) bool { return !m.Master && m.InSync && m.Connected })
}

// yield waits until another node has won after the epoch, so that this one does not win the lock back.
func (n *Node) yield(ctx context.Context, epoch uint64) {
	n.handingOver.Add(1)
	defer n.handingOver.Add(-1)
	poll(ctx, yieldPatience, func() bool {
		return slices.ContainsFunc(n.Group().Members, func(m api.Member) bool { return m.Epoch > epoch })
	})
}

// poll reports whether a condition came to hold in time.
func poll(ctx context.Context, patience time.Duration, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !condition() {
		if lock.Sleep(ctx, lookInterval/5) != nil {
			return false
		}
	}
	return true
}
