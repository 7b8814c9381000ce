package broker

import (
	"slices"
	"sync"
	"sync/atomic"

	"baton/broker/spill"
	"baton/persistence"
	"baton/protocol/message"
)

type position = spill.Position

// entry is a message that a queue holds in memory, waiting or in flight.
type entry struct {
	// message may be a stub without its body, if the store has the body: see Connection.Written.
	message  *message.Message
	position position
	// size is the Size of the whole message.
	size         int32
	redeliveries int32
	lane         uint8
	// ahead is set if the entry is in its queue's taken set.
	ahead bool
}

func (e *entry) stored() bool { return e.position.Offset == 0 }
func (e *entry) stub() bool   { return int(e.size) > e.message.Size() }

func entryBefore(a, b *entry) bool { return a.position.Before(b.position) }

// lane is the part of a queue that has one priority, or all of a queue that ignores priorities.
//
// Every waiting message before loaded is in the window. Those from loaded up to end are paged: they
// are in the store or the spill log only, unless a selective consumer has taken them from there.
type lane struct {
	window sparse[entry]
	bytes  int64
	loaded position
	end    position
	spill  *spill.Log
}

func (l *lane) paged() bool { return l.loaded.Before(l.end) }

// queue is a backlog with consumers. It serves a queue destination, a durable subscription on one
// topic, or a non-durable topic consumer, so the rules of delivery exist once.
type queue struct {
	broker *Broker
	name   message.Destination
	// cursor reads the queue's stored messages. Its destination is zero if it stores none.
	cursor persistence.Cursor
	// durable or subscriber is set if the queue is fed by topics.
	durable    *durable
	subscriber *Consumer
	policy     atomic.Pointer[Policy]

	mu     sync.Mutex
	lanes  []lane
	closed bool
	// taken holds the stored messages beyond loaded that are in memory all the same, so that paging
	// passes them over. One leaves when the store has removed it.
	taken map[persistence.Seq]struct{}
	// recovered is the last Seq that an earlier master stored.
	recovered persistence.Seq
	counts    Counts
	// paced is the part of counts.Dispatched that producers have paused for, or need not.
	paced int64

	dispatcher
	tender

	// charge is memory taken or freed under this hold of mu; unlock tells the broker.
	charge int64
}

func (b *Broker) newQueue(name message.Destination, policy *Policy) *queue {
	q := &queue{broker: b, name: name, lanes: make([]lane, 1)}
	if policy.Prioritized {
		q.lanes = make([]lane, message.Priorities)
	}
	for i := range q.lanes {
		start := position{Offset: 1}
		q.lanes[i].loaded, q.lanes[i].end = start, start
	}
	q.policy.Store(policy)
	return q
}

// restore makes the queue page in the backlog that the store holds.
func (q *queue) restore(count *persistence.Count, last persistence.Seq) {
	q.recovered, q.counts.Waiting, q.mayExpire = last, count.Total(), true
	for i := range q.lanes {
		l := &q.lanes[i]
		l.end.Seq = last
		if q.counts.Waiting == 0 || len(q.lanes) > 1 && count[i] == 0 {
			l.loaded = l.end
		}
	}
}

// laneOf returns the lane for a priority.
func (q *queue) laneOf(priority int) uint8 { return uint8(min(priority, len(q.lanes)-1)) }

// unlock ends every hold of mu: it lets go of the last connection delivered to, and starts the work
// that cannot be done under the lock.
func (q *queue) unlock() {
	if q.subscriber != nil && q.counts.Waiting > 0 {
		q.trim()
	}
	q.releaseConnection()
	if q.charge != 0 {
		q.broker.memory.Add(q.charge)
		q.charge = 0
	}
	start := !q.tending && q.needsTending()
	q.tending = q.tending || start
	q.mu.Unlock()
	if start {
		q.broker.spawn(q.tend)
	}
}

// admit makes the entry for a message that comes into memory.
func (q *queue) admit(m *message.Message, p position, lane uint8) entry {
	size := m.Size()
	q.charge += int64(size)
	return entry{message: m, position: p, size: int32(size), lane: lane}
}

