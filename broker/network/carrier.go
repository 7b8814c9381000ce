package network

import (
	"slices"
	"sync"
	"time"

	"baton/broker"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// retryDelay is how long a carrier stays closed after either broker has refused it.
const retryDelay = time.Second

// carrier is a local subscription on behalf of the far broker. The network's demand lock guards it.
type carrier struct {
	key routeKey
	// path is the route of a queue's carrier.
	path  []string
	users int
	// unwanted is set once the last user has gone.
	unwanted bool
	// tap is nil while the carrier is closed, and resting is set until it may open again.
	tap     *tap
	resting bool
}

// tap is a carrier from one opening until it closes, which it does only when all that it has sent
// is answered: the rest then goes back with no doubt of where it is.
type tap struct {
	carrier  *carrier
	consumer *broker.Consumer
	// The forwarder's mu guards these.
	pending          int
	closing, refused bool
}

func (b *bridge) newCarrier(key routeKey, path []string) *carrier {
	c := &carrier{key: key, path: path}
	if path == nil {
		c.path = []string{string(b.peer.BrokerID)}
	}
	b.carriers[key] = c
	return c
}

// hold adds a user to a carrier, which it makes if need be.
func (b *bridge) hold(key routeKey, path []string) *carrier {
	c := b.carriers[key]
	if c == nil {
		c = b.newCarrier(key, path)
	}
	c.users, c.unwanted = c.users+1, false
	return c
}

func (b *bridge) release(c *carrier) {
	if c.users--; c.users > 0 || b.ended {
		return
	}
	if c.unwanted = true; c.tap == nil {
		b.forget(c)
	} else {
		b.close(c.tap)
	}
}

func (b *bridge) durableName(topic message.Destination) string {
	return broker.BridgeDurablePrefix + b.network.broker.Name() + "_" + topic.Name
}

func (b *bridge) consumerInfo(key routeKey) *wire.ConsumerInfo {
	b.serial++
	info := &wire.ConsumerInfo{
		ConsumerID:  wire.ConsumerID{Connection: string(b.login.ConnectionID), Session: b.producer.Session, Value: b.serial},
		Destination: key.destination, Selector: key.selector, Exclusive: key.exclusive, Priority: key.priority,
		PrefetchSize: int32(b.options.Prefetch), NetworkSubscription: true,
	}
	if key.durable {
		info.ClientID, info.SubscriptionName = b.login.ClientID, b.durableName(key.destination)
	}
	return info
}

func (b *bridge) open(c *carrier) {
	if c.tap != nil || c.resting || b.ended {
		return
	}
	filter := b.options.admits
	if c.key.destination.Kind == message.Topic && !c.key.durable {
		// Else new messages would overtake the backlog of a durable carrier.
		filter = func(d message.Destination) bool { return b.options.admits(d) && !b.durables.covers(d) }
	}
	t := &tap{carrier: c}
	var err error
	t.consumer, err = b.connection.Subscribe(b.consumerInfo(c.key), broker.SubscribeOptions{
		Attachment: t, Bridge: &broker.Forwarding{Route: c.path, TTL: b.options.MessageTTL, MaxSize: b.maxSize(), Filter: filter},
	}, nil)
	if err != nil {
		b.report(c.key.destination, err)
		b.rest(c)
		return
	}
	if c.tap = t; t.consumer.Prefetch() == 0 {
		b.connection.SetPrefetch(t.consumer, 1) // a policy has asked for pulling
	}
	if c.key.durable {
		b.durables.set(c.key.destination, true)
	}
}

func (b *bridge) rest(c *carrier) {
	c.resting = true
	time.AfterFunc(retryDelay, func() {
		b.network.demand.Lock()
		defer b.network.demand.Unlock()
		if c.resting = false; !c.unwanted {
			b.open(c)
		}
	})
}

// close stops a tap's messages, and finishes it if none is under way.
func (b *bridge) close(t *tap) {
	if b.ended || t.carrier.tap != t {
		return
	}
	c := t.carrier
	if c.unwanted && c.key.durable {
		b.durables.set(c.key.destination, false)
	}
	b.connection.SetPrefetch(t.consumer, 0)
	b.mu.Lock()
	t.closing = true
	busy, refused := t.pending > 0, t.refused
	b.mu.Unlock()
	if busy {
		return
	}
	b.connection.Unsubscribe(t.consumer, broker.DeliveredNone)
	switch c.tap = nil; {
	case c.unwanted:
		b.forget(c)
	case refused:
		b.rest(c)
	default:
		b.open(c)
	}
}

// closeUnlocked is close for a caller that does not hold the demand lock.
func (b *bridge) closeUnlocked(t *tap) {
	b.network.demand.Lock()
	defer b.network.demand.Unlock()
	b.close(t)
}

func (b *bridge) forget(c *carrier) {
	delete(b.carriers, c.key)
	if d := c.key.destination; c.key.durable {
		b.durables.set(d, false)
		if err := b.connection.RemoveDurable(b.login.ClientID, b.durableName(d)); err != nil {
			b.report(d, err)
		}
	}
}

// topicSet holds names and patterns. It is safe for concurrent use.
type topicSet struct {
	mu       sync.RWMutex
	names    map[message.Destination]bool
	patterns []message.Destination
}

func (s *topicSet) set(d message.Destination, present bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case present == s.names[d]:
	case present:
		if s.names[d] = true; d.IsPattern() {
			s.patterns = append(s.patterns, d)
		}
	default:
		delete(s.names, d)
		s.patterns = slices.DeleteFunc(s.patterns, func(pattern message.Destination) bool { return pattern == d })
	}
}

func (s *topicSet) covers(d message.Destination) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.names[d] || covers(s.patterns, d)
}
