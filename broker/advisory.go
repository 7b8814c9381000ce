package broker

import (
	"cmp"
	"slices"
	"strings"

	"baton/protocol/message"
	"baton/protocol/openwire"
)

// Advisories go straight to the backlogs of the consumers that watch their topics, so they cost
// nothing when nobody does, and their topics exist only while subscribed. Those that report a change
// to the registry are sent under the lock that makes it: a new watcher misses none and sees none twice.

var connectionTopic = message.NewTopic(message.AdvisoryPrefix + "Connection")

var kindNames = [...]string{message.Queue: "Queue", message.Topic: "Topic", message.TempQueue: "TempQueue", message.TempTopic: "TempTopic"}

// advisoryAbout returns a topic such as ActiveMQ.Advisory.Consumer.Queue.orders.
func advisoryAbout(event string, d message.Destination) message.Destination {
	kind := kindNames[d.Kind]
	if event == "Consumer." || event == "Producer." || event == "Expired." || event == "NoConsumer." {
		kind = strings.TrimPrefix(kind, "Temp")
	}
	return message.NewTopic(message.AdvisoryPrefix + event + kind + "." + strings.ReplaceAll(d.Name, ",", "&sbquo;"))
}

// ReadByBridges reports whether a destination is an advisory topic that bridges act on, and so must
// not also forward.
func ReadByBridges(d message.Destination) bool {
	event := strings.TrimPrefix(d.Name, message.AdvisoryPrefix)
	return d.IsAdvisory() && (strings.HasPrefix(event, "Consumer.") || event == "TempQueue" || event == "TempTopic")
}

// mayCoverAdvisories reports whether a name or pattern covers any advisory topic.
func mayCoverAdvisories(name message.Destination) bool {
	segments := strings.SplitN(name.Name, ".", 3)
	for i, want := range []string{"ActiveMQ", "Advisory"} {
		if i < len(segments) && segments[i] == ">" {
			return name.Kind == message.Topic
		}
		if i == len(segments) || segments[i] != want && segments[i] != "*" {
			return false
		}
	}
	return name.Kind == message.Topic && len(segments) == 3
}

// watch notes a consumer whose patterns cover advisory topics. The caller holds b.mu.
func (b *Broker) watch(c *Consumer) {
	b.watching[c] = struct{}{}
	b.watchers.Add(1)
	if slices.ContainsFunc(c.parts, message.Destination.IsPattern) {
		b.watchingPatterns[c] = struct{}{}
	}
}

func (b *Broker) unwatch(c *Consumer) {
	if _, ok := b.watching[c]; ok {
		delete(b.watching, c)
		delete(b.watchingPatterns, c)
		b.watchers.Add(-1)
	}
}

// audience returns the consumers that get a topic's advisories. If only is set, it considers no other.
func (b *Broker) audience(topic message.Destination, only *Consumer) (audience []*Consumer) {
	consider := func(c *Consumer) {
		if c.covers(topic) && (c.bridge == nil || c.bridge.carries(topic)) && c.connection.mayReadName(topic) == nil {
			audience = append(audience, c)
		}
	}
	switch d := b.destinations[topic]; {
	case !b.options.Advisories:
	case only != nil:
		consider(only)
	case d != nil:
		for c := range d.consumers {
			audience = append(audience, c)
		}
	default:
		for c := range b.watchingPatterns {
			consider(c)
		}
	}
	return audience
}

// advise reports a command, with properties given as name, value, name, value. It goes to all who
// watch the topic, or only to one. The caller holds b.mu, at least for reading.
func (b *Broker) advise(topic message.Destination, only *Consumer, data openwire.Command, properties ...any) {
	audience := b.audience(topic, only)
	if len(audience) == 0 {
		return
	}
	values := map[string]any{"originBrokerId": b.ID(), "originBrokerName": b.options.Name, "originBrokerURL": b.urlFor("tcp")}
	for pair := range slices.Chunk(properties, 2) {
		values[pair[0].(string)] = pair[1]
	}
	m := b.newMessage(topic)
	m.Type, m.Properties = "Advisory", message.NewProperties(values)
	if data != nil {
		m.EditExtra().Data = data
	}
	for _, c := range audience {
		c.backlog.post(m)
	}
}

// newMessage returns an empty non-persistent message from the broker.
func (b *Broker) newMessage(to message.Destination) *message.Message {
	now := nowMillis()
	return &message.Message{
		ID: b.newMessageID(), BrokerSequence: b.sequence.Add(1), Destination: to,
		Kind: message.Plain, Timestamp: now, BrokerInTime: now,
	}
}

func (b *Broker) adviseDestination(d *destination, operation byte, only *Consumer) {
	if d.name.IsAdvisory() || len(b.watching) == 0 {
		return
	}
	info := &openwire.DestinationInfo{Destination: d.name, OperationType: operation, BrokerPath: d.path}
	if d.owner != nil {
		info.ConnectionID = d.owner.client.Info.ConnectionID
	}
	b.advise(message.NewTopic(message.AdvisoryPrefix+kindNames[d.name.Kind]), only, info)
}

