package openwire

import (
	"errors"
	"fmt"
	"reflect"

	"baton/broker"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// session is one login, as the reading goroutine sees it. JMS sessions are only a part of the ids
// of their consumers and producers, so they have no state of their own.
type session struct {
	link       *link
	options    *Options
	connection *broker.Connection
	id         wire.ConnectionID

	consumers members[*broker.Consumer]
	// producers tells for each producer whether it has a window.
	producers members[bool]
	// reconnected is set if a failover: client has restored this login.
	reconnected bool
	replay      replay
}

// errLoggedOut ends a login and leaves the socket open.
var errLoggedOut = errors.New("logged out")

// serve handles commands until the client logs out, which gives nil, or the socket has to close.
func (s *session) serve() error {
	for {
		command, err := s.link.input().Borrow()
		if err == nil {
			err = s.handle(command)
		}
		if errors.Is(err, errLoggedOut) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// handle returns an error only to end the login. A command that merely fails is answered.
func (s *session) handle(command wire.Command) error {
	token := tokenFor(command)
	s.watchReplay(command)
	switch v := command.(type) {
	case *wire.Message:
		return s.send(v, token)
	case *wire.MessageAck:
		return s.acknowledge(v, token)
	case *wire.TransactionInfo:
		s.transact(v, token)
	case *wire.KeepAliveInfo:
		if v.ResponseRequired {
			s.connection.Post(&wire.KeepAliveInfo{})
		}
	case *wire.ShutdownInfo:
		s.connection.Disconnect(token)
		return errShutdown
	case *wire.RemoveInfo:
		if s.remove(v) {
			s.connection.Disconnect(token)
			return errLoggedOut
		}
		s.reply(token, nil)
	default:
		s.reply(token, s.perform(command))
	}
	return nil
}

func (s *session) reply(token any, err error) {
	if token != nil || err != nil {
		s.connection.Reply(token, err)
	}
}

// perform carries out a command whose outcome is known when it returns.
func (s *session) perform(command wire.Command) error {
	switch v := command.(type) {
	case *wire.ConsumerInfo:
		return s.addConsumer(v)
	case *wire.ProducerInfo:
		return s.addProducer(v)
	case *wire.MessagePull:
		s.pull(v)
	case *wire.ConsumerControl:
		if consumer, ok := s.consumer(v.ConsumerID); ok {
			s.connection.SetPrefetch(consumer, int(v.Prefetch))
			s.announcePrefetch(consumer, v.Prefetch)
		}
	case *wire.DestinationInfo:
		return s.changeDestination(v)
	case *wire.RemoveSubscriptionInfo:
		return s.connection.RemoveDurable(v.ClientID, v.SubscriptionName)
	case *wire.ConnectionInfo:
		if v.ConnectionID != s.id {
			return errors.New("another connection is logged in on this socket")
		}
	case *wire.SessionInfo, *wire.ConnectionControl, *wire.FlushCommand, *wire.ControlCommand, *wire.BrokerSubscriptionInfo:
	case *wire.Response:
		// A failover: client that reconnects sends its own notes of what awaits an answer.
	default:
		return fmt.Errorf("a client may not send %s", nameOf(command))
	}
	return nil
}

func nameOf(command wire.Command) string { return reflect.TypeOf(command).Elem().Name() }

func (s *session) changeDestination(info *wire.DestinationInfo) error {
	if err := checkDestination(info.Destination); err != nil {
		return err
	}
	switch info.OperationType {
	case wire.AddDestination:
		return s.connection.AddDestination(info.Destination)
	case wire.RemoveDestination:
		return s.connection.RemoveDestination(info.Destination)
	}
	return fmt.Errorf("unknown operation %d on a destination", info.OperationType)
}

func checkDestination(d message.Destination) error {
	if d.Name == "" {
		return fmt.Errorf("%w: it has no name", broker.ErrInvalidDestination)
	}
	return nil
}

// remove closes what the command names and all that it owns. It reports whether that is the connection.
func (s *session) remove(info *wire.RemoveInfo) (loggedOut bool) {
	switch id := info.ObjectID.(type) {
	case wire.ConsumerID:
		s.removeConsumer(message.ProducerID(id), info.LastDeliveredSequenceID)
	case message.ProducerID:
		s.removeProducer(id)
	case wire.SessionID:
		for consumer := range s.consumers.of(id) {
			s.removeConsumer(consumer, info.LastDeliveredSequenceID)
		}
		for producer := range s.producers.of(id) {
			s.removeProducer(producer)
		}
	case wire.ConnectionID:
		if id != s.id {
			return false
		}
		for session := range s.consumers.bySession {
			s.remove(&wire.RemoveInfo{ObjectID: session, LastDeliveredSequenceID: info.LastDeliveredSequenceID})
		}
		return true
	}
	return false
}
