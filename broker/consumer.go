package broker

import (
	"slices"
	"sync/atomic"
	"time"

	"baton/protocol/message"
	"baton/protocol/openwire"
	"baton/protocol/selector"
)

// Consumer is a client's subscription to queues or topics, or its browser.
type Consumer struct {
	// Info is as the client gave it, and Attachment is the connector's. Neither changes.
	Info       *openwire.ConsumerInfo
	Attachment any

	// serial orders consumers by age.
	serial     int64
	connection *Connection
	parts      []message.Destination
	policy     *Policy
	selector   *selector.Selector
	bridge     *Forwarding
	autoAck    bool
	// choosy is set if the consumer may turn a message down.
	choosy bool
	// urgent is set for advisories, which must not be overtaken while the socket is busy.
	urgent   bool
	priority int8
	// extracts is set in an operator's consumer, which takes the messages that pass it whatever the
	// state of the queue.
	extracts func(entry) bool
	// pendingLimit is how many messages may wait for a topic consumer; -1 is any number.
	pendingLimit int64
	// searches counts the queues that are reading pages on the consumer's behalf.
	searches atomic.Int32

	// These are guarded by the broker's mu.
	attachments  map[*queue]*attachment
	destinations map[*destination]struct{}
	backlog      *queue // of a non-durable topic consumer
	durable      *durable
	removed      bool
	// cost is what the consumer is charged, apart from its destinations.
	cost int64

	// The rest is guarded by the connection's mu.
	started, closed bool
	flights         sparse[flight]
	lastFound       int
	// tag is that of the last delivery, takenTag of the last one that the writer has taken, and
	// writtenTag of the last one that it has written.
	tag, takenTag, writtenTag uint64
	// consumedTag is the highest that the client has acknowledged, outside a transaction.
	consumedTag uint64
	// active counts the flights that take up prefetch, and heldBytes the memory of all.
	prefetch, active int
	heldBytes        int64
	pull             *pull
	// starved lists the attachments that have found the consumer full.
	starved []*attachment
	// blocked is set while the consumer is on its connection's list.
	blocked bool
	// outrun is set in a bridge's consumer that takes no more until a flight lands; see outruns.
	outrun bool
	// room wakes a browser's goroutine.
	room chan struct{}

	acknowledged int64
	slow         slowness
}

// flight is a message that a consumer has been given and has not settled.
type flight struct {
	entry
	queue *queue
	tag   uint64
	state flightState
}

type flightState uint8

const (
	// sent takes up prefetch.
	sent flightState = iota
	// received is with the application, and takes up none.
	received
	// enlisted is acknowledged in a transaction that has not ended, and which now answers for it.
	enlisted
)

// pull is a request for one message by a consumer whose prefetch is zero.
type pull struct{ timer *time.Timer }

// Prefetch returns the consumer's prefetch limit, which a policy may have changed.
func (c *Consumer) Prefetch() int {
	c.connection.mu.Lock()
	defer c.connection.mu.Unlock()
	return c.prefetch
}

func (c *Consumer) exclusive(policy *Policy) bool {
	return c.Info.Exclusive || policy.AllExclusive && c.extracts == nil
}

func (c *Consumer) covers(d message.Destination) bool {
	return slices.ContainsFunc(c.parts, func(part message.Destination) bool { return part.Matches(d) })
}

// wants reports whether a message passes the consumer's filters.
func (c *Consumer) wants(m *message.Message, redeliveries int32) bool {
	if m.Extra != nil && !c.maySee(m) {
		return false
	}
	if !c.choosy {
		return true
	}
	if c.Info.NoLocal && m.Destination.IsTopic() && m.ID.Producer.Connection == c.connection.id {
		return false
	}
	return c.mayForward(m) && c.selector.Matches(m, int(m.Redeliveries+redeliveries))
}

