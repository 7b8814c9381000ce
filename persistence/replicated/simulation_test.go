package replicated

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"baton/persistence/kahadb/journal"
	"baton/persistence/replicated/link"
)

var seeds = flag.Int("seeds", 300, "how many histories the simulation plays")

// The simulation runs the record, the roster and the history under a network that delays, drops,
// repeats and reorders everything, swaps included. It has no lock at all: any node tries to win at
// any time, for safety must not depend on the lock.

// simNode has a journal of numbered messages, one byte each.
type simNode struct {
	member
	journal []int
	history history

	following uint64 // the epoch whose stream it takes, or 0
	newest    uint64 // the highest epoch that it has read
	quietAt   time.Duration
	term      *simTerm
}

type simTerm struct {
	record
	roster    *roster
	began     time.Duration
	base      int // the journal's length when the term began
	confirmed int
	serving   bool
	proposal  []member
}

type simulation struct {
	*testing.T
	random  *rand.Rand
	rules   policy
	now     time.Duration
	nodes   []*simNode
	record  record
	version int
	flying  []func()

	next      int
	confirmed []int
	serving   uint64 // the highest epoch that has served
}

func (n *simNode) end() journal.Position { return journal.Position{Offset: uint32(len(n.journal))} }

func (n *simNode) standing() standing {
	return standing{member: n.member, cluster: "group", epoch: n.history.epoch()}
}

func (s *simulation) send(deliver func()) { s.flying = append(s.flying, deliver) }

// deliver takes any message in flight, and may drop it or leave it to arrive again.
func (s *simulation) deliver() {
	if len(s.flying) == 0 {
		return
	}
	at, fate := s.random.IntN(len(s.flying)), s.random.IntN(10)
	message := s.flying[at]
	if fate != 0 {
		s.flying = slices.Delete(s.flying, at, at+1)
	}
	if fate != 1 {
		message()
	}
}

// swap reaches the record later, and its answer reaches the node later still.
func (s *simulation) swap(next record, succeeded func()) {
	version := s.version
	s.send(func() {
		if s.version == version {
			s.record, s.version = next, version+1
			s.send(succeeded)
		}
	})
}

func (s *simulation) tryToWin(n *simNode) {
	previous := s.record
	won, ok := previous.wonBy(n.standing(), 0, s.rules.maxLagTime)
	if !ok {
		return
	}
	n.following, n.term, n.quietAt = 0, nil, s.now+1
	quietAt := n.quietAt
	s.swap(won, func() {
		if n.quietAt != quietAt || n.following != 0 || n.history.epoch() >= won.Epoch {
			return // It has given up meanwhile.
		}
		s.now = max(s.now, quietAt+previous.MaxLag)
		n.history = n.history.begin(won.Epoch, n.end())
		n.term = &simTerm{record: won, roster: newRoster(s.rules, won), began: s.now, base: len(n.journal)}
	})
}

// stream sends the whole journal and a mark to a slave.
func (s *simulation) stream(master, slave *simNode) {
	term, entries, eras := master.term, slices.Clone(master.journal), master.history
	peer := term.roster.connect(slave.member)
	mark := link.Progress{Bytes: term.roster.written, Stamp: s.now - term.began}
	s.send(func() {
		if slave.following != term.Epoch || term.Epoch < max(slave.newest, slave.history.epoch()) {
			return
		}
		if slave.history.epoch() == term.Epoch && len(slave.journal) > len(entries) {
			return // TCP does not reorder within a link.
		}
		shared := min(int(slave.history.sharedWith(eras, slave.end()).Offset), len(entries))
		if !slices.Equal(slave.journal[:shared], entries[:shared]) {
			s.Fatalf("history %v and %v share %d entries, but the journals do not", slave.history, eras, shared)
		}
		slave.journal, slave.history = slices.Clone(entries), eras
		s.send(func() { term.roster.acknowledge(peer, mark, s.now-term.began) })
	})
}

