package kahadb

import (
	"cmp"
	"fmt"
	"slices"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// state describes the catalog for Store.Recover. New messages will go to the given file.
func (c *catalog) state(shelf *shelf, head uint32) (*persistence.State, error) {
	state := &persistence.State{Audit: c.audit.Clone()}
	for name, d := range c.destinations {
		described := persistence.DestinationState{Destination: name, Last: makeSeq(head, 0)}
		if d.queue != nil {
			described.Count = d.queue.count()
		}
		for _, b := range d.subscriptions {
			subscription, err := b.subscription(name)
			if err != nil {
				return nil, damaged(shelf.dir, journal.Position{File: b.born}, err.Error())
			}
			described.Subscriptions = append(described.Subscriptions, persistence.SubscriptionState{Subscription: subscription, Count: b.count()})
		}
		slices.SortFunc(described.Subscriptions, func(a, b persistence.SubscriptionState) int { return cmp.Compare(a.Key.String(), b.Key.String()) })
		state.Destinations = append(state.Destinations, described)
	}
	slices.SortFunc(state.Destinations, func(a, b persistence.DestinationState) int { return compareNames(a.Destination, b.Destination) })
	for id, tx := range c.transactions {
		if tx.preparedIn == 0 {
			continue
		}
		batch := &persistence.Batch{Phase: persistence.Prepare, XID: id}
		for _, at := range tx.records {
			if err := c.restore(shelf, at, batch); err != nil {
				return nil, err
			}
		}
		state.Prepared = append(state.Prepared, batch)
	}
	return state, nil
}

func compareNames(a, b message.Destination) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

func (b *backlog) count() (count persistence.Count) {
	for level := range b.levels {
		count[level] = int64(b.levels[level].Len())
	}
	return count
}

func (b *backlog) subscription(topic message.Destination) (persistence.Subscription, error) {
	info, err := openwire.ParseStored[openwire.SubscriptionInfo](b.info, openwire.StoreVersion)
	if err != nil {
		return persistence.Subscription{}, fmt.Errorf("a subscription on %v: %w", topic, err)
	}
	return persistence.Subscription{
		Topic:      topic,
		Key:        persistence.SubscriptionKey{ClientID: info.ClientID, Name: info.SubscriptionName},
		Subscribed: cmp.Or(info.SubscribedDestination, topic),
		Selector:   info.Selector,
		NoLocal:    info.NoLocal,
	}, nil
}

// restore adds one record of a prepared transaction to its batch.
func (c *catalog) restore(shelf *shelf, at location, batch *persistence.Batch) error {
	record, err := shelf.record(at, 0)
	if err != nil {
		return err
	}
	var command journal.Command
	if err := new(journal.Decoder).Decode(record, &command); err != nil {
		return err
	}
	if command.Kind == journal.Add {
		add, err := parseAdd(record, command.Destination)
		batch.Adds = append(batch.Adds, add)
		return err
	}
	remove := persistence.Remove{Destination: command.Destination, Seq: readHint(command.Payload)}
	b := c.backlog(command.Destination, command.Key)
	if b.levelOf(remove.Seq) == nil {
		return nil // the message has gone some other way
	}
	remove.ID, _ = message.ParseID(string(command.MessageID))
	if command.Key != "" {
		subscription, _ := b.subscription(command.Destination) // it has been read once already
		remove.Subscription = subscription.Key
	}
	batch.Removes = append(batch.Removes, remove)
	return nil
}
