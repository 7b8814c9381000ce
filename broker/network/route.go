package network

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// routeKey is what the members of a route have in common. It also names a carrier.
type routeKey struct {
	destination        message.Destination
	selector           string
	durable, exclusive bool
	priority           int8
	// consumer is set if the route is for one far consumer alone.
	consumer wire.ConsumerID
	path     string
}

func durableKey(topic message.Destination) routeKey {
	return routeKey{destination: topic, durable: true}
}

// route is demand for a destination, along one path of brokers.
type route struct {
	bridge *bridge
	key    routeKey
	// path lists the ids of the brokers, from the consumers' to the peer.
	path    []string
	members int
	// Both are nil while a rival has a better path.
	announced *wire.ConsumerInfo
	carrier   *carrier
}

// rivalry is what routes have in common that lead to the same consumers in different ways.
type rivalry struct {
	destination      message.Destination
	selector, origin string
	durable          bool
}

func (r *route) rivalry() rivalry {
	return rivalry{r.key.destination, r.key.selector, r.path[0], r.key.durable}
}

// join adds a member to a route, which it makes if need be.
func (b *bridge) join(key routeKey, path []string) *route {
	key.path = strings.Join(path, "\x00")
	r := b.routes[key]
	if r == nil {
		r = &route{bridge: b, key: key, path: path}
		b.routes[key] = r
		if n := b.network; b.options.suppresses(key.destination) {
			n.rivals[r.rivalry()] = append(n.rivals[r.rivalry()], r)
			n.elect(r.rivalry())
		} else {
			r.activate()
		}
	}
	r.members++
	return r
}

func (b *bridge) leave(r *route) {
	if r.members--; r.members == 0 {
		b.drop(r)
	}
}

func (b *bridge) drop(r *route) {
	delete(b.routes, r.key)
	if n := b.network; b.options.suppresses(r.key.destination) {
		n.rivals[r.rivalry()] = slices.DeleteFunc(n.rivals[r.rivalry()], func(other *route) bool { return other == r })
		n.elect(r.rivalry())
	}
	r.deactivate()
}

// elect keeps the shortest of some rival routes active, and the oldest among equals. A durable one
// that has been active stays so, since it may have a backlog.
func (n *Network) elect(key rivalry) {
	rivals := slices.DeleteFunc(slices.Clone(n.rivals[key]), func(r *route) bool { return r.bridge.ended })
	if len(n.rivals[key]) == 0 {
		delete(n.rivals, key)
	}
	if len(rivals) == 0 {
		return
	}
	best := slices.MinFunc(rivals, func(a, b *route) int { return cmp.Compare(len(a.path), len(b.path)) })
	wins := func(r *route) bool { return r.bridge == best.bridge && r.key.path == best.key.path }
	for _, r := range rivals {
		if wins(r) {
			r.activate()
		}
	}
	for _, r := range rivals {
		if !wins(r) && !key.durable {
			r.deactivate()
		}
	}
}

func (r *route) activate() {
	if r.carrier != nil {
		return
	}
	b, key, path := r.bridge, r.key, r.path
	if key.destination.IsTopic() {
		key.path, path = "", nil
	}
	r.carrier = b.hold(key, path)
	b.open(r.carrier)
	r.announced = b.consumerInfo(r.key)
	r.announced.BrokerPath = r.path
	// Java sets a consumer's mark as a bridge's from this list.
	r.announced.NetworkConsumerPath = []wire.ConsumerID{cmp.Or(r.key.consumer, r.announced.ConsumerID)}
	if r.key.durable {
		// With a name for each path, the routes of a ring cannot keep each other alive.
		hash := fnv.New64a()
		hash.Write([]byte(r.key.path))
		r.announced.SubscriptionName += fmt.Sprintf("_%x", hash.Sum64())
	}
	b.connection.Announce(r.announced)
}

func (r *route) deactivate() {
	if b := r.bridge; r.carrier != nil {
		b.connection.Withdraw(r.announced, !b.ended)
		b.release(r.carrier)
		r.announced, r.carrier = nil, nil
	}
}
