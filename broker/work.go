package broker

import (
	"sync"
	"time"

	"baton/persistence"
	"baton/protocol/message"
)

// work is a set of changes that take effect together: one store batch, and then what follows from
// it in memory. A connection makes one of all that it read from its socket at once.
//
// The store calls back in the order in which it was given the batches, and messages enter their
// queues in that callback. So a queue's order is the store's, and nothing is delivered or confirmed
// before it is durable.
type work struct {
	broker *Broker
	// connection is nil in the broker's own work.
	connection *Connection
	batch      persistence.Batch
	arrivals   []arrival
	departures []departure
	// refills lists the consumers that gain room.
	refills []*Consumer
	replies []Output
	// taken lists the removed messages that their queues remember.
	taken []takenMessage
	// then, if set, is called last.
	then func(error)

	now int64
	// bytes is the size of the arrivals, which counts as memory until they are in their queues.
	bytes   int64
	entered bool
	// ordered is set if the work must wait for the store although it may change nothing there.
	ordered bool
	// storing is set if the connection waits for the store on account of this work.
	storing bool
	// applied is when the store was given a batch that it has to sync.
	applied time.Time
	finish  func(error)
}

// arrival is a message on its way to a destination, or to the scheduler if that is nil.
type arrival struct {
	destination *destination
	message     *message.Message
	// owed lists the durable subscriptions that take the message.
	owed []*queue
	// add is the index of the message in the batch, or -1.
	add int32
}

// departure is a message that leaves its queue for good.
type departure struct {
	entry
	queue   *queue
	outcome outcome
	// flown is set if the message was in flight; otherwise the queue has already counted it out.
	flown bool
}

// maxWork is how many messages the broker's own work removes in one batch.
const maxWork = 4096

type takenMessage struct {
	queue *queue
	seq   persistence.Seq
}

var works = sync.Pool{New: func() any { return &work{} }}

func (b *Broker) newWork(c *Connection) *work {
	w := works.Get().(*work)
	w.broker, w.connection = b, c
	if w.finish == nil {
		w.finish = w.complete
	}
	return w
}

