package drill

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"baton/failover/drill/history"
	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

// window is how many sends a producer may have unconfirmed. A witness must not fill it before a
// frozen master has been replaced, and the broker must remember as many to know a resend.
const window = 1000

// producer sends numbered messages at a steady rate. On each new connection it first resends, under
// the same numbers, all that was not confirmed.
type producer struct {
	*load
	id          int
	destination string
	rate        float64
	// only is the node of a witness, and nil for a producer that follows the master.
	only *node
	// transacted puts each message in a transaction.
	transacted bool

	confirmed atomic.Int64
	numbering sync.Mutex
	// sent is the highest number so far, and limit the highest that there will be.
	sent, limit int64
}

// finish stops new messages, but not resends.
func (p *producer) finish() {
	p.numbering.Lock()
	defer p.numbering.Unlock()
	p.limit = p.sent
}

func (p *producer) unconfirmed() int64 {
	p.numbering.Lock()
	defer p.numbering.Unlock()
	return p.sent - p.confirmed.Load()
}

// unconfirmedAt reports whether the producer waits for a receipt that this master could give.
func (p *producer) unconfirmedAt(master *node) bool {
	return (p.only == nil || p.only == master) && p.unconfirmed() > 0
}

func (p *producer) connectHeaders() []string {
	return []string{"baton.producer", "drill-" + strconv.Itoa(p.id)}
}

// body differs in content and length from message to message, so that a mix-up shows.
func body(m history.Message) string {
	return strings.Repeat(fmt.Sprintf("%d %d\n", m.Producer, m.Number), 8+int(m.Number%16))
}

// flight is the sends on one connection whose receipts have not come, by number.
type flight struct{ sync.Map }

func (p *producer) serve(s *session.Session, t *term) {
	var asked flight
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		defer s.Close()
		p.readReceipts(s, t, &asked)
	}()
	p.write(s, &asked, closed)
	<-closed
}

func (p *producer) write(s *session.Session, asked *flight, closed <-chan struct{}) {
	least := time.Millisecond
	if p.only != nil {
		least = p.resolution // A witness sends in bursts if that is close enough, which saves syncs.
	}
	ticker := time.NewTicker(min(max(time.Duration(float64(time.Second)/p.rate), least), time.Second))
	defer ticker.Stop()
	var frames []byte
	number, last := p.confirmed.Load()+1, p.now()
	credit := float64(p.unconfirmed() + 1) // for the resends, and one new message at once
	for {
		now := p.now()
		credit, last = min(credit+(now-last).Seconds()*p.rate, window), now
		for frames = frames[:0]; credit >= 1 && p.claim(number); credit-- {
			m := history.Message{Producer: p.id, Number: number}
			p.history.Sending(m)
			asked.Store(number, now)
			frames = p.appendSend(frames, m)
			number++
		}
		if len(frames) > 0 {
			_, _ = s.Conn.Write(frames) // the reader notices a failure, after the receipts that came first
		}
		select {
		case <-closed:
			return
		case <-ticker.C:
		}
	}
}

// claim reports whether that number may be sent now, and if so counts it as sent.
func (p *producer) claim(number int64) bool {
	p.numbering.Lock()
	defer p.numbering.Unlock()
	if number > min(p.limit, p.confirmed.Load()+window) {
		return false
	}
	p.sent = max(p.sent, number)
	return true
}

func (p *producer) appendSend(dst []byte, m history.Message) []byte {
	number := strconv.FormatInt(m.Number, 10)
	send := func(dst []byte, name, value string) []byte {
		return stomp.AppendBody(session.AppendHead(dst, stomp.Send, "destination", p.destination, "persistent", "true", "baton.sequence", number, name, value), body(m))
	}
	if !p.transacted {
		return send(dst, "receipt", number)
	}
	dst = stomp.AppendBody(session.AppendHead(dst, stomp.Begin, "transaction", number), "")
	dst = send(dst, "transaction", number)
	return stomp.AppendBody(session.AppendHead(dst, stomp.Commit, "transaction", number, "receipt", number), "")
}

func (p *producer) readReceipts(s *session.Session, t *term, asked *flight) {
	connection := t.connection()
	for {
		frame, err := s.Next()
		if err != nil {
			return
		}
		number, _ := strconv.ParseInt(string(frame.Get("receipt-id")), 10, 64)
		left, ok := asked.LoadAndDelete(number)
		if !ok {
			return
		}
		receipt := history.Receipt{Message: history.Message{Producer: p.id, Number: number}, From: connection, Asked: left.(time.Duration), At: p.now()}
		p.history.Confirmed(receipt)
		p.confirmed.Store(number)
		p.mutex.Lock()
		p.served[t.node] = max(p.served[t.node], receipt.Asked)
		p.mutex.Unlock()
	}
}
