package jdbc

import (
	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

const (
	// groupWeight bounds a transaction, unless one batch is larger, and the arguments of a statement.
	groupWeight = 4 << 20
	// rowWeight is what a row counts for, beside its message.
	rowWeight = 256
)

// writer turns batches into statements. Adds and removes gather in sets, which become one statement
// each when flush is called. Adds go first, which is safe since a remove names a message added before.
type writer struct {
	*catalog
	version int
	tx      *transaction
	audit   *auditLog

	lastID, lastSub int64
	// prepared holds the rows of the messages sent in each transaction in doubt.
	prepared map[message.TransactionID]*rowSet

	created []string
	added   messageSet
	owed    owedSet
	removed rowSet
	settled map[*backlog][]int64
	// touched holds the subscriptions whose rows in ActiveMQ's table are behind, and whether their XID is.
	touched map[*backlog]bool
	// encoded holds the transaction's messages, of which those from flushed on are in added.
	encoded []byte
	flushed int
}

// messageSet holds the columns of insertMessages.
type messageSet struct {
	ids, sequences, expirations, levels []int64
	containers, producers               []string
	data                                [][]byte
}

// owedSet holds the columns of insertOwed.
type owedSet struct{ subs, ids, levels []int64 }

func (s *owedSet) add(sub int64, o owed) {
	s.subs, s.ids, s.levels = append(s.subs, sub), append(s.ids, o.id), append(s.levels, o.level)
}

// rowSet names rows of the message table.
type rowSet struct {
	ids        []int64
	containers []string
}

func (s *rowSet) add(id int64, container string) {
	s.ids, s.containers = append(s.ids, id), append(s.containers, container)
}

func newWriter(l *loader) *writer {
	return &writer{
		catalog: &l.catalog, version: l.options.OpenWireVersion, audit: l.audit,
		lastID: l.committed.Load(), lastSub: l.lastSub, prepared: l.preparedRows,
		settled: map[*backlog][]int64{}, touched: map[*backlog]bool{},
	}
}

func (w *writer) apply(batch *persistence.Batch) {
	switch batch.Phase {
	case persistence.Prepare:
		w.prepare(batch)
		return
	case persistence.Rollback:
		w.resolve(batch)
		return
	case persistence.Commit:
		w.resolve(batch)
	}
	for _, d := range batch.Drop {
		w.drop(d)
	}
	for _, queue := range batch.Create {
		w.queue(queue)
	}
	for _, s := range batch.Unsubscribe {
		if b := w.destinations[s.Topic][s.Key]; b != nil {
			w.unsubscribe(b)
		}
	}
	for _, s := range batch.Subscribe {
		w.subscribe(s)
	}
	for i := range batch.Adds {
		w.store(&batch.Adds[i])
	}
	for _, remove := range batch.Removes {
		w.take(remove)
	}
}

// queue returns the backlog of a queue, which it creates if need be.
func (w *writer) queue(d message.Destination) *backlog {
	b := w.destinations[d][persistence.SubscriptionKey{}]
	if b == nil {
		b = newBacklog(persistence.Subscription{Topic: d}, 0, w.lastID)
		w.add(b)
		w.created = append(w.created, b.container)
	}
	return b
}

func (w *writer) drop(d message.Destination) {
	w.flush()
	for _, b := range w.destinations[d] {
		if b.sub == 0 {
			w.remove(b)
		} else {
			w.unsubscribe(b)
		}
	}
	w.tx.queueDelete(dropMessages, d.String())
	w.tx.queue(dropAcks, d.String())
}

func (w *writer) subscribe(s persistence.Subscription) {
	w.lastSub++
	b := newBacklog(s, w.lastSub, w.lastID)
	w.add(b)
	w.tx.queue(insertAck, b.key(s.Subscribed.String(), s.Selector, w.lastID)...)
	w.tx.queue(insertSubscription, b.key(b.sub, s.Selector, s.NoLocal)...)
}

func (w *writer) unsubscribe(b *backlog) {
	w.flush()
	w.remove(b)
	delete(w.touched, b)
	w.tx.queueDelete(deleteAllOwed, b.sub)
	w.tx.queue(deleteAck, b.key()...)
	w.tx.queue(deleteSubscription, b.sub)
}

func level(add *persistence.Add) int64 {
	if add.Prioritized {
		return int64(add.Message.Level())
	}
	return 0
}

// store gathers an add. A topic's message that nobody is owed gets a Seq and no row.
func (w *writer) store(add *persistence.Add) {
	d, container := add.Message.Destination, ""
	if d.IsQueue() {
		container = w.queue(d).container
	}
	w.lastID++
	add.Seq = persistence.Seq(w.lastID)
	subscriptions := w.destinations[d]
	for _, key := range add.Subscriptions {
		if b := subscriptions[key]; b != nil && b.sub != 0 {
			container = b.container
			w.owe(b, add)
		}
	}
	if add.Audited {
		w.audit.record(persistence.AuditName(d, add.Message.Hops()), add.Message.ID)
	}
	if container != "" {
		start := len(w.encoded)
		w.encoded = openwire.AppendMessageVersion(w.encoded, add.Message, w.version)
		w.addRow(container, add, w.encoded[start:])
	}
	if len(w.encoded)-w.flushed > groupWeight {
		w.flush()
	}
}

func (w *writer) owe(b *backlog, add *persistence.Add) {
	if add.Prioritized && !b.hasPriorityRows {
		b.hasPriorityRows = true
		w.tx.queue(insertPriorityAcks, b.key()...)
	}
	w.owed.add(b.sub, owed{w.lastID, level(add)})
	w.tx.weight += rowWeight
}

// addRow gathers the row with the latest ID.
func (w *writer) addRow(container string, add *persistence.Add, data []byte) {
	m, s := add.Message, &w.added
	s.ids, s.containers = append(s.ids, w.lastID), append(s.containers, container)
	s.producers, s.sequences = append(s.producers, m.ID.Producer.String()), append(s.sequences, m.ID.Sequence)
	s.expirations, s.levels, s.data = append(s.expirations, m.Expiration), append(s.levels, level(add)), append(s.data, data)
	w.tx.weight += rowWeight + len(data)
	w.tx.growth += int64(len(data))
}

// take gathers a remove.
func (w *writer) take(remove persistence.Remove) {
	switch b := w.destinations[remove.Destination][remove.Subscription]; {
	case b == nil:
	case b.sub == 0:
		w.removed.add(int64(remove.Seq), b.container)
	default:
		w.settled[b] = append(w.settled[b], int64(remove.Seq))
	}
	w.tx.weight += rowWeight
}

func (w *writer) flushAdded(xid string) {
	if s := w.added; s.ids != nil {
		w.tx.queue(insertMessages, s.ids, s.containers, s.producers, s.sequences, s.expirations, s.levels, s.data, xid)
	}
	w.added, w.flushed = messageSet{}, len(w.encoded)
}

// flush queues all that has gathered.
func (w *writer) flush() {
	if w.created != nil {
		w.tx.queue(recordQueues, w.created)
	}
	w.flushAdded("")
	if w.owed.ids != nil {
		w.tx.queue(insertOwed, w.owed.subs, w.owed.ids, w.owed.levels)
	}
	if w.removed.ids != nil {
		w.tx.queueDelete(deleteMessages, w.removed.ids, w.removed.containers)
	}
	for b, ids := range w.settled {
		w.tx.queueDelete(deleteOwed, b.sub, ids)
		w.touched[b] = w.touched[b] || len(b.inDoubt) > 0
	}
	w.created, w.owed, w.removed = nil, owedSet{}, rowSet{}
	clear(w.settled)
}

// finish completes the transaction, which must be sent before the writer is used again.
func (w *writer) finish() *transaction {
	w.flush()
	for b, xidChanged := range w.touched {
		w.tx.queue(moveMarks, b.key(b.sub, w.lastID)...)
		if xidChanged {
			w.showInDoubt(b)
		}
	}
	clear(w.touched)
	w.audit.write(w.tx)
	if w.encoded, w.flushed = w.encoded[:0], 0; cap(w.encoded) > 2*groupWeight {
		w.encoded = nil
	}
	return w.tx
}
