package broker

import (
	"crypto/rand"
	"slices"
	"strings"

	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// What package network needs of the broker beyond a client's calls.

const (
	// idPrefix starts the ids that Baton makes up.
	idPrefix = "ID:baton-"
	// BridgeIDPrefix starts the connection id of a Baton's bridge.
	BridgeIDPrefix = idPrefix + "bridge-"
	// BridgeDurablePrefix starts the name of a bridge's durable subscription.
	BridgeDurablePrefix = "NC-DS_"
	// identityPrefix starts the name of an empty queue in the store, which clients never see. The
	// rest of the name is the group's id, which so follows the messages through any failover or copy.
	identityPrefix = "Baton.Network.Id."
)

// ID returns the id of the broker in a network. After KeepID it is that of the group, in every term:
// a message's path must tell whether it has been here, whichever node was master then.
func (b *Broker) ID() string {
	if b.options.ID != "" {
		return b.options.ID
	}
	return idPrefix + b.identity
}

func newIdentity() string { return rand.Text()[:16] }

func isIdentity(name message.Destination) bool {
	return name.Kind == message.Queue && strings.HasPrefix(name.Name, identityPrefix)
}

// KeepID stores the id. It must have returned before the broker forwards a message.
func (b *Broker) KeepID() error {
	b.mu.Lock()
	if !b.identityKept && b.options.ID == "" {
		b.identityKept = true
		b.applyInOrder(&persistence.Batch{Create: []message.Destination{message.NewQueue(identityPrefix + b.identity)}})
	}
	b.mu.Unlock()
	return b.settled()
}

// auditedHops is the longest route on which a queue's message is known after a failover, if it comes
// again on another.
const auditedHops = 4

// crossedBefore is isDuplicate for a message from a bridge.
func (b *Broker) crossedBefore(d message.Destination, m *message.Message) bool {
	name := persistence.AuditName(d, m.Hops())
	b.auditMu.Lock()
	if b.earlier == nil {
		b.earlier = b.audit.Clone()
	}
	resent := !b.crossed.Add(name, m.ID) || b.earlier.Seen(name, m.ID) || b.audit.Seen(name, m.ID)
	b.audit.Record(name, m.ID)
	cameAnotherWay := name != d && !b.crossed.Add(d, m.ID)
	for hops := 1; hops <= auditedHops && name != d && !cameAnotherWay; hops++ {
		cameAnotherWay = b.earlier.Seen(persistence.AuditName(d, hops), m.ID)
	}
	b.auditMu.Unlock()
	return resent || cameAnotherWay && !b.mayHaveLeft(d, m)
}

// mayHaveLeft reports whether a queue's earlier copy of a message may have gone on over a bridge. The
// later one is then kept: two brokers that each dropped the other's copy would lose the message.
func (b *Broker) mayHaveLeft(name message.Destination, m *message.Message) bool {
	d := b.find(name)
	return d != nil && d.queue != nil && (d.queue.bridged.Load() || slices.Contains(m.Extras().BrokerPath, b.ID()))
}

// AddFarTemporary stands in for a temporary destination at the start of a path of brokers, until the
// connection removes it or ends. It refuses one that is known to be elsewhere: ActiveMQ can report
// another broker's as its own.
func (c *Connection) AddFarTemporary(name message.Destination, path []string) error {
	if err := checkName(name); err != nil {
		return err
	}
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	c.temporaryPath = path
	d, err := c.open(name, true)
	c.temporaryPath = nil
	if err == nil && (d.owner != nil && d.owner.owns(name) || len(d.path) > 0 && d.path[0] != path[0]) {
		return refuse(ErrInvalidDestination, "%s belongs to a client of another broker", name)
	}
	return err
}

// Announce tells the watchers of advisories, other bridges among them, of a far consumer. A bridge's
// own consumers are never reported: one of them may serve many routes, or outlast them.
func (c *Connection) Announce(info *openwire.ConsumerInfo) {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.announced == nil {
		c.announced = map[openwire.ConsumerID]*openwire.ConsumerInfo{}
	}
	c.announced[info.ConsumerID] = info
	b.adviseDemand(info.Destination, info, nil)
}

// Withdraw undoes Announce. A durable subscription only goes offline, unless it is deleted.
func (c *Connection) Withdraw(info *openwire.ConsumerInfo, deleted bool) {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(c.announced, info.ConsumerID)
	b.adviseDemand(info.Destination, &openwire.RemoveInfo{ObjectID: info.ConsumerID, LastDeliveredSequenceID: DeliveredAll}, nil)
	if deleted && info.SubscriptionName != "" {
		b.adviseDemand(info.Destination, &openwire.RemoveSubscriptionInfo{ClientID: info.ClientID, SubscriptionName: info.SubscriptionName}, nil)
	}
}

// adviseDemand reports on a consumer that is not at this broker. The caller holds b.mu.
func (b *Broker) adviseDemand(name message.Destination, data openwire.Command, only *Consumer) {
	count := 0
	if d := b.destinations[name]; d != nil {
		count = len(d.consumers)
	}
	b.advise(advisoryAbout("Consumer.", name), only, data, "consumerCount", int32(count))
}

// replayOfflineDurables tells a bridge of the durable subscriptions that have no consumer, which
// need their messages all the same. The broker's id stands for their connection's. The caller holds b.mu.
func (b *Broker) replayOfflineDurables(watcher *Consumer) {
	for key, sub := range b.durables {
		// A bridge's own would come back to the far broker as demand, unless that is a Baton, which knows it.
		if sub.consumer.Load() == nil && (!strings.HasPrefix(key.Name, BridgeDurablePrefix) || strings.HasPrefix(watcher.Info.ConsumerID.Connection, BridgeIDPrefix)) {
			b.adviseDemand(sub.subscribed, &openwire.ConsumerInfo{
				ConsumerID:  openwire.ConsumerID{Connection: b.ID(), Value: b.serial.Add(1)},
				Destination: sub.subscribed, Selector: sub.text, ClientID: key.ClientID, SubscriptionName: key.Name,
			}, watcher)
		}
	}
}

// AckNow is Ack for any goroutine: it needs no Flush, and has no answer.
func (c *Connection) AckNow(consumer *Consumer, ack Ack) {
	c.Ack(consumer, ack, nil, nil)
	c.input.Lock()
	defer c.input.Unlock()
	c.submitWork()
}
