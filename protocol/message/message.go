// Package message holds the one form of a message that connectors, the broker and the stores share.
//
// Properties and body stay in ActiveMQ's marshalled form, so a message passes from a Java client
// to the journal and on to a consumer without being taken apart.
package message

import "strings"

// BodyKind is the JMS type of a message. The values are OpenWire's type codes.
type BodyKind uint8

// The JMS message types.
const (
	Plain  BodyKind = 23
	Bytes  BodyKind = 24
	Map    BodyKind = 25
	Object BodyKind = 26
	Stream BodyKind = 27
	Text   BodyKind = 28
	Blob   BodyKind = 29
)

// Priorities is the number of JMS priorities; DefaultPriority is that of a message which names none.
const (
	Priorities      = 10
	DefaultPriority = 4
)

// Message is immutable once the broker has accepted it: many consumers and the store read it at
// once. To change one, Clone it and replace fields; never write into its slices.
type Message struct {
	ID ID
	// BrokerSequence is set by the broker and rises with each message that it accepts.
	BrokerSequence int64
	Destination    Destination
	ReplyTo        Destination

	// Times are epoch milliseconds. An Expiration of 0 means never.
	Timestamp    int64
	Expiration   int64
	BrokerInTime int64

	CorrelationID string
	Type          string
	GroupID       string
	GroupSequence int32
	// Redeliveries is the count that the message arrived with; the broker adds its own per delivery.
	Redeliveries int32

	Kind       BodyKind
	Priority   uint8
	Persistent bool
	// Implied marks a message that is persistent only because its STOMP sender did not say.
	// On expiry it is dropped, like a non-persistent one. The mark is stored with the message.
	Implied    bool
	Compressed bool

	Properties Properties
	// Body is OpenWire's content block; nil is a message with no body.
	Body []byte

	// Extra is nil in most messages. Read it through Extras and change it through EditExtra.
	Extra *Extra
}

// Extra holds the fields that few messages set, which keeps Message small.
type Extra struct {
	// Producer is the producer that sent the message, where that is not the one in its ID.
	Producer ProducerID
	// TextID is the JMSMessageID that a foreign provider gave the message.
	TextID              string
	OriginalDestination Destination
	OriginalTransaction TransactionID
	UserID              string
	// BrokerPath lists the ids of the brokers that have forwarded the message.
	BrokerPath []string
	Cluster    []string
	Arrival    int64
	Droppable  bool
	// These tell that a header which is empty is not null, as Java has it.
	HasGroupID, HasCorrelationID, HasType bool
	// Data is the OpenWire command that an advisory reports, and TargetConsumer the only consumer
	// that may receive the message. Both hold values of package openwire.
	Data           any
	TargetConsumer any
	// The fields of a Blob message.
	BlobURL         string
	BlobMIMEType    string
	DeletedByBroker bool

	// Excess is how many bytes these fields took on the wire, if that is far more than is usual.
	Excess int
}

var noExtra Extra

// Extras returns the rare fields for reading; it is never nil.
func (m *Message) Extras() *Extra {
	if m.Extra == nil {
		return &noExtra
	}
	return m.Extra
}

// EditExtra gives m a copy of the rare fields of its own, and returns it for changing.
func (m *Message) EditExtra() *Extra {
	extra := *m.Extras()
	m.Extra = &extra
	return m.Extra
}

// JMSMessageID returns the id that selectors see, which a foreign provider may have given.
func (m *Message) JMSMessageID() string {
	if foreign := m.Extras().TextID; foreign != "" {
		return "ID:" + strings.TrimPrefix(foreign, "ID:")
	}
	return m.ID.String()
}

// Hops returns how many bridges the message has crossed.
func (m *Message) Hops() int { return len(m.Extras().BrokerPath) }

// Clone returns a copy that shares the properties and the body.
func (m *Message) Clone() *Message {
	clone := *m
	return &clone
}

// overhead approximates the memory that a message takes beside its variable parts.
const overhead = 320

// Size approximates the memory that the message takes, for accounting against limits.
func (m *Message) Size() int {
	size := overhead + len(m.Properties) + len(m.Body) + len(m.CorrelationID) + len(m.Type) + len(m.GroupID)
	if m.Extra != nil {
		size += m.Extra.Excess
	}
	return size
}

// Expired reports whether the message has expired at the given epoch millisecond.
func (m *Message) Expired(now int64) bool { return m.Expiration > 0 && m.Expiration < now }

// Level returns the priority, brought into the range that JMS allows.
func (m *Message) Level() int { return min(int(m.Priority), Priorities-1) }
