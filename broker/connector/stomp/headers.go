package stomp

import "bytes"

// field is a header that means more than a property of the same name.
type field uint8

const (
	fieldProperty field = iota
	fieldDestination
	fieldContentLength
	fieldPersistent
	fieldPriority
	fieldExpires
	fieldTimestamp
	fieldCorrelationID
	fieldType
	fieldReplyTo
	fieldTransaction
	fieldReceipt
	fieldSequence
	fieldGroupID
	fieldGroupSequence
	fieldDeliveryMode
	// fieldOfBroker stands for the headers that only the broker sets.
	fieldOfBroker
	// Those below also stay properties of a message that is sent with them.
	fieldMessageType
	fieldTransformation
	fieldTransformationError
	fieldAck
	fieldOriginalDestination
	fieldCount
)

func fieldOf(name []byte) field {
	switch string(name) {
	case "destination":
		return fieldDestination
	case "content-length":
		return fieldContentLength
	case "persistent":
		return fieldPersistent
	case "priority", "JMSPriority":
		return fieldPriority
	case "expires", "JMSExpiration":
		return fieldExpires
	case "timestamp", "JMSTimestamp":
		return fieldTimestamp
	case "correlation-id", "JMSCorrelationID":
		return fieldCorrelationID
	case "type", "JMSType":
		return fieldType
	case "reply-to":
		return fieldReplyTo
	case "transaction":
		return fieldTransaction
	case "receipt":
		return fieldReceipt
	case sequenceHeader:
		return fieldSequence
	case "JMSXGroupID":
		return fieldGroupID
	case "JMSXGroupSeq":
		return fieldGroupSequence
	case "JMSDeliveryMode":
		return fieldDeliveryMode
	case "message-id", "subscription", "redelivered", "JMSXUserID", "JMSRedelivered", "JMSXDeliveryCount":
		return fieldOfBroker
	case "amq-msg-type":
		return fieldMessageType
	case transformationHeader:
		return fieldTransformation
	case transformationErrorHeader:
		return fieldTransformationError
	case "ack":
		return fieldAck
	case "original-destination":
		return fieldOriginalDestination
	}
	return fieldProperty
}

// fieldSet is a set of fields.
type fieldSet uint32

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

// isWord reports whether a header's value is the word, in any case and with any padding.
func isWord(value []byte, word string) bool {
	return string(value) == word || bytes.EqualFold(bytes.TrimSpace(value), []byte(word))
}