func (b *Broker) adviseConsumer(c *Consumer, data openwire.Command, only *Consumer) {
	if c.urgent || c.bridge != nil || len(b.watching) == 0 {
		return
	}
	count := 0
	if d := b.destinations[c.Info.Destination]; d != nil {
		count = len(d.consumers)
	} else {
		for d := range c.destinations {
			count += len(d.consumers)
		}
	}
	if info, ok := data.(*openwire.ConsumerInfo); ok && info.SubscriptionName != "" {
		named := *info
		named.ClientID = c.connection.client.Info.ClientID
		data = &named
	}
	b.advise(advisoryAbout("Consumer.", c.Info.Destination), only, data, "consumerCount", int32(count))
}

func (b *Broker) adviseProducer(info *openwire.ProducerInfo, data openwire.Command, only *Consumer) {
	if info.Destination.IsZero() || info.Destination.IsAdvisory() || len(b.watching) == 0 {
		return
	}
	count := 0
	if d := b.destinations[info.Destination]; d != nil {
		count = d.producers
	}
	b.advise(advisoryAbout("Producer.", info.Destination), only, data, "producerCount", int32(count))
}

// replayAdvisories tells a new watcher of what exists already. The caller holds b.mu.
func (b *Broker) replayAdvisories(c *Consumer) {
	if !c.urgent || c.backlog == nil {
		return
	}
	watches := func(event string) bool {
		return slices.ContainsFunc(c.parts, func(part message.Destination) bool {
			rest := strings.TrimPrefix(part.Name, message.AdvisoryPrefix)
			return strings.HasPrefix(rest, event) || strings.HasPrefix(rest, "*") || rest == ">"
		})
	}
	if watches("Queue") || watches("Topic") {
		for _, d := range b.destinations {
			if !d.name.IsTemporary() {
				b.adviseDestination(d, openwire.AddDestination, c)
			}
		}
	}
	// Every Java client watches these, so they are kept apart from the rest.
	if watches("Temp") {
		for d := range b.temporaries {
			b.adviseDestination(d, openwire.AddDestination, c)
		}
	}
	if connections, producers, consumers := watches("Connection"), watches("Producer"), watches("Consumer"); connections || producers || consumers {
		var others []*Consumer
		for _, conn := range b.connections {
			b.advise(connectionTopic, c, conn.client.Info)
			for _, info := range conn.producers {
				b.adviseProducer(info, info, c)
			}
			for _, info := range conn.announced {
				b.adviseDemand(info.Destination, info, c)
			}
			others = append(others, conn.consumerList()...)
		}
		slices.SortFunc(others, func(a, b *Consumer) int { return cmp.Compare(a.serial, b.serial) })
		for _, other := range others {
			b.adviseConsumer(other, other.Info, c)
		}
		if c.connection.client.Network {
			b.replayOfflineDurables(c)
		}
	}
}

// adviseEvent is advise for a caller that holds no lock.
func (b *Broker) adviseEvent(event string, d message.Destination, data openwire.Command, properties ...any) {
	if b.watchers.Load() > 0 && !d.IsAdvisory() {
		b.mu.RLock()
		defer b.mu.RUnlock()
		b.advise(advisoryAbout(event, d), nil, data, properties...)
	}
}

// adviseMessage reports what has become of a message.
func (b *Broker) adviseMessage(event string, policy *Policy, m *message.Message, properties ...any) {
	if b.watchers.Load() == 0 {
		return
	}
	reported := m.Clone()
	if !policy.Advise.IncludeBody {
		reported.Body = nil
	}
	// The misspelt names are ActiveMQ's.
	b.adviseEvent(event, m.Destination, &openwire.Message{Message: reported},
		append(properties, "orignalMessageId", m.ID.String(), "orignalDestination", m.Destination.String())...)
}

func (b *Broker) adviseArrivals(d *destination, run []arrival, unattended bool) {
	policy := d.policy.Load()
	for _, a := range run {
		if policy.Advise.Delivered {
			b.adviseMessage("MessageDelivered.", policy, a.message)
		}
		if unattended && policy.Advise.NoConsumers && (!a.message.Persistent || a.message.Implied) && !d.name.IsAdvisory() {
			// This advisory is the message itself.
			m := a.message.Clone()
			m.EditExtra().OriginalDestination = d.name
			m.Destination = advisoryAbout("NoConsumer.", d.name)
			b.mu.RLock()
			for _, c := range b.audience(m.Destination, nil) {
				c.backlog.post(m)
			}
			b.mu.RUnlock()
		}
	}
}

func (b *Broker) adviseFull(d *destination, s shortage) {
	if d.policy.Load().Advise.Full {
		b.adviseEvent("FULL.", d.name, nil, "usageName", s.setting, "usageCount", s.limit)
	}
}
