package broker

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/openwire"
	"baton/protocol/selector"
)

// durable is a durable subscription. It has a queue for each topic that it covers.
type durable struct {
	key        persistence.SubscriptionKey
	subscribed message.Destination
	parts      []message.Destination
	text       string
	selector   *selector.Selector
	noLocal    bool
	payer      *account
	// consumer is nil while the subscription is offline.
	consumer atomic.Pointer[Consumer]

	// These are guarded by the broker's mu.
	topics       map[*destination]*queue
	offlineSince time.Time
}

func (s *durable) covers(name message.Destination) bool {
	return slices.ContainsFunc(s.parts, func(part message.Destination) bool { return part.Matches(name) })
}

// takes reports whether a topic that the subscription covers should start a backlog. One that its
// consumer may not read would only fill the store.
func (s *durable) takes(topic *destination) bool {
	c := s.consumer.Load()
	return !topic.name.IsAdvisory() && (c == nil || c.connection.mayRead(topic) == nil)
}

func (s *durable) wants(m *message.Message) bool {
	if c := s.consumer.Load(); s.noLocal && c != nil && m.ID.Producer.Connection == c.connection.id {
		return false
	}
	return s.selector.Matches(m, int(m.Redeliveries))
}

func (s *durable) record(topic message.Destination) persistence.Subscription {
	return persistence.Subscription{Topic: topic, Key: s.key, Subscribed: s.subscribed, Selector: s.text, NoLocal: s.noLocal}
}

// sameSelector ignores the mark that STOMP adds, so that a subscription may change protocols.
func sameSelector(a, b string) bool {
	plain := func(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, selector.ConvertStrings)) }
	return plain(a) == plain(b)
}

// suits reports whether a consumer asks for the subscription as it is.
func (s *durable) suits(c *Consumer) bool {
	return s.subscribed == c.Info.Destination && sameSelector(s.text, c.Info.Selector) && s.noLocal == c.Info.NoLocal
}

func (c *Consumer) subscriptionKey() persistence.SubscriptionKey {
	return persistence.SubscriptionKey{ClientID: c.connection.client.Info.ClientID, Name: c.Info.SubscriptionName}
}

// checkDurable says whether a consumer may open its durable subscription. The caller holds b.mu.
func (b *Broker) checkDurable(c *Consumer) error {
	key := c.subscriptionKey()
	sub := b.durables[key]
	switch {
	case b.options.RejectDurableConsumers:
		return refuse(ErrSecurity, "Durable Consumers are not allowed")
	case key.ClientID == "":
		return refuse(ErrInvalidClientID, "a durable subscription needs a client id")
	case len(key.Name) > MaxNameLength:
		return refuse(ErrLimit, "the subscription's name is longer than %d bytes", MaxNameLength)
	case slices.ContainsFunc(c.parts, func(part message.Destination) bool { return part.Kind != message.Topic || part.IsAdvisory() }):
		return refuse(ErrInvalidDestination, "cannot create a durable subscription on %s: it needs a lasting topic that is no advisory", c.Info.Destination)
	case sub != nil && sub.consumer.Load() != nil:
		return refuse(ErrLimit, "Durable consumer is in use for client: %s and subscriptionName: %s", key.ClientID, key.Name)
	case sub == nil && len(b.durables) >= MaxDurables:
		return refuse(ErrLimit, "the broker has %d durable subscriptions", MaxDurables)
	case sub != nil:
		if err := c.connection.maySubscribe(sub.parts); err != nil {
			return err
		}
	}
	// ActiveMQ's stores join the two with a colon, so that a:b with c is a with b:c.
	joined := key.String()
	for i := range joined {
		if other := (persistence.SubscriptionKey{ClientID: joined[:i], Name: joined[i+1:]}); joined[i] == ':' && other != key && b.durables[other] != nil {
			return refuse(ErrInvalidClientID, "the store cannot tell this subscription from that of client %s named %s", other.ClientID, other.Name)
		}
	}
	return b.storable.CheckSubscription(persistence.Subscription{Topic: c.parts[0], Key: key, Subscribed: c.Info.Destination, Selector: c.Info.Selector})
}

