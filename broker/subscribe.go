package broker

import (
	"errors"
	"maps"
	"slices"
	"time"

	"baton/broker/auth"
	"baton/protocol/message"
	"baton/protocol/openwire"
	"baton/protocol/selector"
)

// SubscribeOptions are a connector's own settings for a consumer.
type SubscribeOptions struct {
	// AutoAck consumes each message once it is Written.
	AutoAck    bool
	Attachment any
	// AttachmentSize is the length of the client's texts in Attachment.
	AttachmentSize int
	// Bridge is set in a consumer that forwards to another broker.
	Bridge *Forwarding
}

// What a client may say, in place of a BrokerSequence, of the messages that its application has seen.
const (
	DeliveredNone = -1
	DeliveredAll  = -2
)

// Subscribe opens a consumer or a browser. On success it answers token, ahead of the first message.
func (c *Connection) Subscribe(info *openwire.ConsumerInfo, options SubscribeOptions, token any) (*Consumer, error) {
	consumer, err := c.newConsumer(info, options)
	if err != nil {
		return nil, err
	}
	c.sync()
	b := c.broker
	b.mu.Lock()
	targets, stored, err := b.subscribe(consumer)
	b.mu.Unlock()
	if err != nil {
		return nil, err
	}
	// A client that is told of a durable subscription, or of a virtual topic's queue, counts on it.
	if stored {
		if err := b.settled(); err != nil {
			return nil, c.unanswerable(err)
		}
	}
	c.mu.Lock()
	if token != nil {
		c.outputs = append(c.outputs, Output{Token: token})
	}
	consumer.started = true
	c.mu.Unlock()
	if info.Browser {
		b.spawn(func() { c.browse(consumer, targets) })
	}
	c.refill(consumer)
	c.mu.Lock()
	c.unlock()
	return consumer, nil
}

func (c *Connection) newConsumer(info *openwire.ConsumerInfo, options SubscribeOptions) (*Consumer, error) {
	list, err := parts(info.Destination)
	if err != nil {
		return nil, err
	}
	cost := consumerCost(info, options.AttachmentSize)
	if err := c.accounts.holdings.check(cost); err != nil {
		return nil, err
	}
	filter, err := selector.Parse(info.Selector)
	if err != nil {
		return nil, refuse(ErrInvalidSelector, "%v", err)
	}
	if info.Browser && slices.ContainsFunc(list, message.Destination.IsTopic) {
		return nil, refuse(ErrInvalidDestination, "only a queue can be browsed, not %s", info.Destination)
	}
	consumer := &Consumer{
		Info: info, Attachment: options.Attachment, cost: cost,
		serial: c.broker.serial.Add(1), connection: c, parts: list, policy: c.broker.policyFor(list[0]),
		selector: filter, bridge: options.Bridge, autoAck: options.AutoAck,
		choosy:       filter != nil || options.Bridge != nil || info.NoLocal,
		urgent:       list[0].IsAdvisory(),
		attachments:  map[*queue]*attachment{},
		destinations: map[*destination]struct{}{},
	}
	if consumer.policy.ConsumerPriority {
		consumer.priority = info.Priority
	}
	consumer.prefetch = consumer.prefetchFor(int(info.PrefetchSize))
	consumer.pendingLimit = consumer.pendingLimitFor()
	if info.Browser {
		consumer.room = make(chan struct{}, 1)
		consumer.searches.Add(1)
	}
	return consumer, nil
}

func (c *Consumer) pendingLimitFor() int64 {
	limit := int64(c.policy.PendingLimit)
	if c.policy.PendingMultiplier > 0 {
		limit = int64(c.policy.PendingMultiplier * float64(c.prefetch))
	}
	if own := int64(c.Info.MaximumPendingMessageLimit); own > 0 && (limit < 0 || own < limit) {
		limit = own
	}
	if c.urgent && (c.bridge != nil || c.connection.client.Network) {
		// A bridge that misses an advisory strands messages.
		return -1
	}
	return limit
}

