package broker

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"time"

	"baton/persistence"
	"baton/protocol/message"
)

// outcome is why a message leaves its queue.
type outcome uint8

const (
	consumed outcome = iota
	rejected
	expired
	// discarded is a topic message beyond a slow consumer's limit.
	discarded
	// removed is a message that an operator takes, or that its queue's only consumer may not have.
	removed
)

// corpse is a waiting message that will never be delivered.
type corpse struct {
	entry
	outcome outcome
}

// kill takes a waiting message out of the count; the tender buries it.
func (q *queue) kill(e entry, outcome outcome) {
	q.counts.Waiting--
	q.counts.depart(outcome, 0)
	q.dead = append(q.dead, corpse{e, outcome})
}

// bury removes dead messages from the store, and makes dead letters in the same batch.
func (q *queue) bury(dead []corpse) {
	b := q.broker
	for chunk := range slices.Chunk(dead, maxWork) {
		w := b.newWork(nil)
		for _, d := range chunk {
			switch d.outcome {
			case expired:
				w.deadLetter(q, &d.entry, expired, "")
			case discarded:
				b.noteDiscard(q, d.message)
			}
			w.depart(departure{d.entry, q, d.outcome, false})
			if w.bytes > maxStoringBytes {
				_ = w.await() // a failure ends the term
				w = b.newWork(nil)
			}
		}
		_ = w.await()
	}
}

func (b *Broker) noteDiscard(q *queue, m *message.Message) {
	c := q.subscriber
	if b.mayWarn("discard") {
		b.log.Warn("a slow topic consumer is losing its oldest messages to the pending message limit",
			"destination", q.name.String(), "client", c.connection.client.Remote, "discarded", q.snapshot().Discarded)
	}
	if c.policy.Advise.Discarded {
		b.adviseMessage("MessageDiscarded.", c.policy, m,
			"consumerId", c.Info.ConsumerID.String(), "discardedCount", int32(q.snapshot().Discarded))
	}
}

// kill ends a flight that its consumer has rejected or found expired.
func (w *work) kill(c *Consumer, f flight, kind AckKind, cause string) {
	if c.Info.Browser {
		return
	}
	outcome := rejected
	if kind == Expired {
		outcome = expired
	}
	w.deadLetter(f.queue, &f.entry, outcome, cause)
	w.depart(departure{f.entry, f.queue, outcome, true})
}

// deadLetter sends a rejected or expired message wherever its policy says, if anywhere.
func (w *work) deadLetter(q *queue, e *entry, outcome outcome, cause string) {
	b, m := w.broker, e.message
	if m.Destination.IsAdvisory() {
		return
	}
	if e.stub() {
		if m = q.fetch(e.position.Seq).Message; m == nil {
			return
		}
	}
	if outcome == expired {
		b.adviseMessage("Expired.", q.policy.Load(), m)
		cause = "java.lang.Throwable: Message Expired. Expiration:" + strconv.FormatInt(m.Expiration, 10)
	} else if plugin := b.options.Plugins.Redelivery; plugin != nil && q.name.IsQueue() && w.redeliver(plugin, m, m.Redeliveries+e.redeliveries) {
		return
	}
	policy := &q.policy.Load().DeadLetter
	persistent := m.Persistent && (outcome != expired || !m.Implied)
	if policy.Discard || !persistent && !policy.ProcessNonPersistent || outcome == expired && !policy.ProcessExpired ||
		b.discardsDeadLetters(m.Destination) {
		return
	}
	target := policy.destinationFor(m.Destination, q.cursor.Subscription)
	if checkName(target) != nil || b.storable.CheckDestination(target) != nil {
		target = defaultPolicy.DeadLetter.Shared
	}
	if target == m.Destination {
		if outcome == rejected {
			b.warn("dropped a message that was rejected in its dead letter queue", "destination", target.String(), "id", m.ID.String())
		}
		return
	}
	dead := deadCopy(m, target, cause)
	if policy.Expiration > 0 {
		dead.Expiration = w.clock() + policy.Expiration.Milliseconds()
	}
	// Copies of one message can die in several queues, and a store needs one id for each.
	if b.seenBefore(target, m.ID, false) {
		if q.subscriber != nil {
			return
		}
		dead.ID = b.newMessageID()
		dead.Properties = dead.Properties.With("originalMessageId", m.ID.String())
	}
	first := len(w.batch.Adds)
	w.send(dead)
	for i := range w.batch.Adds[first:] {
		w.batch.Adds[first+i].Audited = true
	}
	b.adviseMessage("MessageDLQd.", q.policy.Load(), m)
}

