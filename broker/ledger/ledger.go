// Package ledger remembers which messages have crossed a bridge, as runs of sequence numbers.
//
// Copies of a message that take different ways through a network can arrive any distance apart. The
// store's audit survives a failover but knows only each producer's latest messages; a Ledger lasts
// for one term and knows a producer's whole history, as long as that has few gaps.
package ledger

import (
	"slices"
	"sort"

	"baton/protocol/message"
)

const (
	// maxRuns bounds the runs of one stream, which then forgets its lower half.
	maxRuns = 8192
	// generation bounds the memory, in runs: when so many are new, all that are older are forgotten.
	generation = 1 << 19
	// streamCost is what a stream takes beside its runs, in runs.
	streamCost = 16
)

// Ledger is a set of messages, each at a destination. It may forget, but never claims one wrongly.
// The zero value is empty. It is not safe for concurrent use.
type Ledger struct {
	recent, older map[key]*stream
	last          *stream
	cost          int
}

type key struct {
	destination message.Destination
	producer    message.ProducerID
}

type stream struct {
	key  key
	runs []run // in order, with gaps between them
}

type run struct{ first, last int64 }

// stream returns a stream, which it counts as recent.
func (l *Ledger) stream(k key) *stream {
	if l.last != nil && l.last.key == k {
		return l.last
	}
	s := l.recent[k]
	if s == nil {
		if s = l.older[k]; s == nil {
			s = &stream{key: k}
		}
		delete(l.older, k)
		if l.recent == nil || l.cost >= generation {
			l.recent, l.older, l.cost = map[key]*stream{}, l.recent, 0
		}
		l.recent[k] = s
		l.cost += streamCost + len(s.runs)
	}
	l.last = s
	return s
}

// find returns the index of the first run that does not end below n, and whether it holds n.
func (s *stream) find(n int64) (at int, found bool) {
	if at = len(s.runs); at == 0 || s.runs[at-1].last < n {
		return at, false
	}
	at = sort.Search(at, func(i int) bool { return s.runs[i].last >= n })
	return at, s.runs[at].first <= n
}

// Has reports whether a message has been added.
func (l *Ledger) Has(d message.Destination, id message.ID) bool {
	_, found := l.stream(key{d, id.Producer}).find(id.Sequence)
	return found
}

// Add notes a message, and reports whether it is new.
func (l *Ledger) Add(d message.Destination, id message.ID) bool {
	s, n := l.stream(key{d, id.Producer}), id.Sequence
	at, found := s.find(n)
	follows, precedes := at > 0 && s.runs[at-1].last == n-1, at < len(s.runs) && s.runs[at].first-1 == n
	switch {
	case found:
	case follows && precedes:
		s.runs[at-1].last = s.runs[at].last
		s.runs = slices.Delete(s.runs, at, at+1)
	case follows:
		s.runs[at-1].last = n
	case precedes:
		s.runs[at].first = n
	default:
		if s.runs = slices.Insert(s.runs, at, run{n, n}); len(s.runs) > maxRuns {
			s.runs = slices.Delete(s.runs, 0, maxRuns/2)
		}
		if l.cost++; l.cost >= generation {
			l.recent, l.older, l.last, l.cost = map[key]*stream{}, l.recent, nil, 0
		}
	}
	return !found
}
