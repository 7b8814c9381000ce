package broker

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/selector"
)

// destination is a queue or a topic that exists.
type destination struct {
	// pausedUntil is the end of the pauses that pacing has given out.
	pausedUntil atomic.Int64

	name        message.Destination
	policy      atomic.Pointer[Policy]
	prioritized bool
	// queue is nil for a topic.
	queue *queue
	// owner is the connection that made a temporary destination.
	owner *Connection
	// path lists the brokers that a bridge has brought a temporary destination through.
	path []string

	// holds counts the works that bear messages for the destination; see work.hold.
	holds   atomic.Int64
	removed atomic.Bool
	// durables and virtual are replaced, never changed, under the broker's mu.
	durables atomic.Pointer[durableSet]
	virtual  atomic.Pointer[[]virtualTarget]

	// These are guarded by the broker's mu.
	consumers map[*Consumer]struct{}
	producers int
	declared  bool
	idleSince time.Time
	lastSeen  int64 // Enqueued at the last check for idleness

	// mu gives a topic's subscribers one order of messages, and guards the rest.
	mu          sync.Mutex
	subscribers []*queue
	bySelector  selector.Index[*queue]
	history     history
	// payer has been charged for the destination and its retained message; nil once it is removed.
	payer   *account
	charged int64
	// counts has a topic's Enqueued, and what its past subscribers did.
	counts Counts
}

// durableSet is the durable subscriptions of one topic.
type durableSet struct {
	queues []*queue
	keys   []persistence.SubscriptionKey
	// choosy is set if any of them may turn a message down.
	choosy bool
	// bySelector is made when a message needs it, and not for each of a run of new subscriptions.
	bySelector func() *selector.Index[*queue]
}

func (d *destination) durableQueues() []*queue {
	if set := d.durables.Load(); set != nil {
		return set.queues
	}
	return nil
}

func (d *destination) setDurables(queues []*queue) {
	set := &durableSet{queues: queues}
	for _, q := range queues {
		set.keys = append(set.keys, q.cursor.Subscription)
		set.choosy = set.choosy || q.durable.selector != nil || q.durable.noLocal
	}
	set.bySelector = sync.OnceValue(func() *selector.Index[*queue] {
		index := &selector.Index[*queue]{}
		for _, q := range queues {
			index.Add(q.durable.selector, q)
		}
		return index
	})
	d.durables.Store(set)
}

// owed returns the durable subscriptions that take a message.
func (d *destination) owed(m *message.Message) (queues []*queue, keys []persistence.SubscriptionKey) {
	set := d.durables.Load()
	if set == nil {
		return nil, nil
	}
	if !set.choosy {
		return set.queues, set.keys
	}
	consider := func(q *queue) {
		if q.durable.wants(m) {
			queues, keys = append(queues, q), append(keys, q.cursor.Subscription)
		}
	}
	for _, q := range set.bySelector().Rest() {
		consider(q)
	}
	for q := range set.bySelector().Candidates(m) {
		consider(q)
	}
	return queues, keys
}

// queues returns the destination's queue, or those of its subscriptions.
func (d *destination) queues() []*queue {
	if d.queue != nil {
		return []*queue{d.queue}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Concat(d.subscribers, d.durableQueues())
}

// enqueue puts a run of arrivals in a destination.
func (b *Broker) enqueue(d *destination, run []arrival, adds []persistence.Add) (lag time.Duration) {
	policy, unattended := d.policy.Load(), false
	if q := d.queue; q != nil {
		lag = q.take(run, adds)
		unattended = policy.Advise.NoConsumers && q.unattended()
	} else {
		unattended, lag = d.publish(run, adds)
	}
	if policy.Advise.Delivered || policy.Advise.NoConsumers && unattended {
		b.adviseArrivals(d, run, unattended)
	}
	return lag
}

// publish hands messages to a topic's subscriptions, and reports whether it has none.
func (d *destination) publish(run []arrival, adds []persistence.Add) (unattended bool, lag time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	policy, retained := d.policy.Load(), d.history.retained
	for i := range run {
		d.counts.Enqueued++
		d.counts.EnqueuedBytes += int64(run[i].message.Size())
		d.history.record(run[i].message, &policy.Recovery)
	}
	if d.history.retained != retained {
		d.recharge(d.payer)
	}
	for _, q := range d.bySelector.Rest() {
		lag += q.take(run, nil)
	}
	for i := range run {
		for q := range d.bySelector.Candidates(run[i].message) {
			lag += q.take(run[i:i+1], nil)
		}
	}
	for len(run) > 0 {
		// Messages that are owed to the same subscriptions share the list.
		owed, n := run[0].owed, 1
		for n < len(run) && len(run[n].owed) == len(owed) && (len(owed) == 0 || &run[n].owed[0] == &owed[0]) {
			n++
		}
		for _, q := range owed {
			lag += q.take(run[:n], adds)
		}
		run = run[n:]
	}
	return len(d.subscribers)+len(d.durableQueues()) == 0, lag
}

// take adds a run of arrivals, which are stored for this queue unless adds is nil.
func (q *queue) take(run []arrival, adds []persistence.Add) (lag time.Duration) {
	q.mu.Lock()
	defer q.unlock()
	for i := range run {
		q.arrive(run[i].message, run[i].seq(adds))
	}
	return q.lag(run)
}

func (q *queue) unattended() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.attachments) == 0
}

// post gives a queue one unstored message of its own.
func (q *queue) post(m *message.Message) {
	q.mu.Lock()
	defer q.unlock()
	q.arrive(m, 0)
}

// history is what a topic replays to a retroactive subscriber.
type history struct {
	retained *message.Message
	recent   []*message.Message
	bytes    int64
}

func (h *history) record(m *message.Message, policy *RecoveryPolicy) {
	if asksToRetain(m) {
		if h.retained = nil; !emptyBody(m) {
			h.retained = m.Clone()
			h.retained.Properties = m.Properties.Without("ActiveMQ.Retain").With("ActiveMQ.Retained", true)
		}
	} else if *policy != (RecoveryPolicy{}) {
		h.recent = append(h.recent, m)
		h.bytes += int64(m.Size())
		h.prune(policy, m.BrokerInTime)
	}
}

func (h *history) prune(policy *RecoveryPolicy, now int64) {
	for len(h.recent) > 0 && (policy.Count > 0 && len(h.recent) > policy.Count ||
		policy.Bytes > 0 && h.bytes > policy.Bytes ||
		policy.Age > 0 && now-h.recent[0].BrokerInTime > policy.Age.Milliseconds()) {
		h.bytes -= int64(h.recent[0].Size())
		h.recent[0], h.recent = nil, h.recent[1:]
	}
}

// replay returns the history for a new subscriber. The caller holds d.mu.
func (d *destination) replay(c *Consumer) []*message.Message {
	policy := d.policy.Load()
	if !c.Info.Retroactive && !policy.AlwaysRetroactive {
		return nil
	}
	d.history.prune(&policy.Recovery, nowMillis())
	if d.history.retained == nil {
		return d.history.recent
	}
	return append([]*message.Message{d.history.retained}, d.history.recent...)
}

func asksToRetain(m *message.Message) bool {
	return len(m.Properties) > 0 && isTrue(m.Properties, "ActiveMQ.Retain")
}

// emptyBody reports whether a message has no content; a text of no characters still has a length.
func emptyBody(m *message.Message) bool {
	return len(m.Body) == 0 || m.Kind == message.Text && len(m.Body) == 4
}

func isTrue(properties message.Properties, name string) bool {
	value, _ := properties.Get(name)
	return value == true || value == "true"
}
