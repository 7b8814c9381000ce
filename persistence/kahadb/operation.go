package kahadb

import (
	"encoding/binary"
	"fmt"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
)

// markerID is the id in a remove that cancels nothing. It is how ActiveMQ learns of an empty queue.
var markerID = []byte("ID:baton-queue-marker:0:0:0")

// operation is a command of a Baton batch with the notes that go before it.
type operation struct {
	journal.Command
	record journal.Record
	at     journal.Position // of the record

	// seq is that of an add, or the one that a remove cancels.
	seq     persistence.Seq
	ordinal uint32      // of an add in a compacted file
	governs uint32      // see journal.NoteGoverns
	audited bool        // see journal.NoteAudited
	hops    uint32      // likewise
	id      *message.ID // of an add, if it is at hand
	// audit is set, and nothing else but at, for a journal.NoteAudit.
	audit []byte
}

// changes reports whether the operation is an add or a remove, by kind, that takes effect now.
func (op *operation) changes(kind journal.Kind) bool {
	return op.Kind == kind && op.Transaction.IsZero()
}

// level is the priority under which an add is found.
func (op *operation) level() int {
	if !op.Prioritized {
		return message.DefaultPriority
	}
	return int(min(max(op.Priority, 0), message.Priorities-1))
}

// A remove keeps the Seq that it cancels at the end of its ack field. ActiveMQ reads that field
// only in a prepared transaction, and then only as far as the MessageAck at its start goes.
const (
	noAck    = "\x00\x00\x00\x00"
	hintSize = 8
)

func appendHint(ack []byte, seq persistence.Seq) []byte {
	return binary.BigEndian.AppendUint64(ack, uint64(seq))
}

func readHint(ack []byte) persistence.Seq {
	if len(ack) < len(noAck)+hintSize {
		return 0
	}
	return persistence.Seq(binary.BigEndian.Uint64(ack[len(ack)-hintSize:]))
}

// parser turns batches into operations.
type parser struct {
	decoder journal.Decoder
	op      operation
}

// malformedError is a record that cannot be understood although its checksum holds.
type malformedError struct {
	at    journal.Position
	cause error
}

func (e *malformedError) Error() string { return fmt.Sprintf("%v: %v", e.at, e.cause) }

// each visits the operations of a batch. They are valid only during the visit.
func (p *parser) each(file uint32, batch journal.Batch, visit func(*operation) error) error {
	op := &p.op
	*op = operation{}
	for offset, record := range batch.Records() {
		op.at = journal.Position{File: file, Offset: uint32(offset)}
		if record.IsCommand() {
			if err := p.decoder.Decode(record, &op.Command); err != nil {
				return &malformedError{op.at, err}
			}
			if op.record = record; op.Kind == journal.Remove {
				op.seq = readHint(op.Payload)
			}
		} else if !op.note(record) {
			continue
		}
		if err := visit(op); err != nil {
			return err
		}
		*op = operation{}
	}
	return nil
}

// note takes in a private record, and reports whether that is an operation by itself.
func (op *operation) note(record journal.Record) bool {
	switch note, numbers := record.Note(); note {
	case journal.NoteAudited:
		op.audited, op.hops = true, numbers[0]
	case journal.NoteOrdinal:
		op.ordinal = numbers[0]
	case journal.NoteGoverns:
		op.governs = numbers[0]
	case journal.NoteAudit:
		op.audit = record.Private()[1:]
		return true
	}
	return false
}
