package tools

import (
	"cmp"
	"slices"

	"baton/lock"
	"baton/persistence"
)

// page is how much is read from a store, or written to one, at a time.
var page = persistence.Limit{Messages: 2000, Bytes: 4 << 20}

// ReadStore reads a store that has just been opened. It takes over the store and the term under
// which it is read, which may be nil.
func ReadStore(store persistence.Store, term lock.Term) (*Contents, error) {
	c := &Contents{closers: []func(){func() { store.Close() }}}
	if term != nil {
		c.closers = append(c.closers, func() { _ = term.Release() })
	}
	state, err := store.Recover()
	if err != nil {
		c.Close()
		return nil, err
	}
	c.Prepared = state.Prepared
	for _, stored := range state.Destinations {
		d := &Destination{Name: stored.Destination, Messages: stored.Count.Total()}
		// Level 0 is where ActiveMQ files all messages of a destination that ignores priorities.
		prioritized := stored.Count[0] < d.Messages
		for _, subscription := range stored.Subscriptions {
			backlog := subscription.Count.Total()
			d.Subscriptions = append(d.Subscriptions, Subscription{subscription.Subscription, backlog})
			d.Messages, prioritized = max(d.Messages, backlog), prioritized || subscription.Count[0] < backlog
		}
		d.each = func(visit func(persistence.Add) error) error { return merge(store, d, prioritized, visit) }
		c.Destinations = append(c.Destinations, d)
	}
	c.sort()
	return c, nil
}

func (c *Contents) sort() {
	slices.SortStableFunc(c.Destinations, func(a, b *Destination) int { return cmp.Compare(a.Name.String(), b.Name.String()) })
}

// backlog reads a queue or a subscription a page at a time.
type backlog struct {
	persistence.Cursor
	persistence.Page
}

// merge visits each message of a destination once, with all the subscriptions that are owed it.
func merge(store persistence.Store, d *Destination, prioritized bool, visit func(persistence.Add) error) error {
	start := persistence.Cursor{Destination: d.Name, Priority: persistence.AnyPriority}
	var backlogs []*backlog
	if d.Name.IsQueue() {
		backlogs = append(backlogs, &backlog{Cursor: start})
	}
	for _, subscription := range d.Subscriptions {
		start.Subscription = subscription.Key
		backlogs = append(backlogs, &backlog{Cursor: start})
	}
	limit := persistence.Limit{Messages: page.Messages, Bytes: max(page.Bytes/max(len(backlogs), 1), 64<<10)}
	for {
		for _, b := range backlogs {
			if err := b.fill(store, limit); err != nil {
				return err
			}
		}
		if backlogs = slices.DeleteFunc(backlogs, func(b *backlog) bool { return len(b.Messages) == 0 }); len(backlogs) == 0 {
			return nil
		}
		next := slices.MinFunc(backlogs, func(a, b *backlog) int { return cmp.Compare(a.Messages[0].Seq, b.Messages[0].Seq) }).Messages[0]
		add := persistence.Add{Message: next.Message, Prioritized: prioritized}
		for _, b := range backlogs {
			if b.Messages[0].Seq != next.Seq {
				continue
			}
			if b.After, b.Messages = next.Seq, b.Messages[1:]; d.Name.IsTopic() {
				add.Subscriptions = append(add.Subscriptions, b.Subscription)
			}
		}
		if err := visit(add); err != nil {
			return err
		}
	}
}

func (b *backlog) fill(store persistence.Store, limit persistence.Limit) (err error) {
	if len(b.Messages) == 0 && !b.End {
		b.Page, err = store.Read(b.Cursor, limit)
	}
	return err
}
