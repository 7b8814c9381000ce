package kahadb

import (
	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// changes encodes the broker's batches.
type changes struct {
	encoder
	id, key, message []byte // scratch
	// The text of the subscription key used last, since removes come in runs.
	lastKey     persistence.SubscriptionKey
	lastKeyText string
}

// recordOverhead is a guess at the size of a record beside its names and its message.
const recordOverhead = 64

// estimate returns about how many bytes a batch takes in the journal.
func estimate(b *persistence.Batch) (size int64) {
	for i := range b.Adds {
		m := b.Adds[i].Message
		size += int64(m.Size() + 2*len(m.Destination.Name))
	}
	for i := range b.Removes {
		size += int64(recordOverhead + len(b.Removes[i].Destination.Name) + len(b.Removes[i].ID.Producer.Connection))
	}
	return size + recordOverhead*int64(len(b.Drop)+len(b.Create)+len(b.Subscribe)+len(b.Unsubscribe)+int(b.Phase))
}

func (c *changes) encode(b *persistence.Batch) {
	if b.Phase != persistence.Immediate {
		c.rollback(b.XID)
	}
	switch b.Phase {
	case persistence.Prepare:
		c.prepare(b)
	case persistence.Immediate, persistence.Commit:
		c.restructure(b)
		for i := range b.Adds {
			c.add(&b.Adds[i])
		}
		for i := range b.Removes {
			if r := &b.Removes[i]; c.finds(r) {
				c.id = r.ID.Append(c.id[:0])
				c.remove(r.Destination, c.keyText(r), c.id, r.Seq)
			}
		}
	}
}

func (c *changes) restructure(b *persistence.Batch) {
	for _, d := range b.Drop {
		c.drop(d)
	}
	for _, d := range b.Create {
		if d.IsQueue() && c.catalog.find(d) == nil {
			c.mark(d)
		}
	}
	for _, s := range b.Unsubscribe {
		c.unsubscribe(s.Topic, s.Key.String())
	}
	for _, s := range b.Subscribe {
		info := openwire.SubscriptionInfo{
			ClientID: s.Key.ClientID, SubscriptionName: s.Key.Name,
			Destination: s.Topic, SubscribedDestination: s.Subscribed, Selector: s.Selector, NoLocal: s.NoLocal,
		}
		c.subscribe(s.Topic, s.Key.String(), openwire.AppendStored(nil, &info, openwire.StoreVersion))
	}
}

func (c *changes) keyText(r *persistence.Remove) string {
	if r.Destination.IsQueue() {
		return ""
	}
	if r.Subscription != c.lastKey || c.lastKeyText == "" {
		c.lastKey, c.lastKeyText = r.Subscription, r.Subscription.String()
	}
	return c.lastKeyText
}

// finds reports whether there is something to remove. If not, nothing may be written: ActiveMQ
// would apply the record to any later message with the same id.
func (c *changes) finds(r *persistence.Remove) bool {
	return c.catalog.backlog(r.Destination, c.keyText(r)).levelOf(r.Seq) != nil
}

func (c *changes) addCommand(add *persistence.Add) journal.Command {
	m := add.Message
	c.id, c.message = m.ID.Append(c.id[:0]), openwire.AppendMessage(c.message[:0], m)
	return journal.Command{Kind: journal.Add, Destination: m.Destination, MessageID: c.id, Payload: c.message, Priority: int32(m.Level()), Prioritized: add.Prioritized}
}

// add acknowledges a topic's message at once for the subscriptions that are not owed it, since a
// replay gives it to them all.
func (c *changes) add(add *persistence.Add) {
	op := operation{Command: c.addCommand(add), audited: add.Audited, hops: uint32(add.Message.Hops()), id: &add.Message.ID}
	c.emit(&op)
	add.Seq = op.seq
	if op.Destination.IsQueue() {
		return
	}
	topic := c.catalog.find(op.Destination)
	if topic == nil {
		return
	}
	for _, key := range add.Subscriptions {
		c.key = append(append(append(c.key[:0], key.ClientID...), ':'), key.Name...)
		if b := topic.subscriptions[string(c.key)]; b != nil {
			b.owed = op.seq
		}
	}
	for key, b := range topic.subscriptions {
		if b.owed != op.seq {
			c.remove(op.Destination, key, c.id, op.seq)
		}
	}
}

// prepare writes a transaction as ActiveMQ does, which needs a whole MessageAck to recover a remove.
func (c *changes) prepare(b *persistence.Batch) {
	for i := range b.Adds {
		op := operation{Command: c.addCommand(&b.Adds[i])}
		op.Transaction = b.XID
		c.emit(&op)
	}
	for i := range b.Removes {
		if r := &b.Removes[i]; c.finds(r) {
			c.emit(&operation{Command: journal.Command{
				Kind: journal.Remove, Transaction: b.XID, Destination: r.Destination, Key: c.keyText(r),
				MessageID: r.ID.Append(nil), Payload: appendHint(storedAck(r, b.XID), r.Seq),
			}})
		}
	}
	c.emit(&operation{Command: journal.Command{Kind: journal.Prepare, Transaction: b.XID}})
}

func storedAck(r *persistence.Remove, xid message.TransactionID) []byte {
	id := openwire.MessageID{ID: r.ID}
	ack := openwire.MessageAck{Destination: r.Destination, TransactionID: xid, AckType: openwire.StandardAck, FirstMessageID: id, LastMessageID: id, MessageCount: 1}
	return openwire.AppendStored(nil, &ack, openwire.StoreVersion)
}

// restate emits anew what only has to be somewhere in the journal and would go with a file: that a
// queue exists, and the producer audit.
func (c *changes) restate(file uint32) {
	for name, d := range c.catalog.destinations {
		if d.queue != nil && d.last == file {
			c.mark(name)
		}
	}
	if from := c.catalog.auditFrom; from != 0 && from <= file {
		audit, _ := c.catalog.audit.AppendBinary([]byte{byte(journal.NoteAudit)}) // it cannot fail
		c.batch, c.catalog.auditFrom = journal.AppendPrivate(c.batch, audit), c.table.file
	}
}
