package openwire

import (
	"testing"

	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// The Java client cannot be stopped between its acknowledgement and a local commit, so these tests
// send what it would send then. The client of the tests numbers its requests in order.

func (s *server) reconnect() *client {
	s.t.Helper()
	c := s.dial()
	login := c.login()
	login.FaultTolerant, login.FailoverReconnect = true, true
	c.must(login)
	return c
}

func TestReplayedTransactionCommitsOnlyIfNothingCanBeMissing(t *testing.T) {
	for _, test := range []struct {
		name                               string
		consumerSession                    int64
		gap, acknowledges, movedOn, commit bool
	}{
		{name: "a command is missing", consumerSession: 1, gap: true},
		{name: "a connection consumer", consumerSession: -1, gap: true},
		{name: "none is missing", consumerSession: 1, commit: true},
		{name: "only another session receives", consumerSession: 2, gap: true, commit: true},
		{name: "it acknowledges again", consumerSession: 1, gap: true, acknowledges: true, commit: true},
		{name: "it begins after the replay", consumerSession: 1, gap: true, movedOn: true, commit: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := start(t, nil)
			other, c := s.login(), s.reconnect()
			other.must(other.message("job"))
			consumer := c.consumer(1)
			consumer.ConsumerID.Session = test.consumerSession
			c.must(consumer)
			ack := ackOf(c.expectText("job"))
			if test.movedOn {
				c.write(&wire.ConsumerControl{ConsumerID: consumer.ConsumerID, Prefetch: 1000})
			}

			id := message.TransactionID{Connection: c.id, Value: 1}
			result := c.message("result")
			result.TransactionID, ack.TransactionID = id, id
			c.must(&wire.TransactionInfo{TransactionID: id, Type: wire.Begin})
			c.must(result)
			if test.gap {
				c.next++
			}
			if test.acknowledges {
				c.must(ack)
			}
			commit := &wire.TransactionInfo{TransactionID: id, Type: wire.CommitOnePhase}
			if test.commit {
				c.must(commit)
				c.expectText("result")
				return
			}
			c.mustFail(commit, "javax.jms.TransactionRolledBackException")
			c.must(c.message("next"))
			c.expectText("next")
		})
	}
}

// After a crash, only the stored messages of a branch are known.
func TestCommittedBranchIsKnownByAnyOfItsMessages(t *testing.T) {
	c := start(t, nil).reconnect()
	c.must(c.consumer(1))
	id := message.TransactionID{XA: true, Global: "branch"}
	stored, forgotten := c.message("stored"), c.message("forgotten")
	for _, sends := range [][]*wire.Message{{stored}, {stored, forgotten}} {
		c.must(&wire.TransactionInfo{TransactionID: id, Type: wire.Begin})
		for _, m := range sends {
			m.TransactionID = id
			c.must(m)
		}
		c.must(&wire.TransactionInfo{TransactionID: id, Type: wire.End})
		c.write(&wire.TransactionInfo{TransactionID: id, Type: wire.Prepare})
		c.must(&wire.TransactionInfo{TransactionID: id, Type: wire.CommitTwoPhase})
	}
	c.must(c.message("next"))
	c.expectText("stored")
	c.expectText("next")
}
