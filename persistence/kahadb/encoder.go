package kahadb

import (
	"io"
	"math/rand/v2"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
)

// encoder builds the batches of one file, one at a time. Each operation that it emits goes to the
// file's table and to the catalog exactly as a replay would take it there.
type encoder struct {
	table   *table
	catalog *catalog // nil in a compaction, which changes no state
	batch   []byte
	offset  uint32 // of batch in the file
	ack     []byte
	failure error // of an operation that the table or the catalog refused
}

// newHeader returns the header for a new version of a file.
func newHeader(purged, previousEnd uint32) journal.Header {
	return journal.Header{Salt: rand.Uint32() | 1, Purged: purged, PreviousEnd: previousEnd}
}

// begin starts a batch. The file is durable up to synced.
func (e *encoder) begin(offset, synced uint32) {
	e.offset = offset
	e.batch = journal.BeginStamped(e.batch[:0], journal.Stamp{Salt: e.table.header.Salt, Offset: offset, Synced: synced})
}

func (e *encoder) empty() bool { return len(e.batch) == journal.StampSize }

// emit appends an operation, copying its record if it has one, and sets its seq if it is an add.
func (e *encoder) emit(op *operation) {
	if op.audited && op.hops > 0 {
		e.batch = journal.AppendNote(e.batch, journal.NoteAudited, op.hops)
	} else if op.audited {
		e.batch = journal.AppendNote(e.batch, journal.NoteAudited)
	}
	if op.ordinal != 0 {
		e.batch = journal.AppendNote(e.batch, journal.NoteOrdinal, op.ordinal)
	}
	if op.governs != 0 {
		e.batch = journal.AppendNote(e.batch, journal.NoteGoverns, op.governs)
	}
	start := len(e.batch)
	if op.record != nil {
		e.batch = append(e.batch, op.record...)
	} else {
		e.batch = journal.AppendCommand(e.batch, &op.Command)
	}
	op.record, op.at = e.batch[start:], journal.Position{File: e.table.file, Offset: e.offset + uint32(start)}
	if err := observe(e.table, e.catalog, op); err != nil {
		e.failure = err
	}
}

// observe takes an operation to its file's table and, unless that is nil, to the catalog.
func observe(t *table, c *catalog, op *operation) error {
	if err := t.observe(op); err != nil || c == nil {
		return err
	}
	return c.apply(op)
}

// remove emits the remove of a message from a queue, for an empty key, or from a subscription.
func (e *encoder) remove(d message.Destination, key string, id []byte, seq persistence.Seq) {
	e.ack = appendHint(append(e.ack[:0], noAck...), seq)
	e.emit(&operation{Command: journal.Command{Kind: journal.Remove, Destination: d, Key: key, MessageID: id, Payload: e.ack}, seq: seq})
}

// mark emits a record of a queue's existence.
func (e *encoder) mark(queue message.Destination) { e.remove(queue, "", markerID, 0) }

// The next three emit nothing if there is nothing to cancel.

func (e *encoder) drop(name message.Destination) {
	if d := e.catalog.find(name); d != nil {
		e.emit(&operation{Command: journal.Command{Kind: journal.RemoveDestination, Destination: name}, governs: d.born})
	}
}

func (e *encoder) unsubscribe(topic message.Destination, key string) {
	if b := e.catalog.backlog(topic, key); b != nil {
		e.emit(&operation{Command: journal.Command{Kind: journal.Subscription, Destination: topic, Key: key}, governs: b.born})
	}
}

func (e *encoder) rollback(id message.TransactionID) {
	if tx := e.catalog.transactions[id]; tx != nil {
		e.emit(&operation{Command: journal.Command{Kind: journal.Rollback, Transaction: id}, governs: tx.born})
	}
}

// subscribe emits a subscription unless it exists.
func (e *encoder) subscribe(topic message.Destination, key string, info []byte) {
	if e.catalog.backlog(topic, key) == nil {
		e.emit(&operation{Command: journal.Command{Kind: journal.Subscription, Destination: topic, Key: key, Payload: info}})
	}
}

// draftBatchSize is the size of the batches in a file that is written whole and then renamed.
const draftBatchSize = 256 << 10

// draft is an encoder for such a file, whose batches may therefore end anywhere.
type draft struct {
	encoder
	file io.WriterAt
	last batchHeader
}

// startDraft writes the header of t's file.
func startDraft(file io.WriterAt, t *table, c *catalog) (*draft, error) {
	d := &draft{encoder: encoder{table: t, catalog: c, batch: journal.AppendHeader(nil, t.header)}, file: file}
	return d, d.flush()
}

// pace writes the batch if it is large enough.
func (d *draft) pace() error {
	if len(d.batch) < draftBatchSize {
		return d.failure
	}
	return d.flush()
}

// flush writes the batch and the end mark.
func (d *draft) flush() error {
	if int64(d.offset)+int64(len(d.batch)+len(journal.EndMark)) > journal.MaxFileLength {
		return errTooLarge
	}
	journal.FinishBatch(d.batch)
	if _, err := d.file.WriteAt(append(d.batch, journal.EndMark...), int64(d.offset)); err != nil {
		return err
	}
	d.last = batchHeader(d.batch)
	end := d.offset + uint32(len(d.batch))
	d.table.length = int64(end) + int64(len(journal.EndMark))
	d.begin(end, end)
	return d.failure
}
