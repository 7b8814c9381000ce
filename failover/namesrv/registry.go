package namesrv

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"baton/internal/change"
)

// registry is what a name server knows. It does no I/O and reads no clock.
type registry struct {
	mu sync.RWMutex
	// groups is sorted by cluster and name.
	groups []*group
	// regrouped tells of a change to any Group, and rerouted also of one to any destination.
	regrouped, rerouted change.Signal
}

type group struct {
	cluster, name string
	members       []*member
	// master is the member with the newest epoch, while it is registered as the master.
	master *member
	// The newest claim. It fences older masters until Expiry after it was last made; a group that is
	// rebuilt from nothing counts its epochs from 1 again.
	epoch   uint64
	claimed time.Time
	mode    mode
	// destinations are those of the newest master, and outlast it so that routes do during a failover.
	destinations destinations
	emptySince   time.Time

	// view and encoded are the group as clients see it. They are replaced, never changed.
	view    Group
	encoded []byte
	changed change.Signal
}

// destinations shares the names between groups, which mostly have the same ones.
type destinations map[unique.Handle[string]]use

type use struct {
	readers, writers int32
	paused           bool
}

func destinationsOf(list []Destination) destinations {
	table := make(destinations, len(list))
	for _, d := range list {
		table[unique.Make(d.Name)] = use{d.Readers, d.Writers, !strings.Contains(d.Permission, "r")}
	}
	return table
}

// member is one connection's registration.
type member struct {
	group    *group // nil until its first report
	instance string
	node     Node
	claims   bool
	// destinations are at dataVersion.
	destinations destinations
	dataVersion  uint64
	replaced     bool
}

func (r *registry) find(cluster, name string) (int, bool) {
	return slices.BinarySearchFunc(r.groups, 0, func(g *group, _ int) int {
		return cmp.Or(strings.Compare(g.cluster, cluster), strings.Compare(g.name, name))
	})
}

// register takes in a member's report.
func (r *registry) register(m *member, report *report, now time.Time) error {
	if err := report.check(); err != nil {
		return err
	}
	fresh := report.Destinations != nil
	if fresh {
		m.dataVersion = report.DataVersion
	} else if report.Master && (m.destinations == nil || m.dataVersion != report.DataVersion) {
		return errors.New("the destinations of this data version were never sent")
	}
	table := m.destinations
	if fresh {
		table = destinationsOf(report.Destinations)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if m.group == nil {
		r.join(m, report)
	}
	g := m.group
	if m.replaced || g.cluster != report.Cluster || g.name != report.Group || m.instance != report.Instance {
		return errors.New("the node has registered anew, or has changed its identity")
	}
	m.node, m.claims, m.destinations = report.Node, report.Master, table
	if report.Mode.Decided > g.mode.Decided {
		g.mode = report.Mode
	}
	if m.claims && g.yieldsTo(m, now) {
		g.master, g.epoch, g.claimed, g.destinations = m, m.node.Epoch, now, table
	} else if g.master == m {
		g.master = nil
	}
	if r.publish(g); fresh {
		r.rerouted.Notify()
	}
	return nil
}

// yieldsTo lets a new process have the same epoch once the old one has gone, since a broker with no
// store starts at the same one each time.
func (g *group) yieldsTo(m *member, now time.Time) bool {
	return m.node.Epoch > g.epoch || m.node.Epoch == g.epoch && (g.master == nil || g.master == m) || now.Sub(g.claimed) > Expiry
}

func (r *registry) join(m *member, report *report) {
	i, found := r.find(report.Cluster, report.Group)
	if !found {
		r.groups = slices.Insert(r.groups, i, &group{cluster: report.Cluster, name: report.Group})
	}
	g := r.groups[i]
	if old := slices.IndexFunc(g.members, func(old *member) bool { return old.instance == report.Instance }); old >= 0 {
		g.members[old].replaced = true
		g.remove(g.members[old])
	}
	m.group, m.instance, g.members = g, report.Instance, append(g.members, m)
}

func (g *group) remove(m *member) {
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == m })
	if g.master == m {
		g.master = nil
	}
}

// evict follows the end of a member's connection.
func (r *registry) evict(m *member, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := m.group; g != nil && !m.replaced {
		g.remove(m)
		g.emptySince = now
		r.publish(g)
	}
}

// forget drops the groups that have had no node for Expiry.
func (r *registry) forget(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.groups)
	r.groups = slices.DeleteFunc(r.groups, func(g *group) bool { return len(g.members) == 0 && now.Sub(g.emptySince) > Expiry })
	if len(r.groups) < before {
		r.regrouped.Notify()
		r.rerouted.Notify()
	}
}

// setReadOnly reports whether the group is known.
func (r *registry) setReadOnly(cluster, name string, readOnly bool, now time.Time) (Group, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, found := r.find(cluster, name)
	if !found {
		return Group{}, false
	}
	g := r.groups[i]
	g.mode = mode{readOnly, max(now.UnixMicro(), g.mode.Decided+1)}
	r.publish(g)
	return g.view, true
}

// publish renews a group's view, and tells those who wait if it has changed.
func (r *registry) publish(g *group) {
	view := Group{Cluster: g.cluster, Name: g.name, Epoch: g.epoch, ReadOnly: g.mode.ReadOnly, Decided: g.mode.Decided, Nodes: []Node{}}
	for _, m := range g.members {
		if node := m.node; m != g.master {
			node.Stale = m.claims
			view.Nodes = append(view.Nodes, node)
		}
	}
	// Every name server gives the same order, whoever came first.
	slices.SortFunc(view.Nodes, func(a, b Node) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), slices.Compare(a.OpenWire, b.OpenWire), slices.Compare(a.STOMP, b.STOMP))
	})
	for i := range view.Nodes {
		view.Nodes[i].ID = i + 1
	}
	if g.master != nil {
		master := g.master.node
		master.ID, master.Stale = 0, false
		view.Nodes = slices.Insert(view.Nodes, 0, master)
	}
	encoded, _ := json.Marshal(view) // it has only strings and numbers
	if !slices.Equal(encoded, g.encoded) {
		g.view, g.encoded = view, encoded
		g.changed.Notify()
		r.regrouped.Notify()
		r.rerouted.Notify()
	}
}

// noticeFor returns what a member should know.
func (r *registry) noticeFor(m *member) notice {
	r.mu.RLock()
	defer r.mu.RUnlock()
	g := m.group
	n := notice{Mode: g.mode}
	if m.claims && g.master != m && g.master != nil {
		n.Rival = cmp.Or(g.master.node.Name, "unnamed")
	}
	return n
}
