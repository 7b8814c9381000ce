package broker

import (
	"math"
	"slices"
	"sync/atomic"
	"time"
)

// Dispatch keeps one invariant: no waiting message is acceptable to a hungry consumer. So an arrival
// is offered to the hungry consumers only, and a consumer that gains room seeks through the backlog
// by itself, from where it left off. Neither costs more with the number of other consumers, and a
// selector or a message group sees the whole queue, paged or not.

// attachment is one consumer's place at one queue. It is in one of three states: in the queue's
// hungry list, with room and nothing to take; in its seeking list, with room and waiting for a page;
// or in neither, until the consumer has room again. Its fields are guarded by the queue's mu.
type attachment struct {
	consumer *Consumer
	queue    *queue
	cursors  []cursor
	// lane is the lane whose page a seeker waits for, and stride the size of that page.
	lane   uint8
	stride int
	groups int
	// starved is set while the attachment is on its consumer's list; it is guarded by the connection.
	starved  bool
	detached bool

	list           *attachmentList
	previous, next *attachment
}

// cursor says how far a consumer has looked in one lane. Nothing that waits before near in the
// window, or before far among the paged messages, is acceptable to it.
type cursor struct{ near, far position }

// attachmentList is ordered by consumer priority, and then by turn.
type attachmentList struct{ first, last *attachment }

// dispatcher is the part of a queue that chooses consumers.
type dispatcher struct {
	attachments []*attachment
	hungry      attachmentList
	seeking     attachmentList
	exclusive   *attachment
	groups      groupTable
	// localConsumers leaves out those of bridges.
	localConsumers int
	// bridged is set once the queue has had a bridge's consumer.
	bridged atomic.Bool
	// detoured is set once a bridge's consumer has left a message to one with a better route.
	detoured bool
	// paused stops dispatch at an operator's wish, and gated until enough consumers have come.
	paused atomic.Bool
	gated  bool
	// connection is the one that the queue has locked, to deliver a run of messages to it.
	connection *Connection
}

// move takes an attachment out of its list and puts it last among its equals in another, if any.
func (q *queue) move(a *attachment, to *attachmentList) {
	if from := a.list; from != nil {
		*from.link(a.previous, true), *from.link(a.next, false) = a.next, a.previous
		if from == &q.seeking {
			a.consumer.searches.Add(-1)
		}
	}
	if a.list = to; to == nil {
		return
	}
	if to == &q.seeking {
		a.consumer.searches.Add(1)
	}
	a.previous, a.next = to.last, nil
	for a.previous != nil && a.previous.consumer.priority < a.consumer.priority {
		a.previous, a.next = a.previous.previous, a.previous
	}
	*to.link(a.previous, true), *to.link(a.next, false) = a, a
}

// link returns the forward or backward pointer of a member, or the list's own for nil.
func (l *attachmentList) link(a *attachment, forward bool) **attachment {
	switch {
	case a == nil && forward:
		return &l.first
	case a == nil:
		return &l.last
	case forward:
		return &a.next
	}
	return &a.previous
}

// attach adds a consumer, which takes nothing until seek is called.
func (q *queue) attach(c *Consumer) *attachment {
	a := &attachment{consumer: c, queue: q, cursors: make([]cursor, len(q.lanes)), stride: minStride}
	q.mu.Lock()
	defer q.unlock()
	policy := q.policy.Load()
	if len(q.attachments) == 0 && q.durable == nil && q.subscriber == nil && c.extracts == nil {
		q.closeGate(policy)
	}
	q.attachments = append(q.attachments, a)
	if !c.Info.NetworkSubscription {
		q.localConsumers++
	} else {
		q.bridged.Store(true)
	}
	rewind := q.gated && policy.ConsumersBeforeDispatch > 0 && len(q.attachments) >= policy.ConsumersBeforeDispatch
	q.gated = q.gated && !rewind
	if c.exclusive(policy) && (q.exclusive == nil || c.priority > q.exclusive.consumer.priority || c.priority == math.MaxInt8) {
		q.exclusive, rewind = a, true
	}
	if rewind {
		q.rewind()
	}
	return a
}

