package kahadb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
)

// adoptBatch applies ActiveMQ's rules of replay to a batch, and emits what takes effect. It ignores
// the marker of a compacted file: ActiveMQ's skipping of such a file is what loses messages.
func (a *adopter) adoptBatch(batch journal.Batch) error {
	for offset, record := range batch.Records() {
		if !record.IsCommand() {
			continue
		}
		var c journal.Command
		if err := a.decoder.Decode(record, &c); err != nil {
			return &malformedError{journal.Position{File: a.table.file, Offset: uint32(offset)}, err}
		}
		if err := a.adopt(&c, record); err != nil {
			return err
		}
	}
	return nil
}

func (a *adopter) adopt(c *journal.Command, record journal.Record) (err error) {
	switch c.Kind {
	case journal.Add, journal.Remove, journal.Update:
		if c.Transaction.IsZero() || c.Kind == journal.Update {
			a.change(c)
		} else {
			a.pending[c.Transaction] = append(a.pending[c.Transaction], bytes.Clone(record))
		}
	case journal.Prepare:
		if err = a.postpone(c.Transaction); a.catalog.transactions[c.Transaction] != nil {
			a.emit(&operation{Command: *c})
		}
	case journal.Commit:
		err = a.commit(c.Transaction)
	case journal.Rollback:
		delete(a.pending, c.Transaction)
		a.rollback(c.Transaction)
	case journal.RemoveDestination:
		delete(a.ids, c.Destination)
		a.drop(c.Destination)
	case journal.Subscription:
		err = a.subscription(c)
	}
	if err != nil {
		return err
	}
	return a.pace()
}

// change makes an add or a remove. An update of a live message changes only its redelivery mark,
// and is dropped like a second add.
func (a *adopter) change(c *journal.Command) {
	seq, d := a.resolve(c), a.catalog.find(c.Destination)
	switch {
	case c.Kind != journal.Remove:
		if seq == 0 && (d != nil || c.Destination.IsQueue()) {
			op := operation{Command: *c, audited: true}
			op.Kind, op.Transaction = journal.Add, message.TransactionID{}
			a.emit(&op)
			a.remember(c.Destination, c.MessageID, added{op.seq, a.table.extents[c.Destination].latest()})
		}
	case d.backlog(c.Key).levelOf(seq) != nil:
		if a.remove(c.Destination, c.Key, c.MessageID, seq); !d.holds(seq) {
			delete(a.ids[c.Destination], a.digest(c.MessageID))
		}
	case d == nil && c.Destination.IsQueue():
		a.mark(c.Destination)
	}
}

func (e *extent) latest() entry { return e.entries[len(e.entries)-1] }

// postpone writes the pending records of a transaction as they are, but for the hints of removes.
func (a *adopter) postpone(id message.TransactionID) error {
	records := a.pending[id]
	delete(a.pending, id)
	return a.each(records, func(c *journal.Command) {
		if c.Kind == journal.Remove {
			ack := slices.Clip(c.Payload)
			if len(ack) < len(noAck) || int(binary.BigEndian.Uint32(ack)) > len(ack) {
				ack = []byte(noAck)
			}
			c.Payload = appendHint(ack, a.resolve(c))
		}
		a.emit(&operation{Command: *c})
	})
}

func (a *adopter) each(records []journal.Record, visit func(*journal.Command)) error {
	var c journal.Command
	for _, record := range records {
		if err := a.decoder.Decode(record, &c); err != nil {
			return err
		}
		visit(&c)
		if err := a.pace(); err != nil {
			return err
		}
	}
	return nil
}

func (a *adopter) commit(id message.TransactionID) error {
	var records []journal.Record
	if tx := a.catalog.transactions[id]; tx != nil {
		for _, at := range tx.records {
			record, err := a.reread(at, 0)
			if err != nil {
				return err
			}
			records = append(records, record)
		}
	}
	records = append(records, a.pending[id]...)
	delete(a.pending, id)
	a.rollback(id)
	return a.each(records, a.change)
}

// reread returns a record that has been replayed or adopted, as shelf.record does.
func (a *adopter) reread(at location, seq persistence.Seq) (journal.Record, error) {
	switch {
	case at.file != a.table.file:
		return a.shelf.record(at, seq)
	case at.offset >= a.offset:
		return bytes.Clone(a.batch[at.offset-a.offset:][:at.size]), nil
	}
	record := make(journal.Record, at.size)
	return record, readFull(a.written, record, int64(at.offset))
}

// subscription makes a retroactive subscription an ordinary one, by adding the topic's messages
// again behind it. Otherwise its backlog would depend on the records of the other subscriptions.
func (a *adopter) subscription(c *journal.Command) error {
	topic, key := c.Destination, c.Key
	if c.Payload == nil {
		a.unsubscribe(topic, key)
		return nil
	}
	if !topic.IsTopic() || a.catalog.backlog(topic, key) != nil {
		return nil // ActiveMQ repeats a subscription in order to free its file
	}
	if a.subscribe(topic, key, c.Payload); !c.Retroactive {
		return nil
	}
	d := a.catalog.find(topic)
	for _, old := range slices.SortedFunc(maps.Values(a.ids[topic]), func(x, y added) int { return cmp.Compare(x.seq, y.seq) }) {
		if !d.holds(old.seq) {
			continue
		}
		record, err := a.reread(location{fileOf(old.seq), old.entry}, old.seq)
		if err == nil {
			err = a.each([]journal.Record{record}, func(add *journal.Command) { a.addAgain(d, add, old.seq, key) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *adopter) addAgain(d *destination, add *journal.Command, old persistence.Seq, newcomer string) {
	var unowed []string
	for key, b := range d.subscriptions {
		if b.levelOf(old) != nil {
			a.remove(add.Destination, key, add.MessageID, old)
		} else if key != newcomer {
			unowed = append(unowed, key)
		}
	}
	a.change(add)
	for _, key := range unowed {
		a.remove(add.Destination, key, add.MessageID, a.resolve(add))
	}
}
