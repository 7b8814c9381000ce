package stomp

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"baton/broker"
	"baton/protocol/message"
	"baton/protocol/openwire"
	"baton/protocol/selector"
	"baton/protocol/stomp"
)

type ackMode uint8

const (
	ackAuto ackMode = iota
	ackClient
	ackIndividual
)

// keyLength is the length of a subscription's key.
const keyLength = 10

// subscription is the Attachment of a consumer.
type subscription struct {
	// id is the client's name for it, which STOMP 1.0 may leave out.
	id    string
	hasID bool
	// key and the broker's tag make up the ack header of STOMP 1.2. It is random so that an ACK
	// left over from an earlier connection cannot match another message.
	key            string
	mode           ackMode
	destination    message.Destination
	transformation string

	// consumer belongs to the reader.
	consumer *broker.Consumer
	// head, the start of every MESSAGE from headDestination, belongs to the writer.
	head            []byte
	headDestination message.Destination
}

// subscriptions is what a session keeps about its consumers.
type subscriptions struct {
	byKey map[string]*subscription
	// byID may hold several for an id: ActiveMQ allows it, and applications do it.
	byID map[string][]*subscription
	// ackedProducer is the parsed form of ackedPrefix, the start of the last message-id in an ACK.
	ackedPrefix   string
	ackedProducer message.ProducerID
}

func (s *session) subscribe(frame *stomp.Frame, token any) error {
	id := frame.Get("id")
	if id == nil && s.frames.Version > stomp.V10 {
		return missingHeader(frame, "id")
	}
	info, err := s.consumerInfo(frame)
	if err != nil {
		return err
	}
	sub := &subscription{
		id: string(id), hasID: id != nil, key: rand.Text()[:keyLength],
		destination: info.Destination, transformation: string(frame.Get(transformationHeader)),
	}
	if mode := frame.Get("ack"); isWord(mode, "client") {
		sub.mode = ackClient
	} else if isWord(mode, "client-individual") {
		sub.mode = ackIndividual
	}
	options := broker.SubscribeOptions{AutoAck: sub.mode == ackAuto, Attachment: sub, AttachmentSize: len(sub.id) + len(sub.transformation)}
	if sub.consumer, err = s.broker.Subscribe(info, options, token); err != nil {
		return err
	}
	if s.byKey == nil {
		s.byKey, s.byID = map[string]*subscription{}, map[string][]*subscription{}
	}
	s.byKey[sub.key] = sub
	s.byID[sub.id] = append(s.byID[sub.id], sub)
	return nil
}

func (s *session) consumerInfo(frame *stomp.Frame) (*openwire.ConsumerInfo, error) {
	name := frame.Get("destination")
	if name == nil {
		return nil, missingHeader(frame, "destination")
	}
	destination, err := s.parseDestination(string(name), false)
	if err != nil {
		return nil, err
	}
	flag := func(name string) bool { return isWord(frame.Get(name), "true") }
	number := func(name string, otherwise, least, most int64) int64 {
		if value := frame.Get(name); value != nil && err == nil {
			otherwise, err = parseNumber(name, value, least, most)
		}
		return otherwise
	}
	info := &openwire.ConsumerInfo{
		ConsumerID:  openwire.ConsumerID{Connection: s.id, Session: sessionNumber, Value: s.nextNumber()},
		Destination: destination, SubscriptionName: string(frame.Get("activemq.subscriptionName")),
		Browser: flag("browser") || flag("activemq.browser"), NoLocal: flag("activemq.noLocal"),
		Exclusive: flag("activemq.exclusive"), Retroactive: flag("activemq.retroactive"),
		Priority:                   int8(number("activemq.priority", 0, math.MinInt8, math.MaxInt8)),
		MaximumPendingMessageLimit: int32(number("activemq.maximumPendingMessageLimit", 0, -1, math.MaxInt32)),
		DispatchAsync:              true,
	}
	info.PrefetchSize = int32(number("activemq.prefetchSize", defaultPrefetch(info), 0, math.MaxInt32))
	if text := frame.Get("activemq.selector"); text != nil {
		info.Selector = string(text)
	} else if text := frame.Get("selector"); len(bytes.TrimSpace(text)) > 0 {
		info.Selector = selector.ConvertStrings + string(text)
	}
	switch {
	case info.Browser && s.frames.Version == stomp.V10:
		return nil, errors.New("browsing a queue needs STOMP 1.1 or later")
	case info.SubscriptionName != "" && destination.IsQueue():
		return nil, errors.New("cannot durably subscribe to a queue: leave out activemq.subscriptionName")
	}
	return info, err
}

func defaultPrefetch(info *openwire.ConsumerInfo) int64 {
	switch {
	case info.Browser:
		return broker.DefaultBrowserPrefetch
	case info.Destination.IsQueue():
		return broker.DefaultQueuePrefetch
	case info.SubscriptionName != "":
		return broker.DefaultDurablePrefetch
	}
	return broker.DefaultTopicPrefetch
}

