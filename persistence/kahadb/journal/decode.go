package journal

import (
	"encoding/binary"
	"errors"
	"fmt"

	"baton/protocol/message"
)

var errMalformed = errors.New("malformed journal command")

// maxInterned bounds the names that a Decoder remembers.
const maxInterned = 1 << 16

// Decoder decodes commands. It remembers destination names and subscription keys, so that adds and
// removes outside transactions allocate nothing. The zero value is ready for use.
type Decoder struct {
	last  string
	names map[string]string
}

// Expecting returns a Decoder that already knows the name of a destination.
func Expecting(d message.Destination) *Decoder { return &Decoder{last: d.Name} }

// Decode fills c from a record for which IsCommand holds.
func (d *Decoder) Decode(record Record, c *Command) error {
	if !record.IsCommand() {
		return errMalformed
	}
	*c = Command{Kind: Kind(record[recordHeaderSize])}
	switch {
	case int(c.Kind) >= len(layouts):
		return fmt.Errorf("unknown journal command %d", c.Kind)
	case c.Kind == Add || c.Kind == Update:
		c.Priority = message.DefaultPriority
	case c.Kind == Rewritten:
		c.SkipIfSourceExists = true
	case c.Kind >= AddJob:
		c.Job = new(Job)
	}
	framed := record[recordHeaderSize+1:]
	length, size := binary.Uvarint(framed)
	if size <= 0 || length > uint64(len(framed)-size) || !d.decodeFields(framed[size:size+int(length)], c.Kind, c) || !c.complete() {
		return errMalformed
	}
	return nil
}

// complete reports whether c names what it acts on.
func (c *Command) complete() bool {
	switch c.Kind {
	case Add, Update, Remove, RemoveDestination:
		return !c.Destination.IsZero()
	case Subscription:
		return !c.Destination.IsZero() && c.Key != ""
	case Prepare, Commit, Rollback:
		return !c.Transaction.IsZero()
	}
	return true
}

func (d *Decoder) decodeFields(data []byte, kind Kind, c *Command) bool {
	layout, in := layouts[kind], fields{rest: data}
	for in.next() {
		if in.number-1 >= uint64(len(layout)) {
			return false
		}
		f, ok := layout[in.number-1], true
		if in.varint != (f >= priority) {
			return false
		}
		switch f {
		case transaction:
			ok = decodeTransaction(in.bytes, &c.Transaction)
		case destination:
			ok = d.decodeDestination(in.bytes, &c.Destination)
		case messageID:
			c.MessageID = in.bytes
		case payload, optionalPayload:
			c.Payload = in.bytes
		case key:
			c.Key = d.intern(in.bytes)
		case wrappedAdd:
			ok = d.decodeFields(in.bytes, Add, c)
		case scheduler, jobID, jobCron:
			*c.Job.text(f) = string(in.bytes)
		default:
			c.setNumber(f, in.value)
		}
		if !ok {
			return false
		}
	}
	return !in.broken
}

func (d *Decoder) decodeDestination(data []byte, to *message.Destination) bool {
	in := fields{rest: data}
	to.Kind = message.Queue
	for in.next() {
		switch {
		case in.number == 1 && in.varint && uint64(in.value) <= uint64(message.TempTopic-message.Queue):
			to.Kind = message.Queue + message.DestinationKind(in.value)
		case in.number == 2 && !in.varint:
			to.Name = d.intern(in.bytes)
		default:
			return false
		}
	}
	return !in.broken
}

func decodeTransaction(data []byte, id *message.TransactionID) bool {
	outer := fields{rest: data}
	for outer.next() {
		if outer.number > 2 {
			continue // the place of the previous entry, which ActiveMQ never sets
		}
		*id = message.TransactionID{XA: outer.number == 2}
		in := fields{rest: outer.bytes}
		for in.next() {
			switch {
			case !id.XA && in.varint:
				id.Value = in.value
			case !id.XA:
				id.Connection = string(in.bytes)
			case in.number == 1:
				id.Format = int32(in.value)
			case in.number == 2:
				id.Branch = string(in.bytes)
			default:
				id.Global = string(in.bytes)
			}
		}
		if in.broken || id.IsZero() {
			return false
		}
	}
	return !outer.broken
}

func (d *Decoder) intern(name []byte) string {
	if string(name) == d.last {
		return d.last
	}
	known, ok := d.names[string(name)]
	if !ok {
		if d.names == nil || len(d.names) >= maxInterned {
			d.names = map[string]string{}
		}
		known = string(name)
		d.names[known] = known
	}
	d.last = known
	return known
}
