package broker

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// queueModel follows a queue through random operations. Its windows hold a few messages only, so
// that nearly everything pages, spills and is sought on disk.
type queueModel struct {
	rig
	producer    *peer
	prioritized bool
	sent        int
	waiting     map[int]*modelMessage
	consumers   []*modelConsumer
	owners      map[string]*modelConsumer
}

type modelMessage struct {
	number, colour, priority int
	group                    string
	deliveries               int32
}

type modelConsumer struct {
	*inbox
	colour   int // 0 takes all
	prefetch int
	held     []Output
	messages map[uint64]*modelMessage
}

func (c *modelConsumer) selects(m *modelMessage) bool { return c.colour == 0 || c.colour == m.colour }

func (q *queueModel) mayTake(c *modelConsumer, m *modelMessage) bool {
	return c.selects(m) && (m.group == "" || q.owners[m.group] == nil || q.owners[m.group] == c)
}

func (q *queueModel) before(a, b *modelMessage) bool {
	if q.prioritized && a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.number < b.number
}

func (q *queueModel) send(t *rapid.T) {
	for range rapid.IntRange(1, 40).Draw(t, "count") {
		q.sent++
		mm := &modelMessage{
			number:   q.sent,
			colour:   rapid.SampledFrom([]int{1, 1, 1, 1, 2, 3}).Draw(t, "colour"),
			priority: rapid.SampledFrom([]int{0, 4, 4, 9}).Draw(t, "priority"),
			group:    rapid.SampledFrom([]string{"", "", "", "a", "b"}).Draw(t, "group"),
		}
		padding := rapid.SampledFrom([]int{0, 0, 0, 0, 0, 0, 20_000, 70_000}).Draw(t, "padding")
		m := q.producer.message(orders, strconv.Itoa(q.sent)+strings.Repeat(" ", padding), "colour", int32(mm.colour), "length", int32(padding))
		m.Persistent, m.Priority, m.GroupID = rapid.Bool().Draw(t, "persistent"), uint8(mm.priority), mm.group
		q.waiting[q.sent] = mm
		q.producer.Send(m, nil, nil)
	}
	q.producer.Drain()
	q.observe(t, false)
}

func (q *queueModel) subscribe(t *rapid.T) {
	if len(q.consumers) == 4 {
		t.Skip("enough consumers")
	}
	c := &modelConsumer{
		colour:   rapid.IntRange(0, 3).Draw(t, "colour"),
		prefetch: rapid.SampledFrom([]int{1, 2, 7, 100}).Draw(t, "prefetch"),
		messages: map[uint64]*modelMessage{},
	}
	selector := ""
	if c.colour > 0 {
		selector = fmt.Sprint("colour = ", c.colour)
	}
	c.inbox = q.connect().subscribe(orders, prefetch(c.prefetch), selecting(selector))
	q.consumers = append(q.consumers, c)
	q.observe(t, true)
}

func (q *queueModel) pick(t *rapid.T) *modelConsumer {
	if len(q.consumers) == 0 {
		t.Skip("no consumer")
	}
	return q.consumers[rapid.IntRange(0, len(q.consumers)-1).Draw(t, "consumer")]
}

func (q *queueModel) acknowledge(t *rapid.T) {
	c := q.pick(t)
	if len(c.held) == 0 {
		t.Skip("nothing held")
	}
	last := rapid.IntRange(0, len(c.held)-1).Draw(t, "index")
	ack, first := Ack{Tag: c.held[last].Tag, Cumulative: rapid.Bool().Draw(t, "cumulative")}, last
	if rapid.Bool().Draw(t, "by id") {
		ack.Tag, ack.Last = 0, c.held[last].Message.ID
	}
	if ack.Cumulative {
		first = 0
	}
	must(t, c.tryAck(ack, nil))
	c.held = slices.Delete(c.held, first, last+1)
	q.observe(t, true)
}

func (q *queueModel) unsubscribe(t *rapid.T) {
	c := q.pick(t)
	c.peer.hangUp()
	for _, o := range c.held {
		q.waiting[c.messages[o.Tag].number] = c.messages[o.Tag]
	}
	q.consumers = slices.DeleteFunc(q.consumers, func(other *modelConsumer) bool { return other == c })
	maps.DeleteFunc(q.owners, func(_ string, owner *modelConsumer) bool { return owner == c })
	q.observe(t, true)
}

func number(t *rapid.T, o Output) int {
	text := strings.TrimRight(string(o.Message.Body), " ")
	n, err := strconv.Atoi(text)
	if err != nil || int32(len(o.Message.Body)-len(text)) != property(o, "length") {
		t.Fatalf("a body of %d bytes is not what was sent", len(o.Message.Body))
	}
	return n
}

