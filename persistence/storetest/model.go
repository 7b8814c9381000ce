package storetest

import (
	"maps"
	"slices"

	"baton/persistence"
	"baton/protocol/message"
)

// Model is the plainest statement of what a store should hold. Copies made by After share their
// entries, so a Seq learnt by one is known to all.
type Model struct {
	backlogs      map[backlogKey][]*entry
	subscriptions map[backlogKey]persistence.Subscription
	prepared      map[message.TransactionID]*transaction
	audited       []*message.Message
}

// backlogKey names a queue, or a subscription on a topic.
type backlogKey struct {
	destination  message.Destination
	subscription persistence.SubscriptionKey
}

// entry is a stored message: the Add itself, in which the store sets the Seq.
type entry = persistence.Add

type transaction struct {
	adds    []persistence.Add
	removes []removal
}

type removal struct {
	from  backlogKey
	entry *entry
}

func (r removal) remove() persistence.Remove {
	return persistence.Remove{Destination: r.from.destination, Subscription: r.from.subscription, Seq: r.entry.Seq, ID: r.entry.Message.ID}
}

// NewModel returns the model of an empty store.
func NewModel() *Model {
	return &Model{
		backlogs:      map[backlogKey][]*entry{},
		subscriptions: map[backlogKey]persistence.Subscription{},
		prepared:      map[message.TransactionID]*transaction{},
	}
}

// After returns the model that results from a batch, and leaves m as it is.
func (m *Model) After(batch *persistence.Batch) *Model {
	next := &Model{maps.Clone(m.backlogs), maps.Clone(m.subscriptions), maps.Clone(m.prepared), slices.Clip(m.audited)}
	delete(next.prepared, batch.XID)
	switch batch.Phase {
	case persistence.Prepare:
		tx := &transaction{adds: batch.Adds}
		for _, remove := range batch.Removes {
			from := backlogKey{remove.Destination, remove.Subscription}
			tx.removes = append(tx.removes, removal{from, m.backlogs[from][m.find(from, remove.ID)]})
		}
		next.prepared[batch.XID] = tx
	case persistence.Immediate, persistence.Commit:
		next.changeBacklogs(batch)
		next.changeMessages(batch)
	}
	return next
}

func (m *Model) find(key backlogKey, id message.ID) int {
	return slices.IndexFunc(m.backlogs[key], func(e *entry) bool { return e.Message.ID == id })
}

func (m *Model) changeBacklogs(batch *persistence.Batch) {
	for key := range m.backlogs {
		if slices.Contains(batch.Drop, key.destination) || slices.ContainsFunc(batch.Unsubscribe, func(s persistence.Subscription) bool {
			return key == backlogKey{s.Topic, s.Key}
		}) {
			delete(m.backlogs, key)
			delete(m.subscriptions, key)
		}
	}
	for _, queue := range batch.Create {
		m.backlogs[backlogKey{destination: queue}] = slices.Clip(m.backlogs[backlogKey{destination: queue}])
	}
	for _, s := range batch.Subscribe {
		m.backlogs[backlogKey{s.Topic, s.Key}], m.subscriptions[backlogKey{s.Topic, s.Key}] = nil, s
	}
}

func (m *Model) changeMessages(batch *persistence.Batch) {
	for i := range batch.Adds {
		add := &batch.Adds[i]
		d, keys := add.Message.Destination, add.Subscriptions
		if d.IsQueue() {
			keys = []persistence.SubscriptionKey{{}}
		}
		for _, key := range keys {
			if entries, known := m.backlogs[backlogKey{d, key}]; known || d.IsQueue() {
				m.backlogs[backlogKey{d, key}] = append(slices.Clip(entries), add)
			}
		}
		if add.Audited {
			m.audited = append(m.audited, add.Message)
		}
	}
	for _, remove := range batch.Removes {
		key := backlogKey{remove.Destination, remove.Subscription}
		if at := m.find(key, remove.ID); at >= 0 && m.backlogs[key][at].Seq == remove.Seq {
			m.backlogs[key] = slices.Delete(slices.Clone(m.backlogs[key]), at, at+1)
		}
	}
}

// Backlog returns the messages that a queue or a subscription should hold.
func (m *Model) Backlog(d message.Destination, key persistence.SubscriptionKey) []*message.Message {
	var messages []*message.Message
	for _, e := range m.backlogs[backlogKey{d, key}] {
		messages = append(messages, e.Message)
	}
	return messages
}
