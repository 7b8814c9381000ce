package storetest

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"

	"baton/persistence"
	"baton/protocol/message"
)

// The destinations and subscriptions that a Workload uses. The first queue and the first topic are
// prioritized. Consumers neglect the last of each, which leaves old messages in old files.
var (
	Queues = []message.Destination{message.NewQueue("ranked"), Queue, message.NewQueue("größe.😀"), message.NewQueue("slow")}
	Topics = []message.Destination{message.NewTopic("ranked"), Topic}
	Keys   = []persistence.SubscriptionKey{{ClientID: "ID:client:1", Name: "all"}, {ClientID: "desk", Name: "a:b"}, {ClientID: "desk", Name: "slow"}}
)

// Workload makes the same random batches for the same seed, as a broker might send them.
type Workload struct {
	random *rand.Rand
	number int64
	// removed holds recent removes, to be repeated or added again.
	removed []removal
}

// NewWorkload returns the workload of a seed.
func NewWorkload(seed uint64) *Workload { return &Workload{random: rand.New(rand.NewPCG(seed, 1))} }

// Burst returns a few batches to apply without waiting, and the model before and after each.
// Everything that led to model must have been confirmed.
func (w *Workload) Burst(model *Model) ([]*persistence.Batch, []*Model) {
	var batches []*persistence.Batch
	models := []*Model{model}
	for range 1 + w.random.IntN(4) {
		batch := w.next(model)
		model = model.After(batch)
		batches, models = append(batches, batch), append(models, model)
	}
	return batches, models
}

// Reopened tells the workload that the Seqs of removed messages mean nothing any more.
func (w *Workload) Reopened() { w.removed = nil }

func pick[T any](w *Workload, from []T) T { return from[w.random.IntN(len(from))] }

func (w *Workload) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *Workload) next(model *Model) *persistence.Batch {
	batch := new(persistence.Batch)
	switch roll := w.random.IntN(100); {
	case roll < 2:
	case roll < 14:
		w.restructure(model, batch)
		w.addSome(model, batch)
	case roll < 24:
		w.twoPhase(model, batch)
	case roll < 50:
		batch.Lazy = w.oneIn(2)
		w.removeSome(model, batch)
	default:
		w.addSome(model, batch)
		w.removeSome(model, batch)
	}
	return batch
}

func (w *Workload) restructure(model *Model, batch *persistence.Batch) {
	queue, topic, key := pick(w, Queues), pick(w, Topics), pick(w, Keys)
	subscription := persistence.Subscription{Topic: topic, Key: key, Subscribed: topic, NoLocal: w.oneIn(3)}
	if w.oneIn(2) {
		subscription.Subscribed, subscription.Selector = message.NewTopic(">"), "colour <> 'grün'"
	}
	_, subscribed := model.backlogs[backlogKey{topic, key}]
	switch roll := w.random.IntN(10); {
	case roll == 0:
		if d := pick(w, []message.Destination{queue, queue, topic}); !model.inDoubt(d, nil) {
			batch.Drop = append(batch.Drop, d)
		}
	case roll < 3:
		batch.Create = append(batch.Create, queue)
	case !subscribed:
		batch.Subscribe = append(batch.Subscribe, subscription)
	case roll < 6 && !model.inDoubt(topic, nil):
		batch.Unsubscribe = append(batch.Unsubscribe, subscription)
		if w.oneIn(2) {
			batch.Subscribe = append(batch.Subscribe, subscription)
		}
	}
}

// inDoubt reports whether a prepared transaction removes the entry or, for nil, touches d at all.
func (m *Model) inDoubt(d message.Destination, e *entry) bool {
	for _, tx := range m.prepared {
		if slices.ContainsFunc(tx.removes, func(r removal) bool { return r.from.destination == d && (e == nil || r.entry == e) }) ||
			e == nil && slices.ContainsFunc(tx.adds, func(a persistence.Add) bool { return a.Message.Destination == d }) {
			return true
		}
	}
	return false
}

func (w *Workload) someKeys() []persistence.SubscriptionKey {
	return slices.DeleteFunc(slices.Clone(Keys), func(persistence.SubscriptionKey) bool { return w.oneIn(4) })
}

func (w *Workload) add(batch *persistence.Batch, m *message.Message) {
	add := persistence.Add{Message: m, Prioritized: m.Destination.Name == "ranked", Audited: m.ID.Sequence%3 == 0}
	if m.Destination.IsTopic() {
		add.Subscriptions = w.someKeys()
	}
	batch.Adds = append(batch.Adds, add)
}

func (w *Workload) addSome(model *Model, batch *persistence.Batch) {
	destinations := slices.Concat(Queues, Topics)
	for range w.random.IntN(5) {
		w.number++
		m := Message(pick(w, destinations), w.number)
		m.Priority, m.Implied = uint8(w.random.IntN(message.Priorities)), w.oneIn(2)
		m.Body = append(m.Body, bytes.Repeat([]byte{byte(w.random.IntN(3))}, pick(w, []int{0, 0, 0, 100, 700, 3000}))...)
		w.add(batch, m)
		if other := pick(w, destinations); other != m.Destination && w.oneIn(4) {
			m = m.Clone()
			m.Destination = other
			w.add(batch, m)
		}
	}
	// A message comes back to the queue that it has left, as from a dead-letter queue.
	if len(w.removed) > 0 && w.oneIn(3) && batch.Phase == persistence.Immediate {
		if r := pick(w, w.removed); r.from.destination.IsQueue() && model.find(r.from, r.entry.Message.ID) < 0 {
			w.add(batch, r.entry.Message)
		}
	}
}

func (w *Workload) removeSome(model *Model, batch *persistence.Batch) {
	for range w.random.IntN(8) {
		from := backlogKey{destination: pick(w, Queues)}
		if w.oneIn(2) {
			from = backlogKey{pick(w, Topics), pick(w, Keys)}
		}
		entries := model.backlogs[from]
		if len(entries) == 0 || (from.destination.Name == "slow" || from.subscription.Name == "slow") && !w.oneIn(4) {
			continue
		}
		r := removal{from, pick(w, []*entry{entries[0], pick(w, entries)})}
		if r.entry.Seq == 0 || model.inDoubt(from.destination, r.entry) || slices.Contains(batch.Removes, r.remove()) {
			continue
		}
		batch.Removes = append(batch.Removes, r.remove())
		if batch.Phase == persistence.Immediate {
			w.removed = append(w.removed[max(len(w.removed)-20, 0):], r)
		}
	}
	if len(w.removed) > 0 && w.oneIn(5) && batch.Phase == persistence.Immediate {
		batch.Removes = append(batch.Removes, pick(w, w.removed).remove())
	}
}

func (w *Workload) twoPhase(model *Model, batch *persistence.Batch) {
	batch.XID = message.TransactionID{XA: true, Format: 86, Global: "\x00\xffglobal", Branch: strconv.Itoa(w.random.IntN(2))}
	tx := model.prepared[batch.XID]
	if tx == nil {
		batch.Phase = persistence.Prepare
		w.number++
		w.add(batch, Message(pick(w, Queues), w.number))
		w.addSome(model, batch)
		w.removeSome(model, batch)
		return
	}
	batch.Phase = pick(w, []persistence.Phase{persistence.Commit, persistence.Commit, persistence.Rollback})
	for _, add := range tx.adds {
		w.add(batch, add.Message)
	}
	for _, r := range tx.removes {
		batch.Removes = append(batch.Removes, r.remove())
	}
}
