package openwire

import (
	"errors"
	"iter"
	"maps"

	"baton/broker"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// A failover: client replays the sends of its open transactions, but never their acknowledgements.
// It rolls back by itself if it reconnects before it acknowledges. If it reconnects between that and
// the prepare or commit, it goes ahead with half a transaction: the results, without the request.
//
// Nothing marks a command as replayed. But the client numbers all its commands, so a transaction
// has lost nothing if every number since its Begin has arrived on this socket.

var errAcknowledgementsLost = errors.New("a failover may have lost its acknowledgements")

// replay finds the transactions of a reconnected client that may lack acknowledgements.
type replay struct {
	// possible is set from a reconnect until a command shows that the client has moved on.
	possible bool
	// The commands numbered from first to last have arrived one after another.
	first, last int32
	// begun holds the number of the Begin of each transaction in question.
	begun map[message.TransactionID]int32
	// whole is the latest XA branch that has lost nothing.
	whole message.TransactionID
}

// watchReplay sees each command before it is carried out.
func (s *session) watchReplay(command wire.Command) {
	r := &s.replay
	if !r.possible && len(r.begun) == 0 {
		return
	}
	// What the transport makes up by itself has no number.
	if request, ok := command.(wire.Request); ok && request.Head().CommandID != 0 {
		number := request.Head().CommandID
		if number != r.last+1 {
			r.first = number
		}
		r.last = number
	}
	switch v := command.(type) {
	case *wire.TransactionInfo:
		s.watchTransaction(v)
	case *wire.Message:
		if v.TransactionID.IsZero() {
			r.possible = false
		} else if !v.TransactionID.XA && !s.receivesIn(sessionOf(v.ID.Producer)) {
			delete(r.begun, v.TransactionID)
		}
	case *wire.MessageAck:
		if r.possible = false; v.AckType == wire.StandardAck || v.AckType == wire.IndividualAck {
			delete(r.begun, v.TransactionID)
		}
	case *wire.MessagePull, *wire.ConsumerControl, *wire.Response:
		r.possible = false
	}
}

func (s *session) watchTransaction(info *wire.TransactionInfo) {
	r, id := &s.replay, info.TransactionID
	begin, watched := r.begun[id]
	if info.Type == wire.Begin {
		if r.possible && !watched && len(r.begun) < broker.MaxPerConnection && s.receives(maps.Keys(s.consumers.byID)) {
			if r.begun == nil {
				r.begun = map[message.TransactionID]int32{}
			}
			r.begun[id] = info.CommandID
		}
		return
	}
	delete(r.begun, id)
	if info.Type == wire.CommitOnePhase || info.Type == wire.CommitTwoPhase && id == r.whole {
		r.possible = false
	}
	if !watched {
		return
	}
	if r.first <= begin && begin <= r.last {
		r.whole = id
	} else if transaction, err := s.connection.Transaction(id); err == nil {
		transaction.FailUnlessRepeated(errAcknowledgementsLost)
	}
}

// receivesIn reports whether a session has consumers. Those of the connection serve any session.
func (s *session) receivesIn(id wire.SessionID) bool {
	return s.receives(s.consumers.of(id)) || s.receives(s.consumers.of(s.ownSession()))
}

// receives reports whether any of the consumers is the application's.
func (s *session) receives(consumers iter.Seq[memberID]) bool {
	for id := range consumers {
		if !s.consumers.byID[id].Info.Destination.IsAdvisory() {
			return true
		}
	}
	return false
}