// subscribe attaches a consumer to its destinations and returns them. It reports whether that has
// stored something that must be durable before the client hears of it. The caller holds b.mu.
func (b *Broker) subscribe(c *Consumer) (targets []*destination, stored bool, err error) {
	conn := c.connection
	if conn.consumerCount() >= MaxPerConnection {
		return nil, false, refuse(ErrLimit, "the connection has %d consumers", MaxPerConnection)
	}
	if err := conn.maySubscribe(c.parts); err != nil {
		return nil, false, err
	}
	if c.Info.SubscriptionName != "" {
		if err := b.checkDurable(c); err != nil {
			return nil, false, err
		}
	}
	for _, part := range c.parts {
		// A pattern has a queue of its own only where virtual topics feed it.
		fed := len(b.feeders(part)) > 0
		if part.IsPattern() && !fed || part.IsTemporary() && c.Info.NetworkSubscription {
			continue
		}
		stored = stored || fed && b.destinations[part] == nil
		if err := c.open(part); err != nil {
			b.removeUnwatched(b.matching(c.parts)...)
			return nil, false, err
		}
	}
	targets = slices.DeleteFunc(b.matching(c.parts), func(d *destination) bool { return conn.mayRead(d) != nil })
	if err := c.checkCost(len(targets)); err != nil {
		b.removeUnwatched(targets...)
		return nil, false, err
	}
	conn.accounts.holdings.add(c.cost)
	if c.Info.SubscriptionName != "" {
		stored = b.resumeDurable(c) || stored
	}
	conn.mu.Lock()
	conn.consumers[c] = struct{}{}
	conn.mu.Unlock()
	if !c.Info.Browser {
		b.attachAll(c, targets)
	}
	b.adviseConsumer(c, c.Info, nil)
	b.replayAdvisories(c)
	return targets, stored, nil
}

// open makes sure of a destination that the consumer names. The caller holds b.mu.
func (c *Consumer) open(name message.Destination) error {
	conn := c.connection
	switch exists := conn.broker.destinations[name] != nil; {
	case !exists && name.IsAdvisory():
		// It lasts only while it is watched, so to ask for admin would be to ask it of every reader.
		_, err := conn.createWithinLimits(name, &conn.accounts.holdings)
		return err
	case !exists && len(c.parts) > 1 && c.Info.SubscriptionName == "" && !name.IsTemporary() && !conn.allows(auth.Admin, name):
		// As in ActiveMQ, a composite waits for someone else to create its part.
		return nil
	}
	d, err := conn.open(name, conn.owns(name))
	if err != nil {
		return err
	}
	return conn.mayRead(d)
}

// removeUnwatched removes those of the destinations that are advisory topics with no consumer.
func (b *Broker) removeUnwatched(list ...*destination) {
	for _, d := range list {
		if d.name.IsAdvisory() && len(d.consumers) == 0 {
			b.remove(d)
		}
	}
}

func (c *Connection) consumerCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.consumers)
}

func (b *Broker) attachAll(c *Consumer, targets []*destination) {
	if c.durable == nil && slices.ContainsFunc(c.parts, message.Destination.IsTopic) {
		c.backlog = b.newQueue(c.Info.Destination, c.policy)
		c.backlog.subscriber = c
		c.join(c.backlog)
	}
	for _, d := range targets {
		b.attach(c, d)
	}
	if slices.ContainsFunc(c.parts, func(part message.Destination) bool { return part.IsPattern() || b.destinations[part] == nil }) ||
		c.Info.NetworkSubscription {
		b.patterns[c] = struct{}{}
	}
	if c.backlog != nil && slices.ContainsFunc(c.parts, mayCoverAdvisories) {
		b.watch(c)
	}
}

// join makes a consumer take from a queue.
func (c *Consumer) join(q *queue) {
	a := q.attach(c)
	c.attachments[q] = a
	a.seek()
}

// attach gives a consumer the messages of one destination. The caller holds b.mu.
func (b *Broker) attach(c *Consumer, d *destination) {
	switch {
	case d.queue != nil:
		c.join(d.queue)
	case c.durable == nil:
		d.mu.Lock()
		for _, m := range d.replay(c) {
			c.backlog.post(m)
		}
		d.subscribers = append(d.subscribers, c.backlog)
		d.bySelector.Add(c.selector, c.backlog)
		d.mu.Unlock()
	case c.durable.topics[d] != nil:
		c.join(c.durable.topics[d])
	default:
		return
	}
	c.destinations[d], d.consumers[c] = struct{}{}, struct{}{}
	c.connection.accounts.holdings.add(attachmentCost)
}

