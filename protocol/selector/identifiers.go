package selector

import (
	"reflect"
	"strings"
	"unsafe"

	"baton/protocol/message"
)

// headers are the names that read a field of the message rather than a property.
var headers = map[string]evaluator{
	"JMSDestination": func(s subject) value {
		if original := s.Extras().OriginalDestination; !original.IsZero() {
			return destination(original)
		}
		return destination(s.Destination)
	},
	"JMSDeliveryMode": func(s subject) value {
		if s.Persistent {
			return text("PERSISTENT")
		}
		return text("NON_PERSISTENT")
	},
	"JMSMessageID": func(s subject) value { return text(s.JMSMessageID()) },
	"JMSXUserID": func(s subject) value {
		if user := s.Extras().UserID; user != "" {
			return text(user)
		}
		return property(s.Properties, "JMSXUserID")
	},
	"JMSXProducerTXID": func(s subject) value {
		if transaction := s.Extras().OriginalTransaction; !transaction.IsZero() {
			return text(transaction.String())
		}
		return null
	},
	"JMSActiveMQBrokerPath": func(s subject) value {
		if path := s.Extras().BrokerPath; len(path) > 0 {
			return text("[" + strings.Join(path, ", ") + "]")
		}
		return text("null") // what Java prints for a missing array
	},
	"JMSReplyTo":              func(s subject) value { return destination(s.ReplyTo) },
	"JMSType":                 func(s subject) value { return header(s.Type, s.Extras().HasType) },
	"JMSPriority":             func(s subject) value { return integer(kindInt, int64(s.Priority)) },
	"JMSTimestamp":            func(s subject) value { return integer(kindLong, s.Timestamp) },
	"JMSCorrelationID":        func(s subject) value { return header(s.CorrelationID, s.Extras().HasCorrelationID) },
	"JMSExpiration":           func(s subject) value { return integer(kindLong, s.Expiration) },
	"JMSRedelivered":          func(s subject) value { return boolean(s.redeliveries > 0) },
	"JMSXDeliveryCount":       func(s subject) value { return integer(kindInt, int64(s.redeliveries)+1) },
	"JMSXGroupID":             func(s subject) value { return header(s.GroupID, s.Extras().HasGroupID) },
	"JMSXGroupSeq":            func(s subject) value { return integer(kindInt, int64(s.GroupSequence)) },
	"JMSActiveMQBrokerInTime": func(s subject) value { return integer(kindLong, s.BrokerInTime) },
	// A selector runs before dispatch, which is what sets these two.
	"JMSActiveMQBrokerOutTime":  func(subject) value { return integer(kindLong, 0) },
	"JMSXGroupFirstForConsumer": func(subject) value { return boolean(false) },
}

func identifier(name string) evaluator {
	if read, ok := headers[name]; ok {
		return read
	}
	return func(s subject) value { return property(s.Properties, name) }
}

func header(content string, emptyButSet bool) value {
	if emptyButSet {
		return text(content)
	}
	return optionalText(content)
}

func destination(d message.Destination) value {
	if d.IsZero() {
		return null
	}
	return text(d.String())
}

func property(properties message.Properties, name string) value {
	entry, ok := properties.Find(name)
	if !ok {
		return null
	}
	if content, ok := entry.Text(); ok {
		// A message never changes, and the string does not outlive the evaluation.
		return text(unsafe.String(unsafe.SliceData(content), len(content)))
	}
	switch number, whole, fraction := entry.Number(); number {
	case reflect.Invalid:
	case reflect.Float32, reflect.Float64:
		return floating(numberKinds[number], fraction)
	default:
		return integer(numberKinds[number], whole)
	}
	switch v := entry.Value().(type) {
	case nil:
		return null
	case bool:
		return boolean(v)
	case message.Char:
		return integer(kindChar, int64(v))
	}
	return value{kind: kindOpaque}
}

var numberKinds = [...]kind{
	reflect.Int8: kindByte, reflect.Int16: kindShort, reflect.Int32: kindInt, reflect.Int64: kindLong,
	reflect.Float32: kindFloat, reflect.Float64: kindDouble,
}