// closeGate holds dispatch back as the first consumer comes, if the policy says so.
func (q *queue) closeGate(policy *Policy) {
	wait := policy.TimeBeforeDispatch
	if wait == 0 && policy.ConsumersBeforeDispatch > 0 {
		wait = time.Second
	}
	if q.gated = wait > 0; q.gated {
		time.AfterFunc(wait, func() {
			q.mu.Lock()
			defer q.unlock()
			q.gated = false
			q.rewind()
		})
	}
}

// detach removes a consumer and takes back the messages that it had in flight.
func (q *queue) detach(a *attachment, returned []entry) {
	q.mu.Lock()
	defer q.unlock()
	a.detached = true
	q.move(a, nil)
	q.attachments = slices.DeleteFunc(q.attachments, func(other *attachment) bool { return other == a })
	policy := q.policy.Load()
	rewind := a.groups > 0
	if rewind {
		q.groups.release(a)
	}
	if !a.consumer.Info.NetworkSubscription {
		q.localConsumers--
		rewind = rewind || q.localConsumers == 0 && policy.ReplayWhenNoConsumers
	} else if q.detoured {
		rewind, q.detoured = true, false
	}
	if q.exclusive == a {
		q.exclusive, rewind = nil, true
		for _, other := range q.attachments {
			if other.consumer.exclusive(policy) && (q.exclusive == nil || other.consumer.priority > q.exclusive.consumer.priority) {
				q.exclusive = other
			}
		}
	}
	if rewind {
		// What the others passed over comes first, so none may take a returned message out of turn.
		q.park()
	}
	q.giveBack(returned)
	if rewind {
		q.rewind()
	}
}

func (q *queue) park() {
	for _, a := range q.attachments {
		q.move(a, nil)
	}
}

// rewind makes every consumer look at the whole queue again, after a change in who may take what.
func (q *queue) rewind() {
	q.park()
	byPriority := slices.Clone(q.attachments)
	slices.SortStableFunc(byPriority, func(a, b *attachment) int { return int(b.consumer.priority) - int(a.consumer.priority) })
	for _, a := range byPriority {
		clear(a.cursors)
	}
	for _, a := range byPriority {
		q.seek(a)
	}
}

// seekAgain lets the members of a list look for messages, in their order.
func (q *queue) seekAgain(list *attachmentList) {
	var members []*attachment
	for a := list.first; a != nil; a = a.next {
		members = append(members, a)
	}
	for _, a := range members {
		q.seek(a)
	}
}

// seek gives a consumer what it can take from the windows, highest priority first. It stops at a
// lane with paged messages that the consumer has not seen, so that nothing overtakes them.
func (q *queue) seek(a *attachment) {
	q.move(a, nil)
	barred := q.paused.Load() || q.gated || q.exclusive != nil && q.exclusive != a
	if a.detached || q.closed || barred && a.consumer.extracts == nil {
		return
	}
	for index := len(q.lanes) - 1; index >= 0; index-- {
		l, at := &q.lanes[index], &a.cursors[index]
		if l.window.live > 0 && !q.seekWindow(a, l, at) {
			return
		}
		if l.paged() && at.far.Before(l.end) {
			if q.lockConnection(a).reserve(a) {
				a.lane = uint8(index)
				q.move(a, &q.seeking)
			}
			return
		}
	}
	q.move(a, &q.hungry)
}

// seekWindow reports whether the consumer has seen the whole window without filling up.
func (q *queue) seekWindow(a *attachment, l *lane, at *cursor) bool {
	defer l.window.tidy()
	for i := l.window.search(func(e *entry) bool { return e.position.Before(at.near) }); i < len(l.window.slots); i++ {
		slot := &l.window.slots[i]
		if slot.hole {
			continue
		}
		at.near = slot.value.position
		switch q.offer(a, &slot.value) {
		case full:
			return false
		case gone:
			l.drop(i)
		}
		at.near = at.near.Next()
	}
	return true
}