// resumeDurable gives a consumer its subscription, and reports whether that is new. One with another
// destination or selector is replaced, with its backlog. The caller holds b.mu.
func (b *Broker) resumeDurable(c *Consumer) (created bool) {
	key := c.subscriptionKey()
	sub := b.durables[key]
	if sub != nil && !sub.suits(c) {
		b.deleteDurable(sub)
		sub = nil
	}
	if created = sub == nil; created {
		sub = b.addDurable(persistence.Subscription{Key: key, Subscribed: c.Info.Destination, Selector: c.Info.Selector, NoLocal: c.Info.NoLocal},
			c.selector, &c.connection.accounts.creations)
	}
	c.durable = sub
	sub.consumer.Store(c)
	topics := slices.DeleteFunc(b.matching(sub.parts), func(d *destination) bool { return !sub.takes(d) })
	if created && len(topics) == 0 {
		// The store keeps a subscription on a topic, so a pattern that covers none is its own topic.
		own := b.destinations[sub.parts[0]]
		if own == nil {
			own = b.create(sub.parts[0], nil)
		}
		topics = append(topics, own)
	}
	for _, d := range topics {
		if sub.topics[d] != nil {
			continue
		}
		created = true
		q := b.extend(sub, d)
		d.mu.Lock()
		for _, m := range d.replay(c) {
			if sub.wants(m) {
				q.post(m)
			}
		}
		d.mu.Unlock()
	}
	return created
}

func (b *Broker) addDurable(record persistence.Subscription, filter *selector.Selector, payer *account) *durable {
	sub := &durable{
		key: record.Key, subscribed: record.Subscribed, parts: record.Subscribed.Parts(),
		text: record.Selector, selector: filter, noLocal: record.NoLocal, payer: payer,
		topics: map[*destination]*queue{}, offlineSince: time.Now(),
	}
	b.durables[sub.key] = sub
	payer.add(durableCost(sub.key, sub.subscribed, sub.text))
	if slices.ContainsFunc(sub.parts, message.Destination.IsPattern) {
		b.durablePatterns[sub] = struct{}{}
	}
	return sub
}

// extend starts a subscription's backlog on one more topic. The caller holds b.mu.
func (b *Broker) extend(sub *durable, d *destination) *queue {
	b.applyInOrder(&persistence.Batch{Subscribe: []persistence.Subscription{sub.record(d.name)}})
	return b.link(sub, d)
}

func (b *Broker) link(sub *durable, d *destination) *queue {
	policy := *d.policy.Load()
	policy.Prioritized = d.prioritized
	q := b.newQueue(d.name, &policy)
	q.durable, q.cursor = sub, persistence.Cursor{Destination: d.name, Subscription: sub.key}
	sub.topics[d] = q
	sub.payer.add(backlogCost)
	d.setDurables(append(slices.Clip(d.durableQueues()), q))
	return q
}

// deleteDurable removes an offline subscription with its backlog. The caller holds b.mu.
func (b *Broker) deleteDurable(sub *durable) {
	batch := &persistence.Batch{}
	for d, q := range sub.topics {
		d.setDurables(slices.DeleteFunc(slices.Clone(d.durableQueues()), func(other *queue) bool { return other == q }))
		d.mu.Lock()
		d.counts.addHistory(q.snapshot())
		d.mu.Unlock()
		q.close()
		sub.payer.add(-backlogCost)
		batch.Unsubscribe = append(batch.Unsubscribe, sub.record(d.name))
	}
	b.applyInOrder(batch)
	b.forgetDurable(sub)
}

func (b *Broker) forgetDurable(sub *durable) {
	delete(b.durables, sub.key)
	sub.payer.add(-durableCost(sub.key, sub.subscribed, sub.text))
	delete(b.durablePatterns, sub)
	b.advise(advisoryAbout("Consumer.", sub.subscribed), nil,
		&openwire.RemoveSubscriptionInfo{ClientID: sub.key.ClientID, SubscriptionName: sub.key.Name})
}

// RemoveDurable deletes a durable subscription that has no consumer, with its backlog.
func (c *Connection) RemoveDurable(clientID, name string) error {
	c.sync()
	return c.broker.unsubscribe(persistence.SubscriptionKey{ClientID: clientID, Name: name},
		func(sub *durable) error { return c.maySubscribe(sub.parts) })
}

func (b *Broker) unsubscribe(key persistence.SubscriptionKey, allow func(*durable) error) error {
	if err := b.deleteOffline(key, allow); err != nil {
		return err
	}
	return b.settled()
}

func (b *Broker) deleteOffline(key persistence.SubscriptionKey, allow func(*durable) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	sub := b.durables[key]
	if sub == nil {
		return refuse(ErrInvalidDestination, "No durable subscription exists for clientID: %s and subscriptionName: %s", key.ClientID, key.Name)
	}
	if err := allow(sub); err != nil {
		return err
	}
	if sub.consumer.Load() != nil {
		return refuse(ErrLimit, "Durable consumer is in use")
	}
	b.deleteDurable(sub)
	return nil
}
