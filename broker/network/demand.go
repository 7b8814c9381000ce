package network

import (
	"errors"
	"slices"
	"strings"

	"baton/broker"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
	"baton/protocol/selector"
)

// Demand has three layers. The far broker reports members: consumers, durable subscriptions and
// temporary destinations. Members that want the same messages along the same brokers share a route,
// which is what this broker reports to others in turn. Routes are served by carriers, which are local
// subscriptions: one for each route of a queue, and one for all routes of a topic.
//
// The network's demand lock guards all of this.
type demand struct {
	members  map[memberKey]*member
	routes   map[routeKey]*route
	carriers map[routeKey]*carrier
	serial   int64
	ended    bool
}

func newDemand() demand {
	return demand{members: map[memberKey]*member{}, routes: map[routeKey]*route{}, carriers: map[routeKey]*carrier{}}
}

// memberKey names a consumer, a durable subscription or a destination.
type memberKey struct {
	consumer               wire.ConsumerID
	clientID, subscription string
	destination            message.Destination
	static                 bool
}

type member struct {
	routes []*route
	// held lists the carriers that a member keeps although it has no route.
	held []*carrier
}

// offlineDurable is a far durable subscription that is not known to have a consumer.
type offlineDurable struct{ *wire.ConsumerInfo }

// learn takes in what an advisory reports.
func (b *bridge) learn(data any) {
	b.establish()
	b.network.demand.Lock()
	defer b.network.demand.Unlock()
	switch v := data.(type) {
	case *wire.ConsumerInfo:
		b.addConsumer(v, v.ConsumerID.Connection == string(b.peer.BrokerID))
	case offlineDurable:
		b.addConsumer(v.ConsumerInfo, true)
	case *wire.RemoveInfo:
		if id, ok := v.ObjectID.(wire.ConsumerID); ok {
			b.setMember(memberKey{consumer: id}, nil)
		}
	case *wire.RemoveSubscriptionInfo:
		b.setMember(memberKey{clientID: v.ClientID, subscription: v.SubscriptionName}, nil)
	case *wire.DestinationInfo:
		b.changeTemporary(v)
	}
}

// setMember replaces a member, or removes it.
func (b *bridge) setMember(key memberKey, next *member) {
	if old := b.members[key]; old != nil {
		for _, r := range old.routes {
			b.leave(r)
		}
		for _, c := range old.held {
			b.release(c)
		}
	}
	if b.members[key] = next; next == nil {
		delete(b.members, key)
	}
}

// extend returns the path of a far demand as it is seen from here, or nil if it goes no further.
func (b *bridge) extend(path []string) []string {
	if ttl := b.options.ConsumerTTL; ttl >= 0 && len(path) >= ttl || slices.Contains(path, b.id) {
		return nil
	}
	return append(slices.Clip(path), string(b.peer.BrokerID))
}

func (b *bridge) addConsumer(info *wire.ConsumerInfo, offline bool) {
	path := b.extend(info.BrokerPath)
	if path == nil || info.Browser {
		return
	}
	key, durable := memberKey{consumer: info.ConsumerID}, info.SubscriptionName != ""
	if durable {
		key = memberKey{clientID: info.ClientID, subscription: info.SubscriptionName}
		if info.ClientID == "" {
			// ActiveMQ leaves out a STOMP client's id. The member may stand for several, and is never removed.
			key.destination = info.Destination
		}
	}
	// A bridge's subscription that is reported without a path may stand for any broker, even this one.
	pathless := strings.HasPrefix(info.SubscriptionName, broker.BridgeDurablePrefix) && len(info.BrokerPath) == 0
	if offline && b.members[key] != nil || pathless && strings.Contains(info.ClientID, "_"+b.network.broker.Name()+inbound) {
		return
	}
	next := &member{}
	for _, d := range info.Destination.Parts() {
		switch {
		case d.IsTemporary() || d.Name == "" || !b.options.admits(d):
			// A temporary destination is demand by itself.
		case !pathless && (!offline || !b.options.DynamicOnly):
			next.routes = append(next.routes, b.join(b.keyFor(info, d, len(path)), path))
		case b.carriers[durableKey(d)] != nil:
			next.held = append(next.held, b.hold(durableKey(d), nil))
		}
	}
	b.setMember(key, next)
}

