package replicated

import (
	"slices"
	"time"
)

// member is a node. Its ID belongs to its data directory, so a wiped node is a new member.
type member struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
}

func (m member) String() string { return m.Name + " at " + m.Address }

// record is all that the nodes agree on. It changes only by compare-and-swap, and keeps one
// invariant: every member in InSync holds all that was ever confirmed.
type record struct {
	// Cluster names the group. It is empty only while there is no record.
	Cluster string `json:"cluster"`
	Epoch   uint64 `json:"epoch"`
	// Master won the epoch. It may be dead since, and is zero if nobody has won.
	Master member `json:"master,omitzero"`
	// LockEpoch is the epoch of the master's lock, by which a slave evicts it.
	LockEpoch uint64 `json:"lockEpoch,omitzero"`
	// MaxLag is how long the master may go on confirming without its slaves: 0 unless it is async.
	MaxLag time.Duration `json:"maxLagNanos,omitzero"`
	InSync []member      `json:"inSync"`
}

func (r record) lists(id string) bool {
	return slices.ContainsFunc(r.InSync, func(m member) bool { return m.ID == id })
}

// standing is what a node knows about its own directory.
type standing struct {
	member
	cluster string // empty if it has never been in a group
	epoch   uint64 // of the last master whose files it holds
	empty   bool
	damaged bool
}

// course is what a slave does about a record.
type course int

const (
	follow  course = iota // copy from the master if there is one, and do not compete
	compete               // follow, and wait for the lock too
	found                 // write the first record
	freeze                // the record was lost or rolled back: write one that lets nobody win
	refuse                // the directory belongs elsewhere
)

// courseFor decides what the node does.
func (r record) courseFor(node standing) course {
	// A founder or a promoted node is listed before it has stored the cluster's id.
	belongs := node.cluster == r.Cluster || node.empty || (node.cluster == "" && r.lists(node.ID))
	switch {
	case r.Cluster == "" && (node.cluster == "" || node.empty):
		return found
	case r.Cluster == "" || (node.cluster == r.Cluster && node.epoch > r.Epoch):
		return freeze
	case !belongs:
		return refuse
	case r.lists(node.ID) && (!node.damaged || len(r.InSync) == 1):
		return compete
	}
	return follow
}

// founded returns the first record of a group.
func founded(cluster string, founder member) record {
	return record{Cluster: cluster, InSync: []member{founder}}
}

// frozen returns a record that keeps empty and stale nodes from leading until one is promoted.
func frozen(node standing) record { return record{Cluster: node.cluster, Epoch: node.epoch} }

// wonBy returns the record of the next term, or false if the node may not lead. The old master
// leaves the in-sync set, so that the new one need not wait for it.
func (r record) wonBy(node standing, lockEpoch uint64, maxLag time.Duration) (record, bool) {
	next := record{Cluster: r.Cluster, Epoch: r.Epoch + 1, Master: node.member, LockEpoch: lockEpoch, MaxLag: maxLag, InSync: []member{node.member}}
	for _, other := range r.InSync {
		if other.ID != node.ID && other.ID != r.Master.ID {
			next.InSync = append(next.InSync, other)
		}
	}
	return next, r.courseFor(node) == compete
}

// sameTerm reports whether nobody has won or been promoted between two records.
func (r record) sameTerm(other record) bool {
	return r.Cluster == other.Cluster && r.Epoch == other.Epoch && r.Master == other.Master
}

// promoting returns a record in which only the node may win. A directory from outside the group
// replaces the group, under the given cluster id if it has none.
func (r record) promoting(node standing, cluster string) record {
	switch {
	case node.cluster != "":
		cluster = node.cluster
	case node.empty && r.Cluster != "":
		cluster = r.Cluster
	}
	return record{Cluster: cluster, Epoch: max(r.Epoch, node.epoch) + 1, InSync: []member{node.member}}
}

// evictable reports whether a slave may cut short the lock of a master that seems dead. An async
// master may be alive and hold confirmed messages that the slave lacks.
func (r record) evictable() bool { return r.Master.ID != "" && r.MaxLag == 0 }
