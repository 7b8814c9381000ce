package broker

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"baton/broker/auth"
	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/openwire"
	"baton/protocol/selector"
)

// The methods in this file are an operator's: they check no permission, and return once their
// changes are durable.

// ErrNotFound is the refusal of something that does not exist.
var ErrNotFound = fmt.Errorf("not found: %w", ErrInvalidDestination)

// MayRead says whether a client that has logged in so could read a destination.
func (b *Broker) MayRead(principal *auth.Principal, name message.Destination) error {
	c := b.newConnection(Client{Info: &openwire.ConnectionInfo{}})
	c.principal.Store(principal)
	if name.IsTemporary() {
		return refuse(ErrSecurity, "%s is for the connection that made it", name)
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	return c.mayReadName(name)
}

// Selection picks messages from a queue.
type Selection struct {
	Queue message.Destination
	// Selector is in JMS syntax; an empty one picks all.
	Selector string
	// Limit is the most messages to pick; 0 is no limit.
	Limit int
}

func (b *Broker) existing(name message.Destination) (*destination, error) {
	if d := b.find(name); d != nil {
		return d, nil
	}
	return nil, refuse(ErrNotFound, "the destination %s does not exist", name)
}

func (b *Broker) resolve(s Selection) (*queue, *selector.Selector, int, error) {
	d, err := b.existing(s.Queue)
	if err != nil {
		return nil, nil, 0, err
	}
	if d.queue == nil {
		return nil, nil, 0, refuse(ErrInvalidDestination, "%s is not a queue", s.Queue)
	}
	filter, err := selector.Parse(s.Selector)
	if err != nil {
		return nil, nil, 0, refuse(ErrInvalidSelector, "%v", err)
	}
	if s.Limit <= 0 {
		s.Limit = math.MaxInt
	}
	return d.queue, filter, s.Limit, nil
}

// Browse yields the selected messages, waiting or in flight, in the order of delivery. It reads the
// queue only as far as the caller goes, and stops early once cancel is closed.
func (b *Broker) Browse(s Selection, cancel <-chan struct{}) (iter.Seq[*message.Message], error) {
	q, filter, left, err := b.resolve(s)
	if err != nil {
		return nil, err
	}
	return func(yield func(*message.Message) bool) {
		for e := range q.scan() {
			select {
			case <-cancel:
				return
			default:
			}
			m := e.message
			if !filter.Matches(m, int(m.Redeliveries+e.redeliveries)) {
				continue
			}
			if e.stub() {
				if m = q.fetch(e.position.Seq).Message; m == nil {
					continue
				}
			}
			m = m.Clone()
			m.Redeliveries += e.redeliveries
			if left--; !yield(m) || left == 0 {
				return
			}
		}
	}, nil
}

// Delete removes the selected waiting messages, and returns their number.
func (b *Broker) Delete(s Selection) (int, error) {
	return b.extract(s, anyMessage, func(*work, *message.Message) error { return nil })
}

// Move sends the selected waiting messages to another destination. Each leaves the one and reaches
// the other in one store batch.
func (b *Broker) Move(s Selection, to message.Destination) (int, error) {
	if to == s.Queue {
		return 0, refuse(ErrInvalidDestination, "the messages are in %s already", to)
	}
	return b.extract(s, anyMessage, func(w *work, m *message.Message) error { return w.transfer(m, to) })
}

// Retry moves the selected dead letters back to where each came from. It leaves other messages.
func (b *Broker) Retry(s Selection) (int, error) {
	isDeadLetter := func(m *message.Message) bool {
		origin := m.Extras().OriginalDestination
		return !origin.IsZero() && origin != s.Queue && !origin.IsTemporary() &&
			(m.Properties.Has("originalExpiration") || m.Properties.Has("dlqDeliveryFailureCause"))
	}
	return b.extract(s, isDeadLetter, func(w *work, m *message.Message) error {
		origin := m.Extras().OriginalDestination
		m = m.Clone()
		m.Properties = m.Properties.Without("dlqDeliveryFailureCause", "originalExpiration")
		m.Expiration, m.EditExtra().OriginalDestination = 0, message.Destination{}
		return w.transfer(m, origin)
	})
}

// Copy sends copies of the selected messages, with ids of their own, to another destination.
func (b *Broker) Copy(s Selection, to message.Destination) (count int, err error) {
	messages, err := b.Browse(s, b.stopped)
	if err != nil {
		return 0, err
	}
	w := b.newWork(nil)
	for m := range messages {
		if err = w.resend(m, b.newMessageID(), to); err != nil {
			break
		}
		if count++; w.bytes > maxStoringBytes {
			if err := w.await(); err != nil {
				return 0, ErrClosed
			}
			w = b.newWork(nil)
		}
	}
	if w.await() != nil || !b.running() {
		return 0, ErrClosed
	}
	return count, err
}

// Publish sends one message for a user. It gets its id and timestamp here, and may be a scheduled one.
func (b *Broker) Publish(m *message.Message, user string) error {
	if !b.options.Scheduler && isScheduled(m) {
		return refuse(ErrLimit, "the message asks for a delay, but this broker has schedulerSupport off")
	}
	if b.options.PopulateUserID {
		m.EditExtra().UserID = user
	}
	m.ID, m.Timestamp, m.BrokerInTime = b.newMessageID(), nowMillis(), nowMillis()
	job, err := b.jobFor(m)
	if err != nil {
		return err
	}
	w := b.newWork(nil)
	if job == nil {
		err = w.resend(m, m.ID, m.Destination)
	} else if _, err = b.operatorRoute(m.Destination); err == nil {
		w.schedule(job, m.ID, false)
	}
	if w.await() != nil {
		return ErrClosed
	}
	return err
}

func (b *Broker) operatorRoute(to message.Destination) (*route, error) {
	for _, part := range to.Parts() {
		if _, err := b.existing(part); err != nil && part.IsTemporary() {
			return nil, err
		} else if err != nil && part.IsPattern() {
			return nil, refuse(ErrInvalidDestination, "%s has a wildcard; name one destination", part)
		}
		if err := b.storable.CheckDestination(part); err != nil {
			return nil, refuse(ErrInvalidDestination, "%v", err)
		}
	}
	return b.plan(to, nil)
}

// resend sends a message again under an id, or refuses if there is no way or no space.
func (w *work) resend(m *message.Message, id message.ID, to message.Destination) error {
	b := w.broker
	r, err := b.operatorRoute(to)
	if err != nil {
		return err
	}
	if s, d := b.shortageOn(r.hops, m, w.bytes); d != nil {
		return refuse(ErrNoSpace, "cannot send to %s: %s", d.name, s)
	}
	m = m.Clone()
	m.ID, m.Destination, m.Redeliveries = id, to, 0
	m.BrokerSequence, m.BrokerInTime = b.sequence.Add(1), w.clock()
	(&sending{work: w, message: m}).follow(r.hops)
	return nil
}

// transfer resends a message that is about to be removed, and refuses if that would be the end of it.
func (w *work) transfer(m *message.Message, to message.Destination) error {
	before, id := len(w.arrivals), m.ID
	if slices.ContainsFunc(to.Parts(), message.Destination.IsTopic) {
		// A topic's message becomes a dead letter only once under each id.
		id = w.broker.newMessageID()
	}
	if err := w.resend(m, id, to); err != nil {
		return err
	}
	if !slices.ContainsFunc(w.arrivals[before:], arrival.hasTaker) {
		return refuse(ErrInvalidDestination, "no queue or subscription would get the message %s by way of %s, so it stays", m.JMSMessageID(), to)
	}
	return nil
}

func (a arrival) hasTaker() bool {
	d := a.destination
	if d.queue != nil || len(a.owed) > 0 {
		return true
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(d.subscribers, func(q *queue) bool { return q.subscriber.wants(a.message, 0) })
}

func anyMessage(*message.Message) bool { return true }

// extract takes the selected messages that wait in a queue as it starts, and removes each in one
// batch with what act makes of it. It works as a consumer that no rule of dispatch holds up.
func (b *Broker) extract(s Selection, eligible func(*message.Message) bool, act func(*work, *message.Message) error) (count int, err error) {
	q, filter, limit, err := b.resolve(s)
	if err != nil {
		return 0, err
	}
	c, newest := b.newConnection(Client{Info: &openwire.ConnectionInfo{}}), b.sequence.Load()
	consumer := &Consumer{
		Info: &openwire.ConsumerInfo{Destination: s.Queue}, connection: c, policy: q.policy.Load(),
		selector: filter, choosy: true, started: true, prefetch: min(limit, maxWork),
		extracts: func(e entry) bool {
			// The numbers of an earlier master say nothing of the time.
			old := e.message.BrokerSequence <= newest || e.stored() && e.position.Seq <= q.recovered
			return old && eligible(e.message)
		},
	}
	a := q.attach(consumer)
	defer func() {
		c.stop(consumer)
		q.detach(a, c.unacknowledged(consumer, DeliveredNone)[q])
	}()
	for a.seek(); count < limit && err == nil; {
		finished := a.satisfied()
		outputs, _ := c.Take()
		if !b.running() {
			return count, ErrClosed
		}
		if len(outputs) == 0 {
			if finished {
				break
			}
			time.Sleep(200 * time.Microsecond)
		}
		w := b.newWork(nil)
		w.ordered = len(outputs) > 0
		for _, o := range outputs {
			if count == limit {
				break
			}
			if err = act(w, o.Message); err != nil {
				break
			}
			c.mu.Lock()
			w.settle(consumer, consumer.land(consumer.flightByTag(o.Tag)), removed)
			consumer.flights.tidy()
			c.mu.Unlock()
			count++
		}
		if w.await() != nil {
			return count, ErrClosed
		}
		c.Written(outputs)
		c.refill(consumer)
	}
	return count, err
}

// satisfied reports whether a consumer has seen all that its queue holds.
func (a *attachment) satisfied() bool {
	q := a.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	return a.list == &q.hungry || q.closed
}

// SetPaused stops or resumes a queue's dispatch, for the rest of the term.
func (b *Broker) SetPaused(name message.Destination, paused bool) error {
	q, _, _, err := b.resolve(Selection{Queue: name})
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.unlock()
	q.paused.Store(paused)
	q.rewind()
	return nil
}

// CreateDestination makes a queue or a topic.
func (b *Broker) CreateDestination(name message.Destination) error {
	if _, err := b.operatorRoute(name); err != nil {
		return err
	}
	return b.settled()
}

// DeleteDestination removes a destination that has no consumers, with its messages.
func (b *Broker) DeleteDestination(name message.Destination) error {
	if _, err := b.existing(name); err != nil {
		return err
	}
	return b.removeAll(func() []*destination { return []*destination{b.destinations[name]} }, func(*destination) error { return nil })
}

// DeleteDurable removes an offline durable subscription, with its backlog.
func (b *Broker) DeleteDurable(key persistence.SubscriptionKey) error {
	return b.unsubscribe(key, func(*durable) error { return nil })
}

// DeleteJob removes a scheduled message.
func (b *Broker) DeleteJob(id string) error {
	found := false
	err := b.scheduler.removeByID(id, func(*persistence.Job) bool { found = true; return true })
	if err == nil && !found {
		return refuse(ErrNotFound, "no scheduled message has the id %s", id)
	}
	return err
}

// CloseConnection drops a client.
func (b *Broker) CloseConnection(id string) error {
	b.mu.RLock()
	c := b.connections[id]
	b.mu.RUnlock()
	if c == nil {
		return refuse(ErrNotFound, "no connection has the id %s", id)
	}
	c.drop(refuse(ErrLimit, "an operator has closed the connection"))
	return nil
}
