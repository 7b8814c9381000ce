package broker

import (
	"maps"
	"slices"
	"time"
)

// keepHouse does the work that depends on time alone, until the broker stops.
func (b *Broker) keepHouse() {
	var lastPurge, lastOffline time.Time
	for {
		select {
		case <-time.After(b.settings.Load().tick):
		case <-b.squeezed:
		case <-b.stopped:
			return
		}
		now := time.Now()
		for _, q := range b.queueList() {
			q.sweep(now)
		}
		for _, c := range b.connectionList() {
			c.unblock()
			c.checkConsumers(now)
			c.checkReading(now)
		}
		if period := b.options.PurgePeriod; period > 0 && now.Sub(lastPurge) >= period {
			lastPurge = now
			b.collectDestinations(now)
		}
		if b.options.OfflineTimeout > 0 && now.Sub(lastOffline) >= b.options.OfflinePeriod {
			lastOffline = now
			b.collectDurables(now)
		}
		if err := b.spill.Trim(); err != nil {
			b.warn("cannot shrink the temp store", "error", err)
		}
	}
}

// tickFor returns how often to keep house: every second, or as the shortest configured period asks.
func tickFor(options *Options) time.Duration {
	periods := []time.Duration{time.Second, options.PurgePeriod, options.OfflinePeriod}
	for _, policy := range options.Policies {
		periods = append(periods, policy.ExpiryPeriod, policy.ReplayDelay)
		if policy.SlowConsumer != nil {
			periods = append(periods, policy.SlowConsumer.CheckPeriod)
		}
	}
	return max(slices.Min(slices.DeleteFunc(periods, func(d time.Duration) bool { return d <= 0 })), 20*time.Millisecond)
}

func (b *Broker) connectionList() []*Connection {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Collect(maps.Values(b.connections))
}

// queueList returns every queue, those of subscriptions too.
func (b *Broker) queueList() (queues []*queue) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, d := range b.destinations {
		if d.queue != nil {
			queues = append(queues, d.queue)
		}
		queues = append(queues, d.durableQueues()...)
	}
	for _, c := range b.connections {
		for _, consumer := range c.consumerList() {
			if consumer.backlog != nil {
				queues = append(queues, consumer.backlog)
			}
		}
	}
	return queues
}

// sweep expires the queue's waiting messages when that is due, and frees what it does not need.
func (q *queue) sweep(now time.Time) {
	q.mu.Lock()
	defer q.unlock()
	policy := q.policy.Load()
	if q.nextSweep.IsZero() {
		q.nextSweep = now.Add(policy.ExpiryPeriod - q.broker.settings.Load().tick)
	}
	if q.mayExpire && policy.ExpiryPeriod > 0 && !now.Before(q.nextSweep) {
		q.nextSweep = now.Add(policy.ExpiryPeriod)
		q.expire(now.UnixMilli())
	}
	if policy.ReplayWhenNoConsumers && policy.ReplayDelay > 0 && q.localConsumers == 0 && q.counts.Waiting > 0 && q.seeking.first == nil {
		q.rewindDue = true
	}
	for i := range q.lanes {
		l := &q.lanes[i]
		l.window.shrink()
		if l.spill != nil && l.paged() && q.broker.memoryTight(0) {
			q.spillDue, q.spillAll = true, true
		}
	}
}

// expire kills the expired messages in the windows, and has paged ones move up to be looked at.
func (q *queue) expire(now int64) {
	q.mayExpire = false
	for i := range q.lanes {
		l := &q.lanes[i]
		for at, slot := range l.window.slots {
			switch {
			case slot.hole:
			case slot.value.message.Expired(now):
				q.kill(slot.value, expired)
				l.drop(at)
			case slot.value.message.Expiration > 0:
				q.mayExpire = true
			}
		}
		l.window.tidy()
		q.sweepDue = q.sweepDue || l.paged()
	}
}

// readPatience is how long a client may leave its output unread at a limit.
const readPatience = 30 * time.Second

var (
	errMessagesUnread = refuse(ErrLimit, "it has left its messages unread for %v, and the memoryUsage limit is reached", readPatience)
	errAnswersUnread  = refuse(ErrLimit, "it has left %d frames unread for %v", maxOutputs, readPatience)
)

// unread tells since when a connection's count of writes has stood still, although there was output.
type unread struct {
	writes int64
	since  time.Time
}

