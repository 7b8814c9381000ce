package openwire

import (
	"errors"
	"fmt"
	"math"
	"time"

	"baton/broker"
	wire "baton/protocol/openwire"
)

func (s *session) consumer(id wire.ConsumerID) (*broker.Consumer, bool) {
	consumer, ok := s.consumers.byID[memberID(id)]
	return consumer, ok
}

// ownSession holds the client library's consumer of advisories, and connection consumers.
func (s *session) ownSession() wire.SessionID {
	return wire.SessionID{Connection: string(s.id), Value: -1}
}

func (s *session) addConsumer(info *wire.ConsumerInfo) error {
	if _, replayed := s.consumer(info.ConsumerID); replayed {
		return nil
	}
	if info.ConsumerID.Connection == "" {
		return errors.New("a consumer has no id")
	}
	if err := checkDestination(info.Destination); err != nil {
		return err
	}
	own := len(s.consumers.byID) - min(1, len(s.consumers.bySession[s.ownSession()]))
	if limit := s.options.MaxConsumers; limit > 0 && own >= limit {
		return fmt.Errorf("%w: this connection has its maximum of %d consumers", broker.ErrLimit, limit)
	}
	asked := info.PrefetchSize
	consumer, err := s.connection.Subscribe(info, broker.SubscribeOptions{}, nil)
	if err != nil {
		return err
	}
	s.consumers.add(memberID(info.ConsumerID), consumer)
	s.announcePrefetch(consumer, asked)
	return nil
}

// announcePrefetch tells a client that a policy has set its prefetch to zero, so that it has to pull.
func (s *session) announcePrefetch(consumer *broker.Consumer, asked int32) {
	if asked != 0 && consumer.Prefetch() == 0 {
		s.connection.Post(&wire.ConsumerControl{ConsumerID: consumer.Info.ConsumerID, Destination: consumer.Info.Destination})
	}
}

func (s *session) removeConsumer(id memberID, lastDelivered int64) {
	if consumer, found := s.consumers.remove(id); found {
		s.connection.Unsubscribe(consumer, lastDelivered)
	}
}

func (s *session) pull(command *wire.MessagePull) {
	if consumer, ok := s.consumer(command.ConsumerID); ok {
		milliseconds := min(max(command.Timeout, -1), math.MaxInt64/int64(time.Millisecond))
		s.connection.Pull(consumer, time.Duration(milliseconds)*time.Millisecond)
	}
}

var ackKinds = [...]broker.AckKind{
	wire.DeliveredAck: broker.Delivered, wire.PoisonAck: broker.Rejected, wire.StandardAck: broker.Consumed,
	wire.RedeliveredAck: broker.Redelivered, wire.IndividualAck: broker.Consumed, wire.UnmatchedAck: broker.Consumed,
	wire.ExpiredAck: broker.Expired,
}

func (s *session) acknowledge(command *wire.MessageAck, token any) error {
	if int(command.AckType) >= len(ackKinds) {
		return fmt.Errorf("unknown type %d of acknowledgement", command.AckType)
	}
	ack := translateAck(command)
	consumer, open := s.consumer(command.ConsumerID)
	// Clients other than Java's may give the pattern that they subscribed to, not the message's name.
	if open && command.Destination != consumer.Info.Destination {
		ack.Destination = command.Destination
	}
	var transaction *broker.Transaction
	var err error
	if ack.Kind == broker.Consumed { // the other kinds take effect at once, although they name a transaction
		transaction, err = s.transaction(command.TransactionID)
	}
	switch {
	case err == nil && open:
		s.connection.Ack(consumer, ack, transaction, token)
		return nil
	case transaction != nil:
		// The messages have gone back to their queue, so to commit the rest would do their work twice.
		transaction.Fail(errors.New("it acknowledges messages of a consumer that is closed"))
	}
	s.reply(token, err)
	return nil
}

func translateAck(command *wire.MessageAck) broker.Ack {
	ack := broker.Ack{
		Kind: ackKinds[command.AckType], First: command.FirstMessageID.ID, Last: command.LastMessageID.ID,
		Count: int(command.MessageCount), Cumulative: true,
	}
	switch command.AckType {
	case wire.IndividualAck, wire.UnmatchedAck:
		ack.Cumulative = false
	case wire.PoisonAck, wire.ExpiredAck: // some clients leave out the first id of a single message
		ack.Cumulative = command.MessageCount > 1
	}
	if command.PoisonCause != nil {
		ack.Cause = command.PoisonCause.Error()
	}
	return ack
}