func (w *work) recycle() {
	if cap(w.arrivals)+cap(w.departures) > 1<<15 {
		return
	}
	*w = work{
		batch:      persistence.Batch{Adds: emptied(w.batch.Adds), Removes: emptied(w.batch.Removes)},
		arrivals:   emptied(w.arrivals),
		departures: emptied(w.departures),
		refills:    emptied(w.refills),
		replies:    emptied(w.replies),
		finish:     w.finish,
	}
	works.Put(w)
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// clock returns the time in epoch milliseconds, read once for the whole work.
func (w *work) clock() int64 {
	if w.now == 0 {
		w.now = nowMillis()
	}
	return w.now
}

func (w *work) reply(token any, err error) {
	if token != nil || err != nil {
		w.replies = append(w.replies, Output{Token: token, Err: err})
	}
}

// hold keeps a destination from being removed until the work's messages are in it, and reports
// whether it still exists. A run of arrivals at one destination shares one hold.
func (w *work) hold(d *destination) bool {
	if n := len(w.arrivals); n > 0 && w.arrivals[n-1].destination == d {
		return true
	}
	if d.holds.Add(1); d.removed.Load() {
		d.holds.Add(-1)
		return false
	}
	return true
}

// add sends a message to a destination, which the message names.
func (w *work) add(d *destination, m *message.Message, audited bool) {
	for !w.hold(d) {
		if d = w.broker.ensure(d.name); d == nil {
			return
		}
	}
	a := arrival{destination: d, message: m, add: -1}
	var keys []persistence.SubscriptionKey
	if d.queue == nil {
		a.owed, keys = d.owed(m)
	}
	// Who is owed a prepared message is settled at its commit.
	if m.Persistent && (d.name.Kind == message.Queue || len(keys) > 0 ||
		w.batch.Phase == persistence.Prepare && d.name.Kind == message.Topic) {
		a.add = int32(len(w.batch.Adds))
		w.batch.Adds = append(w.batch.Adds,
			persistence.Add{Message: m, Subscriptions: keys, Prioritized: d.prioritized, Audited: audited})
	}
	w.arrivals = append(w.arrivals, a)
	w.bytes += int64(m.Size())
}

// settle ends the flight of a message that a consumer no longer holds.
func (w *work) settle(c *Consumer, f flight, outcome outcome) {
	w.refill(c)
	c.acknowledged++
	if !c.Info.Browser {
		w.depart(departure{f.entry, f.queue, outcome, true})
	}
}

func (w *work) refill(c *Consumer) {
	if n := len(w.refills); n == 0 || w.refills[n-1] != c {
		w.refills = append(w.refills, c)
	}
}

func (w *work) depart(d departure) {
	w.departures = append(w.departures, d)
	if d.stored() {
		w.batch.Removes = append(w.batch.Removes, persistence.Remove{
			Destination:  d.queue.cursor.Destination,
			Subscription: d.queue.cursor.Subscription,
			Seq:          d.position.Seq,
			ID:           d.message.ID,
		})
	}
	if d.ahead {
		w.taken = append(w.taken, takenMessage{d.queue, d.position.Seq})
	}
}

// enter counts a work as under way on its connection. The caller holds c.mu.
func (c *Connection) enter(w *work) {
	w.entered = true
	if len(w.replies) > 0 && c.unsynced {
		w.ordered, c.unsynced = true, false
	}
	w.batch.Lazy = w.lazy()
	c.unsynced = c.unsynced || w.batch.Lazy && len(w.batch.Removes) > 0
	// Messages and answers keep their order, whether or not they are stored.
	inOrder := len(w.arrivals) > 0 || len(w.replies) > 0 || w.then != nil
	if w.storing = w.ordered || !w.batch.Empty() || inOrder && c.storing > 0; w.storing {
		c.storing++
		c.storingBytes += w.bytes
	}
}

func (w *work) lazy() bool {
	b := &w.batch
	return !w.ordered && len(w.replies) == 0 && b.Phase == persistence.Immediate &&
		len(b.Adds)+len(b.Drop)+len(b.Subscribe)+len(b.Unsubscribe) == 0
}

// submit hands the work over; it must not be used again. No lock may be held.
func (w *work) submit() {
	b, c := w.broker, w.connection
	if c == nil {
		w.batch.Lazy = w.lazy()
		w.storing = w.ordered || !w.batch.Empty()
	} else if !w.entered {
		c.mu.Lock()
		c.enter(w)
		c.mu.Unlock()
	}
	w.countDepartures()
	for _, consumer := range w.refills {
		consumer.connection.refill(consumer)
	}
	if !w.storing {
		w.complete(nil)
		return
	}
	b.memory.Add(w.bytes)
	if !w.batch.Lazy && !w.batch.Empty() {
		w.applied = time.Now()
	}
	b.store.Apply(&w.batch, w.finish)
}

// await submits the work and waits until it is complete.
func (w *work) await() error {
	done := make(chan error, 1)
	w.then = func(err error) { done <- err }
	w.submit()
	return <-done
}

func (w *work) countDepartures() {
	for rest := w.departures; len(rest) > 0; {
		q, n := rest[0].queue, 0
		q.mu.Lock()
		for ; n < len(rest) && rest[n].queue == q; n++ {
			d := &rest[n]
			q.charge -= int64(d.message.Size())
			if d.flown {
				q.counts.InFlight--
				q.counts.depart(d.outcome, w.clock()-d.message.BrokerInTime)
			}
		}
		q.unlock()
		if policy := q.policy.Load(); policy.Advise.Consumed {
			for _, d := range rest[:n] {
				if d.outcome == consumed {
					w.broker.adviseMessage("MessageConsumed.", policy, d.message)
				}
			}
		}
		rest = rest[n:]
	}
}

func (w *work) complete(err error) {
	b, c := w.broker, w.connection
	if err != nil {
		// Whether the batch was kept is unknown, so clients get no answer, and resend to the next master.
		b.fail(err)
		w.replies = w.replies[:0]
	}
	if w.storing {
		b.memory.Add(-w.bytes)
	}
	if !w.applied.IsZero() {
		b.syncs.observe(time.Since(w.applied))
	}
	w.arrive(err == nil)
	for _, t := range w.taken {
		t.queue.forget(t.seq)
	}
	if c != nil && (w.storing || len(w.replies) > 0) {
		c.mu.Lock()
		c.outputs = append(c.outputs, w.replies...)
		if w.storing {
			c.storing--
			c.storingBytes -= w.bytes
			c.changed.Broadcast()
		}
		c.unlock()
	}
	if w.then != nil {
		w.then(err)
	}
	w.recycle()
}

// arrive lets go of the destinations, after putting the messages in them if deliver is set.
func (w *work) arrive(deliver bool) {
	for rest := w.arrivals; len(rest) > 0; {
		d, n := rest[0].destination, 1
		for n < len(rest) && rest[n].destination == d {
			n++
		}
		switch {
		case !deliver:
		case d == nil:
			w.broker.scheduler.arrive(rest[:n], w.batch.Adds)
		default:
			d.pace(w.connection, w.broker.enqueue(d, rest[:n], w.batch.Adds))
		}
		if d != nil {
			d.holds.Add(-1)
		}
		rest = rest[n:]
	}
}

func (a *arrival) seq(adds []persistence.Add) persistence.Seq {
	if a.add < 0 || adds == nil {
		return 0
	}
	return adds[a.add].Seq
}