func (s *session) unsubscribe(frame *stomp.Frame, token any) (err error) {
	id, destination := frame.Get("id"), frame.Get("destination")
	switch durable := frame.Get("activemq.subscriptionName"); {
	case id == nil && (destination == nil || s.frames.Version > stomp.V10):
		err = missingHeader(frame, "id")
	case durable != nil:
		err = s.broker.RemoveDurable(s.clientID, string(durable))
	default:
		err = s.detach(id, destination)
	}
	if err == nil {
		s.confirm(token)
	}
	return err
}

// detach ends the newest subscription with the id or, if there is no id, with the destination.
func (s *session) detach(id, destinationName []byte) error {
	var sub *subscription
	if id == nil {
		destination, err := s.parseDestination(string(destinationName), false)
		if err != nil {
			return err
		}
		for _, other := range s.byKey {
			if other.destination == destination && (sub == nil || other.number() > sub.number()) {
				sub = other
			}
		}
	} else if named := s.byID[string(id)]; len(named) > 0 {
		sub = named[len(named)-1]
	}
	if sub == nil {
		return errors.New("no subscription matched")
	}
	delete(s.byKey, sub.key)
	s.byID[sub.id] = slices.DeleteFunc(s.byID[sub.id], func(other *subscription) bool { return other == sub })
	if len(s.byID[sub.id]) == 0 {
		delete(s.byID, sub.id)
	}
	s.broker.Unsubscribe(sub.consumer, broker.DeliveredAll)
	return nil
}

func (sub *subscription) number() int64 { return sub.consumer.Info.ConsumerID.Value }

// acknowledge handles ACK and NACK.
func (s *session) acknowledge(frame *stomp.Frame, kind broker.AckKind, token any) error {
	ack := broker.Ack{Kind: kind, Exact: true}
	sub, err := s.findAcked(frame, &ack)
	if err != nil {
		return err
	}
	if kind == broker.Rejected {
		if sub.consumer.Info.Browser {
			return errors.New("cannot NACK a message of a queue browser")
		}
		ack.Cause = "rejected by a STOMP NACK"
	} else {
		ack.Cumulative = sub.mode == ackClient
	}
	tx, err := s.transaction(frame.Get("transaction"))
	if err == nil {
		s.broker.Ack(sub.consumer, ack, tx, token)
	}
	return err
}

// findAcked returns the subscription that an ACK or NACK is for, and notes the message in ack.
func (s *session) findAcked(frame *stomp.Frame, ack *broker.Ack) (sub *subscription, err error) {
	version, header := s.frames.Version, "message-id"
	if version == stomp.V12 {
		header = "id"
	}
	id := frame.Get(header)
	switch {
	case version == stomp.V10 && ack.Kind == broker.Rejected:
		return nil, errors.New("NACK needs STOMP 1.1 or later")
	case id == nil:
		return nil, missingHeader(frame, header)
	case version == stomp.V12:
		sub, ack.Tag = s.findByAckID(id)
	default:
		name := frame.Get("subscription")
		if name == nil && version == stomp.V11 {
			return nil, missingHeader(frame, "subscription")
		}
		sub, ack.Last = s.findByMessageID(name, id)
	}
	switch {
	case sub == nil:
		err = fmt.Errorf("unexpected %s for %s [%.300s]: no subscription of this connection was sent it; "+
			"a message from before a reconnect or UNSUBSCRIBE is delivered again", frame.Command, header, id)
	case sub.mode == ackAuto:
		err = fmt.Errorf("unexpected %s for %s [%.300s]: the subscription has ack:auto", frame.Command, header, id)
	}
	return sub, err
}

func (s *session) findByAckID(id []byte) (*subscription, uint64) {
	split := min(keyLength, len(id))
	tag, err := strconv.ParseUint(string(id[split:]), 10, 64)
	if err != nil || tag == 0 {
		return nil, 0
	}
	return s.byKey[string(id[:split])], tag
}

func (s *session) findByMessageID(name, text []byte) (*subscription, message.ID) {
	id, ok := s.parseMessageID(text)
	named := s.byID[string(name)]
	switch {
	case !ok || name != nil && len(named) == 0:
		return nil, id
	case name != nil && len(named) == 1:
		return named[0], id
	}
	if consumer := s.broker.Holder(id); consumer != nil {
		if sub := consumer.Attachment.(*subscription); name == nil || sub.id == string(name) {
			return sub, id
		}
	}
	return nil, id
}

// parseMessageID allocates only when the producer differs from that of the previous call.
func (s *session) parseMessageID(text []byte) (message.ID, bool) {
	split := bytes.LastIndexByte(text, ':') + 1
	if split > 0 && string(text[:split]) == s.ackedPrefix {
		sequence, err := strconv.ParseInt(string(text[split:]), 10, 64)
		return message.ID{Producer: s.ackedProducer, Sequence: sequence}, err == nil
	}
	whole := string(text)
	id, ok := message.ParseID(whole)
	if ok {
		s.ackedPrefix, s.ackedProducer = whole[:split], id.Producer
	}
	return id, ok
}
