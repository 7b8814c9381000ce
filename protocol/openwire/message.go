package openwire

import (
	"baton/protocol/message"
)

// Message is the command that carries a message, with the fields that belong to one hop only.
type Message struct {
	Header
	*message.Message
	TransactionID message.TransactionID
	BrokerOutTime int64
	// GroupFirst is JMSXGroupFirstForConsumer.
	GroupFirst bool
}

// impliedMark, in the field "arrival", stands for message.Message.Implied. ActiveMQ stores and
// forwards that field but never sets or reads it, and JMS does not show it. The bytes spell "Baton".
const impliedMark = 0x4261746f6e

func (v *Message) code() byte { return byte(v.Kind) }

func (v *Message) fields(c *coder) {
	m, extra := v.Message, v.Extras()
	var found message.Extra
	start := c.offset
	if c.reading {
		extra = &found
	}
	// These have a different form in message.Message, so they go through copies.
	producer, id, arrival := extra.Producer, MessageID{m.ID, m.BrokerSequence, extra.TextID}, extra.Arrival
	if producer.Connection == "" {
		producer = m.ID.Producer
	}
	if m.Implied {
		arrival = impliedMark
	}
	var data Command
	if extra.Data != nil {
		data = extra.Data.(Command)
	}
	target, _ := extra.TargetConsumer.(ConsumerID)

	v.Header.fields(c)
	c.producerID(&producer, cached)
	c.destination(&m.Destination, cached)
	c.transactionID(&v.TransactionID, cached)
	c.destination(&extra.OriginalDestination, cached)
	c.messageID(&id)
	c.transactionID(&extra.OriginalTransaction, cached)
	c.header(&m.GroupID, &extra.HasGroupID, unique)
	c.int32(&m.GroupSequence)
	c.header(&m.CorrelationID, &extra.HasCorrelationID, unique)
	c.bool(&m.Persistent)
	c.int64(&m.Expiration)
	c.byte(&m.Priority)
	c.destination(&m.ReplyTo, nested)
	c.int64(&m.Timestamp)
	c.header(&m.Type, &extra.HasType, recurring)
	c.block(&m.Body)
	c.block((*[]byte)(&m.Properties))
	c.command(&data)
	c.consumerID(&target, cached)
	c.bool(&m.Compressed)
	c.int32(&m.Redeliveries)
	c.brokerPath(&extra.BrokerPath)
	c.int64(&arrival)
	c.name(&extra.UserID)
	c.is(false) // recievedByDFBridge, a note that ActiveMQ's cursors make to themselves
	c.bool(&extra.Droppable)
	c.brokerPath(&extra.Cluster)
	c.int64(&m.BrokerInTime)
	c.int64(&v.BrokerOutTime)
	if c.version >= 10 {
		c.bool(&v.GroupFirst)
	}
	if m.Kind == message.Blob {
		c.string(&extra.BlobURL)
		c.string(&extra.BlobMIMEType)
		c.bool(&extra.DeletedByBroker)
	}
	if !c.reading {
		return
	}

	m.ID, m.BrokerSequence, found.TextID = id.ID, id.BrokerSequence, id.Text
	m.Priority = uint8(min(max(int8(m.Priority), 0), message.Priorities-1)) // as Java does
	if producer != id.Producer {
		found.Producer = producer
	}
	if m.Implied = arrival == impliedMark; !m.Implied {
		found.Arrival = arrival
	}
	if data != nil {
		found.Data = data
	}
	if target != (ConsumerID{}) {
		found.TargetConsumer = target
	}
	if excess := c.offset - start - len(m.Body) - len(m.Properties); excess > usualHeaders {
		found.Excess = excess
	}
	if m.Kind == message.Blob || holdsAnything(&found) {
		m.Extra = new(found)
	}
}

// usualHeaders is more than the headers of a message take, unless they are stuffed.
const usualHeaders = 4 << 10