func (s *simulation) keepRecord(n *simNode) {
	term := n.term
	if term.proposal == nil {
		if term.proposal, _ = term.roster.propose(s.now - term.began); term.proposal == nil {
			return
		}
	}
	proposal := term.proposal
	if next := s.record; next.sameTerm(term.record) {
		next.InSync = proposal
		s.swap(next, func() {
			if len(term.proposal) > 0 && &term.proposal[0] == &proposal[0] {
				term.roster.commit()
				term.proposal = nil
			}
		})
	}
}

func (s *simulation) confirm(n *simNode) {
	term := n.term
	if !term.serving && term.roster.replicated(term.roster.written) {
		term.serving, s.serving = true, max(s.serving, term.Epoch)
		if s.rules.maxLagTime == 0 {
			// All that it recovered counts as confirmed, since a resent message is taken for a duplicate.
			s.confirmed = append(s.confirmed, n.journal...)
		}
	}
	for term.serving && term.base+term.confirmed < len(n.journal) && term.roster.confirmable(int64(term.confirmed+1), s.now-term.began) {
		if term.Epoch < s.serving && !term.roster.replicated(int64(term.confirmed+1)) {
			s.Fatalf("the master of epoch %d confirms beside that of epoch %d", term.Epoch, s.serving)
		}
		s.confirmed = append(s.confirmed, n.journal[term.base+term.confirmed])
		term.confirmed++
	}
}

func (s *simulation) step() {
	s.now += time.Duration(s.random.IntN(8)) * time.Millisecond
	n, other := s.nodes[s.random.IntN(len(s.nodes))], s.nodes[s.random.IntN(len(s.nodes))]
	switch roll := s.random.IntN(1000); {
	case roll < 500:
		s.deliver()
	case roll < 506:
		s.tryToWin(n)
	case roll < 510:
		n.term, n.following, n.quietAt = nil, 0, 0 // a crash
	case roll < 514:
		s.now += s.rules.timeout
	case n.term == nil && roll < 560:
		n.following, n.newest = s.record.Epoch, s.record.Epoch
	case n.term == nil:
	case roll < 650 && n.term.serving:
		s.next++
		n.journal = append(n.journal, s.next)
		n.term.roster.written++
	case roll < 850 && other != n:
		s.stream(n, other)
	case roll < 860 && other != n:
		n.term.roster.disconnect(n.term.roster.connect(other.member))
	case roll < 920:
		s.keepRecord(n)
	default:
		s.confirm(n)
	}
}

// check holds the record to its invariant.
func (s *simulation) check() {
	slices.Sort(s.confirmed)
	s.confirmed = slices.Compact(s.confirmed)
	for _, n := range s.nodes {
		for _, message := range s.confirmed {
			if _, has := slices.BinarySearch(n.journal, message); !has && s.record.lists(n.ID) {
				s.Fatalf("%s may win epoch %d, but lacks confirmed message %d", n.ID, s.record.Epoch+1, message)
			}
		}
	}
}

func TestSimulation(t *testing.T) {
	t.Parallel()
	var confirmed, terms int
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &simulation{T: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), rules: syncRules}
			if seed%4 == 0 {
				s.rules = asyncRules
			}
			for i := range 2 + seed%3 {
				s.nodes = append(s.nodes, &simNode{member: member{ID: fmt.Sprint(i), Address: fmt.Sprint(i)}})
			}
			s.record = founded("group", s.nodes[0].member)
			for range 4000 {
				if s.step(); s.rules.maxLagTime == 0 {
					s.check()
				}
			}
			confirmed, terms = confirmed+len(s.confirmed), terms+int(s.record.Epoch)
		})
	}
	if confirmed < 5**seeds || terms < 3**seeds {
		t.Fatalf("the histories were too tame to show anything: %d messages in %d terms", confirmed, terms)
	}
}
