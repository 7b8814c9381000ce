package failover

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"maps"
	"slices"
	"sync"
	"time"

	"baton/broker/admin/api"
	"baton/lock"
)

// The nodes of a group know of each other through the roll that their locker keeps. Each rewrites
// its card there every second, and counts another as alive when it sees that one's card change. So
// no clocks are compared, and a node that was killed or frozen needs nobody to report it.
const (
	beatInterval = time.Second
	// lookInterval is how often a node looks for news of its own, and for any during a handover.
	lookInterval = 50 * time.Millisecond
	// A node is left out of the members after silentAfter, and its card is removed after forgetAfter.
	silentAfter = 5 * time.Second
	forgetAfter = time.Minute
	// rollPatience bounds one exchange, and leavePatience what a node that stops waits for the roll.
	rollPatience  = 10 * time.Second
	leavePatience = 250 * time.Millisecond
	keptTerms     = 20
)

// card is a node's entry in the roll. Each passes on the terms that it knows, which so outlive their masters.
type card struct {
	Member api.Member `json:"member"`
	Beat   uint64     `json:"beat"`
	Terms  []api.Term `json:"terms"`
	// Left marks the last card of a node that has stopped. Whoever reads it removes it.
	Left bool `json:"left,omitzero"`
}

// sighting is what a node has seen of another.
type sighting struct {
	card
	// changed is when the card was first seen as it is. It is alive if it was seen otherwise before.
	changed time.Time
	alive   bool
}

// group is a node's knowledge of the others.
type group struct {
	mu    sync.Mutex
	seen  map[string]*sighting
	terms []api.Term
	// err is that of the latest exchange.
	err error
}

// join enters the node in the roll, until the function that it returns is called.
func (n *Node) join() (leave func()) {
	if n.membership.Roll == nil {
		return func() {}
	}
	ctx, stop := context.WithCancel(context.Background())
	left := make(chan struct{})
	go func() {
		defer close(left)
		n.keep(ctx, n.membership.Roll)
	}()
	return func() {
		stop()
		select {
		case <-left:
		case <-time.After(leavePatience):
		}
	}
}

// keep exchanges cards until ctx ends.
func (n *Node) keep(ctx context.Context, roll lock.Roll) {
	var own card
	var written time.Time
	for lock.Sleep(ctx, lookInterval) == nil {
		self := n.self()
		due := self != own.Member || time.Since(written) >= beatInterval
		if !due && n.handingOver.Load() == 0 {
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, rollPatience)
		var err error
		if due {
			own, written = card{Member: self, Beat: own.Beat + 1, Terms: n.group.history()}, time.Now()
			err = roll.Enter(bounded, self.ID, own.entry())
		}
		if err == nil {
			err = n.group.read(bounded, roll, self.ID)
		}
		cancel()
		n.group.mu.Lock()
		n.group.err = err
		n.group.mu.Unlock()
	}
	leaving, cancel := context.WithTimeout(context.Background(), leavePatience)
	defer cancel()
	var last []byte
	if terms := n.group.history(); len(terms) > 0 {
		last = card{Member: n.self(), Terms: terms, Left: true}.entry()
	}
	_ = roll.Enter(leaving, n.member.ID, last) // Failing that, the others notice its silence.
}

func (c card) entry() []byte {
	entry, _ := json.Marshal(c, api.Lenient) // It holds nothing that could fail.
	return entry
}

func (g *group) read(ctx context.Context, roll lock.Roll, ownID string) error {
	entries, err := roll.Entries(ctx)
	if err != nil {
		return err
	}
	delete(entries, ownID)
	for _, key := range g.note(entries, time.Now()) {
		_ = roll.Enter(ctx, key, nil) // It is tried again.
	}
	return nil
}

// note takes in the other nodes' entries, and returns the keys of those that have left or long been silent.
func (g *group) note(entries map[string][]byte, now time.Time) (dead []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.seen, func(key string, _ *sighting) bool { return entries[key] == nil })
	for key, entry := range entries {
		var c card
		if json.Unmarshal(entry, &c) != nil || c.Member.ID != key {
			continue // It is being written.
		}
		old := g.seen[key]
		if old == nil || c.Left || c.Beat > old.Beat {
			g.seen[key] = &sighting{c, now, old != nil && !c.Left}
			g.merge(c.Terms...)
		}
		if c.Left || now.Sub(g.seen[key].changed) > forgetAfter {
			dead = append(dead, key)
		}
	}
	return dead
}

// merge adds terms, and the ends of terms. The caller holds g.mu.
func (g *group) merge(terms ...api.Term) {
	for _, term := range terms {
		i := slices.IndexFunc(g.terms, func(t api.Term) bool { return t.Epoch == term.Epoch && t.Began.Equal(term.Began) })
		if i < 0 {
			g.terms = append(g.terms, term)
		} else if !term.Ended.IsZero() {
			g.terms[i] = term
		}
	}
	slices.SortFunc(g.terms, func(a, b api.Term) int { return cmp.Or(cmp.Compare(b.Epoch, a.Epoch), b.Began.Compare(a.Began)) })
	g.terms = g.terms[:min(len(g.terms), keptTerms)]
}

func (g *group) record(term api.Term) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.merge(term)
}

func (g *group) history() []api.Term {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.terms)
}

// heardSince returns the other nodes that have shown life since a time, and why that may not be all.
// A master that a later term has replaced is left out, however lately it was heard.
func (g *group) heardSince(since time.Time) (members []api.Member, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.seen {
		replaced := s.Member.Role == api.Master && len(g.terms) > 0 && g.terms[0].Epoch > s.Member.Epoch
		if s.alive && s.changed.After(since) && !replaced {
			members = append(members, s.Member)
		}
	}
	slices.SortFunc(members, func(a, b api.Member) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.ID, b.ID))
	})
	return members, g.err
}

// self describes the node as it is now.
func (n *Node) self() api.Member {
	n.mu.Lock()
	self, state := n.member, n.state
	self.Role, self.Epoch, self.Since = state.Role(), state.Epoch, state.Since
	self.Ready, self.Waiting = state.Broker == nil && n.resting == "", n.resting
	n.mu.Unlock()
	if r := n.replication(); r != nil && state.Broker == nil {
		self.Epoch, self.Ready, self.Waiting = max(self.Epoch, r.Epoch), self.Ready && r.InSync, cmp.Or(self.Waiting, r.Waiting)
	}
	return self
}

func (n *Node) replication() *api.Replication {
	if n.membership.Replication == nil {
		return nil
	}
	return n.membership.Replication()
}

// Group returns what the node knows of itself and of the others.
func (n *Node) Group() api.Status {
	status := api.Status{Member: n.self(), Terms: n.group.history(), Replication: n.replication()}
	others, err := n.group.heardSince(time.Now().Add(-silentAfter))
	status.Members = append([]api.Member{status.Member}, others...)
	if roll := n.membership.Roll; roll != nil {
		status.Lock = roll.Describe()
	}
	if err != nil {
		status.Problems = append(status.Problems, "the other nodes of the group cannot be seen: "+err.Error())
	}
	return status
}
