package jdbc

import (
	"math"
	"slices"

	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// As in ActiveMQ, a prepared send is a row with an XID, and a prepared acknowledgement is an XID on
// the row that it will delete. A commit deletes the sends and is then an ordinary batch.

func (w *writer) prepare(batch *persistence.Batch) {
	w.flush()
	rows, xid := &rowSet{}, encodeXID(flagSent, batch.XID)
	for i := range batch.Adds {
		add := &batch.Adds[i]
		container, start := add.Message.Destination.String(), len(w.encoded)
		w.lastID++
		// ActiveMQ finds the transaction of a send in the message, and not in the XID column.
		w.encoded = openwire.AppendStored(w.encoded, &openwire.Message{Message: add.Message, TransactionID: batch.XID}, w.version)
		w.addRow(container, add, w.encoded[start:])
		rows.add(w.lastID, container)
		if len(w.encoded)-w.flushed > groupWeight {
			w.flushAdded(xid)
		}
	}
	w.flushAdded(xid)
	w.prepared[batch.XID] = rows
	w.flag(batch, true)
}

// resolve undoes a Prepare.
func (w *writer) resolve(batch *persistence.Batch) {
	w.flush()
	if rows := w.prepared[batch.XID]; rows != nil {
		w.tx.queueDelete(deleteMessages, rows.ids, rows.containers)
	}
	delete(w.prepared, batch.XID)
	w.flag(batch, false)
}

// flag sets or clears the XID of what the batch removes. Nothing may have gathered before it.
func (w *writer) flag(batch *persistence.Batch, inDoubt bool) {
	xid := ""
	if inDoubt {
		xid = encodeXID(flagAcknowledged, batch.XID)
	}
	for _, remove := range batch.Removes {
		w.take(remove)
	}
	if w.removed.ids != nil {
		w.tx.queue(flagMessages, w.removed.ids, w.removed.containers, xid)
	}
	for b, ids := range w.settled {
		w.tx.queue(flagOwed, b.sub, ids, xid)
		w.touched[b] = true
		if delete(b.inDoubt, batch.XID); inDoubt {
			b.inDoubt[batch.XID] = ids
		}
	}
	w.removed = rowSet{}
	clear(w.settled)
}

// showInDoubt writes a subscription's XID column. It has room for one transaction, and gets the
// one with the oldest message.
func (w *writer) showInDoubt(b *backlog) {
	xid, acknowledged, oldest := "", []int64{}, int64(math.MaxInt64)
	for id, ids := range b.inDoubt {
		if first := slices.Min(ids); first < oldest {
			xid, acknowledged, oldest = encodeXID(0, id), ids, first
		}
	}
	w.tx.queue(flagAck, b.key(b.sub, w.lastID, xid, acknowledged)...)
}

// adopt records what ActiveMQ has left and Baton's tables do not show yet.
func (w *writer) adopt(l *loader) {
	for b, ids := range l.resolvedAcks {
		w.tx.queue(flagOwed, b.sub, ids, "")
	}
	for _, batch := range l.adoptedAcks {
		w.flag(batch, true)
	}
	w.created = l.unrecordedQueues
}

// inDoubt returns the Prepare batch of a transaction in the state.
func (l *loader) inDoubt(id message.TransactionID) *persistence.Batch {
	if l.prepared[id] == nil {
		l.prepared[id], l.preparedRows[id] = &persistence.Batch{Phase: persistence.Prepare, XID: id}, &rowSet{}
		l.state.Prepared = append(l.state.Prepared, l.prepared[id])
	}
	return l.prepared[id]
}

// loadPrepared reads the prepared sends, and the prepared acknowledgements of queues.
func (l *loader) loadPrepared() error {
	if l.rowsInDoubt == 0 {
		return nil // which may spare a pass over all rows
	}
	var id, level int64
	var container, text string
	var data []byte
	return l.each(selectPrepared, nil, []any{&id, &container, &level, &text, &data}, func() error {
		xid, err := decodeXID(text)
		if err != nil {
			return err
		}
		m, err := l.parse(id, message.ParseDestination(container, message.Queue), data)
		if err != nil {
			return err
		}
		if batch := l.inDoubt(xid.id); xid.flag == flagSent {
			batch.Adds = append(batch.Adds, persistence.Add{Message: m, Prioritized: level > 0})
			l.preparedRows[xid.id].add(id, container)
		} else {
			batch.Removes = append(batch.Removes, persistence.Remove{Destination: m.Destination, Seq: persistence.Seq(id), ID: m.ID})
		}
		return nil
	})
}

// loadPreparedAcks reads the prepared acknowledgements of subscriptions. Baton's record of them
// stands if ActiveMQ's XID column still names one of its transactions. Otherwise ActiveMQ has
// resolved that one, the others count as rolled back, and the column tells what is in doubt now.
func (l *loader) loadPreparedAcks() error {
	recorded, err := l.recordedAcks()
	if err != nil {
		return err
	}
	for _, s := range l.subscriptions {
		stands := slices.ContainsFunc(s.flags, func(flag ackFlag) bool { return recorded[s][flag.id] != nil })
		for id, removes := range recorded[s] {
			var ids []int64
			for _, remove := range removes {
				ids = append(ids, int64(remove.Seq))
			}
			if stands {
				s.inDoubt[id] = ids
				l.inDoubt(id).Removes = append(l.inDoubt(id).Removes, removes...)
			} else {
				l.resolvedAcks[s.backlog] = append(l.resolvedAcks[s.backlog], ids...)
			}
		}
		if !stands {
			if err := l.adoptAcks(s); err != nil {
				return err
			}
		}
	}
	return nil
}

type removesByTransaction = map[message.TransactionID][]persistence.Remove

func (l *loader) recordedAcks() (map[*subscription]removesByTransaction, error) {
	recorded := map[*subscription]removesByTransaction{}
	var sub, id int64
	var text string
	var data []byte
	err := l.each(selectPreparedAcks, nil, []any{&sub, &id, &text, &data}, func() error {
		s := l.subscriptions[sub]
		if s == nil || len(data) == 0 {
			return nil // ActiveMQ has deleted it, and this store may not tidy up.
		}
		xid, err := decodeXID(text)
		if err != nil {
			return err
		}
		m, err := l.parse(id, s.Topic, data)
		if err != nil {
			return err
		}
		if recorded[s] == nil {
			recorded[s] = removesByTransaction{}
		}
		recorded[s][xid.id] = append(recorded[s][xid.id], s.removal(persistence.Seq(id), m))
		return nil
	})
	return recorded, err
}

func (b *backlog) removal(seq persistence.Seq, m *message.Message) persistence.Remove {
	return persistence.Remove{Destination: b.Topic, Subscription: b.Key, Seq: seq, ID: m.ID}
}

// adoptAcks turns ActiveMQ's prepared marks into the messages that they cover.
func (l *loader) adoptAcks(s *subscription) error {
	adopted := removesByTransaction{}
	for _, flag := range s.flags {
		from := persistence.Cursor{Destination: s.Topic, Subscription: s.Key, Priority: persistence.AnyPriority}
		if s.hasPriorityRows {
			from.Priority = flag.priority
		}
		for more := true; more; {
			page, err := l.read(l.ctx, l.conn, from, persistence.Limit{Messages: 1000, Bytes: groupWeight})
			if err != nil {
				return err
			}
			for _, stored := range page.Messages {
				if from.After = stored.Seq; int64(stored.Seq) <= flag.mark {
					adopted[flag.id] = append(adopted[flag.id], s.removal(stored.Seq, stored.Message))
				}
			}
			more = !page.End && int64(from.After) < flag.mark
		}
	}
	for id, removes := range adopted {
		l.inDoubt(id).Removes = append(l.inDoubt(id).Removes, removes...)
		l.adoptedAcks = append(l.adoptedAcks, &persistence.Batch{XID: id, Removes: removes})
	}
	return nil
}