// offerToHungry reports whether the entry has left the backlog.
func (q *queue) offerToHungry(e *entry) bool {
	for a, next := q.hungry.first, (*attachment)(nil); a != nil; a = next {
		next = a.next
		switch q.offer(a, e) {
		case gone:
			q.endTurn(a)
			return true
		case full:
			// It has seen all that was there before this entry.
			for i := range a.cursors {
				a.cursors[i].far = q.lanes[i].end
			}
			q.move(a, nil)
		}
	}
	return false
}

// endTurn sends a consumer that has taken a message behind its equals.
func (q *queue) endTurn(a *attachment) {
	if a.next != nil && !q.policy.Load().StrictOrder {
		q.move(a, a.list)
	}
}

type verdict uint8

const (
	// unwanted leaves the entry for other consumers.
	unwanted verdict = iota
	// full means that the consumer would take the entry, and will seek when it has room.
	full
	// gone means that the entry has been delivered or has died.
	gone
)

// offer is the one place where a waiting message meets a consumer.
func (q *queue) offer(a *attachment, e *entry) verdict {
	m, c := e.message, a.consumer
	if m.Expiration > 0 && m.Expired(nowMillis()) {
		q.kill(*e, expired)
		return gone
	}
	if c.choosy && q.subscriber == nil && !q.accepts(c, e) {
		if q.durable == nil {
			return unwanted
		}
		q.kill(*e, removed)
		return gone
	}
	grouped := m.GroupID != "" && q.durable == nil && q.subscriber == nil && c.extracts == nil
	var owner *group
	if grouped {
		if owner = q.groups.find(m.GroupID); owner != nil && owner.attachment != a {
			owner.passedOver = true
			return unwanted
		}
	}
	conn := q.lockConnection(a)
	if c.bridge != nil && c.outruns(m) {
		c.outrun = true
	}
	if !conn.reserve(a) {
		return full
	}
	conn.deliver(c, q, e, grouped && owner == nil && m.GroupSequence >= 0)
	q.counts.Waiting--
	q.counts.InFlight++
	if c.extracts == nil {
		q.counts.Dispatched++
	}
	if grouped && q.groups.note(m, a, owner) {
		q.rewindDue = true
	}
	return gone
}

func (q *queue) accepts(c *Consumer, e *entry) bool {
	if q.durable != nil {
		return c.mayForward(e.message)
	}
	if c.extracts != nil && !c.extracts(*e) {
		return false
	}
	if c.bridge != nil {
		return q.forwards(c, e)
	}
	return c.wants(e.message, e.redeliveries)
}

// lockConnection locks a consumer's connection and keeps it locked for the deliveries that follow.
func (q *queue) lockConnection(a *attachment) *Connection {
	if conn := a.consumer.connection; q.connection != conn {
		q.releaseConnection()
		conn.mu.Lock()
		q.connection = conn
	}
	return q.connection
}

func (q *queue) releaseConnection() {
	if q.connection != nil {
		q.connection.unlock()
		q.connection = nil
	}
}

// trim discards the oldest messages of a topic consumer that has fallen behind its policy's limit.
func (q *queue) trim() {
	c := q.subscriber
	if c.pendingLimit < 0 || q.counts.Waiting <= c.pendingLimit || len(q.attachments) == 0 {
		return
	}
	// Messages that wait only for the socket count against the prefetch, as in ActiveMQ.
	q.lockConnection(q.attachments[0])
	limit := c.pendingLimit + int64(max(c.prefetch-c.active, 0))
	for i := range q.lanes {
		l := &q.lanes[i]
		for q.counts.Waiting > limit && l.window.live > 0 {
			q.kill(l.window.slots[l.window.head].value, discarded)
			l.drop(l.window.head)
		}
		l.window.tidy()
	}
}

func nowMillis() int64 { return time.Now().UnixMilli() }