// keyFor says which far consumers of a destination share a route, if they have the same path.
func (b *bridge) keyFor(info *wire.ConsumerInfo, d message.Destination, hops int) routeKey {
	o := b.options
	if info.SubscriptionName != "" && d.Kind == message.Topic {
		return durableKey(d)
	}
	key := routeKey{destination: d}
	if _, err := selector.Parse(info.Selector); err == nil && (d.IsQueue() || !o.Conduit) {
		key.selector = info.Selector
	}
	if d.IsQueue() {
		key.exclusive, key.priority = info.Exclusive, o.priority(info.Priority, hops)
		if !o.Conduit || info.NetworkSubscription && !o.ConduitQueues {
			key.consumer = info.ConsumerID
		}
	}
	return key
}

func (b *bridge) addStatic() {
	path := []string{string(b.peer.BrokerID)}
	for _, listed := range b.options.Static {
		for _, d := range listed.Parts() {
			if b.options.admits(d) {
				r := b.join(b.keyFor(&wire.ConsumerInfo{}, d, 1), path)
				b.setMember(memberKey{destination: d, static: true}, &member{routes: []*route{r}})
			}
		}
	}
}

// resumeDurables forwards what has been kept for the peer while there was no bridge.
func (b *bridge) resumeDurables() {
	for _, sub := range b.network.broker.Durables() {
		key := durableKey(sub.Destination)
		if sub.Key.ClientID != b.login.ClientID || sub.Key.Name != b.durableName(sub.Destination) {
			continue
		}
		if !b.options.admits(sub.Destination) {
			b.log.Warn("a durable subscription of this bridge is for a topic that the bridge now leaves out; delete it, or it goes on collecting messages",
				"client", sub.Key.ClientID, "subscription", sub.Key.Name)
			continue
		}
		// It has no user yet, and so stays until it has had one and lost it.
		c := b.newCarrier(key, nil)
		if !b.options.DynamicOnly {
			b.open(c)
		}
	}
}

func (b *bridge) changeTemporary(info *wire.DestinationInfo) {
	d := info.Destination
	if !d.IsTemporary() || !b.options.BridgeTemporary || d.IsComposite() || d.IsPattern() {
		return
	}
	key := memberKey{destination: d}
	if info.OperationType == wire.RemoveDestination {
		if b.members[key] != nil {
			b.setMember(key, nil)
			_ = b.connection.RemoveDestination(d) // refused if another bridge has brought it, which then removes it
		}
		return
	}
	path := b.extend(info.BrokerPath)
	if path == nil {
		return
	}
	if b.standIn(d, path) {
		b.setMember(key, &member{routes: []*route{b.join(b.keyFor(&wire.ConsumerInfo{}, d, len(path)), path)}})
	}
}

// standIn makes a far temporary destination here, and reports whether the path leads to it.
func (b *bridge) standIn(d message.Destination, path []string) bool {
	err := b.connection.AddFarTemporary(d, path)
	if err != nil && !errors.Is(err, broker.ErrInvalidDestination) {
		b.report(d, err)
	}
	return err == nil
}

// adoptTemporaries brings back the temporary destinations that have gone with a bridge, and that
// another one still reaches.
func (n *Network) adoptTemporaries(gone *bridge) {
	n.demand.Lock()
	defer n.demand.Unlock()
	for _, b := range n.bridges() {
		for key, m := range b.members {
			if key == (memberKey{destination: key.destination}) && !b.ended && gone.members[key] != nil {
				b.standIn(key.destination, m.routes[0].path)
			}
		}
	}
}

// endDemand hands the routes to their rivals. The carriers end with the connection.
func (b *bridge) endDemand() {
	b.ended = true
	for _, r := range b.routes {
		b.drop(r)
	}
	for _, c := range b.carriers {
		if c.tap != nil && b.turnedAway {
			// A far broker that turns the bridge away again and again must not make poison of the messages.
			b.connection.Unsubscribe(c.tap.consumer, broker.DeliveredNone)
		}
	}
}
