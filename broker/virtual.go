package broker

import (
	"slices"
	"strings"

	"baton/protocol/message"
)

// virtualTarget is a consumer queue of a virtual topic.
type virtualTarget struct {
	destination *destination
	rule        *VirtualTopic
}

func (d *destination) virtualTargets() []virtualTarget {
	if targets := d.virtual.Load(); targets != nil {
		return *targets
	}
	return nil
}

// topicOf returns the topics that feed a queue under this rule: one, or a pattern for a queue that a
// wildcard subscription made. It is zero if the queue is no consumer queue.
func (v *VirtualTopic) topicOf(queue message.Destination) message.Destination {
	if queue.Kind != message.Queue {
		return message.Destination{}
	}
	segments := strings.Split(queue.Name, ".")
	prefix, postfix := splitAffix(v.Prefix), splitAffix(v.Postfix)
	end := len(segments) - len(postfix)
	if end <= len(prefix) || !affixMatches(prefix, segments[:len(prefix)]) || !affixMatches(postfix, segments[end:]) {
		return message.Destination{}
	}
	topic, covered := message.NewTopic(strings.Join(segments[len(prefix):end], ".")), message.NewTopic(v.Name)
	if !covered.Matches(topic) && !topic.Matches(covered) {
		return message.Destination{}
	}
	return topic
}

func splitAffix(affix string) []string {
	return strings.FieldsFunc(affix, func(r rune) bool { return r == '.' })
}

func affixMatches(affix, segments []string) bool {
	return slices.EqualFunc(affix, segments, func(want, got string) bool {
		return got != "*" && got != ">" && (want == "*" || want == got)
	})
}

// feeders returns the virtual topics, or patterns of them, that feed a queue.
func (b *Broker) feeders(queue message.Destination) (topics []message.Destination) {
	for i := range b.options.VirtualTopics {
		if topic := b.options.VirtualTopics[i].topicOf(queue); !topic.IsZero() {
			topics = append(topics, topic)
		}
	}
	return topics
}

// linkVirtual joins a new topic to its consumer queues, or a new queue to its topics.
// The caller holds b.mu.
func (b *Broker) linkVirtual(d *destination) {
	for i := range b.options.VirtualTopics {
		rule := &b.options.VirtualTopics[i]
		if topic := rule.topicOf(d.name); !topic.IsZero() {
			b.consumerQueues[topic] = append(b.consumerQueues[topic], virtualTarget{d, rule})
			if topic.IsPattern() {
				b.consumerPatterns[topic] = struct{}{}
			}
			b.retarget(topic)
		}
	}
	if d.name.Kind == message.Topic && !d.name.IsAdvisory() {
		b.findTargets(d)
	}
}

// unlinkVirtual stops copying to a queue that is removed. The caller holds b.mu.
func (b *Broker) unlinkVirtual(d *destination) {
	for _, topic := range b.feeders(d.name) {
		b.consumerQueues[topic] = slices.DeleteFunc(b.consumerQueues[topic], func(t virtualTarget) bool { return t.destination == d })
		if len(b.consumerQueues[topic]) == 0 {
			delete(b.consumerQueues, topic)
			delete(b.consumerPatterns, topic)
		}
		b.retarget(topic)
	}
}

func (b *Broker) retarget(topics message.Destination) {
	for _, d := range b.matching([]message.Destination{topics}) {
		b.findTargets(d)
	}
}

func (b *Broker) findTargets(topic *destination) {
	var targets []virtualTarget
	consider := func(candidates []virtualTarget) {
		for _, t := range candidates {
			// A wildcard consumer also reads its group's plain queue, so one copy serves both.
			if message.NewTopic(t.rule.Name).Matches(topic.name) && !topic.name.IsAdvisory() &&
				!slices.ContainsFunc(targets, func(known virtualTarget) bool { return t.destination.name.Matches(known.destination.name) }) {
				targets = append(targets, t)
			}
		}
	}
	consider(b.consumerQueues[topic.name])
	for pattern := range b.consumerPatterns {
		if pattern.Matches(topic.name) {
			consider(b.consumerQueues[pattern])
		}
	}
	if len(targets) > 0 || topic.virtual.Load() != nil {
		topic.virtual.Store(&targets)
	}
}

// takes reports whether a consumer queue gets a copy of a message.
func (t virtualTarget) takes(m *message.Message) bool {
	if t.rule.Local && len(m.Extras().BrokerPath) > 0 {
		return false
	}
	if !t.rule.SelectorAware {
		return true
	}
	q := t.destination.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.attachments, func(a *attachment) bool { return a.consumer.wants(m, 0) })
}