func deadCopy(m *message.Message, target message.Destination, cause string) *message.Message {
	dead := m.Clone()
	dead.EditExtra().OriginalDestination = m.Destination
	dead.Destination, dead.Expiration, dead.Redeliveries = target, 0, 0
	dead.Persistent, dead.Implied = true, false
	if !dead.Properties.Has("originalExpiration") {
		dead.Properties = dead.Properties.With("originalExpiration", m.Expiration)
	}
	if !m.Persistent {
		dead.Properties = dead.Properties.With("originalDeliveryMode", "NON_PERSISTENT")
	}
	if cause != "" {
		dead.Properties = dead.Properties.With("dlqDeliveryFailureCause", cause)
	}
	return dead
}

func (p *DeadLetterPolicy) destinationFor(source message.Destination, key persistence.SubscriptionKey) message.Destination {
	if !p.Individual {
		return p.Shared
	}
	prefix, suffix, queue := p.QueuePrefix, p.QueueSuffix, p.QueueForQueues
	if source.IsTopic() {
		prefix, suffix, queue = p.TopicPrefix, p.TopicSuffix, p.QueueForTopics
	}
	name := prefix + source.Name
	if p.PerSubscriber && key.Name != "" {
		name += "." + key.ClientID + "." + key.Name
	}
	if queue {
		return message.NewQueue(name + suffix)
	}
	return message.NewTopic(name + suffix)
}

func compileDiscards(plugin *DiscardDLQPlugin) (patterns []*regexp.Regexp, err error) {
	if plugin == nil {
		return nil, nil
	}
	for _, text := range plugin.Only {
		pattern, err := regexp.Compile("^(?:" + text + ")$")
		if err != nil {
			return nil, fmt.Errorf("dropOnly: %w", err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func (b *Broker) discardsDeadLetters(source message.Destination) bool {
	plugin := b.options.Plugins.DiscardDLQ
	discard := plugin != nil && (plugin.All ||
		plugin.TemporaryQueues && source.Kind == message.TempQueue ||
		plugin.TemporaryTopics && source.Kind == message.TempTopic ||
		slices.ContainsFunc(b.discards, func(p *regexp.Regexp) bool { return p.MatchString(source.Name) }))
	if discard {
		b.warn("the discardingDLQBrokerPlugin drops dead letters", "destination", source.String())
	}
	return discard
}

// redeliver schedules another try of a rejected message. It reports false if the message is to be a
// dead letter instead.
func (w *work) redeliver(plugin *RedeliveryPlugin, m *message.Message, tries int32) bool {
	b := w.broker
	policy := closest(plugin.Policies, func(p *RedeliveryPolicy) message.Destination { return p.Destination }, m.Destination)
	if policy == nil || policy.MaxRedeliveries >= 0 && int(tries) >= policy.MaxRedeliveries {
		drop := policy == nil && !plugin.FallbackToDeadLetter || policy != nil && !plugin.SendToDLQIfExceeded
		if drop {
			b.warn("the redeliveryPlugin drops rejected messages", "destination", m.Destination.String())
		}
		return drop
	}
	delay := policy.delay(tries).Milliseconds()
	again := m.Clone()
	again.Redeliveries = tries + 1
	again.Properties = m.Properties.With("redeliveryDelay", delay)
	w.schedule(&persistence.Job{Due: delay, Message: again}, b.newMessageID(), false)
	return true
}

func (p *RedeliveryPolicy) delay(tries int32) time.Duration {
	delay := float64(p.InitialDelay)
	if tries > 0 {
		if delay = float64(p.Delay); p.Multiplier > 1 {
			delay = float64(cmp.Or(p.InitialDelay, p.Delay)) * math.Pow(p.Multiplier, float64(tries))
			delay = min(delay, float64(max(cmp.Or(p.MaxDelay, math.MaxInt64/4), p.Delay)))
		}
		delay += delay * p.Jitter * (2*rand.Float64() - 1)
	}
	return time.Duration(delay)
}
