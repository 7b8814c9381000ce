package admin

import (
	"cmp"

	"baton/broker"
	"baton/persistence"
	"baton/protocol/message"
)

// subscriber is what ActiveMQ's tools take for one thing: a consumer, a durable subscription, or both.
type subscriber struct {
	broker.ConsumerStatus
	clientID, connection string
	durable              bool
	pending, enqueued    int64
}

func (s *subscriber) active() bool { return s.connection != "" }

func (s *subscriber) attributes() map[string]any {
	return map[string]any{
		"ClientId": s.clientID, "ConnectionId": cmp.Or(s.connection, "NOTSET"), "SubscriptionName": s.SubscriptionName,
		"DestinationName": s.Destination.Name, "DestinationQueue": s.Destination.IsQueue(), "DestinationTopic": s.Destination.IsTopic(),
		"Selector": s.Selector, "Active": s.active(), "Durable": s.durable, "Exclusive": s.Exclusive,
		"SlowConsumer": !s.SlowSince.IsZero(), "PrefetchSize": s.Prefetch,
		"PendingQueueSize": s.pending, "DispatchedQueueSize": s.InFlight, "MessageCountAwaitingAcknowledge": s.InFlight,
		"DispatchedCounter": s.Dispatched, "EnqueueCounter": s.enqueued, "DequeueCounter": s.Acknowledged,
	}
}

// subscribers lists them all, and again as those to one destination and those to a pattern or a composite.
type subscribers struct {
	all, wide []*subscriber
	direct    map[message.Destination][]*subscriber
}

func subscribersOf(b *broker.Broker) *subscribers {
	list := &subscribers{direct: map[message.Destination][]*subscriber{}}
	attached := map[persistence.SubscriptionKey]broker.ConsumerStatus{}
	for _, connection := range b.Connections() {
		for _, c := range connection.Consumers {
			if c.SubscriptionName != "" && c.Destination.IsTopic() {
				attached[persistence.SubscriptionKey{ClientID: connection.ClientID, Name: c.SubscriptionName}] = c
			} else {
				list.add(&subscriber{ConsumerStatus: c, clientID: connection.ClientID, connection: connection.ID, pending: c.Pending, enqueued: c.Dispatched + c.Pending})
			}
		}
	}
	for _, d := range b.Durables() {
		s := &subscriber{ConsumerStatus: attached[d.Key], clientID: d.Key.ClientID, connection: d.Connection, durable: true, pending: d.Waiting, enqueued: d.Enqueued}
		s.Destination, s.Selector, s.SubscriptionName = d.Destination, d.Selector, d.Key.Name
		s.InFlight, s.Dispatched, s.Acknowledged = int(d.InFlight), d.Dispatched, d.Dequeued
		list.add(s)
	}
	return list
}

func (list *subscribers) add(s *subscriber) {
	list.all = append(list.all, s)
	if s.Destination.IsPattern() || s.Destination.IsComposite() {
		list.wide = append(list.wide, s)
	} else {
		list.direct[s.Destination] = append(list.direct[s.Destination], s)
	}
}