// maySee keeps an advisory from showing a message to someone who may not read it where it was sent.
func (c *Consumer) maySee(m *message.Message) bool {
	if !m.Destination.IsAdvisory() {
		return true
	}
	source := m.Extra.OriginalDestination
	if reported, ok := m.Extra.Data.(*openwire.Message); ok {
		source = reported.Destination
	}
	return source.IsZero() || c.connection.maySee(source)
}

// hoardBytes is what any consumer may hold unacknowledged while memory is tight, but not yet short.
const hoardBytes = 1 << 20

// mayHoard reports whether a consumer gets a message although memory is tight. One that acknowledges
// in batches needs room for a batch, but many that never acknowledge could take all the rest. So a
// connection may hold a share of what is free. The caller holds c.mu.
func (c *Connection) mayHoard(consumer *Consumer) bool {
	b := c.broker
	free := b.options.Limits.Memory - b.memory.Load()
	if 2*free > b.options.Limits.Memory-b.tightMemory {
		return consumer.heldBytes < hoardBytes || c.flightBytes <= free/4
	}
	return c.flightBytes <= max(free/16, 0)
}

// addHeld counts the memory of flights. The caller holds the connection's mu.
func (c *Consumer) addHeld(size int64) {
	c.heldBytes += size
	c.connection.flightBytes += size
}

// hasRoom reports whether a consumer can take a message now. If only the socket or the memory is in
// the way, the consumer is refilled when that changes. The caller holds c.mu.
func (c *Connection) hasRoom(consumer *Consumer) bool {
	if !consumer.started || consumer.closed || consumer.outrun || consumer.active >= consumer.prefetch && consumer.pull == nil {
		return false
	}
	if (c.outputBytes < outputWindow || consumer.urgent) && (!c.broker.memoryTight(0) || c.mayHoard(consumer)) {
		return true
	}
	if !consumer.blocked {
		consumer.blocked = true
		c.blocked = append(c.blocked, consumer)
	}
	return false
}

// reserve is hasRoom for a queue: if there is none, the consumer comes back to the queue later.
func (c *Connection) reserve(a *attachment) bool {
	if c.hasRoom(a.consumer) {
		return true
	}
	if !a.starved {
		a.starved = true
		a.consumer.starved = append(a.consumer.starved, a)
	}
	return false
}

// deliver puts a message in flight. The caller holds c.mu and has found room.
func (c *Connection) deliver(consumer *Consumer, q *queue, e *entry, groupFirst bool) {
	consumer.tag++
	consumer.active++
	consumer.addHeld(int64(e.message.Size()))
	consumer.flights.push(flight{entry: *e, queue: q, tag: consumer.tag})
	consumer.endPull()
	c.outputBytes += int64(e.size)
	c.outputs = append(c.outputs, Output{
		Consumer:     consumer,
		Message:      e.message,
		Tag:          consumer.tag,
		Redeliveries: e.message.Redeliveries + e.redeliveries,
		GroupFirst:   groupFirst,
		size:         e.size,
	})
}

// refill lets a consumer that may have gained room seek at the queues that found it full, in turn.
func (c *Connection) refill(consumer *Consumer) {
	if consumer.room != nil {
		signal(consumer.room)
		return
	}
	for {
		c.mu.Lock()
		if len(consumer.starved) == 0 || !c.hasRoom(consumer) {
			c.mu.Unlock()
			return
		}
		a := consumer.starved[0]
		a.starved = false
		if len(consumer.starved) == 1 {
			consumer.starved = consumer.starved[:0]
		} else {
			consumer.starved = consumer.starved[1:]
		}
		c.mu.Unlock()
		a.seek()
	}
}

func (a *attachment) seek() {
	a.queue.mu.Lock()
	defer a.queue.unlock()
	a.queue.seek(a)
}

// SetPrefetch changes a consumer's prefetch limit.
func (c *Connection) SetPrefetch(consumer *Consumer, prefetch int) {
	c.mu.Lock()
	consumer.prefetch = consumer.prefetchFor(prefetch)
	c.mu.Unlock()
	c.refill(consumer)
}

