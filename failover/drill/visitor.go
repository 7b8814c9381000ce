package drill

import (
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

const (
	// visitPause makes for about five visits a second.
	visitPause    = 200 * time.Millisecond
	visitPatience = 10 * time.Second
	scratchQueue  = "/queue/drill.scratch"
)

// visitor is a client that connects, uses one feature of the broker, and leaves, in every other
// turn through the features without a goodbye. Its messages are not numbered: it is there to make
// leaks show.
type visitor struct {
	turns  int
	visits atomic.Int64 // those that got their message back
	failed atomic.Pointer[error]
}

// visit is the headers with which a visitor subscribes and sends. It then waits for the message.
type visit struct {
	subscribe, send []string
	size            int
	// reject sends the message to the dead letter queue.
	reject bool
}

// plan returns the visits. The name is new each time.
func plan(name string) []visit {
	to := func(destination string, more ...string) []string { return append(more, "destination", destination) }
	temporary, topic := "/temp-queue/"+name, "/topic/drill.news"
	return []visit{
		{subscribe: to(temporary), send: to(temporary)},
		{subscribe: to("/topic/drill.*", "selector", "visit = '"+name+"'"), send: to(topic, "persistent", "false")},
		{subscribe: to(scratchQueue), send: to(scratchQueue, "persistent", "false", "JMSXGroupID", name, "priority", "7")},
		{subscribe: to(scratchQueue), send: to(scratchQueue), size: 200 << 10},
		{subscribe: to(scratchQueue), send: to(scratchQueue, "AMQ_SCHEDULED_DELAY", "50")},
		{subscribe: to("/queue/Consumer.a.VirtualTopic.drill"), send: to("/topic/VirtualTopic.drill")},
		{subscribe: to(scratchQueue), send: to(scratchQueue), reject: true},
		{subscribe: to("/queue/ActiveMQ.DLQ"), send: to("/queue/ActiveMQ.DLQ")},
		{subscribe: to(topic), send: to(topic)},
	}
}

func (v *visitor) connectHeaders() []string { return nil }

func (v *visitor) serve(s *session.Session, t *term) {
	defer pause(t, visitPause)
	defer s.Close()
	name := rand.Text()
	visits := plan(name)
	v.turns++
	if err := visits[v.turns%len(visits)].pay(s, name); err != nil {
		v.failed.Store(&err)
		return
	}
	v.visits.Add(1)
	if v.turns/len(visits)%2 == 0 {
		_ = s.Disconnect(visitPatience) // A fault may cut it short.
	}
}

// pay also consumes whatever interrupted visits have left behind.
func (v visit) pay(s *session.Session, name string) error {
	if err := s.Conn.SetDeadline(time.Now().Add(visitPatience)); err != nil {
		return err
	}
	s.Queue(stomp.Subscribe, append(v.subscribe, "id", "0", "ack", "client-individual")...)
	// This one has expired on arrival.
	s.Queue(stomp.Send, "destination", scratchQueue, "persistent", "true", "expires", "1")
	s.Pending = stomp.AppendBody(session.AppendHead(s.Pending, stomp.Send, append(v.send, "visit", name)...), strings.Repeat("x", v.size))
	for {
		frame, err := s.Next()
		if err != nil {
			return err
		}
		answer, own := stomp.Ack, string(frame.Get("visit")) == name
		if own && v.reject {
			answer = stomp.Nack
		}
		if s.Queue(answer, "id", string(frame.Get("ack"))); own {
			return s.Flush()
		}
	}
}

func (v *visitor) lastError() error {
	if err := v.failed.Load(); err != nil {
		return *err
	}
	return nil
}
