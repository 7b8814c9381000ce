package stomp

import (
	"bytes"
	"strconv"

	"baton/broker"
	"baton/broker/connector"
	"baton/protocol/message"
	"baton/protocol/stomp"
)

// brokerFields are the headers that no property may stand in for: a sender could otherwise break
// the framing or forge a message's identity.
const brokerFields fieldSet = 1<<fieldDestination | 1<<fieldContentLength | 1<<fieldOfBroker

// encodeMessage appends a MESSAGE frame, as a rule without allocating.
func (e *encoder) encodeMessage(buffer *connector.Buffer, sub *subscription, output *broker.Output) {
	m := output.Message
	if sub.head == nil || sub.headDestination != m.Destination {
		sub.head, sub.headDestination = e.appendHead(sub.head[:0], sub, m.Destination), m.Destination
	}
	dst := e.appendMessageID(append(buffer.Bytes, sub.head...), sub, m)
	written := brokerFields
	if e.version == stomp.V12 && sub.mode != ackAuto {
		dst = append(strconv.AppendUint(append(append(dst, "ack:"...), sub.key...), output.Tag, 10), '\n')
		written |= 1 << fieldAck
	}
	if output.Redeliveries > 0 {
		dst = append(dst, "redelivered:true\n"...)
	}
	if m.Extra != nil {
		dst, written = e.appendExtra(dst, m.Extra, written)
	}
	content := render(m, sub.transformation)
	if content.transformation != "" {
		dst = stomp.AppendHeader(dst, e.version, transformationHeader, content.transformation)
		written |= 1 << fieldTransformation
	}
	if content.err != nil {
		dst = stomp.AppendHeader(dst, e.version, transformationErrorHeader, content.err.Error())
		written |= 1 << fieldTransformationError
	}
	var present fieldSet
	if len(m.Properties) > 0 {
		dst, present = e.appendProperties(dst, m.Properties, written)
	}
	dst = e.appendJMSHeaders(dst, m, present)
	// Clients tell bytes from text by content-length, so text gets one only if it must.
	if m.Kind == message.Bytes || present.has(fieldContentLength) || bytes.IndexByte(content.body, 0) >= 0 {
		dst = stomp.AppendNumber(dst, "content-length", int64(len(content.body)))
	}
	buffer.Bytes = append(dst, '\n')
	buffer.AppendBody(content.body)
	buffer.Bytes = append(buffer.Bytes, stomp.End...)
}

func (e *encoder) appendHead(dst []byte, sub *subscription, destination message.Destination) []byte {
	dst = e.appendDestination(stomp.AppendCommand(dst, stomp.Message), "destination", destination)
	if sub.hasID {
		dst = stomp.AppendHeader(dst, e.version, "subscription", sub.id)
	}
	return dst
}

func (e *encoder) appendMessageID(dst []byte, sub *subscription, m *message.Message) []byte {
	// A foreign provider's id cannot be traced back, so it is hidden from clients that ACK by message-id.
	if foreign := m.Extras().TextID; foreign != "" && (e.version == stomp.V12 || sub.mode == ackAuto) {
		return stomp.AppendHeader(dst, e.version, "message-id", foreign)
	}
	if e.idPrefix == nil || e.idProducer != m.ID.Producer {
		var room [128]byte
		text := append(m.ID.Producer.Append(room[:0]), ':')
		e.idPrefix, e.idProducer = stomp.AppendValue(append(e.idPrefix[:0], "message-id:"...), e.version, text), m.ID.Producer
	}
	return append(strconv.AppendInt(append(dst, e.idPrefix...), m.ID.Sequence, 10), '\n')
}

func (e *encoder) appendExtra(dst []byte, extra *message.Extra, written fieldSet) ([]byte, fieldSet) {
	if extra.UserID != "" {
		dst = stomp.AppendHeader(dst, e.version, "JMSXUserID", extra.UserID)
	}
	if !extra.OriginalDestination.IsZero() {
		dst = e.appendDestination(dst, "original-destination", extra.OriginalDestination)
		written |= 1 << fieldOriginalDestination
	}
	return dst, written
}

// appendProperties leaves out those whose headers are already written, and returns the fields that
// the properties name.
func (e *encoder) appendProperties(dst []byte, properties message.Properties, written fieldSet) (_ []byte, present fieldSet) {
	for entry := range properties.Entries() {
		f := fieldOf(entry.Name)
		if present |= 1 << f; written.has(f) {
			continue
		}
		text, ok := entry.Text()
		if !ok {
			var room [32]byte
			text = message.AppendValueText(room[:0], entry.Value())
		}
		dst = append(stomp.AppendValue(stomp.AppendName(dst, entry.Name), e.version, text), '\n')
	}
	return dst, present
}

// appendJMSHeaders leaves out those that a property has taken the place of, as in ActiveMQ.
func (e *encoder) appendJMSHeaders(dst []byte, m *message.Message, present fieldSet) []byte {
	if !present.has(fieldExpires) {
		dst = stomp.AppendNumber(dst, "expires", m.Expiration)
	}
	if !present.has(fieldPriority) {
		dst = append(append(dst, "priority:"...), '0'+byte(m.Level()), '\n')
	}
	if !present.has(fieldTimestamp) {
		dst = stomp.AppendNumber(dst, "timestamp", m.Timestamp)
	}
	if m.Persistent && !present.has(fieldPersistent) {
		dst = append(dst, "persistent:true\n"...)
	}
	if m.CorrelationID != "" && !present.has(fieldCorrelationID) {
		dst = stomp.AppendHeader(dst, e.version, "correlation-id", m.CorrelationID)
	}
	if m.Type != "" && !present.has(fieldType) {
		dst = stomp.AppendHeader(dst, e.version, "type", m.Type)
	}
	if !m.ReplyTo.IsZero() && !present.has(fieldReplyTo) {
		dst = e.appendDestination(dst, "reply-to", m.ReplyTo)
	}
	return dst
}