func holdsAnything(e *message.Extra) bool {
	return e.Producer.Connection != "" || e.TextID != "" || e.UserID != "" || e.Arrival != 0 || e.Excess != 0 || e.Droppable ||
		e.HasGroupID || e.HasCorrelationID || e.HasType ||
		!e.OriginalDestination.IsZero() || !e.OriginalTransaction.IsZero() ||
		e.BrokerPath != nil || e.Cluster != nil || e.Data != nil || e.TargetConsumer != nil
}

// MessageDispatch delivers a message. With none, it ends a browse or a pull that found nothing.
type MessageDispatch struct {
	Header
	ConsumerID        ConsumerID
	Destination       message.Destination
	Message           *Message
	RedeliveryCounter int32
}

func (*MessageDispatch) code() byte { return typeMessageDispatch }

func (v *MessageDispatch) fields(c *coder) {
	v.Header.fields(c)
	c.consumerID(&v.ConsumerID, cached)
	c.destination(&v.Destination, cached)
	commandOf(c, &v.Message)
	c.int32(&v.RedeliveryCounter)
}

// The values of MessageAck.AckType.
const (
	DeliveredAck = iota
	PoisonAck
	StandardAck
	RedeliveredAck
	IndividualAck
	UnmatchedAck
	ExpiredAck
)

// MessageAck speaks of the messages from the first id to the last, in the order of their dispatch.
// With no first id, the range starts at the oldest that is outstanding.
type MessageAck struct {
	Header
	Destination    message.Destination
	TransactionID  message.TransactionID
	ConsumerID     ConsumerID
	AckType        byte
	FirstMessageID MessageID
	LastMessageID  MessageID
	MessageCount   int32
	PoisonCause    *Exception
}

func (*MessageAck) code() byte { return typeMessageAck }

func (v *MessageAck) fields(c *coder) {
	v.Header.fields(c)
	c.destination(&v.Destination, cached)
	c.transactionID(&v.TransactionID, cached)
	c.consumerID(&v.ConsumerID, cached)
	c.byte(&v.AckType)
	c.messageID(&v.FirstMessageID)
	c.messageID(&v.LastMessageID)
	c.int32(&v.MessageCount)
	if c.version >= 7 {
		c.exception(&v.PoisonCause)
	}
}

// MessagePull asks for one message on behalf of a consumer whose prefetch is zero.
type MessagePull struct {
	Header
	ConsumerID  ConsumerID
	Destination message.Destination
	// Timeout is in milliseconds: 0 waits for ever, and -1 not at all.
	Timeout       int64
	CorrelationID string
	MessageID     MessageID
}

func (*MessagePull) code() byte { return typeMessagePull }

func (v *MessagePull) fields(c *coder) {
	v.Header.fields(c)
	c.consumerID(&v.ConsumerID, cached)
	c.destination(&v.Destination, cached)
	c.int64(&v.Timeout)
	c.string(&v.CorrelationID)
	c.messageID(&v.MessageID)
}

// ProducerAck gives Size bytes back to a producer's window.
type ProducerAck struct {
	Header
	ProducerID message.ProducerID
	Size       int32
}

func (*ProducerAck) code() byte { return typeProducerAck }

func (v *ProducerAck) fields(c *coder) {
	v.Header.fields(c)
	c.producerID(&v.ProducerID, nested)
	c.int32(&v.Size)
}

// MessageDispatchNotification told a slave of a dispatch, in a replication that ActiveMQ has dropped.
type MessageDispatchNotification struct {
	Header
	ConsumerID         ConsumerID
	Destination        message.Destination
	DeliverySequenceID int64
	MessageID          MessageID
}

func (*MessageDispatchNotification) code() byte { return typeMessageDispatchNotification }

func (v *MessageDispatchNotification) fields(c *coder) {
	v.Header.fields(c)
	c.consumerID(&v.ConsumerID, cached)
	c.destination(&v.Destination, cached)
	c.int64(&v.DeliverySequenceID)
	c.messageID(&v.MessageID)
}
