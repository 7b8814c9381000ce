package replay

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"baton/persistence/kahadb/pagefile"
)

// Each visits the messages in the order of their arrival, until a visit fails. Those of a topic are
// owed to at least one subscription.
func (d *Destination) Each(visit func(*Entry) error) error {
	held := make([]Entry, 0, len(d.held))
	for k, m := range d.held {
		held = append(held, Entry{Location: m.Location, sequence: m.sequence, key: k})
	}
	slices.SortFunc(held, func(a, b Entry) int { return cmp.Compare(a.sequence, b.sequence) })
	visitHeldUpTo := func(sequence int64) (err error) {
		for ; err == nil && len(held) > 0 && held[0].sequence <= sequence; held = held[1:] {
			err = visit(&held[0])
		}
		return err
	}
	err := d.eachIndexed(func(entry *Entry) error {
		if err := visitHeldUpTo(entry.sequence); err != nil || d.replaced[entry.key] || !d.wanted(entry) {
			return err
		}
		return visit(entry)
	})
	if err != nil {
		return err
	}
	return visitHeldUpTo(d.next)
}

// wanted reports whether an entry of the index stands for a message that is still to be delivered.
func (d *Destination) wanted(entry *Entry) bool {
	if !d.state.indexed(entry.Location) && d.state.Journal.beyondEnd(entry.Location) {
		// ActiveMQ indexes a send that nobody waits for before it writes it, and crashed in between.
		d.dangling = true
		return false
	}
	for _, subscription := range d.subscriptions {
		if subscription.Owed(entry) {
			return true
		}
	}
	return d.Name.IsQueue()
}

// load brings the indexed messages with the given keys into memory.
func (d *Destination) load(keys map[key]bool) error {
	d.replaced = keys
	return d.eachIndexed(func(entry *Entry) error {
		if keys[entry.key] && d.wanted(entry) {
			m := held{sequence: entry.sequence, Location: entry.Location}
			for _, subscription := range d.subscriptions {
				if subscription.Owed(entry) {
					m.owed++
				}
			}
			d.held[entry.key] = m
		}
		return nil
	})
}

// eachIndexed merges the order trees, of which there is one for each class of priority.
func (d *Destination) eachIndexed(visit func(*Entry) error) error {
	type cursor = pagefile.Cursor[int64, Entry]
	var open []*cursor
	for _, root := range d.trees {
		if tree := pagefile.Tree(d.state.index.file, root, (*pagefile.Decoder).Int64, decodeEntry); tree.Next() {
			open = append(open, tree)
		} else if tree.Err() != nil {
			return tree.Err()
		}
	}
	sequenceOf := func(tree *cursor) int64 { sequence, _ := tree.Entry(); return sequence }
	var entry Entry
	for previous := int64(-1); len(open) > 0; previous = entry.sequence {
		first := slices.MinFunc(open, func(a, b *cursor) int { return cmp.Compare(sequenceOf(a), sequenceOf(b)) })
		var sequence int64
		sequence, entry = first.Entry()
		if entry.sequence, entry.key = sequence, keyOf(entry.ID); sequence <= previous || sequence >= firstReplayed {
			return d.state.index.file.Corrupt("the messages of %s are out of order", d.Name)
		}
		if err := visit(&entry); err != nil {
			return err
		}
		if !first.Next() {
			if first.Err() != nil {
				return first.Err()
			}
			open = slices.DeleteFunc(open, func(tree *cursor) bool { return tree == first })
		}
	}
	return nil
}

var errDiffers = errors.New("the destinations differ")

// RebuiltAs reports whether the result of Rebuild, which may be nil, is sure to equal d: the same
// subscriptions, and the same records in the same order, owed to the same subscriptions.
func (d *Destination) RebuiltAs(rebuilt *Destination) (bool, error) {
	if rebuilt == nil || rebuilt.unusual || len(rebuilt.subscriptions) != len(d.subscriptions) {
		return false, nil
	}
	if d.Name.IsQueue() && !rebuilt.used {
		return false, nil // only ActiveMQ makes a queue for a send that was never committed
	}
	for name, subscription := range d.subscriptions {
		if other := rebuilt.subscriptions[name]; other == nil || !bytes.Equal(other.Info, subscription.Info) {
			return false, nil
		}
	}
	count, previous := 0, int64(-1)
	err := d.Each(func(entry *Entry) error {
		m, found := rebuilt.held[entry.key]
		if !found || m.Location != entry.Location || m.sequence <= previous {
			return errDiffers
		}
		for name, subscription := range d.subscriptions {
			if subscription.Owed(entry) != rebuilt.subscriptions[name].pending.has(m.sequence) {
				return errDiffers
			}
		}
		count, previous = count+1, m.sequence
		return nil
	})
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return count == len(rebuilt.held) && !d.dangling, err
}
