package openwire

import (
	"fmt"
	"strconv"

	"baton/protocol/message"
)

// ConnectionID names a connection across all brokers.
type ConnectionID string

// BrokerID names a broker in a network.
type BrokerID string

// SessionID names a session across all brokers.
type SessionID struct {
	Connection string
	Value      int64
}

func (id SessionID) String() string { return id.Connection + ":" + strconv.FormatInt(id.Value, 10) }

// ConsumerID names a consumer across all brokers.
type ConsumerID struct {
	Connection string
	Session    int64
	Value      int64
}

func (id ConsumerID) String() string { return message.ProducerID(id).String() }

// MessageID is a message's id as commands carry it. The zero value is null.
type MessageID struct {
	message.ID
	BrokerSequence int64
	// Text is the JMSMessageID that a foreign provider gave the message.
	Text string
}

// identity is any id or destination. These are the only objects that OpenWire caches, and one
// comparable form for them all keeps the cache free of interfaces and allocations.
type identity struct {
	code    byte
	text    string // the connection id, broker id, destination name or global XA id
	branch  string
	session int64
	value   int64
}

func (id *identity) fields(c *coder) {
	switch id.code {
	case typeQueue, typeTopic, typeTempQueue, typeTempTopic, typeConnectionID, typeBrokerID:
		c.name(&id.text)
	case typeProducerID:
		c.name(&id.text)
		c.int64(&id.value)
		c.int64(&id.session)
	case typeConsumerID:
		c.name(&id.text)
		c.int64(&id.session)
		c.int64(&id.value)
	case typeSessionID:
		c.name(&id.text)
		c.int64(&id.value)
	case typeLocalTransactionID:
		c.int64(&id.value)
		if c.descend() {
			c.textID(&id.text, typeConnectionID, cached)
			c.ascend()
		}
	case typeXATransactionID:
		format := int32(id.value)
		c.int32(&format)
		id.value = int64(format)
		c.rawString(&id.text)
		c.rawString(&id.branch)
	default:
		c.fail(fmt.Errorf("found type %d in place of an id or destination", id.code))
	}
}

// placement says whether a field goes through the object cache, if the connection has one.
type placement bool

const (
	cached placement = true
	nested placement = false
)

// identity codes id. It reports whether it has read one that is not null, of a type from first to last.
func (c *coder) identity(id *identity, where placement, first, last byte) bool {
	if where == cached && c.cache != nil {
		c.cache.code(c, id)
	} else if id.code = c.open(id.code); id.code != typeNull {
		id.fields(c)
	}
	return c.reading && c.expect(id.code, first, last)
}

// typeIf returns the type of an object that may be null.
func typeIf(present bool, code byte) byte {
	if present {
		return code
	}
	return typeNull
}

func (c *coder) textID(v *string, code byte, where placement) {
	id := identity{code: typeIf(*v != "", code), text: *v}
	if c.identity(&id, where, code, code) {
		*v = id.text
	}
}

func (c *coder) connectionID(v *ConnectionID, where placement) {
	c.textID((*string)(v), typeConnectionID, where)
}

func (c *coder) brokerID(v *BrokerID, where placement) { c.textID((*string)(v), typeBrokerID, where) }

func (c *coder) brokerPath(v *[]string) {
	array(c, v, func(c *coder, id *string) { c.textID(id, typeBrokerID, nested) })
}

// memberID codes the id of a session or of something in one.
func (c *coder) memberID(v *message.ProducerID, code byte, where placement) {
	var id identity
	if v.Connection != "" || v.Session|v.Value != 0 {
		id.code, id.text, id.session, id.value = code, v.Connection, v.Session, v.Value
	}
	if c.identity(&id, where, code, code) {
		v.Connection, v.Session, v.Value = id.text, id.session, id.value
	}
}

func (id *identity) member() message.ProducerID {
	return message.ProducerID{Connection: id.text, Session: id.session, Value: id.value}
}

func (c *coder) producerID(v *message.ProducerID, where placement) {
	c.memberID(v, typeProducerID, where)
}

func (c *coder) consumerID(v *ConsumerID, where placement) {
	c.memberID((*message.ProducerID)(v), typeConsumerID, where)
}

func (c *coder) sessionID(v *SessionID, where placement) {
	id := message.ProducerID{Connection: v.Connection, Value: v.Value}
	if c.memberID(&id, typeSessionID, where); c.reading {
		*v = SessionID{id.Connection, id.Value}
	}
}

func (c *coder) destination(v *message.Destination, where placement) {
	id := identity{code: typeIf(!v.IsZero(), typeQueue+byte(v.Kind-message.Queue)), text: v.Name}
	if c.identity(&id, where, typeQueue, typeTempTopic) {
		*v = message.Destination{Kind: message.Queue + message.DestinationKind(id.code-typeQueue), Name: id.text}
	}
}

func (c *coder) transactionID(v *message.TransactionID, where placement) {
	id := identity{code: typeIf(!v.IsZero(), typeLocalTransactionID), text: v.Connection, value: v.Value}
	if v.XA {
		id = identity{code: typeXATransactionID, text: v.Global, branch: v.Branch, value: int64(v.Format)}
	}
	switch {
	case !c.identity(&id, where, typeLocalTransactionID, typeXATransactionID):
	case id.code == typeXATransactionID:
		*v = message.TransactionID{XA: true, Format: int32(id.value), Global: id.text, Branch: id.branch}
	default:
		*v = message.TransactionID{Connection: id.text, Value: id.value}
	}
}

func (c *coder) messageID(v *MessageID) {
	if !c.expect(c.open(typeIf(*v != MessageID{}, typeMessageID)), typeMessageID, typeMessageID) {
		return
	}
	if c.version >= 10 {
		c.string(&v.Text)
	}
	c.producerID(&v.Producer, cached)
	c.int64(&v.Sequence)
	c.int64(&v.BrokerSequence)
}

// objectID codes the id of a connection, session, consumer or producer, whichever it is.
func (c *coder) objectID(v *any) {
	switch id := (*v).(type) {
	case ConnectionID:
		c.connectionID(&id, cached)
	case SessionID:
		c.sessionID(&id, cached)
	case ConsumerID:
		c.consumerID(&id, cached)
	case message.ProducerID:
		c.producerID(&id, cached)
	case nil:
		var found identity
		if c.identity(&found, cached, typeConnectionID, typeProducerID) {
			*v = found.objectID()
		}
	default:
		panic(fmt.Sprintf("openwire: a %T is not an id", id))
	}
}

func (id *identity) objectID() any {
	switch id.code {
	case typeConnectionID:
		return ConnectionID(id.text)
	case typeSessionID:
		return SessionID{id.text, id.value}
	case typeConsumerID:
		return ConsumerID(id.member())
	}
	return id.member()
}
