package openwire

import (
	"errors"
	"fmt"

	"baton/broker"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// The votes of an XA prepare.
const (
	xaOK       = 0
	xaReadOnly = 3
)

var (
	errNotPrepared = errors.New("a two-phase commit needs a prepare first")
	errPrepared    = errors.New("the branch is prepared, and has taken no further work")
)

// transaction returns the transaction that a send or acknowledgement names; nil if it names none.
func (s *session) transaction(id message.TransactionID) (*broker.Transaction, error) {
	if id.IsZero() {
		return nil, nil
	}
	return s.connection.Transaction(id)
}

func (s *session) transact(info *wire.TransactionInfo, token any) {
	if info.TransactionID.XA && token != nil {
		token = xaCorrelation(info.CommandID)
	}
	switch {
	case info.Type == wire.Recover:
		s.reply(&wire.DataArrayResponse{Response: responseTo(info), Data: append([]message.TransactionID{}, s.connection.InDoubt()...)}, nil)
	case info.TransactionID.IsZero():
		s.reply(token, fmt.Errorf("%w: it has no id", broker.ErrUnknownTransaction))
	case info.Type == wire.Begin:
		_, err := s.connection.Begin(info.TransactionID)
		s.reply(token, err)
	case info.Type == wire.End:
		// The client waits for this, so that a prepare from another connection finds all the work.
		s.connection.Drain()
		s.reply(token, s.checkEnd(info.TransactionID))
	default:
		if err := s.complete(info, token); err != nil {
			s.reply(token, err)
		}
	}
}

// checkEnd refuses work that has come too late for its branch. Only a replay may repeat a prepared one.
func (s *session) checkEnd(id message.TransactionID) error {
	transaction, err := s.connection.Transaction(id)
	if err == nil && transaction.Prepared() && !s.reconnected {
		return errPrepared
	}
	return nil
}

func responseTo(info *wire.TransactionInfo) wire.Response {
	return wire.Response{CorrelationID: info.CommandID}
}

// complete takes a transaction towards its end. Unless it returns an error, it sees to the answer.
func (s *session) complete(info *wire.TransactionInfo, token any) error {
	transaction, err := s.connection.Transaction(info.TransactionID)
	if err != nil {
		return err
	}
	switch info.Type {
	case wire.Prepare:
		return s.prepare(info, transaction)
	case wire.CommitOnePhase, wire.CommitTwoPhase:
		if info.Type == wire.CommitTwoPhase && !transaction.Prepared() {
			return errNotPrepared
		}
		s.connection.Commit(transaction, token)
	case wire.Rollback, wire.Forget: // Baton makes no heuristic decisions; like ActiveMQ it takes one for the other
		s.reply(token, s.connection.Rollback(transaction))
	default:
		return fmt.Errorf("unknown step %d of a transaction", info.Type)
	}
	return nil
}

func (s *session) prepare(info *wire.TransactionInfo, transaction *broker.Transaction) error {
	readOnly, err := s.connection.Prepare(transaction)
	if err != nil {
		return err
	}
	vote := &wire.IntegerResponse{Response: responseTo(info), Result: xaOK}
	if readOnly {
		vote.Result = xaReadOnly
	}
	s.reply(vote, nil)
	return nil
}
