package replay

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"maps"
	"slices"

	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
)

// key stands for a message id. With 128 bits from a secret seed, no two ids share one.
type key [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func keyOf(id []byte) key { return key{maphash.Bytes(seeds[0], id), maphash.Bytes(seeds[1], id)} }

// firstReplayed is the sequence of the first message that a replay adds, above any in an index.
const firstReplayed = 1 << 62

// Destination is a queue or a topic.
type Destination struct {
	Name message.Destination

	state *State
	// trees holds the root pages of the index's order trees. The messages in replaced are there too,
	// but held has the last word on them.
	trees    []int64
	replaced map[key]bool
	held     map[key]held
	next     int64

	subscriptions map[string]*Subscription
	// unusual makes a rebuild give up on the destination: it has seen a record whose meaning brokers
	// may disagree on, or has run out of room.
	unusual bool
	// used is set once an add or a remove has taken effect.
	used bool
	// dangling is set if the index names a record that was never written.
	dangling bool
}

// held is a message in memory.
type held struct {
	sequence int64
	Location
	owed int32 // to how many subscriptions
}

// Entry is a stored message.
type Entry struct {
	Location
	// ID is the message's id if the index names it, and valid during the visit.
	ID       []byte
	sequence int64
	key      key
}

// Subscription is a durable subscription.
type Subscription struct {
	Key string
	// Info is its SubscriptionInfo in stored form, and Since the place of its record.
	Info    []byte
	Since   journal.Position
	pending bitSet
}

// Owed reports whether the subscription has yet to consume a message of its topic.
func (s *Subscription) Owed(entry *Entry) bool { return s.pending.has(entry.sequence) }

// Subscriptions returns those of a topic, by key.
func (d *Destination) Subscriptions() []*Subscription {
	return slices.SortedFunc(maps.Values(d.subscriptions), func(a, b *Subscription) int { return cmp.Compare(a.Key, b.Key) })
}

// perform does an add, an update or a remove that takes effect at a place in the journal.
//
// The index may be ahead of the replay. Comparing places keeps an old record from acting on a newer
// message or subscription of the same name.
func (d *Destination) perform(operation Operation, at journal.Position) {
	if d.unusual {
		return
	}
	d.used = true
	m, live := d.held[operation.key]
	switch {
	case !live && operation.kind != journal.Remove:
		d.add(operation, at)
	case !live || m.Compare(at) > 0:
	case operation.kind == journal.Remove:
		d.remove(operation, m)
	case operation.kind == journal.Update:
		m.Location = operation.Location
		d.held[operation.key] = m
	}
	if operation.kind == journal.Update || operation.kind == journal.Add && live || d.state.room < 0 {
		d.markUnusual()
	}
}

func (d *Destination) markUnusual() {
	if d.state.asRebuilt {
		d.state.room += len(d.held)
		d.unusual, d.held = true, nil
	}
}

func (d *Destination) add(operation Operation, at journal.Position) {
	m := held{sequence: d.next, Location: operation.Location}
	for _, subscription := range d.subscriptions {
		if subscription.Since.Compare(at) < 0 {
			subscription.pending.add(m.sequence)
			m.owed++
		}
	}
	if d.Name.IsQueue() || m.owed > 0 {
		d.held[operation.key] = m
		d.next++
		d.state.room--
	}
}

func (d *Destination) remove(operation Operation, m held) {
	if m.File < operation.File {
		file := d.state.Journal.file(operation.File)
		file.Governs = min(cmp.Or(file.Governs, m.File), m.File)
	}
	if d.Name.IsQueue() {
		d.release(operation.key, m)
	} else if subscription := d.subscriptions[operation.subscription]; subscription != nil && subscription.pending.remove(m.sequence) {
		d.release(operation.key, m)
	}
}

// release takes one claim from a message, and forgets it with the last.
func (d *Destination) release(k key, m held) {
	if m.owed--; m.owed > 0 {
		d.held[k] = m
		return
	}
	delete(d.held, k)
	d.state.room++
}

func (d *Destination) subscribe(c *journal.Command, at journal.Position) {
	if existing := d.subscriptions[c.Key]; existing != nil {
		// ActiveMQ repeats the record in order to free an old file. The backlog stays.
		if existing.Since.Compare(at) < 0 {
			existing.Info = bytes.Clone(c.Payload)
			d.markUnusual()
		}
		return
	}
	subscription := d.addSubscription(c.Key, c.Payload)
	subscription.Since = at
	if c.Retroactive {
		for _, other := range d.subscriptions {
			subscription.pending.include(other.pending)
		}
		for k, m := range d.held {
			m.owed++
			d.held[k] = m
		}
		d.markUnusual()
	}
}

func (d *Destination) addSubscription(key string, info []byte) *Subscription {
	if d.subscriptions == nil {
		d.subscriptions = map[string]*Subscription{}
	}
	d.subscriptions[key] = &Subscription{Key: key, Info: bytes.Clone(info), pending: bitSet{}}
	return d.subscriptions[key]
}

func (d *Destination) unsubscribe(key string, at journal.Position) {
	subscription := d.subscriptions[key]
	if subscription == nil || subscription.Since.Compare(at) > 0 {
		return
	}
	delete(d.subscriptions, key)
	if len(subscription.pending) == 0 {
		return
	}
	for k, m := range d.held {
		if subscription.pending.has(m.sequence) {
			d.release(k, m)
		}
	}
}

// bitSet is a set of sequences, 64 to a word.
type bitSet map[int64]uint64

func (b bitSet) has(n int64) bool { return b[n>>6]&(1<<(n&63)) != 0 }

func (b bitSet) add(n int64) { b[n>>6] |= 1 << (n & 63) }

func (b bitSet) remove(n int64) bool {
	had := b.has(n)
	if b[n>>6] &^= 1 << (n & 63); b[n>>6] == 0 {
		delete(b, n>>6)
	}
	return had
}

func (b bitSet) include(other bitSet) {
	for word, bits := range other {
		b[word] |= bits
	}
}