// detach undoes attach, and gives back the messages that were in flight from the destination.
func (b *Broker) detach(c *Consumer, d *destination, returned map[*queue][]entry) {
	c.connection.accounts.holdings.add(-attachmentCost)
	delete(c.destinations, d)
	delete(d.consumers, c)
	d.idleSince = time.Time{}
	q := d.queue
	if q == nil && c.durable != nil {
		q = c.durable.topics[d]
	}
	if q != nil {
		c.leave(q, returned)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.subscribers = slices.DeleteFunc(d.subscribers, func(q *queue) bool { return q == c.backlog })
	d.bySelector.Remove(c.selector, c.backlog)
	if c.Info.Destination == d.name {
		d.counts.addHistory(c.backlog.snapshot())
	}
}

func (c *Consumer) leave(q *queue, returned map[*queue][]entry) {
	q.detach(c.attachments[q], returned[q])
	delete(c.attachments, q)
	delete(returned, q)
}

// Unsubscribe closes a consumer. The messages that it has not acknowledged wait again, and those up
// to the one with the BrokerSequence lastDelivered count as delivered once more.
func (c *Connection) Unsubscribe(consumer *Consumer, lastDelivered int64) {
	c.input.Lock()
	c.submitWork()
	c.input.Unlock()
	c.stop(consumer)
	c.removeConsumer(consumer, lastDelivered)
}

// evict removes a consumer on the broker's initiative, and tells its client why.
func (c *Connection) evict(consumer *Consumer, cause error) {
	c.stop(consumer)
	if c.removeConsumer(consumer, DeliveredAll) {
		c.mu.Lock()
		defer c.unlock()
		c.outputs = append(c.outputs, Output{Consumer: consumer, Err: cause})
	}
}

// writeGrace is how long a closing consumer waits for a write under way, to learn whether its
// AutoAck messages are consumed. After that they are delivered again.
const writeGrace = time.Second

// stop ends deliveries to consumers, and takes back those that the writer has not taken.
func (c *Connection) stop(consumers ...*Consumer) {
	c.mu.Lock()
	for _, consumer := range consumers {
		consumer.closed = true
		consumer.endPull()
	}
	c.outputs = slices.DeleteFunc(c.outputs, func(o Output) bool {
		withdrawn := o.Message != nil && o.Consumer.closed
		if withdrawn {
			c.outputBytes -= int64(o.size)
		}
		return withdrawn
	})
	writing := func() bool {
		return slices.ContainsFunc(consumers, func(c *Consumer) bool { return c.autoAck && c.writtenTag < c.takenTag })
	}
	if writing() {
		// Even an aborted connection waits: its client may have read the messages and closed.
		deadline := time.Now().Add(writeGrace)
		if c.aborted {
			deadline = time.Now().Add(writeGrace / 20)
		}
		timer := time.AfterFunc(time.Until(deadline), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.changed.Broadcast()
		})
		for writing() && time.Now().Before(deadline) {
			c.changed.Wait()
		}
		timer.Stop()
	}
	c.mu.Unlock()
	c.unblock()
}

// removeConsumer takes a stopped consumer out of the broker, and reports whether it was still there.
func (c *Connection) removeConsumer(consumer *Consumer, lastDelivered int64) bool {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if consumer.removed {
		return false
	}
	consumer.removed = true
	returned := c.unacknowledged(consumer, lastDelivered)
	delete(b.patterns, consumer)
	b.unwatch(consumer)
	for _, d := range slices.Collect(maps.Keys(consumer.destinations)) {
		b.detach(consumer, d, returned)
		b.removeUnwatched(d)
	}
	c.accounts.holdings.add(-consumer.cost)
	if q := consumer.backlog; q != nil {
		q.close()
		consumer.leave(q, returned)
	}
	// What is left came from destinations that have been removed.
	for q, entries := range returned {
		q.mu.Lock()
		q.giveBack(entries)
		q.unlock()
	}
	if sub := consumer.durable; sub != nil {
		sub.consumer.Store(nil)
		sub.offlineSince = time.Now()
	}
	b.adviseConsumer(consumer, &openwire.RemoveInfo{ObjectID: consumer.Info.ConsumerID, LastDeliveredSequenceID: lastDelivered}, nil)
	return true
}

// unacknowledged takes all flights from a consumer, and returns those that must wait again.
func (c *Connection) unacknowledged(consumer *Consumer, lastDelivered int64) map[*queue][]entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.consumers, consumer)
	slots := consumer.flights.slots
	consumer.flights = sparse[flight]{}
	consumer.addHeld(-consumer.heldBytes)
	if consumer.Info.Browser {
		signal(consumer.room)
		return nil
	}
	seen := consumer.takenTag
	if lastDelivered != DeliveredAll {
		seen = consumer.consumedTag // the message that the client names may be acknowledged already
		for _, slot := range slots {
			if !slot.hole && slot.value.message.BrokerSequence == lastDelivered {
				seen = max(seen, slot.value.tag)
			}
		}
	}
	returned := map[*queue][]entry{}
	for _, slot := range slots {
		if f := slot.value; !slot.hole && f.state != enlisted {
			// A bridge's failures only mark a message: a Java consumer takes a count above six for poison.
			if (f.tag <= seen || f.state == received) && (consumer.bridge == nil || f.redeliveries == 0) {
				f.redeliveries++
			}
			returned[f.queue] = append(returned[f.queue], f.entry)
		}
	}
	return returned
}

var errSlowConsumer = errors.New("the consumer is too slow (slowConsumerStrategy)")
