package stomp

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"baton/protocol/message"
	"baton/protocol/stomp"
)

// maxScratch is the largest buffer for properties that a connection keeps between frames.
const maxScratch = 4 << 10

// sender is what a session keeps for turning SEND frames into messages. An ordinary one costs two
// allocations: the Message, and one block for its properties and body.
type sender struct {
	lastID message.ID
	// numbered tells that the client supplies the sequence numbers of its messages.
	numbered bool

	destinations, replyDestinations destinationCache
	// lastType spares an allocation when messages repeat their type.
	lastType string
	// propertyLines and scratch are reused from frame to frame.
	propertyLines []int
	scratch       message.Properties
}

// fields holds the first value of each field in a frame; nil if it is absent.
type fields [fieldCount][]byte

func (s *session) send(frame *stomp.Frame, token any) error {
	var values fields
	s.sortHeaders(frame, &values)
	if values[fieldDestination] == nil {
		return missingHeader(frame, "destination")
	}
	tx, err := s.transaction(values[fieldTransaction])
	if err != nil {
		return err
	}
	m := new(message.Message)
	if err = s.fill(m, frame, &values); err == nil {
		s.broker.Send(m, tx, token)
	} else if tx != nil {
		tx.SendFailed(err, token != nil)
	}
	return err
}

// fill makes a message of a SEND frame.
func (s *session) fill(m *message.Message, frame *stomp.Frame, values *fields) (err error) {
	if err := s.setNumbers(m, values); err != nil {
		return err
	}
	if m.Destination, err = s.cachedDestination(&s.destinations, values[fieldDestination], false); err != nil {
		return err
	}
	s.setPersistence(m, values)
	if string(values[fieldType]) != s.lastType {
		s.lastType = string(values[fieldType])
	}
	m.Type, m.CorrelationID, m.GroupID = s.lastType, string(values[fieldCorrelationID]), string(values[fieldGroupID])
	// Until setContent, the message borrows the scratch buffer for its properties.
	if m.Properties, err = s.appendProperties(s.scratch[:0], frame); err != nil {
		return err
	}
	if err := s.setReplyTo(m, values[fieldReplyTo]); err != nil {
		return err
	}
	if cap(m.Properties) <= maxScratch {
		s.scratch = m.Properties
	}
	return setContent(m, frame, values)
}

// sortHeaders fills in values, and lists in propertyLines the first line with each other name.
func (s *session) sortHeaders(frame *stomp.Frame, values *fields) {
	lines := s.propertyLines[:0]
	for i := range frame.Len() {
		f := fieldOf(frame.Name(i))
		if f != fieldProperty && values[f] == nil {
			values[f] = frame.Value(i)
		}
		if f == fieldProperty || f > fieldOfBroker {
			lines = append(lines, i)
		}
	}
	if len(lines) > 1 {
		slices.SortStableFunc(lines, func(a, b int) int { return bytes.Compare(frame.Name(a), frame.Name(b)) })
		lines = slices.CompactFunc(lines, func(a, b int) bool { return bytes.Equal(frame.Name(a), frame.Name(b)) })
	}
	s.propertyLines = lines
}

// number reads a numeric field, or returns otherwise if it is absent.
func (v *fields) number(f field, name string, otherwise, most int64, failure *error) int64 {
	if v[f] == nil {
		return otherwise
	}
	number, err := parseNumber(name, v[f], -most, most)
	if err != nil {
		*failure = err
	}
	return number
}

func (s *session) setNumbers(m *message.Message, values *fields) (err error) {
	m.Timestamp = values.number(fieldTimestamp, "timestamp", s.conn.Now(), math.MaxInt64, &err)
	m.Expiration = values.number(fieldExpires, "expires", 0, math.MaxInt64, &err)
	m.GroupSequence = int32(values.number(fieldGroupSequence, "JMSXGroupSeq", 0, math.MaxInt32, &err))
	priority := values.number(fieldPriority, "priority", message.DefaultPriority, math.MaxInt32, &err)
	m.Priority = uint8(min(max(priority, 0), message.Priorities-1))
	switch sequence := values[fieldSequence]; {
	case err != nil:
	case s.numbered != (sequence != nil):
		// Mixing the client's numbers with the broker's could make a new message look like a resend.
		err = fmt.Errorf("a SEND must have the header %s if, and only if, CONNECT had %s", sequenceHeader, producerHeader)
	case s.numbered:
		s.lastID.Sequence, err = parseNumber(sequenceHeader, sequence, 1, math.MaxInt64)
	default:
		s.lastID.Sequence++
	}
	m.ID = s.lastID
	return err
}