// prefetchFor applies the policy's limit to a client that asks for its own default.
func (c *Consumer) prefetchFor(asked int) int {
	standard, own := DefaultTopicPrefetch, c.policy.TopicPrefetch
	switch {
	case c.Info.Browser:
		standard, own = DefaultBrowserPrefetch, c.policy.BrowserPrefetch
	case c.Info.Destination.IsQueue():
		standard, own = DefaultQueuePrefetch, c.policy.QueuePrefetch
	case c.Info.SubscriptionName != "":
		standard, own = DefaultDurablePrefetch, c.policy.DurablePrefetch
	}
	if asked == standard && !c.urgent {
		return own
	}
	return max(asked, 0)
}

// Pull asks for one message for a consumer whose prefetch is zero. If none comes in time, an empty
// delivery says so. A timeout of 0 waits for ever, and a negative one only for what is there.
func (c *Connection) Pull(consumer *Consumer, timeout time.Duration) {
	c.syncSends()
	request := &pull{}
	c.mu.Lock()
	if consumer.prefetch > 0 {
		c.mu.Unlock()
		return
	}
	consumer.endPull()
	consumer.pull = request
	if timeout > 0 {
		request.timer = time.AfterFunc(timeout, func() { c.expirePull(consumer, request) })
	}
	c.mu.Unlock()
	c.refill(consumer)
	if timeout < 0 {
		c.expirePull(consumer, request)
	}
}

func (c *Connection) expirePull(consumer *Consumer, request *pull) {
	c.mu.Lock()
	defer c.unlock()
	switch {
	case consumer.pull != request:
	case consumer.searches.Load() > 0 || consumer.blocked && c.outputBytes >= outputWindow:
		// A message that is only on its way from disk must not make the queue look empty.
		request.timer = time.AfterFunc(time.Millisecond, func() { c.expirePull(consumer, request) })
	default:
		consumer.pull = nil
		c.outputs = append(c.outputs, Output{Consumer: consumer})
	}
}

func (c *Consumer) endPull() {
	if c.pull != nil && c.pull.timer != nil {
		c.pull.timer.Stop()
	}
	c.pull = nil
}

// flightByTag returns the index of a flight, or -1.
func (c *Consumer) flightByTag(tag uint64) int {
	flights := &c.flights
	if flights.live == 0 {
		return -1
	}
	// Tags are consecutive until holes are closed.
	i := flights.head + int(tag-flights.slots[flights.head].value.tag)
	if i < flights.head || i >= len(flights.slots) || flights.slots[i].value.tag != tag {
		i = flights.search(func(f *flight) bool { return f.tag < tag })
	}
	if i == len(flights.slots) || flights.slots[i].hole || flights.slots[i].value.tag != tag {
		return -1
	}
	return i
}

// flightByID returns the index of a flight that no transaction has enlisted, or -1. It starts where
// the last search ended, since clients acknowledge mostly in order.
func (c *Consumer) flightByID(id message.ID, d message.Destination) int {
	slots, head := c.flights.slots, c.flights.head
	start := max(head, min(c.lastFound, len(slots)))
	for _, stretch := range [][2]int{{head, min(head+1, len(slots))}, {start, len(slots)}, {head, start}} {
		for i := stretch[0]; i < stretch[1]; i++ {
			f := &slots[i].value
			if !slots[i].hole && f.state != enlisted && f.message.ID.Sequence == id.Sequence && f.message.ID == id &&
				(d.IsZero() || f.message.Destination == d) {
				c.lastFound = i
				return i
			}
		}
	}
	return -1
}

// setState moves a flight on.
func (c *Consumer) setState(f *flight, state flightState) {
	if f.state == sent {
		c.active--
	}
	f.state = state
}

// land takes the flight at an index from the consumer.
func (c *Consumer) land(i int) flight {
	f := &c.flights.slots[i].value
	c.setState(f, received)
	c.addHeld(-int64(f.message.Size()))
	landed := *f
	f.message, f.queue = nil, nil
	c.flights.remove(i)
	c.outrun = false
	return landed
}

// signal wakes whoever waits on a channel with room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
