package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"baton/persistence"
	"baton/protocol/message"
)

// Flow control. Backlogs page to the store or spill to disk, so memory fills only with what is in
// transit, and a send mostly waits for the store or temp limit. A waiting send is held on its
// connection, in order, while the connection goes on reading acknowledgements.

const (
	// tightPercent of the memory limit is where windows stop growing.
	tightPercent = 70
	// maxHeldBytes is how much a connection holds before it stops reading from its socket.
	maxHeldBytes = 4 << 20
	// Once all connections together hold the memory limit, or leastHeldTotal if that is more, each
	// stops at leastHeldBytes.
	leastHeldBytes = 64 << 10
	leastHeldTotal = 16 * maxHeldBytes
	// maxStoringBytes is how much a connection may have on its way to the store.
	maxStoringBytes = 4 << 20
	// retryPeriod is how often held sends are tried again.
	retryPeriod = 5 * time.Millisecond
)

// memoryUsed is what counts against the memory limit.
func (b *Broker) memoryUsed() int64 {
	if b.options.Persistent {
		return b.memory.Load()
	}
	return b.memory.Load() + b.store.Size()
}

// memoryTight reports whether the memory in use, with a change, leaves no room for caching.
func (b *Broker) memoryTight(change int64) bool {
	return b.options.Persistent && b.memory.Load()+change > b.tightMemory
}

// shortage is a limit that has been reached.
type shortage struct {
	setting string
	limit   int64
}

var fullDisk = shortage{"storeUsage", persistence.Full}

func (s shortage) String() string {
	if s == fullDisk {
		return "the store's disk is full"
	}
	return fmt.Sprintf("the %s limit of %s is reached", s.setting, humanize.IBytes(uint64(s.limit)))
}

// shortageOn returns the limit that keeps a message off a route, if any, and the destination
// concerned. The message's work has pending bytes that are not counted yet.
func (b *Broker) shortageOn(hops []hop, m *message.Message, pending int64) (shortage, *destination) {
	for i := range hops {
		if d := hops[i].destination; d != nil {
			if s := b.shortageAt(d, m, pending); s.limit != 0 {
				return s, d
			}
			for _, target := range d.virtualTargets() {
				if s := b.shortageAt(target.destination, m, pending); s.limit != 0 {
					return s, target.destination
				}
			}
		}
		if s, d := b.shortageOn(hops[i].forward, m, pending); d != nil {
			return s, d
		}
	}
	return shortage{}, nil
}

func (b *Broker) shortageAt(d *destination, m *message.Message, pending int64) shortage {
	limits := &b.options.Limits
	if b.memoryUsed() >= limits.Memory {
		return shortage{"memoryUsage", limits.Memory}
	}
	if !b.options.Persistent {
		if policy := d.policy.Load(); policy.MemoryLimit > 0 && policy.FlowControl &&
			slices.ContainsFunc(d.queues(), func(q *queue) bool { return q.estimatedBytes()+pending >= policy.MemoryLimit }) {
			return shortage{"memoryLimit", policy.MemoryLimit}
		}
		return shortage{}
	}
	stored := m.Persistent && (d.name.Kind == message.Queue || len(d.durableQueues()) > 0) || isScheduled(m)
	if size := b.store.Size(); stored && size&persistence.Full != 0 {
		return fullDisk
	} else if stored && limits.Store > 0 && size >= limits.Store {
		return shortage{"storeUsage", limits.Store}
	}
	// A full temp store holds back only those who would add to it.
	if (!m.Persistent || d.name.Kind != message.Queue) && limits.Temp > 0 && b.spill.Used() >= limits.Temp &&
		slices.ContainsFunc(d.queues(), func(q *queue) bool { return q.spills(m) }) {
		return shortage{"tempUsage", limits.Temp}
	}
	return shortage{}
}

// estimatedBytes is the size of the queue's messages, wherever they are.
func (q *queue) estimatedBytes() int64 {
	counts := q.snapshot()
	return counts.Size() * counts.AverageSize()
}

