package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"baton/persistence"
	"baton/protocol/message"
)

var smallPages = persistence.Limit{Messages: 7, Bytes: 8 << 10}

func sameMessage(a, b *message.Message) bool {
	return a.ID == b.ID && a.Destination == b.Destination && a.Priority == b.Priority && a.Timestamp == b.Timestamp &&
		a.Implied == b.Implied && bytes.Equal(a.Body, b.Body)
}

// read returns a backlog after checking it against the model, whole and by priority.
func (m *Model) read(store persistence.Store, key backlogKey) ([]persistence.Stored, error) {
	from := persistence.Cursor{Destination: key.destination, Subscription: key.subscription, Priority: persistence.AnyPriority}
	all, err := ReadAll(store, from, smallPages)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(all, m.backlogs[key], func(s persistence.Stored, e *entry) bool {
		return sameMessage(s.Message, e.Message) && (!e.Prioritized || s.Priority == e.Message.Level())
	}) {
		var got, want []int64
		for _, s := range all {
			got = append(got, s.Message.ID.Sequence)
		}
		for _, e := range m.backlogs[key] {
			want = append(want, e.Message.ID.Sequence)
		}
		return nil, fmt.Errorf("%v holds %v, want %v with the same contents", key, got, want)
	}
	for from.Priority = range message.Priorities {
		want := slices.DeleteFunc(slices.Clone(all), func(s persistence.Stored) bool { return s.Priority != from.Priority })
		if len(want) == 0 && from.Priority != len(all)%message.Priorities {
			continue // one empty level is enough, and spares a database many queries
		}
		got, err := ReadAll(store, from, smallPages)
		if err != nil {
			return nil, err
		}
		if !slices.EqualFunc(got, want, func(a, b persistence.Stored) bool { return a.Seq == b.Seq && sameMessage(a.Message, b.Message) }) {
			return nil, fmt.Errorf("%v has %d messages of priority %d, want %d", key, len(got), from.Priority, len(want))
		}
	}
	return all, nil
}

// Check compares the backlogs of a running store with the model.
func (m *Model) Check(store persistence.Store) error {
	for key, entries := range m.backlogs {
		all, err := m.read(store, key)
		if err != nil {
			return err
		}
		for i, stored := range all {
			if stored.Seq != entries[i].Seq {
				return fmt.Errorf("%v reads %v with seq %d, but gave it %d", key, stored.Message.ID, stored.Seq, entries[i].Seq)
			}
		}
	}
	return nil
}

// CheckOpened compares a store that was just opened with the model, which learns the new Seqs.
func (m *Model) CheckOpened(store persistence.Store, state *persistence.State) error {
	found := 0
	for _, d := range state.Destinations {
		if d.Destination.IsQueue() {
			d.Subscriptions = []persistence.SubscriptionState{{Count: d.Count}}
		} else if len(d.Subscriptions) == 0 {
			return fmt.Errorf("%v is listed with no subscription", d.Destination)
		}
		for _, s := range d.Subscriptions {
			if err := m.checkBacklog(store, d, s); err != nil {
				return err
			}
			found++
		}
	}
	if found != len(m.backlogs) {
		return fmt.Errorf("%d queues and subscriptions, want %d", found, len(m.backlogs))
	}
	for _, added := range m.audited {
		if !state.Audit.Reached(added.Destination, added.ID) {
			return fmt.Errorf("the audit does not know %v in %v", added.ID, added.Destination)
		}
	}
	return m.checkPrepared(state.Prepared)
}

func (m *Model) checkBacklog(store persistence.Store, d persistence.DestinationState, s persistence.SubscriptionState) error {
	key := backlogKey{d.Destination, s.Key}
	if _, known := m.backlogs[key]; !known || s.Subscription != m.subscriptions[key] {
		return fmt.Errorf("unexpected %v: %+v", key, s.Subscription)
	}
	all, err := m.read(store, key)
	if err != nil {
		return err
	}
	var count persistence.Count
	for i, stored := range all {
		if stored.Seq > d.Last {
			return fmt.Errorf("%v has seq %d above Last, %d", key, stored.Seq, d.Last)
		}
		count[stored.Priority]++
		m.backlogs[key][i].Seq = stored.Seq
	}
	if count != s.Count {
		return fmt.Errorf("%v is counted as %v, but holds %v", key, s.Count, count)
	}
	return nil
}

func (m *Model) checkPrepared(batches []*persistence.Batch) error {
	if len(batches) != len(m.prepared) {
		return fmt.Errorf("%d prepared transactions, want %d", len(batches), len(m.prepared))
	}
	for _, batch := range batches {
		tx := m.prepared[batch.XID]
		switch {
		case tx == nil || batch.Phase != persistence.Prepare:
			return fmt.Errorf("unexpected transaction %v in phase %d", batch.XID, batch.Phase)
		case !slices.EqualFunc(batch.Adds, tx.adds, func(a, b persistence.Add) bool { return sameMessage(a.Message, b.Message) }):
			return errors.New("other adds in " + batch.XID.String())
		case len(batch.Removes) != len(tx.removes) || slices.ContainsFunc(tx.removes, func(r removal) bool { return !slices.Contains(batch.Removes, r.remove()) }):
			return fmt.Errorf("other removes in %v: %v", batch.XID, batch.Removes)
		}
	}
	return nil
}

// Identify returns the latest of the allowed states that a store which was just opened holds.
func Identify(store persistence.Store, allowed []*Model) (*Model, error) {
	state, err := store.Recover()
	if err != nil {
		return nil, err
	}
	for _, model := range slices.Backward(allowed) {
		if err = model.CheckOpened(store, state); err == nil {
			return model, nil
		} else if errors.Is(err, errUnreadable) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the store holds none of %d states; against the oldest: %w", len(allowed), err)
}
