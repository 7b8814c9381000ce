package broker

import (
	"container/heap"
	"iter"
	"time"

	"baton/persistence"
	"baton/protocol/message"
)

// DestinationStatus describes a destination. A topic's counts sum up the subscriptions that are to
// it alone.
type DestinationStatus struct {
	Name message.Destination
	Counts
	Consumers   int
	Producers   int
	MemoryLimit int64
	Paused      bool
}

// status describes a destination. The caller holds b.mu.
func (b *Broker) status(d *destination) DestinationStatus {
	s := DestinationStatus{Name: d.name, Consumers: len(d.consumers), Producers: d.producers, MemoryLimit: b.options.Limits.Memory}
	if own := d.policy.Load().MemoryLimit; own > 0 {
		s.MemoryLimit = own
	}
	if d.queue != nil {
		s.Counts, s.Paused = d.queue.snapshot(), d.queue.paused.Load()
		return s
	}
	d.mu.Lock()
	s.Counts = d.counts
	d.mu.Unlock()
	for _, q := range d.queues() {
		if q.name == d.name {
			s.addState(q.snapshot())
		}
	}
	return s
}

// Destinations describes the destinations that a name or pattern covers, or all for a zero one.
func (b *Broker) Destinations(name message.Destination) (list []DestinationStatus) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if !name.IsZero() {
		for _, d := range b.matching(name.Parts()) {
			list = append(list, b.status(d))
		}
		return list
	}
	list = make([]DestinationStatus, 0, len(b.destinations))
	for _, d := range b.destinations {
		list = append(list, b.status(d))
	}
	return list
}

// Usage is how much of each of the Limits is in use, in bytes.
type Usage struct{ Memory, Store, Temp int64 }

// Usage returns the use of the limits.
func (b *Broker) Usage() Usage {
	return Usage{b.memoryUsed(), b.store.Size() &^ persistence.Full, b.spill.Used()}
}

// ConnectionStatus describes a client.
type ConnectionStatus struct {
	ID, ClientID, User          string
	Protocol, Connector, Remote string
	Network                     bool
	Since                       time.Time
	Producers                   int
	// Blocked, if set, says which limit holds the client's sends back.
	Blocked   string
	Consumers []ConsumerStatus
}

// ConsumerStatus describes a consumer.
type ConsumerStatus struct {
	ID                 string
	Destination        message.Destination
	Selector           string
	SubscriptionName   string
	Exclusive, Browser bool
	Prefetch, InFlight int
	Dispatched         int64
	Acknowledged       int64
	// Pending counts the messages that wait for a non-durable topic consumer.
	Pending int64
	// SlowSince is zero unless the consumer is slow.
	SlowSince time.Time
	// Stalled, if set, says why the consumer is not given messages that wait for it.
	Stalled string
}

// Connections describes all clients.
func (b *Broker) Connections() (list []ConnectionStatus) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, c := range b.connections {
		s := ConnectionStatus{
			ID: c.id, ClientID: c.client.Info.ClientID, User: c.userName(),
			Protocol: c.client.Protocol, Connector: c.client.Connector, Remote: c.client.Remote,
			Network: c.client.Network, Since: c.since, Producers: len(c.producers),
		}
		if limit := c.blockedBy.Load(); limit != nil {
			s.Blocked = limit.String()
		}
		for _, consumer := range c.consumerList() {
			c.mu.Lock()
			status := consumer.status()
			c.mu.Unlock()
			if consumer.backlog != nil {
				status.Pending = consumer.backlog.snapshot().Waiting
			}
			s.Consumers = append(s.Consumers, status)
		}
		list = append(list, s)
	}
	return list
}

// status describes a consumer. The caller holds its connection's mu.
func (c *Consumer) status() ConsumerStatus {
	s := ConsumerStatus{
		ID: c.Info.ConsumerID.String(), Destination: c.Info.Destination, Selector: c.Info.Selector,
		SubscriptionName: c.Info.SubscriptionName, Exclusive: c.Info.Exclusive, Browser: c.Info.Browser,
		Prefetch: c.prefetch, InFlight: c.flights.live, Dispatched: int64(c.tag), Acknowledged: c.acknowledged,
		SlowSince: c.slow.since,
	}
	switch {
	case len(c.starved) == 0 || c.prefetch == 0:
	case c.active >= c.prefetch:
		s.Stalled = "its prefetch is full of unacknowledged messages"
	case c.connection.outputBytes >= outputWindow:
		s.Stalled = "its client is not reading from the socket fast enough"
	case c.blocked:
		s.Stalled = "memory is short, and it holds unacknowledged messages"
	}
	return s
}

// DurableStatus describes a durable subscription.
type DurableStatus struct {
	Key         persistence.SubscriptionKey
	Destination message.Destination
	Selector    string
	// Connection is the id of its consumer's connection. Without one it is offline since OfflineSince.
	Connection   string
	OfflineSince time.Time
	Counts
}

// Durables describes all durable subscriptions.
func (b *Broker) Durables() (list []DurableStatus) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, sub := range b.durables {
		s := DurableStatus{Key: sub.key, Destination: sub.subscribed, Selector: sub.text, OfflineSince: sub.offlineSince}
		if c := sub.consumer.Load(); c != nil {
			s.Connection, s.OfflineSince = c.connection.id, time.Time{}
		}
		for _, q := range sub.topics {
			s.add(q.snapshot())
		}
		list = append(list, s)
	}
	return list
}

// Jobs yields a run of the scheduled messages, the earliest first.
func (b *Broker) Jobs(offset, limit int) iter.Seq[*persistence.Job] {
	s := b.scheduler
	s.mu.Lock()
	// No appointment in a heap is later than its children, so a search from the root finds the earliest
	// without looking at the rest.
	var earliest []appointment
	var frontier timetable // its ids are places in the heap
	reach := func(i int) {
		if i < len(s.timetable) {
			heap.Push(&frontier, appointment{s.timetable[i].due, s.timetable[i].seq, uint64(i)})
		}
	}
	for reach(0); len(frontier) > 0 && len(earliest) < offset+limit; {
		i := int(heap.Pop(&frontier).(appointment).id)
		earliest = append(earliest, s.timetable[i])
		reach(2*i + 1)
		reach(2*i + 2)
	}
	s.mu.Unlock()
	return s.unwrap(earliest[min(offset, len(earliest)):])
}

// JobCount returns the number of scheduled messages.
func (b *Broker) JobCount() int {
	b.scheduler.mu.Lock()
	defer b.scheduler.mu.Unlock()
	return len(b.scheduler.timetable)
}

// Limits returns the configured limits.
func (b *Broker) Limits() Limits { return b.options.Limits }
