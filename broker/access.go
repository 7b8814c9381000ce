package broker

import (
	"slices"
	"strings"

	"baton/broker/auth"
	"baton/protocol/message"
)

// userName returns the name under which the client logged in.
func (c *Connection) userName() string {
	if principal := c.principal.Load(); principal != nil {
		return principal.Name
	}
	return c.client.Info.UserName
}

func (c *Connection) allows(op auth.Operation, name message.Destination) bool {
	return c.broker.settings.Load().security.Allows(c.principal.Load(), op, name)
}

func (c *Connection) allowsAll(op auth.Operation, name message.Destination) bool {
	return !slices.ContainsFunc(name.Parts(), func(part message.Destination) bool { return !c.allows(op, part) })
}

var verbs = map[auth.Operation]string{auth.Read: "read from", auth.Write: "write to", auth.Admin: "create or remove"}

func (c *Connection) authorize(op auth.Operation, name message.Destination) error {
	if c.allows(op, name) {
		return nil
	}
	return refuse(ErrSecurity, "User %s is not authorized to %s: %s", c.userName(), verbs[op], name)
}

// owns reports whether a temporary destination's name says that this connection made it.
func (c *Connection) owns(name message.Destination) bool {
	// A client chooses its own id, which may well be the start of another's.
	number, ok := strings.CutPrefix(name.Name, c.id+":")
	return ok && !strings.Contains(number, ":")
}

// mayRead says whether the client may have a destination's messages.
func (c *Connection) mayRead(d *destination) error {
	if d.owner != nil && d.owner != c && !c.owns(d.name) && !c.client.Network {
		return refuse(ErrInvalidDestination, "Cannot subscribe to remote temporary destination %s", d.name)
	}
	return c.mayReadName(d.name)
}

// mayReadName also asks for the right to read whatever the destination gets copies from.
func (c *Connection) mayReadName(name message.Destination) error {
	security := c.broker.settings.Load().security
	if err := c.authorize(auth.Read, name); err != nil || security == nil {
		return err
	}
	for _, source := range c.broker.sources(name) {
		if !security.AllowsEvery(c.principal.Load(), auth.Read, source) {
			return refuse(ErrSecurity, "User %s is not authorized to read from: %s, which %s gets copies from", c.userName(), source, name)
		}
	}
	return nil
}

// maySubscribe says whether the client may ask for these names. Each destination that a pattern
// reaches is then for mayRead to judge.
func (c *Connection) maySubscribe(names []message.Destination) error {
	for _, name := range names {
		err := c.authorize(auth.Read, name)
		if err == nil && (name.IsQueue() || !name.IsPattern()) {
			err = c.mayReadName(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maySee says whether an advisory or a list of jobs may show the client a message for these destinations.
func (c *Connection) maySee(name message.Destination) bool {
	return c.broker.settings.Load().security == nil || !slices.ContainsFunc(name.Parts(), func(part message.Destination) bool {
		return part.IsTemporary() && !c.owns(part) || c.mayReadName(part) != nil
	})
}

// sources returns the destinations, or patterns of them, whose messages virtual topics and mirrors
// copy to a name, in any number of steps.
func (b *Broker) sources(name message.Destination) []message.Destination {
	found := []message.Destination{name}
	add := func(source message.Destination) {
		if !source.IsZero() && !slices.Contains(found, source) {
			found = append(found, source)
		}
	}
	for i := 0; i < len(found); i++ {
		add(b.options.Mirror.queueOf(found[i]))
		for _, rule := range b.options.VirtualTopics {
			topic := rule.topicOf(found[i])
			if covered := message.NewTopic(rule.Name); !topic.IsZero() && !covered.Matches(topic) {
				topic = covered
			}
			add(topic)
		}
	}
	return found[1:]
}

// queueOf returns the queue that a topic mirrors, or a pattern that covers those of a pattern.
// It is zero if there is none.
func (m *Mirror) queueOf(topic message.Destination) message.Destination {
	if m == nil || topic.Kind != message.Topic || topic.IsAdvisory() {
		return message.Destination{}
	}
	if rest, ok := strings.CutPrefix(topic.Name, m.Prefix); ok && strings.HasSuffix(rest, m.Postfix) {
		return message.NewQueue(strings.TrimSuffix(rest, m.Postfix))
	}
	if topic.IsPattern() {
		stem := topic.Name[:strings.IndexAny(topic.Name, "*>")]
		if strings.HasPrefix(m.Prefix, stem) || strings.HasPrefix(stem, m.Prefix) {
			return message.NewQueue(">")
		}
	}
	return message.Destination{}
}

// recheck applies changed users and permissions to a connection.
func (c *Connection) recheck() {
	principal, known := c.broker.settings.Load().security.Refresh(c.principal.Load())
	if !known {
		c.drop(refuse(ErrSecurity, "User %s may no longer log in", c.userName()))
		return
	}
	c.principal.Store(principal)
	for _, consumer := range c.consumerList() {
		if err := c.recheckConsumer(consumer); err != nil {
			c.evict(consumer, err)
		}
	}
}

// recheckConsumer gives a consumer the destinations that it may now read, or says why it must end.
func (c *Connection) recheckConsumer(consumer *Consumer) error {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := c.maySubscribe(consumer.parts); err != nil {
		return err
	}
	for d := range consumer.destinations {
		if err := c.mayRead(d); err != nil {
			return err
		}
	}
	if _, open := b.patterns[consumer]; !open {
		return nil
	}
	for _, d := range b.matching(consumer.parts) {
		if _, attached := consumer.destinations[d]; attached || c.mayRead(d) != nil {
			continue
		}
		if sub := consumer.durable; sub != nil && sub.topics[d] == nil && sub.takes(d) {
			b.extend(sub, d)
		}
		b.attach(consumer, d)
	}
	return nil
}
