package broker

import (
	"slices"
	"strings"
	"time"

	"baton/broker/auth"
	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// find returns a destination if it exists.
func (b *Broker) find(name message.Destination) *destination {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.destinations[name]
}

// ensure returns a destination for the broker's own use, creating it without regard to limits and
// permissions. It returns nil for a temporary one that is gone.
func (b *Broker) ensure(name message.Destination) *destination {
	if d := b.find(name); d != nil || name.IsTemporary() {
		return d
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if d := b.destinations[name]; d != nil {
		return d
	}
	return b.create(name, nil)
}

// open returns a destination for a client, creating it if the client may. The caller holds b.mu.
func (c *Connection) open(name message.Destination, createTemporary bool) (*destination, error) {
	b := c.broker
	if d := b.destinations[name]; d != nil {
		return d, nil
	}
	if name.IsTemporary() && !createTemporary {
		return nil, refuse(ErrInvalidDestination, "the destination %s does not exist: its connection has closed or deleted it", name)
	}
	if err := c.authorize(auth.Admin, name); err != nil {
		return nil, err
	}
	if name.IsTemporary() {
		return c.createWithinLimits(name, &c.accounts.holdings)
	}
	return c.createWithinLimits(name, &c.accounts.creations)
}

func (c *Connection) createWithinLimits(name message.Destination, payer *account) (*destination, error) {
	b := c.broker
	if err := b.storable.CheckDestination(name); err != nil && !name.IsTemporary() && !name.IsAdvisory() {
		return nil, refuse(ErrInvalidDestination, "%v", err)
	}
	if len(b.destinations) >= MaxDestinations {
		return nil, refuse(ErrLimit, "cannot create %.200s: the broker has %d destinations", name, MaxDestinations)
	}
	if policy := b.policyFor(name); policy.MaxDestinations > 0 && !name.IsAdvisory() && b.covered(policy) >= policy.MaxDestinations {
		return nil, refuse(ErrLimit, "cannot create %.200s: its policy allows %d destinations (maxDestinations)", name, policy.MaxDestinations)
	}
	if err := payer.check(destinationCost(name)); err != nil {
		return nil, refuse(ErrLimit, "cannot create %.200s: %v", name, err)
	}
	name.Name = strings.Clone(name.Name) // and not all of a composite's
	d := b.create(name, c)
	d.chargeTo(payer)
	return d, nil
}

func (b *Broker) covered(policy *Policy) (count int) {
	for _, d := range b.destinations {
		if d.policy.Load() == policy && !d.name.IsAdvisory() {
			count++
		}
	}
	return count
}

// checkName refuses a destination that no client may use.
func checkName(name message.Destination) error {
	switch {
	case name.IsZero() || name.Name == "":
		return refuse(ErrInvalidDestination, "the destination has no name")
	case len(name.Name) > MaxNameLength:
		return refuse(ErrInvalidDestination, "the destination's name is longer than %d bytes", MaxNameLength)
	case isIdentity(name):
		return refuse(ErrInvalidDestination, "the names that start with %s are the broker's own", identityPrefix)
	case name == persistence.JobQueue:
		return refuse(ErrInvalidDestination, "%s holds the scheduler's jobs; use the topic %s", name, managementTopic)
	}
	return nil
}

// parts returns the valid destinations that a client's name lists.
func parts(name message.Destination) ([]message.Destination, error) {
	list := name.Parts()
	if len(list) == 0 {
		return nil, checkName(message.Destination{})
	}
	for _, part := range list {
		if err := checkName(part); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// register makes a destination known. The caller holds b.mu.
func (b *Broker) register(name message.Destination) *destination {
	policy := b.policyFor(name)
	d := &destination{name: name, prioritized: policy.Prioritized, consumers: map[*Consumer]struct{}{}}
	d.policy.Store(policy)
	d.chargeTo(&b.budgets.own)
	if name.IsQueue() {
		d.queue = b.newQueue(name, policy)
		if name.Kind == message.Queue {
			d.queue.cursor.Destination = name
		}
	}
	b.destinations[name] = d
	b.linkVirtual(d)
	return d
}

// create makes a destination and attaches the subscriptions that cover it. The caller holds b.mu.
func (b *Broker) create(name message.Destination, creator *Connection) *destination {
	d := b.register(name)
	if name.IsTemporary() {
		d.owner, d.path = creator, creator.temporaryPath
		creator.temporaries[d], b.temporaries[d] = struct{}{}, struct{}{}
	}
	if name.Kind == message.Queue {
		b.applyInOrder(&persistence.Batch{Create: []message.Destination{name}, Lazy: true})
	}
	b.adviseDestination(d, openwire.AddDestination, nil)
	for sub := range b.durablePatterns {
		if sub.covers(name) && sub.takes(d) {
			b.extend(sub, d)
		}
	}
	for c := range b.patterns {
		if c.covers(name) && c.connection.mayRead(d) == nil && b.mayWiden(c) {
			b.attach(c, d)
		}
	}
	return d
}

// applyInOrder stores a change to the registry. The caller holds b.mu, so that the store gets such
// changes in the order in which they are made.
func (b *Broker) applyInOrder(batch *persistence.Batch) {
	b.store.Apply(batch, func(err error) {
		if err != nil {
			b.fail(err)
		}
	})
}

// remove deletes a destination with its messages, unless some are still on their way to it.
// The caller holds b.mu.
func (b *Broker) remove(d *destination) bool { return b.removeIf(d, func() bool { return true }) }

// removeIf is remove under a condition, which it tests once no message can arrive any more.
func (b *Broker) removeIf(d *destination, condition func() bool) bool {
	if d.removed.Store(true); d.holds.Load() > 0 && !d.name.IsTemporary() || !condition() {
		d.removed.Store(false)
		return false
	}
	delete(b.destinations, d.name)
	d.chargeTo(nil)
	b.unlinkVirtual(d)
	if d.owner != nil {
		delete(d.owner.temporaries, d)
		delete(b.temporaries, d)
	}
	for c := range d.consumers {
		b.detach(c, d, nil)
	}
	if d.queue != nil {
		d.queue.close()
	}
	if d.name.Kind == message.Queue || len(d.durableQueues()) > 0 {
		b.applyInOrder(&persistence.Batch{Drop: []message.Destination{d.name}})
	}
	for _, q := range d.durableQueues() {
		q.close()
		q.durable.payer.add(-backlogCost)
		if delete(q.durable.topics, d); len(q.durable.topics) == 0 && q.durable.consumer.Load() == nil {
			b.forgetDurable(q.durable)
		}
	}
	b.adviseDestination(d, openwire.RemoveDestination, nil)
	return true
}

// AddDestination creates a destination. A temporary one ends with the connection.
func (c *Connection) AddDestination(name message.Destination) error {
	list, err := parts(name)
	if err != nil {
		return err
	}
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	for _, part := range list {
		d, err := c.open(part, true)
		if err != nil {
			return err
		}
		if d.owner != nil && d.owner != c && c.owns(part) {
			// A sender made it ahead of its owner's reconnection.
			delete(d.owner.temporaries, d)
			d.owner, c.temporaries[d] = c, struct{}{}
		}
	}
	return nil
}

// RemoveDestination deletes the destinations that a name covers, with their messages.
// It refuses one that has consumers.
func (c *Connection) RemoveDestination(name message.Destination) error {
	list, err := parts(name)
	if err != nil {
		return err
	}
	c.sync()
	return c.broker.removeAll(func() []*destination { return c.broker.matching(list) }, func(d *destination) error {
		if d.owner != nil && d.owner != c {
			return refuse(ErrSecurity, "%s belongs to another connection", d.name)
		}
		return c.authorize(auth.Admin, d.name)
	})
}

// removeAll deletes the destinations that choose returns, if all are allowed and have no consumers.
// It calls both functions under b.mu, and waits a little for messages that are on their way.
func (b *Broker) removeAll(choose func() []*destination, allow func(*destination) error) error {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(time.Millisecond) {
		busy, err := b.tryRemoveAll(choose, allow)
		switch {
		case err != nil:
			return err
		case busy == nil:
			return b.settled()
		case time.Now().After(deadline):
			return refuse(ErrInvalidDestination, "%s is in use by a producer or a prepared transaction", busy.name)
		}
	}
}

func (b *Broker) tryRemoveAll(choose func() []*destination, allow func(*destination) error) (busy *destination, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	doomed := slices.DeleteFunc(choose(), func(d *destination) bool { return d == nil })
	for _, d := range doomed {
		if err := allow(d); err != nil {
			return nil, err
		}
		for consumer := range d.consumers {
			if slices.Contains(consumer.parts, d.name) && !consumer.Info.NetworkSubscription {
				return nil, refuse(ErrInvalidDestination, "Destination still has an active subscription: %s", d.name)
			}
		}
	}
	for _, d := range doomed {
		if !b.remove(d) {
			busy = d
		}
	}
	return busy, nil
}

// matching returns the existing destinations that any of the names covers. The caller holds b.mu.
func (b *Broker) matching(names []message.Destination) (found []*destination) {
	if !slices.ContainsFunc(names, message.Destination.IsPattern) {
		for _, name := range names {
			if d := b.destinations[name]; d != nil {
				found = append(found, d)
			}
		}
		return found
	}
	for _, d := range b.destinations {
		if slices.ContainsFunc(names, func(name message.Destination) bool { return name.Matches(d.name) }) {
			found = append(found, d)
		}
	}
	return found
}

// settled waits until all that the store has been given is durable. It fails only as the term ends.
func (b *Broker) settled() error {
	w := b.newWork(nil)
	if w.ordered = true; w.await() != nil {
		return ErrClosed
	}
	return nil
}
