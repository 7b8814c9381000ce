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
	return strings.HasPrefix(name.Name, c.id+":")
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
	b := c.broker
	if err := c.authorize(auth.Read, name); err != nil || b.settings.Load().security == nil {
		return err
	}
	sources := b.feeders(name)
	if mirror := b.options.Mirror; mirror != nil && name.Kind == message.Topic {
		if rest, ok := strings.CutPrefix(name.Name, mirror.Prefix); ok && strings.HasSuffix(rest, mirror.Postfix) {
			sources = append(sources, message.NewQueue(strings.TrimSuffix(rest, mirror.Postfix)))
		}
	}
	for _, source := range sources {
		if !c.allows(auth.Read, source) {
			return refuse(ErrSecurity, "User %s is not authorized to read from: %s, which %s gets copies from", c.userName(), source, name)
		}
	}
	return nil
}

// recheck applies changed users and permissions to a connection.
func (c *Connection) recheck() {
	b := c.broker
	principal, known := b.settings.Load().security.Refresh(c.principal.Load())
	if !known {
		c.drop(refuse(ErrSecurity, "User %s may no longer log in", c.userName()))
		return
	}
	c.principal.Store(principal)
	for _, consumer := range c.consumerList() {
		var err error
		b.mu.RLock()
		for d := range consumer.destinations {
			if err == nil {
				err = c.mayRead(d)
			}
		}
		b.mu.RUnlock()
		if err != nil {
			c.evict(consumer, err)
		}
	}
}