// checkReading drops a client that does not read, if that can hold others back. Each connection may
// always have one message, so enough of them with large ones fill the memory. And one whose reader
// waits for its writer keeps the memory of the frame that it was reading.
func (c *Connection) checkReading(now time.Time) {
	c.mu.Lock()
	clogged := len(c.outputs) >= maxOutputs
	if c.outputBytes == 0 && !clogged || c.writes != c.unread.writes || c.unread.since.IsZero() {
		c.unread = unread{c.writes, now}
	}
	stuck := now.Sub(c.unread.since) >= readPatience
	c.mu.Unlock()
	switch b := c.broker; {
	case stuck && clogged:
		c.drop(errAnswersUnread)
	case stuck && b.options.Persistent && b.memoryUsed() >= b.options.Limits.Memory:
		c.drop(errMessagesUnread)
	}
}

// slowness is what the checks have seen of a consumer.
type slowness struct {
	// since is when the consumer was first seen slow, and checks how often since.
	since  time.Time
	checks int
	// acknowledged is the consumer's count when it was last seen to move, at progress.
	acknowledged int64
	progress     time.Time
	nextCheck    time.Time
}

// checkConsumers notes which of a connection's consumers are slow, and applies their policies.
func (c *Connection) checkConsumers(now time.Time) {
	for _, consumer := range c.consumerList() {
		c.mu.Lock()
		consumer.flights.shrink()
		became, abort := consumer.checkPace(now)
		c.mu.Unlock()
		if became && consumer.policy.Advise.SlowConsumers {
			c.broker.adviseEvent("SlowConsumer.", consumer.Info.Destination, consumer.Info, "consumerId", consumer.Info.ConsumerID.String())
		}
		if !abort {
			continue
		}
		c.broker.log.Warn("removing a slow consumer", "destination", consumer.Info.Destination.String(), "client", c.client.Remote)
		if consumer.policy.SlowConsumer.AbortConnection {
			c.drop(errSlowConsumer)
		} else {
			c.evict(consumer, errSlowConsumer)
		}
	}
}

// checkPace reports whether the consumer has just become slow, and whether its policy removes it.
func (c *Consumer) checkPace(now time.Time) (became, abort bool) {
	s, policy := &c.slow, c.policy.SlowConsumer
	moved := s.progress.IsZero() || s.acknowledged != c.acknowledged
	if moved || c.flights.live == 0 && (policy == nil || policy.IgnoreIdle) {
		s.acknowledged, s.progress = c.acknowledged, now
	}
	slow := len(c.starved) > 0 && c.flights.live > 0
	if policy != nil && policy.MaxTimeSinceAck > 0 {
		slow = now.Sub(s.progress) > policy.MaxTimeSinceAck
	} else if c.Info.Destination.IsQueue() {
		// A queue's consumer that keeps up a pace is only busy.
		slow = slow && !moved
	}
	if !slow || c.Info.Browser {
		s.since, s.checks = time.Time{}, 0
		return false, false
	}
	if became = s.since.IsZero(); became {
		s.since = now
	}
	if policy == nil || c.urgent || policy.IgnoreNetwork && c.Info.NetworkSubscription || now.Before(s.nextCheck) {
		return became, false
	}
	s.nextCheck = now.Add(policy.CheckPeriod)
	s.checks++
	return became, policy.MaxSlowDuration > 0 && now.Sub(s.since) >= policy.MaxSlowDuration ||
		policy.MaxSlowCount > 0 && s.checks >= policy.MaxSlowCount
}

// collectDestinations removes the destinations that have been empty and unused for long enough.
func (b *Broker) collectDestinations(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range b.destinations {
		policy := d.policy.Load()
		if !policy.CollectInactive || d.declared || d.name.IsTemporary() {
			continue
		}
		s := b.status(d)
		used := s.Size() > 0 || s.Consumers+s.Producers+len(d.durableQueues()) > 0 || s.Enqueued != d.lastSeen
		if d.lastSeen = s.Enqueued; used || d.idleSince.IsZero() {
			d.idleSince = now
		} else if now.Sub(d.idleSince) >= policy.InactiveTimeout && b.removeIf(d, func() bool { return b.status(d).Enqueued == s.Enqueued }) {
			b.log.Info("removed an inactive destination", "destination", d.name.String())
		}
	}
}

func (b *Broker) collectDurables(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, sub := range b.durables {
		if sub.consumer.Load() == nil && now.Sub(sub.offlineSince) >= b.options.OfflineTimeout {
			b.log.Info("removing a durable subscription that has been offline too long", "subscription", sub.key.String())
			b.deleteDurable(sub)
		}
	}
}
