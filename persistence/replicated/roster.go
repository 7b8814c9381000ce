package replicated

import (
	"cmp"
	"slices"
	"time"

	"baton/persistence/replicated/link"
)

// policy is when a master may confirm.
type policy struct {
	minInSync int
	timeout   time.Duration
	// Both bounds are 0 under synchronous replication.
	maxLagBytes int64
	maxLagTime  time.Duration
}

// peer is a slave as its master sees it.
type peer struct {
	member
	connected bool
	departed  bool // its link has ended, as opposed to not yet begun
	installed bool // it has acknowledged something in this term
	acked     link.Progress

	listed   bool // the record is known to name it
	proposed bool // the swap under way names it
	joining  bool // it is to be proposed once it has joinAt
	joinAt   int64
}

// awaited reports whether confirmations wait for the peer. They do whenever the record might name
// it: from before the swap that adds it, until the swap that drops it is known to have succeeded.
func (p *peer) awaited() bool { return p.listed || p.proposed || p.joining }

// roster is a master's account of its slaves for one term. It does no I/O and reads no clock:
// times are durations since the term began.
type roster struct {
	policy
	master  member
	peers   []*peer
	written int64
}

func newRoster(policy policy, term record) *roster {
	r := &roster{policy: policy, master: term.Master}
	for _, listed := range term.InSync {
		if listed.ID != term.Master.ID {
			r.peers = append(r.peers, &peer{member: listed, listed: true})
		}
	}
	return r
}

// connect notes a new link, and returns the peer that its events belong to.
func (r *roster) connect(node member) *peer {
	at := slices.IndexFunc(r.peers, func(p *peer) bool { return p.ID == node.ID })
	if at < 0 {
		// A wiped node takes the place of its former self.
		r.peers = slices.DeleteFunc(r.peers, func(p *peer) bool { return p.Address == node.Address && !p.connected && !p.awaited() })
		at, r.peers = len(r.peers), append(r.peers, new(peer))
	}
	p := r.peers[at]
	p.member, p.connected, p.departed = node, true, false
	return p
}

func (r *roster) disconnect(p *peer) { p.connected, p.departed, p.joining = false, true, false }

// acknowledge notes what a peer has on its disk. One that is close behind starts to join.
func (r *roster) acknowledge(p *peer, progress link.Progress, now time.Duration) {
	p.installed = true
	p.acked = link.Progress{Bytes: max(p.acked.Bytes, progress.Bytes), Stamp: max(p.acked.Stamp, progress.Stamp)}
	if !p.awaited() && p.connected && now-p.acked.Stamp <= r.timeout/4 {
		p.joining, p.joinAt = true, r.written
	}
}

// review gives up on joiners that have fallen behind, and returns the members that are fit to be in sync.
func (r *roster) review(now time.Duration) []member {
	fit := []member{r.master}
	for _, p := range r.peers {
		switch {
		case p.departed || now-p.acked.Stamp > r.timeout:
			p.joining = false
		case p.listed || (p.joining && p.acked.Bytes >= p.joinAt):
			fit = append(fit, p.member)
		}
	}
	return fit
}

// propose returns the in-sync set to swap into the record, or nil to leave it. The caller retries
// the swap until it succeeds or the term ends, and proposes nothing else until it has called commit.
// The set never shrinks below minInSync, so that a slave which returns may still win.
func (r *roster) propose(now time.Duration) (members []member, starved bool) {
	fit := r.review(now)
	if len(fit) < r.minInSync {
		return nil, true
	}
	changed := false
	for _, p := range r.peers {
		p.proposed = slices.Contains(fit, p.member)
		changed = changed || p.proposed != p.listed
	}
	if !changed {
		r.commit()
		return nil, false
	}
	return fit, false
}

// commit notes that the proposed set is in the record.
func (r *roster) commit() {
	for _, p := range r.peers {
		p.listed, p.joining, p.proposed = p.proposed, p.joining && !p.proposed, false
	}
}

// replicated reports whether every member that may win has the first bytes of the term,
// and with them all that the master held when the term began.
func (r *roster) replicated(bytes int64) bool {
	return r.all(func(p *peer) bool { return p.acked.Bytes >= bytes })
}

// confirmable reports whether the first bytes of the term may be confirmed. The bound on time
// counts from when the master sent what the slave last acknowledged. So a master stops confirming
// within that bound of a slave's last acknowledgement, however the network delays things.
func (r *roster) confirmable(bytes int64, now time.Duration) bool {
	return r.all(func(p *peer) bool {
		behind := bytes - p.acked.Bytes
		return behind <= 0 || (behind <= r.maxLagBytes && now-p.acked.Stamp < r.maxLagTime)
	})
}

func (r *roster) all(has func(*peer) bool) bool {
	inSync := 1
	for _, p := range r.peers {
		if p.awaited() && (!p.installed || !has(p)) {
			return false
		}
		if p.listed {
			inSync++
		}
	}
	return inSync >= r.minInSync
}

// report describes the master and each slave that it has met in this term.
func (r *roster) report(now time.Duration) []MemberStatus {
	members := []MemberStatus{{Name: r.master.Name, Address: r.master.Address, Master: true, InSync: true, Connected: true}}
	for _, p := range r.peers {
		status := MemberStatus{Name: p.Name, Address: p.Address, InSync: p.listed, Connected: p.connected, LagBytes: r.written - p.acked.Bytes}
		if status.LagBytes > 0 || !p.installed {
			status.LagMillis = (now - p.acked.Stamp).Milliseconds()
		}
		members = append(members, status)
	}
	slices.SortFunc(members[1:], func(a, b MemberStatus) int { return cmp.Compare(a.Address, b.Address) })
	return members
}
