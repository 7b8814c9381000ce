package broker

import (
	"fmt"
	"slices"

	"baton/broker/auth"
	"baton/protocol/message"
	"baton/protocol/selector"
)

// route is where the messages sent to one name go, with the sender's permissions checked.
type route struct {
	name message.Destination
	// settings is what the route was made under.
	settings *settings
	hops     []hop
	// service is set if the name is one that the broker itself answers.
	service func(*Connection, *message.Message) error
}

// hop leads to a destination, to further hops, or to both.
type hop struct {
	// filter, if set, is the condition of the whole hop.
	filter      *selector.Selector
	destination *destination
	forward     []hop
	// fallback takes the message to destination only if no forward hop took it.
	fallback bool
}

// composite is a Composite with its selectors parsed.
type composite struct {
	Composite
	filters []*selector.Selector
}

func (c *composite) covers(name message.Destination) bool {
	return slices.ContainsFunc(c.Destination.Parts(), func(part message.Destination) bool { return part.Matches(name) })
}

func parseComposites(list []Composite) ([]composite, error) {
	parsed := make([]composite, len(list))
	for i, c := range list {
		parsed[i].Composite = c
		for _, forward := range c.Forward {
			filter, err := selector.Parse(forward.Selector)
			if err != nil {
				return nil, fmt.Errorf("the filter from %s to %s: %w", c.Destination, forward.Destination, err)
			}
			parsed[i].filters = append(parsed[i].filters, filter)
		}
	}
	return parsed, nil
}

// maxRouteBytes bounds the routes that a connection remembers, at about 16,000 ordinary ones.
const maxRouteBytes = 4 << 20

// routeTo returns the route for a name. The caller holds c.input.
func (c *Connection) routeTo(name message.Destination) (*route, error) {
	r := c.lastRoute
	if r == nil || r.name != name {
		r = c.routes[name]
	}
	if r == nil || r.settings != c.broker.settings.Load() || stale(r.hops) {
		var err error
		if r, err = c.broker.plan(name, c); err != nil {
			return nil, err
		}
		if c.routes == nil || c.routeBytes >= maxRouteBytes {
			c.routes, c.routeBytes = map[message.Destination]*route{}, 0
		}
		if !name.IsTemporary() {
			c.routes[name] = r
			c.routeBytes += 192 + len(name.Name) + 48*len(r.hops)
		}
	}
	c.lastRoute = r
	return r, nil
}

func stale(hops []hop) bool {
	for i := range hops {
		if d := hops[i].destination; d != nil && d.removed.Load() || stale(hops[i].forward) {
			return true
		}
	}
	return false
}

// copies returns how many destinations a message may reach.
func copies(hops []hop) (count int64) {
	for i := range hops {
		if d := hops[i].destination; d != nil {
			count += 1 + int64(len(d.virtualTargets()))
		}
		if hops[i].forward != nil {
			count += copies(hops[i].forward)
		}
	}
	return count
}

// plan works a route out, creating its destinations. The sender is nil for the broker itself.
func (b *Broker) plan(name message.Destination, sender *Connection) (*route, error) {
	r := &route{name: name, settings: b.settings.Load()}
	list, err := parts(name)
	if err != nil {
		return nil, err
	}
	if sender != nil {
		if r.service = b.serviceAt(name); r.service != nil {
			return r, sender.authorize(auth.Write, name)
		}
	}
	for _, part := range list {
		h, err := b.planHop(part, sender, nil)
		if err != nil {
			return nil, err
		}
		r.hops = append(r.hops, h)
	}
	return r, nil
}

// planHop plans the way to one destination. Every composite that covers it applies, but for those
// in through, which have led to it.
func (b *Broker) planHop(name message.Destination, sender *Connection, through []*composite) (h hop, err error) {
	if sender != nil {
		if err := sender.authorize(auth.Write, name); err != nil {
			return h, err
		}
	}
	passed := len(through)
	for i := range b.composites {
		if rule := &b.composites[i]; rule.covers(name) && !slices.Contains(through, rule) {
			through = append(slices.Clip(through), rule)
		}
	}
	// A virtual topic gets its messages, whatever a composite of the same name says.
	kept := passed == len(through) || slices.ContainsFunc(b.options.VirtualTopics, func(v VirtualTopic) bool { return message.NewTopic(v.Name).Matches(name) })
	for _, rule := range through[passed:] {
		for i, forward := range rule.Forward {
			for _, part := range forward.Destination.Parts() {
				next, err := b.planHop(part, sender, through)
				if err != nil {
					return h, err
				}
				next.filter = rule.filters[i]
				h.forward = append(h.forward, next)
			}
		}
		kept, h.fallback = kept || !rule.ForwardOnly, h.fallback || rule.SendWhenNotMatched
	}
	if h.fallback = h.fallback && !kept; !kept && !h.fallback {
		return h, nil
	}
	if h.destination = b.find(name); h.destination != nil {
		return h, nil
	}
	if sender == nil {
		h.destination = b.ensure(name)
		return h, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	h.destination, err = sender.open(name, b.options.AutoCreateTemporary)
	return h, err
}

// sending is a message on its way along a route.
type sending struct {
	work    *work
	message *message.Message
	// resend is set if the sender may have sent the message before.
	resend *Connection
	// reached is set once the route has forked, since two of its ways may end at one destination.
	reached map[*destination]bool
}

// follow reports whether any of the hops took the message.
func (s *sending) follow(hops []hop) (taken bool) {
	for i := range hops {
		h := &hops[i]
		if s.reached == nil && (len(hops) > 1 || h.forward != nil) {
			s.reached = map[*destination]bool{}
		}
		if h.filter != nil && !h.filter.Matches(s.message, int(s.message.Redeliveries)) {
			continue
		}
		taken = true
		if forwarded := h.forward != nil && s.follow(h.forward); h.destination != nil && (!forwarded || !h.fallback) {
			s.reach(h.destination)
		}
	}
	return taken
}

// reach sends the message to a destination, and to those that get copies of all that it gets.
func (s *sending) reach(d *destination) {
	for _, target := range d.virtualTargets() {
		if target.takes(s.message) {
			s.copyTo(target.destination)
		}
	}
	b := s.work.broker
	if mirror := b.options.Mirror; mirror != nil && d.name.Kind == message.Queue {
		if topic := message.NewTopic(mirror.Prefix + d.name.Name + mirror.Postfix); b.storable.CheckDestination(topic) == nil {
			s.reach(b.ensure(topic))
		}
	}
	s.copyTo(d)
}

func (s *sending) copyTo(d *destination) {
	if s.reached != nil {
		if s.reached[d] {
			return
		}
		s.reached[d] = true
	}
	m := s.message
	if s.resend != nil && s.resend.isDuplicate(d.name, m) {
		// The first copy may not be durable yet.
		s.work.ordered = true
		return
	}
	if m.Destination != d.name {
		m = m.Clone()
		if m.Extras().OriginalDestination.IsZero() {
			m.EditExtra().OriginalDestination = m.Destination
		}
		m.Destination = d.name
	}
	s.work.add(d, m, s.resend != nil)
}

// send routes a message of the broker's own. One for a temporary destination that is gone is dropped.
func (w *work) send(m *message.Message) {
	m.BrokerSequence, m.BrokerInTime = w.broker.sequence.Add(1), w.clock()
	if r, err := w.broker.plan(m.Destination, nil); err != nil {
		w.broker.warn("dropped a message that has no valid destination", "id", m.ID.String(), "error", err)
	} else {
		(&sending{work: w, message: m}).follow(r.hops)
	}
}
