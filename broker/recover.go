package broker

import (
	"errors"
	"fmt"

	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/selector"
)

// recover builds the broker's state from the store's, and returns the last Seq of the scheduler's
// queue. It reads no backlog: queues page theirs in as consumers come.
func (b *Broker) recover() (lastJob persistence.Seq, err error) {
	state, err := b.store.Recover()
	if err != nil {
		b.fail(err)
		return 0, b.Err()
	}
	if b.storable = state.Limits; b.storable == nil {
		b.storable = anyName{}
	}
	if b.options.DeleteAllMessages {
		if state, err = b.deleteAll(state); err != nil {
			return 0, b.Err()
		}
	}
	b.audit = state.Audit
	b.mu.Lock()
	for i := range state.Destinations {
		stored := &state.Destinations[i]
		if isIdentity(stored.Destination) {
			b.identity, b.identityKept = stored.Destination.Name[len(identityPrefix):], true
		} else if stored.Destination != persistence.JobQueue {
			err = errors.Join(err, b.recoverDestination(stored))
		} else if lastJob = stored.Last; !b.options.Scheduler && stored.Count.Total() > 0 {
			b.log.Warn("scheduled messages stay in the store, because schedulerSupport is false", "count", stored.Count.Total())
		}
	}
	// A subscription to a pattern may cover topics that were made while ActiveMQ had the store.
	for sub := range b.durablePatterns {
		for _, d := range b.matching(sub.parts) {
			if sub.topics[d] == nil {
				b.extend(sub, d)
			}
		}
	}
	b.mu.Unlock()
	for _, batch := range state.Prepared {
		b.recoverTransaction(batch)
	}
	return lastJob, err
}

func (b *Broker) recoverDestination(stored *persistence.DestinationState) error {
	d := b.register(stored.Destination)
	if d.queue != nil {
		d.queue.restore(&stored.Count, stored.Last)
	}
	for _, record := range stored.Subscriptions {
		sub := b.durables[record.Key]
		if sub == nil {
			filter, err := selector.Parse(record.Selector)
			if err != nil {
				return fmt.Errorf("the durable subscription %s on %s has a selector that Baton cannot evaluate; remove the subscription first: %w", record.Key, d.name, err)
			}
			if record.Subscribed.IsZero() {
				record.Subscribed = d.name
			}
			sub = b.addDurable(record.Subscription, filter, &b.budgets.own)
		}
		b.link(sub, d).restore(&record.Count, stored.Last)
	}
	return nil
}

// recoverTransaction puts a prepared transaction back in doubt. The messages that it acknowledges
// are in flight again, though with no consumer.
func (b *Broker) recoverTransaction(batch *persistence.Batch) {
	w := b.newWork(nil)
	w.batch = *batch
	tx := &Transaction{id: batch.XID, broker: b, accounts: b.budgets.open(), state: prepared, work: w}
	for i, add := range batch.Adds {
		a := arrival{message: add.Message, add: int32(i)}
		if add.Message.Destination != persistence.JobQueue {
			a.destination = b.ensure(add.Message.Destination)
			w.batch.Adds[i].Prioritized = a.destination.prioritized
			w.hold(a.destination)
		}
		w.arrivals = append(w.arrivals, a)
	}
	for _, remove := range batch.Removes {
		q := b.queueAt(remove.Destination, remove.Subscription)
		if q == nil || remove.Seq == 0 {
			continue
		}
		stored := q.fetch(remove.Seq)
		if stored.Message == nil {
			continue
		}
		q.mu.Lock()
		e := q.admit(stored.Message, position{Seq: stored.Seq}, q.laneOf(stored.Priority))
		e.ahead = true
		q.noteAhead(&e)
		q.counts.Waiting--
		q.counts.InFlight++
		q.unlock()
		tx.acks = append(tx.acks, txAck{flight: flight{entry: e, queue: q}})
		w.departures = append(w.departures, departure{e, q, consumed, true})
		w.taken = append(w.taken, takenMessage{q, stored.Seq})
	}
	b.branches[tx.id] = tx
	b.log.Warn("an XA transaction is in doubt until its transaction manager ends it", "xid", tx.id.String())
}

func (b *Broker) queueAt(name message.Destination, key persistence.SubscriptionKey) *queue {
	d := b.destinations[name]
	if sub := b.durables[key]; sub != nil {
		return sub.topics[d]
	}
	if d == nil {
		return nil
	}
	return d.queue
}

// deleteAll empties the store and returns its new state.
func (b *Broker) deleteAll(state *persistence.State) (*persistence.State, error) {
	b.log.Warn("deleting all stored messages, as deleteAllMessagesOnStartup asks")
	for _, batch := range state.Prepared {
		batch.Phase = persistence.Rollback
		b.applyInOrder(batch)
	}
	drop := &persistence.Batch{}
	for _, stored := range state.Destinations {
		drop.Drop = append(drop.Drop, stored.Destination)
	}
	b.applyInOrder(drop)
	return &persistence.State{Audit: persistence.NewAudit()}, b.settled()
}

// anyName is the Limits of a store that has none.
type anyName struct{}

func (anyName) CheckDestination(message.Destination) error       { return nil }
func (anyName) CheckSubscription(persistence.Subscription) error { return nil }
func (anyName) CheckProducer(message.ProducerID) error           { return nil }
func (anyName) CheckTransaction(message.TransactionID) error     { return nil }
