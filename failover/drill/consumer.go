package drill

import (
	"fmt"
	"strings"
	"sync/atomic"

	"baton/failover/drill/history"
	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

// subscribed is the receipt that a SUBSCRIBE asks for.
const subscribed = "subscribed"

// consumer is the only reader of a queue or a durable subscription. It asks for a receipt for each acknowledgement, since only
// a confirmed one forbids a redelivery.
type consumer struct {
	*load
	destination string
	// reading tells that it has been started for good. Only the drill's own goroutine uses it.
	reading bool
	// subscribed tells that a master has confirmed the subscription.
	subscribed atomic.Bool
	// closer is the producer whose one message is the last on the destination; drained tells that it has come.
	closer  int
	drained atomic.Bool
}

func (c *consumer) durable() bool { return strings.HasPrefix(c.destination, "/topic/") }

func (c *consumer) connectHeaders() []string {
	if c.durable() {
		return []string{"client-id", "drill"}
	}
	return nil
}

func (c *consumer) serve(s *session.Session, t *term) {
	defer s.Close()
	// Being exclusive, a new connection gets nothing until the broker has taken back what an old one held.
	alone := []string{"activemq.exclusive", "true"}
	if c.durable() {
		alone = []string{"activemq.subscriptionName", "drill"}
	}
	s.Queue(stomp.Subscribe, append(alone, "id", "0", "destination", c.destination, "ack", "client-individual", "receipt", subscribed)...)
	connection := t.connection()
	for {
		frame, err := s.Next()
		if err != nil {
			return
		}
		if string(frame.Get("receipt-id")) == subscribed {
			c.subscribed.Store(true)
			continue
		}
		if frame.Command == stomp.Receipt {
			c.history.Acknowledged(history.Receipt{Message: readName(frame.Get("receipt-id")), From: connection, At: c.now()})
			c.mutex.Lock()
			c.consumed = c.now()
			c.mutex.Unlock()
			continue
		}
		m := readName(frame.Body)
		c.history.Delivered(history.Delivery{Message: m, From: connection, At: c.now(), Damaged: string(frame.Body) != body(m)})
		s.Queue(stomp.Ack, "id", string(frame.Get("ack")), "receipt", fmt.Sprint(m.Producer, m.Number))
		if m.Producer == c.closer {
			c.drained.Store(true)
		}
	}
}

// readName reads the producer and number at the start of a text. If there are none, the result names no message.
func readName(text []byte) (m history.Message) {
	_, _ = fmt.Sscan(string(text), &m.Producer, &m.Number)
	m.Number = max(m.Number, 0)
	return m
}