// spills reports whether the message would go to the temp store.
func (q *queue) spills(m *message.Message) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := &q.lanes[q.laneOf(m.Level())]
	return (!m.Persistent || q.cursor.Destination.IsZero()) && q.counts.Waiting > 0 && (l.paged() || !q.hasRoom(l))
}

// checkSpace says whether a send must wait for space, or fails for lack of it.
func (c *Connection) checkSpace(r *route, request *send) (wait bool, err error) {
	b := c.broker
	s, d := b.shortageOn(r.hops, request.message, c.currentWork().bytes)
	if d == nil {
		return false, nil
	}
	now := nowMillis()
	if request.heldAt == 0 {
		request.heldAt = now
		if b.memoryTight(0) {
			signal(b.squeezed)
		}
		if b.warn("producers are held back: "+s.String(), "destination", d.name.String(), "client", c.client.Remote) {
			b.adviseFull(d, s)
		}
	}
	fail, after := b.options.Limits.FailIfNoSpace, b.options.Limits.FailAfter
	if policy := d.policy.Load(); policy.FailIfNoSpace || policy.FailAfter > 0 {
		fail, after = policy.FailIfNoSpace, policy.FailAfter
	}
	if (fail || after > 0) && now-request.heldAt >= after.Milliseconds() {
		return false, refuse(ErrNoSpace, "cannot send to %s: %s", d.name, s)
	}
	c.blockedBy.Store(new(s)) // a copy, so that s costs no allocation when there is space
	return true, nil
}

// hold keeps a request behind those that wait for space. The caller holds c.input.
func (c *Connection) hold(request send) {
	c.held = append(c.held, request)
	c.heldBytes.Add(request.size())
	c.broker.heldBytes.Add(request.size())
	if !c.retrying {
		c.retrying = true
		c.broker.spawn(c.retryHeld)
	}
}

func (s *send) size() int64 {
	if s.message == nil {
		return 256
	}
	return int64(s.message.Size())
}

func (c *Connection) retryHeld() {
	for c.broker.running() {
		time.Sleep(retryPeriod)
		if c.tryHeld() {
			return
		}
	}
}

// tryHeld carries out the held requests that can go ahead, and reports whether none is left.
func (c *Connection) tryHeld() bool {
	c.input.Lock()
	defer c.input.Unlock()
	var freed int64
	for len(c.held) > 0 {
		request := &c.held[0]
		size := request.size()
		if request.message == nil {
			request.step()
		} else if !c.trySend(request) {
			break
		}
		freed += size
		c.held[0], c.held = send{}, c.held[1:]
	}
	if freed > 0 {
		c.submitWork()
		c.broker.heldBytes.Add(-freed)
		c.mu.Lock()
		c.heldBytes.Add(-freed)
		c.changed.Broadcast()
		c.mu.Unlock()
	}
	if c.retrying = len(c.held) > 0; !c.retrying {
		c.held = nil
		c.blockedBy.Store(nil)
	}
	return !c.retrying
}

// Flush makes one store batch of all that the connection was given since the last call. The reader
// calls it before it waits for its socket. It blocks while the client is too far ahead of the store,
// of flow control or of its own reading.
func (c *Connection) Flush() {
	c.input.Lock()
	c.submitWork()
	c.input.Unlock()
	c.pause()
	c.waitWhile(func() bool {
		return c.holdsEnough() || len(c.outputs) >= maxOutputs ||
			c.storingBytes > maxStoringBytes || c.storingBytes > 0 && c.broker.memoryTight(0)
	})
}

func (c *Connection) holdsEnough() bool {
	held, b := c.heldBytes.Load(), c.broker
	return held > maxHeldBytes || held > leastHeldBytes && b.heldBytes.Load() > max(b.options.Limits.Memory, leastHeldTotal)
}

// Drain waits until all that the connection was given has taken effect, held sends too.
func (c *Connection) Drain() {
	c.Flush()
	c.waitWhile(func() bool { return c.heldBytes.Load() > 0 })
	c.sync()
}

// waitWhile waits for a condition on the fields that mu guards, or until the connection is aborted.
func (c *Connection) waitWhile(condition func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.aborted && condition() {
		c.changed.Wait()
	}
}
