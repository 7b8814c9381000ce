// Package history records what the clients of a drill saw, and checks it against Baton's promises.
// It does no I/O and reads no clock: times are offsets from the start of the drill.
package history

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// Message names a message by its producer and its number, which counts from 1.
type Message struct {
	Producer int
	Number   int64
}

func (m Message) String() string {
	return fmt.Sprintf("message %d of producer %d", m.Number, m.Producer)
}

// Connection is one client connection. A broker drops its clients when its term as master ends, so
// all that a connection sees comes from one term.
type Connection struct {
	Node string
	// Term is the drill's own count of the times that it has found a master.
	Term int
}

// Receipt is a broker's confirmation of a send or an acknowledgement.
type Receipt struct {
	Message
	From *Connection
	// Asked is no later than the request left, and At no earlier than the receipt came.
	Asked, At time.Duration
}

// Delivery is a message as a consumer received it.
type Delivery struct {
	Message
	From *Connection
	At   time.Duration
	// Damaged tells that the body is not what was sent under that name.
	Damaged bool
}

// History is safe for concurrent use.
type History struct {
	asynchronous bool

	mutex        sync.Mutex
	sent         map[int]int64 // the highest number of each producer
	sends        []Receipt
	acknowledged map[Message][]Receipt
	deliveries   []Delivery
	replicated   map[int]time.Duration // by term
}

// New returns an empty history. If asynchronous, it excuses the loss of what a master confirmed
// after the latest time given to Replicated.
func New(asynchronous bool) *History {
	return &History{asynchronous: asynchronous, sent: map[int]int64{}, acknowledged: map[Message][]Receipt{}, replicated: map[int]time.Duration{}}
}

// Sending notes that a producer is about to send that message, and has sent all before it.
func (h *History) Sending(m Message) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.sent[m.Producer] = max(h.sent[m.Producer], m.Number)
}

// Confirmed notes the receipt for a send.
func (h *History) Confirmed(r Receipt) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.sends = append(h.sends, r)
}

// Delivered notes a delivery. Those of one queue must be noted in the order of their arrival.
func (h *History) Delivered(d Delivery) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.deliveries = append(h.deliveries, d)
}

// Acknowledged notes the receipt for an acknowledgement.
func (h *History) Acknowledged(r Receipt) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.acknowledged[r.Message] = append(h.acknowledged[r.Message], r)
}

// Replicated notes that, by its own report of its lag, the master of a term has passed on to its
// slaves all that it confirmed before that time.
func (h *History) Replicated(term int, before time.Duration) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.replicated[term] = max(h.replicated[term], before)
}

// Receipts returns the receipts for sends that came from one time until another, in order.
func (h *History) Receipts(from, until time.Duration) []Receipt {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	var found []Receipt
	for _, r := range h.sends {
		if from <= r.At && r.At < until {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, byArrival)
	return found
}