// arrive adds a message at the end. Its seq is 0 unless the store holds it for this queue.
func (q *queue) arrive(m *message.Message, seq persistence.Seq) {
	if q.closed || q.subscriber != nil && !q.subscriber.wants(m, 0) {
		return
	}
	index := q.laneOf(m.Level())
	l := &q.lanes[index]
	paged, before := l.paged(), l.end
	e := q.admit(m, l.end, index)
	if seq != 0 {
		e.position = position{Seq: seq}
		e.ahead = paged
	}
	q.counts.Enqueued++
	q.counts.EnqueuedBytes += int64(e.size)
	q.counts.Waiting++

	resident := q.hungry.first != nil && q.offerToHungry(&e)
	switch {
	case resident:
		q.noteAhead(&e)
	case !paged && q.hasRoom(l) || seq == 0 && !q.broker.options.Persistent:
		e.ahead, resident = false, true
		q.keep(l, e)
	default:
		q.charge -= int64(e.size)
		if seq == 0 {
			q.spillOut(l, &e)
		}
	}
	q.mayExpire = q.mayExpire || m.Expiration > 0
	l.end = e.position.Next()
	if resident && l.loaded == before {
		l.loaded = l.end
	}
}

func (q *queue) noteAhead(e *entry) {
	if e.ahead {
		if q.taken == nil {
			q.taken = map[persistence.Seq]struct{}{}
		}
		q.taken[e.position.Seq] = struct{}{}
	}
}

// keep puts an arrival in the window.
func (q *queue) keep(l *lane, e entry) {
	l.window.push(e)
	l.bytes += int64(e.size)
}

// insert puts entries of one lane, which are in order, in their places in its window.
func (q *queue) insert(entries []entry) {
	if len(entries) == 0 {
		return
	}
	index, first := entries[0].lane, entries[0].position
	l := &q.lanes[index]
	l.window.merge(entries, entryBefore)
	for i := range entries {
		l.bytes += int64(entries[i].size)
		q.mayExpire = q.mayExpire || entries[i].message.Expiration > 0
	}
	for _, a := range q.attachments {
		if near := &a.cursors[index].near; first.Before(*near) {
			*near = first
		}
	}
}

// drop takes the entry at an index out of a window.
func (l *lane) drop(i int) {
	e := &l.window.slots[i].value
	l.bytes -= int64(e.size)
	e.message = nil
	l.window.remove(i)
}

// The windows of a queue without consumers are small, since its messages may wait for long.
const (
	activeWindow = 8 << 20
	idleWindow   = 256 << 10
)

func (q *queue) windowLimit() int64 {
	limit := int64(activeWindow)
	if len(q.attachments) == 0 {
		limit = idleWindow
	}
	if own := q.policy.Load().MemoryLimit; own > 0 {
		limit = min(limit, own)
	}
	return limit / int64(len(q.lanes))
}

// hasRoom reports whether a lane may keep one more waiting message in memory.
func (q *queue) hasRoom(l *lane) bool {
	return l.bytes < q.windowLimit() && !q.broker.memoryTight(q.charge)
}

// giveBack makes messages that were in flight wait again, in their old places.
func (q *queue) giveBack(entries []entry) {
	q.counts.InFlight -= int64(len(entries))
	if q.closed {
		q.discharge(entries)
		return
	}
	q.counts.Waiting += int64(len(entries))
	slices.SortFunc(entries, func(a, b entry) int {
		if a.lane != b.lane {
			return int(b.lane) - int(a.lane)
		}
		return a.position.Compare(b.position)
	})
	entries = slices.DeleteFunc(entries, func(e entry) bool { return q.hungry.first != nil && q.offerToHungry(&e) })
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].lane == entries[0].lane {
			n++
		}
		q.insert(entries[:n])
		entries = entries[n:]
	}
	q.seekAgain(&q.seeking)
}

func (q *queue) discharge(entries []entry) {
	for i := range entries {
		q.charge -= int64(entries[i].message.Size())
	}
}

// close discards what waits in memory. Messages in flight are forgotten as they come back.
func (q *queue) close() {
	q.mu.Lock()
	defer q.unlock()
	q.closed = true
	q.counts.Waiting = 0
	for i := range q.lanes {
		l := &q.lanes[i]
		for _, slot := range l.window.slots {
			if !slot.hole {
				q.charge -= int64(slot.value.message.Size())
			}
		}
		if l.spill != nil {
			l.spill.Clear()
		}
		*l = lane{}
	}
	for _, d := range q.dead {
		q.charge -= int64(d.message.Size())
	}
	q.dead = nil
}

// snapshot returns the queue's counts.
func (q *queue) snapshot() Counts {
	q.mu.Lock()
	defer q.mu.Unlock()
	counts := q.counts
	for i := range q.lanes {
		counts.Cached += int64(q.lanes[i].window.live)
		counts.CachedBytes += q.lanes[i].bytes
	}
	return counts
}