func (q *queueModel) browse(t *rapid.T) {
	all := slices.Collect(maps.Values(q.waiting))
	for _, c := range q.consumers {
		for _, o := range c.held {
			all = append(all, c.messages[o.Tag])
		}
	}
	slices.SortFunc(all, func(a, b *modelMessage) int {
		if q.before(a, b) {
			return -1
		}
		return 1
	})
	box := q.producer.subscribe(orders, browsing, prefetch(5000))
	outputs := box.take(len(all) + 1)
	box.close()
	for i, m := range all {
		if outputs[i].Message == nil || number(t, outputs[i]) != m.number {
			t.Fatalf("the browser's message %d is not number %d", i, m.number)
		}
	}
	if outputs[len(all)].Message != nil {
		t.Fatalf("the browser lists more than %d messages", len(all))
	}
}

// observe checks the deliveries that the last operation caused. If all candidates were there from
// its start, it also checks that none was passed over for a later one.
func (q *queueModel) observe(t *rapid.T, inOrder bool) {
	q.settle()
	taken := map[*modelConsumer][]*modelMessage{}
	for _, c := range q.consumers {
		for _, o := range c.drain() {
			m := q.waiting[number(t, o)]
			if m == nil || !q.mayTake(c, m) || o.Redeliveries != m.deliveries || o.GroupFirst != (m.group != "" && q.owners[m.group] == nil) {
				t.Fatalf("a wrong delivery of message %d, %+v: %d redeliveries, first of group %v", number(t, o), m, o.Redeliveries, o.GroupFirst)
			}
			delete(q.waiting, m.number)
			if m.deliveries++; m.group != "" {
				q.owners[m.group] = c
			}
			c.held, c.messages[o.Tag] = append(c.held, o), m
			taken[c] = append(taken[c], m)
		}
	}
	for _, c := range q.consumers {
		if len(c.held) > c.prefetch {
			t.Fatalf("%d messages are in flight with a prefetch of %d", len(c.held), c.prefetch)
		}
		// A message that comes again may go ahead of older ones of its priority.
		overtook := func(first, later *modelMessage) bool {
			again := first.deliveries > 1 && (!q.prioritized || first.priority == later.priority)
			return q.before(later, first) && !again && (inOrder || !q.prioritized)
		}
		for i, m := range taken[c] {
			if i > 0 && overtook(taken[c][i-1], m) {
				t.Fatalf("message %d came after %d", m.number, taken[c][i-1].number)
			}
		}
		for _, m := range q.waiting {
			if q.mayTake(c, m) && len(c.held) < c.prefetch {
				t.Fatalf("message %+v waits while a consumer has room for it", m)
			}
			if n := len(taken[c]); n > 0 && q.mayTake(c, m) && overtook(taken[c][n-1], m) {
				t.Fatalf("message %+v was passed over for %+v", m, taken[c][n-1])
			}
		}
	}
	if counts := q.counts(orders); counts.Waiting != int64(len(q.waiting)) {
		t.Fatalf("the queue counts %d waiting messages, not %d", counts.Waiting, len(q.waiting))
	}
}

func TestQueueFollowsModel(t *testing.T) {
	directory := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		q := &queueModel{prioritized: rapid.Bool().Draw(t, "prioritized"), waiting: map[int]*modelMessage{}, owners: map[string]*modelConsumer{}}
		window := rapid.SampledFrom([]int64{10, 4000, 30_000, 0}).Draw(t, "window")
		q.rig = start(t, func(o *Options) { o.TempDirectory = directory },
			withPolicy(func(p *Policy) { p.Prioritized, p.MemoryLimit = q.prioritized, window }))
		q.producer = q.connect()
		t.Repeat(map[string]func(*rapid.T){
			"send": q.send, "subscribe": q.subscribe, "acknowledge": q.acknowledge, "acknowledge again": q.acknowledge,
			"unsubscribe": q.unsubscribe, "browse": q.browse,
		})

		left := len(q.waiting)
		for _, c := range q.consumers {
			left += len(c.held)
			c.peer.stop(c.consumer)
		}
		for _, c := range q.consumers {
			c.peer.hangUp()
		}
		last := q.producer.subscribe(orders, prefetch(left))
		last.ack(last.take(left)...)
		q.settle()
		if usage, counts := q.Usage(), q.counts(orders); usage.Memory != 0 || usage.Temp != 0 || counts.Size() != 0 || len(q.find(orders).queue.taken) > 0 {
			t.Fatalf("a drained queue still has %+v and %+v", usage, counts)
		}
	})
}
