package connector

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Large frames share a budget from their first byte until the broker has taken them. A frame that finds
// no room waits, which holds its sender back; small frames never do. Frames claim memory as they
// arrive, and so could all wait for each other: to prevent that, one at a time may overdraw.

const (
	// While others wait, a frame may fall behind a rate of leastRate bytes a second by stallTime.
	leastRate = 64 << 10
	stallTime = 5 * time.Second
	// stallCheckPeriod is how often a waiting frame looks for such frames.
	stallCheckPeriod = 250 * time.Millisecond
)

// ErrStalled is the cause for ending a connection whose frame keeps others waiting.
var ErrStalled = fmt.Errorf("a large frame arrived at less than %d KiB a second while others waited for its memory (memoryUsage)", leastRate>>10)

type frameBudget struct {
	limit int64

	mutex     sync.Mutex
	used      int64
	holders   map[*claim]struct{}
	overdrawn *claim
	waiting   []*claim
	lastCheck time.Time
}

// claim is one connection's part of a frameBudget.
type claim struct {
	conn *Conn
	// These are guarded by the budget's mutex. The reader may look at size while it is not waiting.
	size, wanted int64
	granted      chan struct{}
	// credit is how long the reader may yet wait for its socket. During a read, due is when that runs out.
	credit  time.Duration
	due     atomic.Pointer[time.Time]
	stalled atomic.Bool
}

// resize waits until a claim has the size, or its connection is dropped. Less is granted at once.
func (b *frameBudget) resize(c *claim, size int64) error {
	if c.size == 0 {
		c.credit = stallTime
	}
	granted := b.ask(c, size)
	for granted != nil {
		select {
		case <-granted:
			return nil
		case <-time.After(stallCheckPeriod):
		}
		if err := c.conn.Cause(nil); err != nil {
			b.ask(c, 0)
			return err
		}
		b.endStalled()
	}
	return nil
}

// ask returns nil if the claim has got the size, or else a channel that is closed when it has.
func (b *frameBudget) ask(c *claim, size int64) <-chan struct{} {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	less := size < c.size
	if c.granted != nil {
		c.granted, b.waiting = nil, slices.DeleteFunc(b.waiting, func(other *claim) bool { return other == c })
	}
	if c.wanted = size; !b.grant(c) {
		c.granted, b.waiting = make(chan struct{}), append(b.waiting, c)
		return c.granted
	}
	if less {
		b.waiting = slices.DeleteFunc(b.waiting, b.grant)
	}
	return nil
}

// grant gives a claim what it wants, if it can.
func (b *frameBudget) grant(c *claim) bool {
	more := c.wanted - c.size
	if more > 0 && b.used+more > b.limit {
		if b.overdrawn != nil && b.overdrawn != c {
			return false
		}
		b.overdrawn = c
	}
	b.used, c.size, b.holders[c] = b.used+more, c.wanted, struct{}{}
	if c.size == 0 {
		if delete(b.holders, c); b.overdrawn == c {
			b.overdrawn = nil
		}
	}
	if c.granted != nil {
		close(c.granted)
		c.granted = nil
	}
	return true
}

// endStalled interrupts the reads that have run out of credit.
func (b *frameBudget) endStalled() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	now := time.Now()
	if now.Sub(b.lastCheck) < stallCheckPeriod {
		return
	}
	b.lastCheck = now
	for c := range b.holders {
		if due := c.due.Load(); due != nil && now.After(*due) {
			c.stalled.Store(true)
			_ = c.conn.socket.SetReadDeadline(now)
		}
	}
}

// read reads a part of a large frame, and keeps account of its pace.
func (c *claim) read(p []byte) (int, error) {
	due := time.Now().Add(c.credit)
	c.due.Store(&due)
	n, err := c.conn.stream.Read(p)
	c.due.Store(nil)
	if c.stalled.Load() {
		return 0, ErrStalled
	}
	c.credit = min(max(time.Until(due), 0)+time.Duration(n)*time.Second/leastRate, stallTime)
	return n, err
}
