package broker

import (
	"slices"
	"time"

	"baton/broker/spill"
	"baton/persistence"
)

// A seeker's pages start small and grow while it takes all or nothing of them, so that a consumer
// with room for one message does not cost a large read each time.
const (
	minStride = 64
	maxStride = 2048
	pageBytes = 1 << 20
)

// tender is the part of a queue that waits for disks. One goroutine at a time does that work,
// outside the lock, and only while there is some.
type tender struct {
	tending bool
	// dead holds the messages that have left the backlog without a consumer, for burial.
	dead []corpse
	// spillDue asks for full spill blocks to be written, and spillAll for the others too.
	spillDue, spillAll bool
	// sweepDue asks for paged messages to be loaded although no consumer waits, to find expired ones.
	sweepDue  bool
	mayExpire bool
	nextSweep time.Time
	// rewindDue is set when a message group has closed.
	rewindDue bool
	// A read that began before a removal may still return the message, so while one is under way
	// removed messages stay in taken and are noted here.
	reading bool
	removed []persistence.Seq
}

// paged is a message read from the store or from a spill log.
type paged = spill.Item

func (q *queue) needsTending() bool {
	if q.closed {
		return false
	}
	return len(q.dead) > 0 || q.spillDue || q.rewindDue || q.seeking.first != nil || q.laneToLoad() >= 0
}

// laneToLoad returns a lane whose window should be filled ahead of need, or -1.
func (q *queue) laneToLoad() int {
	for i := len(q.lanes) - 1; i >= 0; i-- {
		l := &q.lanes[i]
		if l.paged() && (len(q.attachments) > 0 || q.sweepDue) &&
			l.bytes <= min(q.windowLimit()/2, pageBytes) && q.hasRoom(l) {
			return i
		}
	}
	q.sweepDue = false
	return -1
}

func (q *queue) tend() {
	q.mu.Lock()
	for q.needsTending() && q.broker.running() {
		switch {
		case q.rewindDue:
			q.rewindDue = false
			q.rewind()
		case len(q.dead) > 0:
			dead := q.dead
			q.dead = nil
			q.unlocked(func() { q.bury(dead) })
		case q.spillDue:
			q.writeSpill()
			fallthrough
		default:
			q.page()
		}
	}
	// A stopped broker starts no more work.
	q.tending = !q.broker.running()
	q.unlock()
}

// unlocked runs f without the queue's lock.
func (q *queue) unlocked(f func()) {
	q.unlock()
	f()
	q.mu.Lock()
}

func (q *queue) spillOut(l *lane, e *entry) {
	if l.spill == nil {
		l.spill = q.broker.spill.NewLog()
	}
	if l.spill.Append(e.position, e.message) {
		q.spillDue = true
	}
}

func (q *queue) writeSpill() {
	all := q.spillAll
	q.spillDue, q.spillAll = false, false
	for i := range q.lanes {
		if log := q.lanes[i].spill; log != nil {
			var more bool
			q.unlocked(func() {
				// The messages stay in memory, so the memory limit holds producers back.
				var err error
				if more, err = log.Write(all); err != nil {
					q.broker.warn("non-persistent messages stay in memory", "error", err)
				}
			})
			if more { // after the consumers have had a page
				q.spillDue, q.spillAll = true, q.spillAll || all
			}
		}
	}
}

// page reads one page for the seeker whose turn it is, or else to fill a window.
func (q *queue) page() {
	index, stride := q.laneToLoad(), maxStride
	var from position
	if a := q.seeking.first; a != nil {
		index, stride, from = int(a.lane), a.stride, a.cursors[a.lane].far
		a.stride = min(2*a.stride, maxStride)
		q.move(a, &q.seeking)
	}
	if index < 0 || q.closed {
		return
	}
	l := &q.lanes[index]
	if !l.loaded.Before(from) {
		from = l.loaded
	}
	span := q.span(index, from)
	var (
		items []paged
		to    position
		err   error
	)
	q.reading = true
	q.unlocked(func() { items, to, err = span.read(stride) })
	q.reading = false
	if err != nil {
		q.broker.fail(err)
	} else if !q.closed {
		q.seekAgain(&q.seeking)
		q.absorb(uint8(index), items, from, to)
		q.seekAgain(&q.seeking)
	}
	for _, seq := range q.removed {
		delete(q.taken, seq)
	}
	q.removed = nil
}

