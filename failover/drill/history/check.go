package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Kind is a kind of finding.
type Kind string

// The kinds that break a promise.
const (
	// Lost is a confirmed message that never arrived.
	Lost Kind = "lost"
	// Invented is a message that arrived and was never sent, or not with that body.
	Invented Kind = "invented"
	// Repeated is a message that arrived twice on a connection, or after its acknowledgement was confirmed.
	Repeated Kind = "repeated"
	// Reordered is a message that arrived after a later one of its producer.
	Reordered Kind = "reordered"
	// TwoMasters is a node that confirmed a send in the middle of another node's term.
	TwoMasters Kind = "two masters"
)

// The kinds that are allowed.
const (
	// Redelivered is a message that came again because its acknowledgement was never confirmed.
	Redelivered Kind = "redelivered"
	// WithinLag is a send or acknowledgement that asynchronous replication lost, within the lag that
	// the master had reported.
	WithinLag Kind = "within lag"
)

// Faults lists the kinds that break a promise.
var Faults = []Kind{Lost, Invented, Repeated, Reordered, TwoMasters}

// Finding is one thing that the check noticed.
type Finding struct {
	Kind   Kind          `json:"kind"`
	At     time.Duration `json:"at_ns"`
	Detail string        `json:"detail"`
}

// Check returns the findings in order of time. It can find losses only if the queues were drained.
func (h *History) Check(drained bool) []Finding {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	c := checker{History: h, delivered: map[Message]*Connection{}}
	c.checkDeliveries()
	if drained {
		c.checkLosses()
	}
	c.checkTerms()
	slices.SortStableFunc(c.findings, func(a, b Finding) int { return cmp.Compare(a.At, b.At) })
	return c.findings
}

type checker struct {
	*History
	delivered map[Message]*Connection // where each last arrived
	findings  []Finding
}

func (c *checker) note(kind Kind, at time.Duration, format string, arguments ...any) {
	c.findings = append(c.findings, Finding{kind, at, fmt.Sprintf(format, arguments...)})
}

// excusable reports whether a master could rightly take what it confirmed down with it.
func (c *checker) excusable(r Receipt) bool {
	return c.asynchronous && r.At >= c.replicated[r.From.Term]
}

// stream is the messages of one producer: on one connection or, with none, on first arrival anywhere.
type stream struct {
	producer   int
	connection *Connection
}

func (c *checker) checkDeliveries() {
	highest := map[stream]int64{}
	for _, d := range c.deliveries {
		if d.Damaged || d.Number < 1 || d.Number > c.sent[d.Producer] {
			c.note(Invented, d.At, "%s delivered %s, which was never sent like that", d.From.Node, d.Message)
			continue
		}
		anywhere, here := stream{d.Producer, nil}, stream{d.Producer, d.From}
		before := highest[anywhere]
		if previous := c.delivered[d.Message]; previous != nil {
			if before = highest[here]; c.checkRepeat(d, previous) == Repeated {
				before = 0
			}
		}
		if d.Number < before {
			c.note(Reordered, d.At, "%s delivered %s after number %d", d.From.Node, d.Message, before)
		}
		c.delivered[d.Message] = d.From
		highest[anywhere], highest[here] = max(highest[anywhere], d.Number), max(highest[here], d.Number)
	}
}

func (c *checker) checkRepeat(d Delivery, previous *Connection) Kind {
	kind, detail := Redelivered, "whose acknowledgement had not been confirmed"
	if previous == d.From {
		kind, detail = Repeated, "which it had delivered on the same connection"
	}
	for _, r := range c.acknowledged[d.Message] {
		if r.At <= d.At && kind != Repeated {
			kind, detail = Repeated, "although "+r.From.Node+" had confirmed its acknowledgement"
			if c.excusable(r) {
				kind = WithinLag
			}
		}
	}
	c.note(kind, d.At, "%s again delivered %s, %s", d.From.Node, d.Message, detail)
	return kind
}

func (c *checker) checkLosses() {
	for _, r := range c.sends {
		if c.delivered[r.Message] != nil {
			continue
		}
		kind := Lost
		if c.excusable(r) {
			kind = WithinLag
		}
		c.note(kind, r.At, "%s confirmed %s, which never arrived", r.From.Node, r.Message)
	}
}

func byArrival(a, b Receipt) int { return cmp.Compare(a.At, b.At) }

// checkTerms looks for two masters. Receipts that merely overlap prove nothing, since a deposed
// master may be late in handing over one that it earned in its term. But a connection shows its
// node to be master from its first receipt until its last confirmed send left, and no other node
// may take and confirm a send wholly within that span.
func (c *checker) checkTerms() {
	receipts := slices.SortedFunc(slices.Values(c.sends), byArrival)
	lastAsked := map[*Connection]time.Duration{}
	for _, r := range receipts {
		lastAsked[r.From] = max(lastAsked[r.From], r.Asked)
	}
	for i, first := range receipts {
		end, isFirst := lastAsked[first.From]
		if !isFirst {
			continue
		}
		delete(lastAsked, first.From)
		for _, other := range receipts[i:] {
			if other.At >= end {
				break
			}
			if other.From.Node != first.From.Node && other.Asked > first.At {
				c.note(TwoMasters, other.At, "%s confirmed %s while %s went on confirming", other.From.Node, other.Message, first.From.Node)
				break
			}
		}
	}
}
