package broker

import (
	"iter"
	"maps"
	"slices"
)

// browse lists queues to a browser at its pace, and then marks the end.
func (c *Connection) browse(consumer *Consumer, targets []*destination) {
	for _, d := range targets {
		for e := range d.queue.scan() {
			if e.message.Expired(nowMillis()) || !consumer.wants(e.message, e.redeliveries) {
				continue
			}
			if !c.show(consumer, d.queue, &e) {
				return
			}
		}
	}
	c.mu.Lock()
	defer c.unlock()
	consumer.searches.Add(-1)
	if !consumer.closed && c.broker.running() {
		consumer.endPull()
		c.outputs = append(c.outputs, Output{Consumer: consumer})
	}
}

// show delivers one message to a browser, and reports false if that has closed.
func (c *Connection) show(consumer *Consumer, q *queue, e *entry) bool {
	for {
		c.mu.Lock()
		closed, room := consumer.closed, c.hasRoom(consumer)
		if room {
			c.deliver(consumer, q, e, false)
		}
		c.unlock()
		if closed || room {
			return room
		}
		select {
		case <-consumer.room:
		case <-c.broker.stopped:
			return false
		}
	}
}

// scan yields the messages that a queue holds as it starts, waiting or in flight, in the order of
// delivery. It holds no lock meanwhile, so it may yield some that have been consumed since.
func (q *queue) scan() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		q.mu.Lock()
		resident, taken := q.resident(), maps.Clone(q.taken)
		spans := make([]span, len(q.lanes))
		for i := range spans {
			spans[i] = q.span(i, q.lanes[i].loaded)
		}
		q.unlock()
		for i, s := range slices.Backward(spans) {
			held := resident[i]
			slices.SortFunc(held, func(a, b entry) int { return a.position.Compare(b.position) })
			// catchUp yields the entries in memory that come before a position.
			catchUp := func(p position) bool {
				for ; len(held) > 0 && held[0].position.Before(p); held = held[1:] {
					if !yield(held[0]) {
						return false
					}
				}
				return true
			}
			for catchUp(s.from) && s.from.Before(s.to) {
				items, next, err := s.read(maxStride)
				if err != nil {
					q.broker.fail(err)
					return
				}
				for _, item := range items {
					e := entry{message: item.Message, position: item.Position, size: int32(item.Message.Size()), lane: uint8(i)}
					if _, inMemory := taken[e.position.Seq]; inMemory && e.stored() {
						continue
					}
					if !catchUp(e.position) || !yield(e) {
						return
					}
				}
				s.from = next
			}
			if len(held) > 0 {
				return
			}
		}
	}
}

// resident returns the queue's entries in memory, by lane.
func (q *queue) resident() [][]entry {
	lanes := make([][]entry, len(q.lanes))
	for _, a := range q.attachments {
		q.lockConnection(a)
		for _, slot := range a.consumer.flights.slots {
			if f := slot.value; !slot.hole && f.queue == q && f.state != enlisted {
				lanes[f.lane] = append(lanes[f.lane], f.entry)
			}
		}
	}
	for i := range q.lanes {
		for _, slot := range q.lanes[i].window.slots {
			if !slot.hole {
				lanes[i] = append(lanes[i], slot.value)
			}
		}
	}
	return lanes
}