// absorb hands out the messages that wait between from and to. A page that starts at loaded moves
// into the window while that has room; the rest stays paged, but for what seekers take.
func (q *queue) absorb(index uint8, items []paged, from, to position) {
	l := &q.lanes[index]
	var seekers []*attachment
	for a := q.seeking.first; a != nil; a = a.next {
		if far := a.cursors[index].far; a.lane == index && (from == l.loaded || !far.Before(from)) {
			seekers = append(seekers, a)
		}
	}
	loading, kept, room := from == l.loaded, []entry(nil), q.windowLimit()-l.bytes
	for _, item := range items {
		if _, taken := q.taken[item.Position.Seq]; taken && item.Position.Offset == 0 {
			continue
		}
		e := q.admitPaged(item, index)
		e.ahead = !loading && e.stored()
		switch {
		case q.offerToSeekers(&seekers, &e):
			q.noteAhead(&e)
		case loading && room > 0 && !q.broker.memoryTight(q.charge-int64(e.size)):
			kept = append(kept, e)
			room -= int64(e.size)
		default:
			q.charge -= int64(e.size)
			if loading {
				loading, l.loaded = false, item.Position
			}
			if len(seekers) == 0 {
				q.insert(kept)
				return
			}
			continue
		}
		if !e.stored() {
			l.spill.Remove(item)
		}
	}
	if loading {
		l.loaded = to
	}
	for _, a := range seekers {
		if far := &a.cursors[index].far; far.Before(to) {
			*far = to
		}
	}
	q.insert(kept)
}

func (q *queue) admitPaged(item paged, lane uint8) entry {
	e := q.admit(item.Message, item.Position, lane)
	if e.stored() && e.position.Seq <= q.recovered && q.policy.Load().PersistRedelivered {
		e.redeliveries = 1
	}
	return e
}

// offerToSeekers reports whether a paged entry has left the backlog. Seekers take turns, and one
// that is full leaves the list.
func (q *queue) offerToSeekers(seekers *[]*attachment, e *entry) bool {
	if e.message.Expiration > 0 && e.message.Expired(nowMillis()) {
		q.kill(*e, expired)
		return true
	}
	for i := 0; i < len(*seekers); i++ {
		list := *seekers
		a := list[i]
		far := &a.cursors[e.lane].far
		if e.position.Before(*far) {
			continue
		}
		switch q.offer(a, e) {
		case gone:
			for ; i+1 < len(list) && list[i+1].consumer.priority == a.consumer.priority && !q.policy.Load().StrictOrder; i++ {
				list[i], list[i+1] = list[i+1], a
			}
			return true
		case full:
			*far, a.stride = e.position, max(a.stride/4, minStride)
			q.move(a, nil)
			*seekers = slices.Delete(list, i, i+1)
			i--
		}
	}
	return false
}

// forget ends the record of a taken message, which the store has removed.
func (q *queue) forget(seq persistence.Seq) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.reading {
		q.removed = append(q.removed, seq)
	} else {
		delete(q.taken, seq)
	}
}

// span is a stretch of one lane's paged messages, which can be read without the queue's lock.
type span struct {
	store    persistence.Store
	cursor   persistence.Cursor
	spill    *spill.Log
	from, to position
}

func (q *queue) span(index int, from position) span {
	l := &q.lanes[index]
	s := span{q.broker.store, q.cursor, l.spill, from, l.end}
	if s.cursor.Priority = index; len(q.lanes) == 1 {
		s.cursor.Priority = persistence.AnyPriority
	}
	return s
}

// read returns the span's first messages, stored and spilled, in order, and where the rest starts.
func (s span) read(count int) (items []paged, to position, err error) {
	limit := persistence.Limit{Messages: count, Bytes: pageBytes}
	to = s.to
	// A source that has more to give bounds the page, as its next message could come anywhere after.
	bound := func(last position, end bool) {
		if !end && last.Before(to) {
			to = last.Next()
		}
	}
	if s.cursor.After = s.from.Seq; s.from.Offset == 0 {
		s.cursor.After--
	}
	if !s.cursor.Destination.IsZero() && s.cursor.After < s.to.Seq {
		page, err := s.store.Read(s.cursor, limit)
		if err != nil {
			return nil, to, err
		}
		items = make([]paged, len(page.Messages))
		for i, stored := range page.Messages {
			items[i] = paged{Position: position{Seq: stored.Seq}, Message: stored.Message}
		}
		if len(items) > 0 {
			bound(items[len(items)-1].Position, page.End)
		}
	}
	if s.spill != nil {
		spilled, end, err := s.spill.Read(s.from, limit)
		if err != nil {
			return nil, to, err
		}
		if len(spilled) > 0 {
			bound(spilled[len(spilled)-1].Position, end)
			items = append(items, spilled...)
			slices.SortFunc(items, func(a, b paged) int { return a.Position.Compare(b.Position) })
		}
	}
	n, _ := slices.BinarySearchFunc(items, to, func(item paged, p position) int { return item.Position.Compare(p) })
	return items[:n], to, nil
}

// fetch reads one of the queue's stored messages. It returns a nil Message if that is gone.
func (q *queue) fetch(seq persistence.Seq) persistence.Stored {
	cursor := q.cursor
	cursor.Priority, cursor.After = persistence.AnyPriority, seq-1
	page, err := q.broker.store.Read(cursor, persistence.Limit{Messages: 1, Bytes: pageBytes})
	if err != nil {
		q.broker.fail(err)
	}
	if len(page.Messages) == 0 || page.Messages[0].Seq != seq {
		return persistence.Stored{}
	}
	return page.Messages[0]
}
