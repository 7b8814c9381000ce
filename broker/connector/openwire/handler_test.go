package openwire

import (
	"strings"
	"testing"
	"time"

	"baton/broker"
	"baton/broker/auth"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

func TestBadInputClosesOnlyItsConnection(t *testing.T) {
	s := start(t, func(s *server) { s.options.Format.MaxFrameSize = 1 << 20 })
	bystander := s.login()
	sending := func(change func(*message.Message)) func(*client) {
		return func(c *client) {
			m := c.message("bad")
			change(m.Message)
			c.mustFail(m, "javax.jms.JMSException")
		}
	}
	raw := func(data string) func(*client) {
		return func(c *client) { _, _ = c.socket.Write([]byte(data)) }
	}
	for cause, misbehave := range map[string]func(*client){
		"the limit is 1048576":       raw("\x00\x10\x00\x01"),
		"unknown type 99":            raw("\x00\x00\x00\x02\x63\x00"),
		"cache slot 500":             raw("\x00\x00\x00\x09\x04\x01\x00\x00\x00\x00\x01\x01\xf4"),
		"unknown type 7 of ack":      func(c *client) { c.write(&wire.MessageAck{AckType: 7}) },
		"has no id":                  sending(func(m *message.Message) { m.ID = message.ID{} }),
		"has no destination":         sending(func(m *message.Message) { m.Destination = message.Destination{} }),
		"reply destination":          sending(func(m *message.Message) { m.ReplyTo.Kind = message.Queue }),
		"malformed properties":       sending(func(m *message.Message) { m.Properties = []byte{0, 0, 0, 1} }),
		"compressed body is damaged": sending(func(m *message.Message) { m.Compressed = true }),
		"inflates to more than": sending(func(m *message.Message) {
			m.Kind, m.Compressed, m.Body = message.Bytes, true, []byte("\x7f\xff\xff\xff..")
		}),
	} {
		c := s.login()
		misbehave(c)
		c.expectClosed()
		s.expectLog(cause)
	}
	bystander.must(bystander.message("good"))
	bystander.must(bystander.consumer(1))
	bystander.expectText("good")
}

func TestSenselessCommandsAreRefused(t *testing.T) {
	c := start(t, nil).login()
	unknown := message.TransactionID{Connection: c.id, Value: 9}
	inUnknown := c.message("m")
	inUnknown.TransactionID = unknown
	for _, command := range []wire.Request{
		inUnknown, &wire.ConsumerInfo{Destination: orders}, &wire.ConnectionInfo{ConnectionID: "other"}, &wire.MessageDispatch{},
		&wire.DestinationInfo{Destination: orders, OperationType: 9}, &wire.TransactionInfo{Type: wire.Begin},
		&wire.TransactionInfo{TransactionID: unknown, Type: wire.CommitOnePhase},
	} {
		c.mustFail(command, "javax.jms.JMSException")
	}
	c.mustFail(&wire.DestinationInfo{}, "javax.jms.InvalidDestinationException")
	for _, harmless := range []wire.Request{
		&wire.RemoveInfo{}, &wire.RemoveInfo{ObjectID: wire.ConnectionID("other")}, &wire.MessagePull{}, &wire.ConsumerControl{},
		&wire.MessageAck{}, &wire.ProducerInfo{}, c.login(), c.message("still connected"),
	} {
		c.must(harmless)
	}
}

func TestLittleIsAcceptedBeforeLogin(t *testing.T) {
	s := start(t, nil)
	for cause, command := range map[string]func(*client) wire.Command{
		"Message arrived before a login": func(c *client) wire.Command { return c.message("m") },
		"the limit is 32768":             func(c *client) wire.Command { return c.message(strings.Repeat("x", 40_000)) },
	} {
		c := s.dial()
		c.write(command(c))
		c.expectClosed()
		s.expectLog(cause)
	}
}

func TestGreetedClientOutlastsTheLoginTimeout(t *testing.T) {
	c := start(t, func(s *server) {
		s.listener.LoginTimeout = 2 * time.Second
		s.options.Format.MaxInactivity = 8 * time.Second
	}).dial()
	expect[*wire.KeepAliveInfo](c) // a third of the inactivity has passed
	c.must(c.login())
}

func TestSecurityExceptions(t *testing.T) {
	s := start(t, func(s *server) {
		users := &auth.Passwords{Users: map[string]auth.User{"ann": {Password: "right", Groups: []string{"staff"}}}}
		s.broker.Security = &auth.Security{Logins: []auth.Login{{Module: users}}, Permissions: &auth.Permissions{}}
	})
	c := s.dial()
	login := c.login()
	login.UserName, login.Password = "ann", "wrong"
	c.mustFail(login, "java.lang.SecurityException")
	login.Password = "right"
	c.mustFail(login, "java.lang.SecurityException") // one try for each socket
	c.expectClosed()

	c = s.dial()
	c.must(login)
	c.mustFail(c.message("m"), "java.lang.SecurityException")
	c.mustFail(c.consumer(1), "java.lang.SecurityException")
	c.write(c.message("async"))
	if got := expect[*wire.ConnectionError](c).Exception; got.Class != "java.lang.SecurityException" {
		t.Errorf("an async send gave %v", got)
	}
	s.expectLog("asked for no answer failed")

	// Nor may a transaction commit without a send that was refused, whether or not it has a window.
	transacted := c.message("transacted")
	transacted.TransactionID = message.TransactionID{Connection: c.id, Value: 1}
	for _, window := range []int32{0, 4096} {
		transacted.ID.Producer.Value++
		c.must(&wire.ProducerInfo{ProducerID: transacted.ID.Producer, WindowSize: window})
		c.must(&wire.TransactionInfo{TransactionID: transacted.TransactionID, Type: wire.Begin})
		c.write(transacted)
		c.mustFail(&wire.TransactionInfo{TransactionID: transacted.TransactionID, Type: wire.CommitOnePhase}, "javax.jms.TransactionRolledBackException")
	}
}

func TestLimitsOnProducersAndConsumers(t *testing.T) {
	c := start(t, func(s *server) { s.options.MaxConsumers, s.options.MaxProducers = 1, 1 }).login()
	producer := func(number int64) *wire.ProducerInfo {
		return &wire.ProducerInfo{ProducerID: message.ProducerID(c.consumer(number).ConsumerID)}
	}
	advisories := c.consumer(1)
	advisories.ConsumerID.Session, advisories.Destination = -1, message.NewTopic(message.AdvisoryPrefix+"TempQueue")
	for _, command := range []wire.Request{advisories, c.consumer(1), c.consumer(1), producer(1), producer(1)} {
		c.must(command)
	}
	c.mustFail(c.consumer(2), "javax.jms.ResourceAllocationException")
	c.mustFail(producer(2), "javax.jms.ResourceAllocationException")
	c.must(&wire.RemoveInfo{ObjectID: wire.SessionID{Connection: c.id, Value: 1}})
	c.must(c.consumer(2))
	c.must(producer(2))
}

func TestPolicyOfNoPrefetchMakesTheClientPull(t *testing.T) {
	c := start(t, func(s *server) {
		policy := broker.DefaultPolicy()
		policy.QueuePrefetch = 0
		s.broker.Policies = []broker.Policy{policy}
	}).login()
	consumer := c.consumer(1)
	c.must(c.message("m"))
	for _, command := range []wire.Request{consumer, &wire.ConsumerControl{ConsumerID: consumer.ConsumerID, Prefetch: 1000}} {
		c.must(command)
		if control := expect[*wire.ConsumerControl](c); control.ConsumerID != consumer.ConsumerID || control.Prefetch != 0 || control.Close {
			t.Fatalf("got %+v", control)
		}
	}
	c.write(&wire.MessagePull{ConsumerID: consumer.ConsumerID})
	c.expectText("m")
}

func TestAcknowledgementForAClosedConsumerSpoilsItsTransaction(t *testing.T) {
	c := start(t, nil).login()
	c.must(c.message("job"))
	c.must(c.consumer(1))
	ack := ackOf(c.expectText("job"))
	ack.TransactionID = message.TransactionID{Connection: c.id, Value: 1}
	c.must(&wire.TransactionInfo{TransactionID: ack.TransactionID, Type: wire.Begin})
	c.must(&wire.RemoveInfo{ObjectID: ack.ConsumerID})
	c.write(ack)
	c.mustFail(&wire.TransactionInfo{TransactionID: ack.TransactionID, Type: wire.CommitOnePhase}, "javax.jms.TransactionRolledBackException")
	c.must(c.consumer(2))
	c.expectText("job")
}

func TestLateAcknowledgementRaisesNoAlarm(t *testing.T) {
	c := start(t, nil).login()
	c.must(c.consumer(1))
	c.must(c.message("m"))
	ack := ackOf(c.expectText("m"))
	c.write(ack)
	c.write(ack)
	c.must(&wire.FlushCommand{})
	if len(c.early) > 0 {
		t.Errorf("got %#v", c.early[0])
	}
}

func TestOnlyABridgeMayPassOnTheImpliedMark(t *testing.T) {
	s := start(t, nil)
	application, bridge := s.login(), s.dial()
	bridge.write(&wire.BrokerInfo{BrokerID: "far", NetworkConnection: true})
	bridge.must(bridge.login())
	application.must(application.consumer(1))
	for _, sender := range []*client{application, bridge} {
		m := sender.message("m")
		m.Implied = true
		sender.must(m)
		if got := application.expectText("m").Message.Implied; got != (sender == bridge) {
			t.Errorf("from %s: the mark is %v", sender.id, got)
		}
	}
}

func TestDuplexBridgeIsToldWhyItIsRefused(t *testing.T) {
	c := start(t, nil).dial()
	c.write(&wire.BrokerInfo{BrokerID: "far", NetworkConnection: true, DuplexConnection: true})
	c.write(c.login())
	if got := expect[*wire.ConnectionError](c).Exception; !strings.Contains(got.Message, "duplex") {
		t.Errorf("got %v", got)
	}
}

func TestBranchThatWaitsForSpaceLetsAcknowledgementsThrough(t *testing.T) {
	c := start(t, func(s *server) { s.broker.Limits.Store = 1000 }).login()
	large := strings.Repeat("x", 2000)
	c.must(c.message(large))
	xid := message.TransactionID{XA: true, Global: "g"}
	c.must(&wire.TransactionInfo{TransactionID: xid, Type: wire.Begin})
	held := c.message("held")
	held.TransactionID = xid
	c.write(held)
	for i, step := range []byte{wire.End, wire.Prepare} {
		c.write(&wire.TransactionInfo{CommandID: int32(100 + i), ResponseRequired: true, TransactionID: xid, Type: step})
	}
	c.must(c.consumer(1))
	ack := ackOf(c.expectText(large))
	if len(c.early) > 0 {
		t.Fatalf("%#v came while the send was held", c.early[0])
	}
	c.write(ack)
	if end, vote := expect[*wire.Response](c), expect[*wire.IntegerResponse](c); end.CorrelationID != 100 || vote.Result != xaOK {
		t.Fatalf("got %+v and %+v", end, vote)
	}
	c.must(&wire.TransactionInfo{TransactionID: xid, Type: wire.CommitTwoPhase})
	c.expectText("held")
}