func (s *session) setPersistence(m *message.Message, values *fields) {
	switch header, mode := values[fieldPersistent], values[fieldDeliveryMode]; {
	case mode != nil:
		m.Persistent = isWord(mode, "PERSISTENT") || isWord(mode, "2") || isWord(mode, "true")
	case header != nil:
		m.Persistent = string(header) != "false" && isWord(header, "true")
	default:
		m.Persistent, m.Implied = s.options.PersistentByDefault, s.options.PersistentByDefault
	}
}

func (s *session) appendProperties(properties message.Properties, frame *stomp.Frame) (message.Properties, error) {
	for _, line := range s.propertyLines {
		switch name, value := frame.Name(line), frame.Value(line); string(name) {
		case "":
			return nil, errors.New("a header has no name")
		case "AMQ_SCHEDULED_DELAY", "AMQ_SCHEDULED_PERIOD":
			number, err := parseNumber(string(name), value, 0, math.MaxInt64)
			if err != nil {
				return nil, err
			}
			properties = properties.Append(string(name), number)
		case "AMQ_SCHEDULED_REPEAT":
			number, err := parseNumber(string(name), value, -1, math.MaxInt32)
			if err != nil {
				return nil, err
			}
			properties = properties.Append(string(name), int32(number))
		default:
			properties = properties.AppendString(name, value)
		}
	}
	return properties, nil
}

// setReplyTo keeps a value that is not a destination as a property.
func (s *session) setReplyTo(m *message.Message, value []byte) (err error) {
	if value == nil {
		return nil
	}
	if m.ReplyTo, err = s.cachedDestination(&s.replyDestinations, value, true); errors.Is(err, errNoPrefix) {
		m.Properties = m.Properties.AppendString([]byte("reply-to"), value)
		return nil
	}
	return err
}

// setContent gives the message its kind, and a body and properties in memory of its own.
func setContent(m *message.Message, frame *stomp.Frame, values *fields) error {
	switch kind := values[fieldMessageType]; {
	case kind == nil && frame.Sized, kind != nil && isWord(kind, "bytes"):
		m.Kind = message.Bytes
	case kind == nil:
		m.Kind = message.Text
	case isWord(kind, "text"):
		m.Kind = message.Text
		if frame.Sized { // receivers get a content-length too, as from ActiveMQ
			m.Properties = m.Properties.AppendString([]byte("content-length"), values[fieldContentLength])
		}
	default:
		return fmt.Errorf("unsupported message type %.40q: amq-msg-type must be text or bytes", kind)
	}
	body, ready := frame.Body, frame.Owned && m.Kind == message.Bytes
	if transformation := values[fieldTransformation]; transformation != nil && !frame.Sized {
		if entries, err := parseTransformed(string(transformation), body); err != nil {
			m.Properties = m.Properties.With(transformationErrorHeader, err.Error())
		} else if entries != nil {
			m.Kind, body, ready = message.Map, entries, true
		}
	}
	split, room := len(m.Properties), 0
	if m.Kind == message.Text {
		room = 4 + len(body) // text starts with its length
	} else if !ready {
		room = len(body)
	}
	block := append(make([]byte, 0, split+room), m.Properties...)
	if m.Properties = nil; split > 0 {
		m.Properties = block[:split:split]
	}
	switch {
	case ready:
		m.Body = body
	case m.Kind == message.Text:
		m.Body = message.AppendTextBody(block[split:], body)
	default:
		m.Body = append(block[split:], body...)
	}
	return nil
}
