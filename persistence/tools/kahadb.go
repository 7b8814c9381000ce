package tools

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// multiKahaDBFormat marks the XA transactions by which mKahaDB commits across its journals. Their
// outcomes are in a log of their own.
const multiKahaDBFormat = 61616

// reader turns the records of one KahaDB directory into Contents.
type reader struct {
	*Contents
	directory *Directory
	store     *replay.Store
	version   int // of OpenWire, or 0 if it is not known
	command   journal.Command
}

// read adds the directory's destinations and transactions, and notes what pins each file.
func (r *reader) read() error {
	for _, d := range r.store.Destinations() {
		if err := r.readDestination(d); err != nil {
			return err
		}
	}
	for _, transaction := range r.store.Prepared() {
		if transaction.ID.Format == multiKahaDBFormat {
			return fmt.Errorf("%s holds an unfinished mKahaDB transaction: start ActiveMQ on it once, and stop it cleanly", r.directory.Path)
		}
		r.readPrepared(transaction)
	}
	return nil
}

func (r *reader) problem(err error, format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err))
}

func (r *reader) readDestination(stored *replay.Destination) error {
	d := &Destination{Name: stored.Name}
	var subscriptions []*replay.Subscription
	for _, subscription := range stored.Subscriptions() {
		info, err := replay.Parse(openwire.ParseStored[openwire.SubscriptionInfo], subscription.Info, r.version)
		if err != nil {
			r.problem(err, "subscription %q of %q", subscription.Key, d.Name)
			continue
		}
		subscriptions = append(subscriptions, subscription)
		r.directory.pin(subscription.Since.File, "subscriptions")
		d.Subscriptions = append(d.Subscriptions, Subscription{Subscription: persistence.Subscription{
			Topic: d.Name, Key: persistence.SubscriptionKey{ClientID: info.ClientID, Name: info.SubscriptionName},
			Subscribed: cmp.Or(info.SubscribedDestination, d.Name), Selector: info.Selector, NoLocal: info.NoLocal,
		}})
	}
	d.each = func(visit func(persistence.Add) error) error {
		return stored.Each(func(entry *replay.Entry) error {
			add, err := r.readMessage(d.Name, entry)
			if add.Message == nil {
				return err
			}
			for i, subscription := range subscriptions {
				if subscription.Owed(entry) {
					add.Subscriptions = append(add.Subscriptions, d.Subscriptions[i].Key)
				}
			}
			return visit(add)
		})
	}
	r.Destinations = append(r.Destinations, d)
	name := d.Name.String()
	return stored.Each(func(entry *replay.Entry) error {
		d.Messages++
		r.directory.pin(entry.File, name)
		for i, subscription := range subscriptions {
			if subscription.Owed(entry) {
				d.Subscriptions[i].Messages++
			}
		}
		return nil
	})
}

// readMessage returns no message, and notes a problem, if the record is damaged.
func (r *reader) readMessage(name message.Destination, entry *replay.Entry) (add persistence.Add, err error) {
	if err = r.store.Journal.ReadMessage(entry, &r.command); err == nil {
		add, err = r.decodeAdd()
	} else if !errors.Is(err, replay.ErrUnreadable) {
		return add, err
	}
	if err != nil {
		r.problem(err, "message %q of %q", cmp.Or(string(entry.ID), entry.String()), name)
	}
	return add, nil
}

func (r *reader) decodeAdd() (persistence.Add, error) {
	m, err := replay.Parse(openwire.ParseMessageVersion, r.command.Payload, r.version)
	if err != nil {
		return persistence.Add{}, err
	}
	// The message may name a composite or a virtual topic, and the record where it went.
	m.Destination = r.command.Destination
	return persistence.Add{Message: m, Prioritized: r.command.Prioritized}, nil
}

func (r *reader) readPrepared(transaction *replay.Transaction) {
	// mKahaDB prepares a transaction in each journal that it touches.
	at := slices.IndexFunc(r.Prepared, func(batch *persistence.Batch) bool { return batch.XID == transaction.ID })
	if at < 0 {
		at, r.Prepared = len(r.Prepared), append(r.Prepared, &persistence.Batch{Phase: persistence.Prepare, XID: transaction.ID})
	}
	batch := r.Prepared[at]
	for _, operation := range transaction.Operations {
		r.directory.pin(operation.File, "prepared operations")
		err := r.store.Journal.Read(operation.Location, &r.command)
		if err == nil && r.command.Kind == journal.Add {
			err = r.prepareAdd(batch)
		} else if err == nil {
			err = r.prepareRemove(batch)
		}
		if err != nil {
			r.problem(err, "transaction %s", transaction.ID)
		}
	}
}

func (r *reader) prepareAdd(batch *persistence.Batch) error {
	add, err := r.decodeAdd()
	if err != nil {
		return err
	}
	for _, subscription := range r.subscriptions(r.command.Destination) {
		add.Subscriptions = append(add.Subscriptions, subscription.Key)
	}
	batch.Adds = append(batch.Adds, add)
	return nil
}

func (r *reader) prepareRemove(batch *persistence.Batch) error {
	remove := persistence.Remove{Destination: r.command.Destination}
	for _, subscription := range r.subscriptions(remove.Destination) {
		if subscription.Key.String() == r.command.Key {
			remove.Subscription = subscription.Key
		}
	}
	var valid bool
	if remove.ID, valid = message.ParseID(string(r.command.MessageID)); !valid {
		// The record names the message by the id that another provider gave it.
		ack, err := replay.Parse(openwire.ParseStored[openwire.MessageAck], r.command.Payload, r.version)
		if err != nil {
			return err
		}
		remove.ID = ack.LastMessageID.ID
	}
	batch.Removes = append(batch.Removes, remove)
	return nil
}

func (r *reader) subscriptions(topic message.Destination) []Subscription {
	for _, d := range r.Destinations {
		if d.Name == topic {
			return d.Subscriptions
		}
	}
	return nil
}
