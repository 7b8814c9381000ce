package broker

import (
	"slices"

	"baton/persistence"
	"baton/protocol/message"
)

// Forwarding says which messages a bridge's consumer takes.
type Forwarding struct {
	// Route lists the ids of the brokers that a message has ahead of it, from its consumer's to the next.
	Route []string
	// TTL is how many bridges a message may cross; -1 is any number.
	TTL int
	// MaxSize, unless it is 0, leaves a queue's messages with a greater Size where they are.
	MaxSize int
	// Filter says which destinations count. It is called under the broker's locks, and for a queue its
	// answer must never change.
	Filter func(message.Destination) bool
}

func (f *Forwarding) carries(d message.Destination) bool { return !ReadByBridges(d) && f.Filter(d) }

// returns reports whether the route leads through a broker that the message has left.
func (f *Forwarding) returns(m *message.Message) bool {
	return slices.ContainsFunc(m.Extras().BrokerPath, func(id string) bool { return slices.Contains(f.Route, id) })
}

// reaches reports whether a message at the broker here may cross so many more bridges.
func (f *Forwarding) reaches(m *message.Message, here *Broker, bridges int) bool {
	return f.TTL < 0 || m.Hops()+bridges <= f.TTL || distance(m.Extras().BrokerPath, here.ID())+bridges <= f.TTL
}

// distance counts the bridges that a path has crossed to a broker, without the circles that replays have made.
func distance(path []string, end string) int {
	var direct []string
	for _, id := range append(slices.Clip(path), end) {
		if at := slices.Index(direct, id); at >= 0 {
			direct = direct[:at]
		}
		direct = append(direct, id)
	}
	return len(direct) - 1
}

// mayForward keeps a bridge from carrying a message in a circle, or further than its TTL.
func (c *Consumer) mayForward(m *message.Message) bool {
	f := c.bridge
	return f == nil || !f.returns(m) && f.reaches(m, c.connection.broker, 1) && f.carries(m.Destination)
}

// forwards reports whether a bridge's consumer takes a queue's message. One that would go back, or
// run out of TTL on the way, is left to any route on which it does neither.
func (q *queue) forwards(c *Consumer, e *entry) bool {
	m := e.message
	suits := func(c *Consumer) bool {
		return (c.bridge.MaxSize == 0 || int(e.size) <= c.bridge.MaxSize) && c.bridge.carries(q.name) &&
			c.selector.Matches(m, int(m.Redeliveries+e.redeliveries))
	}
	direct := func(c *Consumer) bool {
		return !c.bridge.returns(m) && c.bridge.reaches(m, q.broker, len(c.bridge.Route))
	}
	switch {
	case !suits(c):
		return false
	case direct(c):
		return true
	case !c.mayForward(m) && (!c.bridge.returns(m) || !q.replays(m)):
		return false
	}
	better := slices.ContainsFunc(q.attachments, func(a *attachment) bool {
		return a.consumer.bridge != nil && direct(a.consumer) && suits(a.consumer)
	})
	q.detoured = q.detoured || better
	return !better
}

// replays reports whether a message may return to a broker that it has been through.
func (q *queue) replays(m *message.Message) bool {
	policy := q.policy.Load()
	return policy.ReplayWhenNoConsumers && q.localConsumers == 0 && nowMillis()-m.BrokerInTime >= policy.ReplayDelay.Milliseconds()
}

// forwardWindow is how far a message may be ahead of its producer's oldest that a far broker has not
// confirmed. That broker's audit then knows all that is sent again after a failover. The other half
// of the audit's window is for confirmed messages whose removal here is not durable yet.
const forwardWindow = persistence.AuditWindow / 2

// outruns reports whether a message must wait for the forwardWindow. The caller holds the connection's mu.
func (c *Consumer) outruns(m *message.Message) bool {
	if !m.Persistent {
		return false
	}
	for i := c.flights.head; i < len(c.flights.slots); i++ {
		if slot := &c.flights.slots[i]; !slot.hole {
			if old := slot.value.message; old.ID.Producer == m.ID.Producer && old.Destination == m.Destination {
				return m.ID.Sequence-old.ID.Sequence >= forwardWindow
			}
		}
	}
	return false
}

// Stranded counts the messages that wait in queues with no local consumer, although a consumer of
// this bridge has room: their path, their size or the TTL keeps them from going to it.
func (c *Connection) Stranded() map[string]int64 {
	stranded := map[string]int64{}
	c.broker.mu.RLock()
	defer c.broker.mu.RUnlock()
	for _, consumer := range c.consumerList() {
		for q := range consumer.attachments {
			if consumer.bridge == nil || consumer.selector != nil || !q.name.IsQueue() || !consumer.bridge.carries(q.name) {
				continue
			}
			q.mu.Lock()
			busy := slices.ContainsFunc(q.attachments, func(a *attachment) bool { return a.list != &q.hungry })
			if q.localConsumers == 0 && q.counts.Waiting > 0 && !busy {
				stranded[q.name.Name] = q.counts.Waiting
			}
			q.mu.Unlock()
		}
	}
	return stranded
}
