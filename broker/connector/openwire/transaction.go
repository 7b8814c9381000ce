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
		inDoubt := append([]message.TransactionID{}, s.connection.InDoubt()...)
		s.reply(&wire.DataArrayResponse{Response: wire.Response{CorrelationID: info.CommandID}, Data: inDoubt}, nil)
	case info.TransactionID.IsZero():
		s.reply(token, fmt.Errorf("%w: it has no id", broker.ErrUnknownTransaction))
	case info.Type == wire.Begin:
		_, err := s.connection.Begin(info.TransactionID)
		s.reply(token, err)
	case info.Type == wire.End:
		s.end(info.TransactionID, token)
	default:
		if err := s.complete(info, token); err != nil {
			s.reply(token, err)
		}
	}
}

// end refuses work that has come too late for its branch. Only a replay may repeat a prepared one.
func (s *session) end(id message.TransactionID, token any) {
	switch transaction, err := s.connection.Transaction(id); {
	case err != nil:
		s.reply(token, nil) // the prepare or commit reports it
	case transaction.Prepared() && !s.reconnected:
		s.reply(token, errPrepared)
	default:
		s.connection.End(transaction, token)
	}
}

// complete takes a transaction towards its end. Unless it returns an error, it sees to the answer.
func (s *session) complete(info *wire.TransactionInfo, token any) error {
	transaction, err := s.connection.Transaction(info.TransactionID)
	if err != nil {
		return err
	}
	switch info.Type {
	case wire.Prepare:
		s.connection.Prepare(transaction, vote{info.CommandID, xaOK}, vote{info.CommandID, xaReadOnly})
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
