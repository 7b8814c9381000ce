package openwire

import (
	"cmp"
	"errors"
	"fmt"

	"baton/broker"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// windowOverhead is what the Java client counts for a message beside its properties and body.
const windowOverhead = 1024

func (s *session) addProducer(info *wire.ProducerInfo) error {
	if _, replayed := s.producers.byID[info.ProducerID]; replayed {
		return nil
	}
	if limit := s.options.MaxProducers; limit > 0 && len(s.producers.byID) >= limit {
		return fmt.Errorf("%w: this connection has its maximum of %d producers", broker.ErrLimit, limit)
	}
	if err := s.connection.AddProducer(info); err != nil {
		return err
	}
	s.producers.add(info.ProducerID, info.WindowSize > 0)
	return nil
}

func (s *session) removeProducer(id message.ProducerID) {
	if _, found := s.producers.remove(id); found {
		s.connection.RemoveProducer(id)
	}
}

func (s *session) send(command *wire.Message, token any) error {
	m := command.Message
	if err := checkMessage(m); err != nil {
		// The answer keeps a failover: client from sending the message again on each new socket.
		s.reply(token, err)
		return err
	}
	// An application may send on a message that it has received, mark and all.
	m.Implied = m.Implied && s.link.bridge != nil
	producer := cmp.Or(m.Extras().Producer, m.ID.Producer)
	windowed := token == nil && s.producers.byID[producer]
	if windowed {
		token = &wire.ProducerAck{ProducerID: producer, Size: int32(windowOverhead + len(m.Properties) + len(m.Body))}
	}
	transaction, err := s.transaction(command.TransactionID)
	switch {
	case err != nil:
		s.reply(token, err)
	case windowed && transaction != nil:
		// A token would tell the broker that the application hears of a failure, and may commit the rest.
		s.connection.Send(m, transaction, nil)
		s.reply(token, nil)
	default:
		s.connection.Send(m, transaction, token)
	}
	return nil
}

// checkMessage keeps out what stores and consumers could not read.
func checkMessage(m *message.Message) error {
	switch {
	case m.ID.Producer.Connection == "":
		return errors.New("a message has no id")
	case m.Destination.Name == "":
		return errors.New("a message has no destination")
	case !m.ReplyTo.IsZero() && m.ReplyTo.Name == "":
		return errors.New("a message's reply destination has no name")
	}
	return m.Validate()
}
