package stomp

import (
	"errors"
	"fmt"
	"sync/atomic"

	"baton/broker"
	"baton/broker/connector"
	"baton/protocol/message"
	"baton/protocol/stomp"
)

// sessionNumber is the JMS session that ActiveMQ gives every STOMP producer and consumer.
const sessionNumber = -1

// maxOwnName bounds the names that only the session keeps, so that the broker's estimate of what a
// transaction or a temporary destination takes covers them.
const maxOwnName = 512

var errOwnName = fmt.Errorf("the name of a transaction or a temporary destination may have %d bytes at most", maxOwnName)

// session is the state of one connection. It belongs to the goroutine that reads.
type session struct {
	options *Options
	conn    *connector.Conn
	frames  *stomp.Reader
	broker  *broker.Connection

	id, clientID string
	// lastNumber is that of the newest consumer, transaction or temporary destination.
	lastNumber   int64
	transactions map[string]*broker.Transaction
	temporary    temporaries
	// longReceipts is the size of the long receipt ids that the writer has yet to answer.
	longReceipts atomic.Int64

	sender
	subscriptions
}

// readFrames handles frames until the connection ends.
func (s *session) readFrames() error {
	for {
		frame, err := s.frames.Next()
		if err == nil {
			if frame.Command == stomp.Disconnect {
				s.broker.Disconnect(s.newReceipt(frame.Get("receipt")))
				return nil
			}
			err = s.handle(frame)
		}
		if err != nil {
			if errors.As(err, new(stomp.FrameError)) || errors.Is(err, connector.ErrStalled) {
				s.broker.Disconnect(err) // the ERROR follows the answers to all earlier frames
			}
			return err
		}
	}
}

// handle answers a frame that fails with an ERROR and goes on, as ActiveMQ does. It returns only
// an error that ends the connection.
func (s *session) handle(frame *stomp.Frame) error {
	if s.longReceipts.Load() > maxLongReceipts {
		return stomp.FrameError("The client does not read its receipts")
	}
	token := s.newReceipt(frame.Get("receipt"))
	var err error
	switch frame.Command {
	case stomp.Send:
		err = s.send(frame, token)
	case stomp.Ack:
		err = s.acknowledge(frame, broker.Consumed, token)
	case stomp.Nack:
		err = s.acknowledge(frame, broker.Rejected, token)
	case stomp.Subscribe:
		err = s.subscribe(frame, token)
	case stomp.Unsubscribe:
		err = s.unsubscribe(frame, token)
	case stomp.Begin:
		err = s.begin(frame, token)
	case stomp.Commit, stomp.Abort:
		err = s.end(frame, token)
	case stomp.Connect, stomp.Stomp:
		err = errors.New("already connected")
	default:
		return stomp.FrameError("Unknown STOMP action: only a broker sends " + frame.Command)
	}
	if err != nil {
		s.broker.Reply(token, err)
	}
	return nil
}

// confirm answers the token of a frame that has succeeded.
func (s *session) confirm(token any) {
	if token != nil {
		s.broker.Reply(token, nil)
	}
}

func (s *session) nextNumber() int64 {
	s.lastNumber++
	return s.lastNumber
}

func missingHeader(frame *stomp.Frame, name string) error {
	return fmt.Errorf("%s received without the header %s", frame.Command, name)
}

func (s *session) begin(frame *stomp.Frame, token any) error {
	name := frame.Get("transaction")
	if name == nil {
		return missingHeader(frame, "transaction")
	}
	if len(name) > maxOwnName {
		return errOwnName
	}
	if s.transactions[string(name)] != nil {
		return fmt.Errorf("the transaction was already started: %.100s", name)
	}
	tx, err := s.broker.Begin(message.TransactionID{Connection: s.id, Value: s.nextNumber()})
	if err != nil {
		return err
	}
	if s.transactions == nil {
		s.transactions = map[string]*broker.Transaction{}
	}
	s.transactions[string(name)] = tx
	s.confirm(token)
	return nil
}

// end handles COMMIT and ABORT.
func (s *session) end(frame *stomp.Frame, token any) error {
	name := frame.Get("transaction")
	if name == nil {
		return missingHeader(frame, "transaction")
	}
	tx, err := s.transaction(name)
	if err != nil {
		return err
	}
	delete(s.transactions, string(name))
	if frame.Command == stomp.Commit {
		s.broker.Commit(tx, token)
	} else if err = s.broker.Rollback(tx); err == nil {
		s.confirm(token)
	}
	return err
}

// transaction returns the open transaction that a header names; nil if the header is absent.
func (s *session) transaction(name []byte) (*broker.Transaction, error) {
	if name == nil {
		return nil, nil
	}
	if tx := s.transactions[string(name)]; tx != nil {
		return tx, nil
	}
	return nil, fmt.Errorf("invalid transaction id: %.100s", name)
}
