package persistence

import (
	"encoding/binary"
	"errors"
	"strconv"

	"baton/protocol/message"
)

const (
	// AuditWindow is how many sequence numbers below a producer's highest are known one by one.
	AuditWindow = 1024
	// AuditProducers is how many recently active pairs of producer and destination an Audit is sure
	// to know. It holds at most twice as many.
	AuditProducers = 16384
)

// Audit remembers which messages recent producers have added to each destination, so that a send
// which was stored but not answered is recognised when it comes again. It is not safe for
// concurrent use.
type Audit struct {
	// When recent is full it becomes older, and what was older is forgotten.
	recent, older map[auditKey]*auditEntry
	last          *auditEntry
}

type auditKey struct {
	destination message.Destination
	producer    message.ProducerID
}

// auditEntry has a bit for each sequence number in (highest-AuditWindow, highest], in a ring.
type auditEntry struct {
	key     auditKey
	highest int64
	bits    [AuditWindow / 64]uint64
}

func (e *auditEntry) bit(sequence int64) (word *uint64, mask uint64) {
	n := uint64(sequence) % AuditWindow
	return &e.bits[n/64], 1 << (n % 64)
}

// below returns how far a sequence number, which is at most the highest, lies below it.
func (e *auditEntry) below(sequence int64) uint64 { return uint64(e.highest) - uint64(sequence) }

// AuditName returns the name under which a message is audited that has crossed so many bridges. A
// queue's message may rightly come again with more hops, after it has been forwarded; only with as
// many is it sure to be a resend.
func AuditName(d message.Destination, hops int) message.Destination {
	if hops > 0 && d.IsQueue() {
		d.Name += "," + strconv.Itoa(hops)
	}
	return d
}

// NewAudit returns an Audit that knows nothing.
func NewAudit() *Audit { return &Audit{recent: map[auditKey]*auditEntry{}} }

func (a *Audit) find(key auditKey) *auditEntry {
	if a.last != nil && a.last.key == key {
		return a.last
	}
	if e := a.recent[key]; e != nil {
		a.last = e
		return e
	}
	return a.older[key]
}

func (a *Audit) keep(e *auditEntry) {
	if len(a.recent) >= AuditProducers {
		a.recent, a.older = map[auditKey]*auditEntry{}, a.recent
	}
	delete(a.older, e.key)
	a.recent[e.key], a.last = e, e
}

// Record notes that the message was added to d. It keeps the strings in its arguments.
func (a *Audit) Record(d message.Destination, id message.ID) {
	key := auditKey{d, id.Producer}
	e := a.find(key)
	if e == nil {
		e = &auditEntry{key: key, highest: id.Sequence}
	}
	if e != a.last {
		a.keep(e)
	}
	if id.Sequence > e.highest {
		for back := range min(uint64(id.Sequence)-uint64(e.highest), AuditWindow) {
			word, mask := e.bit(id.Sequence - int64(back))
			*word &^= mask
		}
		e.highest = id.Sequence
	}
	if e.below(id.Sequence) < AuditWindow {
		word, mask := e.bit(id.Sequence)
		*word |= mask
	}
}

// Seen reports whether the message is known to have been added to d. It is never wrongly true.
func (a *Audit) Seen(d message.Destination, id message.ID) bool {
	seen, _ := a.look(d, id)
	return seen
}

// Reached is Seen for a producer that sends in order: it is also true for a message too far below
// the producer's highest to be known by itself.
func (a *Audit) Reached(d message.Destination, id message.ID) bool {
	seen, passed := a.look(d, id)
	return seen || passed
}

func (a *Audit) look(d message.Destination, id message.ID) (seen, passed bool) {
	e := a.find(auditKey{d, id.Producer})
	if e == nil || id.Sequence > e.highest {
		return false, false
	}
	if e.below(id.Sequence) >= AuditWindow {
		return false, true
	}
	word, mask := e.bit(id.Sequence)
	return *word&mask != 0, false
}

// each visits the older entries first, so that restoring them in that order keeps the recent ones.
func (a *Audit) each(visit func(*auditEntry)) {
	for _, generation := range []map[auditKey]*auditEntry{a.older, a.recent} {
		for _, e := range generation {
			visit(e)
		}
	}
}

// Clone returns an independent copy.
func (a *Audit) Clone() *Audit {
	clone := NewAudit()
	a.each(func(e *auditEntry) { clone.keep(new(*e)) })
	return clone
}

// An encoded entry is an auditHeader, the destination's name and the producer's connection id.
type auditHeader struct {
	Kind                         message.DestinationKind
	Session, Value, Highest      int64
	Bits                         [AuditWindow / 64]uint64
	NameLength, ConnectionLength uint32
}

func (e *auditEntry) append(dst []byte) []byte {
	d, p := e.key.destination, e.key.producer
	// No reflection here: sends wait while a checkpoint encodes every entry.
	dst = append(dst, byte(d.Kind))
	for _, n := range [...]int64{p.Session, p.Value, e.highest} {
		dst = binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	for _, word := range e.bits {
		dst = binary.BigEndian.AppendUint64(dst, word)
	}
	dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, uint32(len(d.Name))), uint32(len(p.Connection)))
	return append(append(dst, d.Name...), p.Connection...)
}

// AppendBinary appends all entries in the form that Restore reads.
func (a *Audit) AppendBinary(dst []byte) ([]byte, error) {
	a.each(func(e *auditEntry) { dst = e.append(dst) })
	return dst, nil
}

// Entry returns what is known of one producer at one destination in the form that Restore reads.
func (a *Audit) Entry(d message.Destination, producer message.ProducerID) []byte {
	if e := a.find(auditKey{d, producer}); e != nil {
		return e.append(nil)
	}
	return nil
}

// UnmarshalBinary replaces the contents with those that AppendBinary wrote.
func (a *Audit) UnmarshalBinary(data []byte) error {
	*a = *NewAudit()
	return a.Restore(data)
}

// Restore adds the entries that AppendBinary or Entry wrote.
func (a *Audit) Restore(data []byte) error {
	for len(data) > 0 {
		var h auditHeader
		n, err := binary.Decode(data, binary.BigEndian, &h)
		if err != nil || uint64(h.NameLength)+uint64(h.ConnectionLength) > uint64(len(data)-n) {
			return errors.New("the producer audit is cut short")
		}
		name, rest := data[n:][:h.NameLength], data[n:][h.NameLength:]
		producer := message.ProducerID{Connection: string(rest[:h.ConnectionLength]), Session: h.Session, Value: h.Value}
		a.keep(&auditEntry{auditKey{message.Destination{Kind: h.Kind, Name: string(name)}, producer}, h.Highest, h.Bits})
		data = rest[h.ConnectionLength:]
	}
	return nil
}
