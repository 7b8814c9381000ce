package xstream

import (
	"encoding/base64"
	"fmt"
	"maps"

	"baton/protocol/message"
	"baton/protocol/openwire"
)

// Advisory renders the command that an advisory reports, under the names of ActiveMQ's Java fields.
// It never shows a password.
func Advisory(data any, format Format) []byte { return fromCommand(data).write(format) }

func fromCommand(data any) *element {
	switch c := data.(type) {
	case *openwire.ConnectionInfo:
		return command("ConnectionInfo", c.Header).add("connectionId", c.ConnectionID).add("clientId", c.ClientID).
			add("clientIp", c.ClientIP).add("userName", c.UserName).add("brokerPath", c.BrokerPath).
			add("brokerMasterConnector", c.BrokerMasterConnector).add("manageable", c.Manageable).
			add("clientMaster", c.ClientMaster).add("faultTolerant", c.FaultTolerant).add("failoverReconnect", c.FailoverReconnect)
	case *openwire.ConsumerInfo:
		return command("ConsumerInfo", c.Header).add("consumerId", c.ConsumerID).add("destination", c.Destination).
			add("prefetchSize", c.PrefetchSize).add("maximumPendingMessageLimit", c.MaximumPendingMessageLimit).
			add("browser", c.Browser).add("dispatchAsync", c.DispatchAsync).add("selector", c.Selector).
			add("clientId", c.ClientID).add("subscriptionName", c.SubscriptionName).add("noLocal", c.NoLocal).
			add("exclusive", c.Exclusive).add("retroactive", c.Retroactive).add("priority", c.Priority).
			add("brokerPath", c.BrokerPath).add("optimizedAcknowledge", c.OptimizedAcknowledge).add("noRangeAcks", c.NoRangeAcks)
	case *openwire.ProducerInfo:
		return command("ProducerInfo", c.Header).add("producerId", c.ProducerID).add("destination", c.Destination).
			add("brokerPath", c.BrokerPath).add("dispatchAsync", c.DispatchAsync).add("windowSize", c.WindowSize)
	case *openwire.DestinationInfo:
		return command("DestinationInfo", c.Header).add("connectionId", c.ConnectionID).add("destination", c.Destination).
			add("operationType", c.OperationType).add("timeout", c.Timeout).add("brokerPath", c.BrokerPath)
	case *openwire.RemoveInfo:
		e := command("RemoveInfo", c.Header)
		if id := fromID(c.ObjectID); id != nil {
			id.name, id.class = "objectId", id.name
			e.children = append(e.children, id)
		}
		return e.add("lastDeliveredSequenceId", c.LastDeliveredSequenceID)
	case *openwire.RemoveSubscriptionInfo:
		return command("RemoveSubscriptionInfo", c.Header).add("connectionId", c.ConnectionID).
			add("clientId", c.ClientID).add("subscriptionName", c.SubscriptionName)
	case *openwire.BrokerInfo:
		return command("BrokerInfo", c.Header).add("brokerId", c.BrokerID).add("brokerURL", c.BrokerURL).
			add("duplexConnection", c.DuplexConnection).add("networkConnection", c.NetworkConnection).add("brokerName", c.BrokerName)
	case *openwire.Message:
		return fromMessage(c)
	}
	return &element{name: "null"}
}

var (
	messageClasses = map[message.BodyKind]string{
		message.Bytes: "Bytes", message.Map: "Map", message.Object: "Object",
		message.Stream: "Stream", message.Text: "Text", message.Blob: "Blob",
	}
	destinationClasses = [...]string{
		message.Queue: "ActiveMQQueue", message.Topic: "ActiveMQTopic",
		message.TempQueue: "ActiveMQTempQueue", message.TempTopic: "ActiveMQTempTopic",
	}
)

func fromMessage(m *openwire.Message) *element {
	id := (&element{}).add("producerId", m.ID.Producer).add("producerSequenceId", m.ID.Sequence).
		add("brokerSequenceId", m.BrokerSequence)
	e := command("ActiveMQ"+messageClasses[m.Kind]+"Message", m.Header).add("messageId", id).
		add("originalDestination", m.Extras().OriginalDestination).add("producerId", m.ID.Producer).
		add("destination", m.Destination).add("expiration", m.Expiration).add("timestamp", m.Timestamp).
		add("brokerInTime", m.BrokerInTime).add("correlationId", m.CorrelationID).add("replyTo", m.ReplyTo).
		add("persistent", m.Persistent).add("type", m.Type).add("priority", m.Priority).add("groupID", m.GroupID).
		add("groupSequence", m.GroupSequence).add("compressed", m.Compressed).add("userID", m.Extras().UserID).
		add("redeliveryCounter", m.Redeliveries)
	if len(m.Properties) > 0 {
		e.add("properties", fromValue(maps.Collect(m.Properties.All())))
	}
	if m.Kind == message.Text {
		text, _ := m.Text() // a body that cannot be read is left out
		return e.add("text", string(text))
	}
	if len(m.Body) > 0 {
		e.add("content", (&element{}).add("data", base64.StdEncoding.EncodeToString(m.Body)).add("offset", 0).add("length", len(m.Body)))
	}
	return e
}

func command(name string, header openwire.Header) *element {
	return (&element{name: name}).add("commandId", header.CommandID).add("responseRequired", header.ResponseRequired)
}

// fromID returns an element named after the id's Java class, or nil for any other value.
func fromID(value any) *element {
	switch id := value.(type) {
	case openwire.ConnectionID:
		return (&element{name: "ConnectionId"}).add("value", string(id))
	case openwire.BrokerID:
		return (&element{name: "BrokerId"}).add("value", string(id))
	case openwire.ConsumerID:
		return (&element{name: "ConsumerId"}).add("connectionId", id.Connection).add("sessionId", id.Session).add("value", id.Value)
	case message.ProducerID:
		return (&element{name: "ProducerId"}).add("connectionId", id.Connection).add("sessionId", id.Session).add("value", id.Value)
	}
	return nil
}

// add appends a field, unless it is one that Java would hold as null, and returns e.
func (e *element) add(name string, value any) *element {
	child := fromID(value)
	switch v := value.(type) {
	case *element:
		child = v
	case message.Destination:
		if !v.IsZero() {
			child = &element{class: destinationClasses[v.Kind], children: []*element{leaf("string", v.Name), fromValue(nil)}}
		}
	case []string: // a path of brokers
		child = &element{}
		for _, id := range v {
			child.children = append(child.children, fromID(openwire.BrokerID(id)))
		}
	default:
		if child == nil {
			child = leaf(name, fmt.Sprint(value))
		}
	}
	if child != nil && (child.text != "" || len(child.children) > 0) {
		child.name = name
		e.children = append(e.children, child)
	}
	return e
}
