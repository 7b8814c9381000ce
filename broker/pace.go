package broker

import "time"

// Pacing. When the processors are the limit, a producer that never waits takes them from the
// consumers, the backlog goes to disk, and reading it back slows the consumers further. So while a
// queue is behind, its producers pause for about the time that its deliveries take. A slow consumer
// has few deliveries and so causes next to no pause; without consumers there is none.

const (
	// paceBacklog is the size of the waiting messages from which a queue is behind.
	paceBacklog = 1 << 20
	// The pause for one delivery is deliveryTime, and byteTime for each byte.
	deliveryTime, byteTime = 1500 * time.Nanosecond, time.Nanosecond
	// maxPaceCredit bounds the past deliveries that can still cause a pause.
	maxPaceCredit = 1 << 14
	// A producer skips a pause below minPause, which would take far longer than it should.
	minPause, maxPause = 500 * time.Microsecond, 20 * time.Millisecond
)

var paceEpoch = time.Now()

// lag returns the pause for messages that have just arrived: it covers one of them for each recent
// delivery. The caller holds q.mu.
func (q *queue) lag(run []arrival) time.Duration {
	size := int64(run[0].message.Size())
	if q.counts.Waiting*size < paceBacklog {
		return 0
	}
	credit := min(q.counts.Dispatched-q.paced, maxPaceCredit)
	paid := max(min(credit, int64(len(run))), 0)
	q.paced = q.counts.Dispatched - credit + paid
	return time.Duration(paid) * (deliveryTime + time.Duration(size)*byteTime)
}

// pace makes the connection, which may be nil, wait for its turn among the destination's producers.
func (d *destination) pace(c *Connection, lag time.Duration) {
	if lag == 0 || c == nil {
		return
	}
	now := time.Since(paceEpoch)
	until := min(max(time.Duration(d.pausedUntil.Load()), now)+lag, now+maxPause)
	d.pausedUntil.Store(int64(until))
	c.pausedUntil.Store(int64(until))
}

// pause waits out what pace has asked for.
func (c *Connection) pause() {
	if until := c.pausedUntil.Swap(0); until != 0 {
		if wait := time.Duration(until) - time.Since(paceEpoch); wait >= minPause {
			time.Sleep(min(wait, maxPause))
		}
	}
}
