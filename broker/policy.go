package broker

import (
	"strings"
	"time"

	"baton/protocol/message"
)

// Policy holds the settings of the destinations that a pattern covers. Start from DefaultPolicy.
// One policy applies to a destination, the closest; policies do not merge.
type Policy struct {
	// Destination is zero in the default entry, which covers whatever no other policy does.
	Destination message.Destination

	// MemoryLimit caps the waiting messages that a backlog keeps in memory; 0 leaves it to the broker.
	MemoryLimit int64
	// FlowControl holds producers back at MemoryLimit when there is no disk to spill to.
	FlowControl bool
	// FailIfNoSpace and FailAfter act like the fields of Limits, for these destinations.
	FailIfNoSpace bool
	FailAfter     time.Duration
	// MaxDestinations caps how many destinations the policy covers; 0 is no limit.
	MaxDestinations int

	// The prefetch limits replace those of clients that kept their own defaults.
	QueuePrefetch   int
	BrowserPrefetch int
	TopicPrefetch   int
	DurablePrefetch int

	Prioritized      bool
	ConsumerPriority bool
	// StrictOrder fills one consumer before it turns to the next.
	StrictOrder  bool
	AllExclusive bool
	// Dispatch waits for ConsumersBeforeDispatch consumers, or for TimeBeforeDispatch after the first.
	ConsumersBeforeDispatch int
	TimeBeforeDispatch      time.Duration
	// PersistRedelivered marks as redelivered whatever an earlier master may have delivered.
	PersistRedelivered bool
	// ReplayWhenNoConsumers lets a message go back over a bridge to a broker that it has been
	// through, once the queue has no local consumer and the message has waited for ReplayDelay.
	ReplayWhenNoConsumers bool
	ReplayDelay           time.Duration

	// ExpiryPeriod is how often waiting messages are checked for expiry; 0 checks only at dispatch.
	ExpiryPeriod time.Duration
	DeadLetter   DeadLetterPolicy

	// A non-durable topic subscriber loses its oldest waiting messages beyond PendingLimit, or beyond
	// PendingMultiplier times its prefetch. A PendingLimit of -1 and a multiplier of 0 keep all.
	PendingLimit      int
	PendingMultiplier float64
	SlowConsumer      *SlowConsumerPolicy
	// Recovery is what a topic replays to a retroactive subscriber, beside its retained message.
	Recovery          RecoveryPolicy
	AlwaysRetroactive bool

	// CollectInactive deletes a destination that has been empty and unused for InactiveTimeout.
	CollectInactive bool
	InactiveTimeout time.Duration

	Advise AdvisoryPolicy
}

// DeadLetterPolicy says where rejected and expired messages go.
type DeadLetterPolicy struct {
	// Discard drops them all.
	Discard bool
	// Shared is the one destination for all, unless Individual is set.
	Shared message.Destination
	// Individual gives each destination its own, named prefix + name + suffix.
	Individual               bool
	QueuePrefix, QueueSuffix string
	TopicPrefix, TopicSuffix string
	// QueueForQueues and QueueForTopics make the individual destination a queue, not a topic.
	QueueForQueues, QueueForTopics bool
	// PerSubscriber appends the client id and name of a durable subscription.
	PerSubscriber bool

	ProcessExpired       bool
	ProcessNonPersistent bool
	// Expiration is the time to live of a dead letter; 0 is for ever.
	Expiration time.Duration
}

// SlowConsumerPolicy removes consumers that stay slow. A consumer is slow while its prefetch is full
// and messages wait or, with MaxTimeSinceAck, while it acknowledges nothing for that long.
type SlowConsumerPolicy struct {
	CheckPeriod time.Duration
	// A consumer goes after being slow for MaxSlowDuration, or at MaxSlowCount checks; 0 is off.
	MaxSlowDuration time.Duration
	MaxSlowCount    int
	MaxTimeSinceAck time.Duration
	// IgnoreIdle spares a consumer that has nothing to acknowledge.
	IgnoreIdle      bool
	IgnoreNetwork   bool
	AbortConnection bool
}

// RecoveryPolicy bounds the recent messages that a topic keeps. With all fields 0 it keeps none.
type RecoveryPolicy struct {
	Count int
	Bytes int64
	Age   time.Duration
}

// AdvisoryPolicy turns on the advisories that ActiveMQ sends only on request.
type AdvisoryPolicy struct {
	Consumed      bool
	Delivered     bool
	Discarded     bool
	SlowConsumers bool
	Full          bool
	NoConsumers   bool
	// IncludeBody keeps the body in the message that an advisory reports.
	IncludeBody bool
}

// The prefetch limits that ActiveMQ's clients start with.
const (
	DefaultQueuePrefetch   = 1000
	DefaultBrowserPrefetch = 500
	DefaultTopicPrefetch   = 32767
	DefaultDurablePrefetch = 100
)

// DefaultPolicy returns the settings of a destination that no policy covers.
func DefaultPolicy() Policy {
	return Policy{
		FlowControl:      true,
		QueuePrefetch:    DefaultQueuePrefetch,
		BrowserPrefetch:  DefaultBrowserPrefetch,
		TopicPrefetch:    DefaultTopicPrefetch,
		DurablePrefetch:  DefaultDurablePrefetch,
		ConsumerPriority: true,
		ExpiryPeriod:     30 * time.Second,
		PendingLimit:     -1,
		InactiveTimeout:  time.Minute,
		DeadLetter: DeadLetterPolicy{
			Shared:         message.NewQueue("ActiveMQ.DLQ"),
			QueuePrefix:    "ActiveMQ.DLQ.Queue.",
			TopicPrefix:    "ActiveMQ.DLQ.Topic.",
			QueueForQueues: true,
			QueueForTopics: true,
			ProcessExpired: true,
		},
	}
}

// closest returns the entry whose pattern covers d most closely, else one with a zero pattern, else
// nil. Among equals the last wins.
func closest[T any](entries []T, pattern func(*T) message.Destination, d message.Destination) *T {
	var best *T
	var bestPart message.Destination
	for i := range entries {
		entry := &entries[i]
		if pattern(entry).IsZero() && bestPart.IsZero() {
			best = entry
		}
		for _, part := range pattern(entry).Parts() {
			if part.Matches(d) && (bestPart.IsZero() || !closer(bestPart, part)) {
				best, bestPart = entry, part
			}
		}
	}
	return best
}

// closer orders two patterns as ActiveMQ does. One that lies within the other comes first, and a
// pattern that ends in > takes in one that has * where it has a name. Otherwise the order is that of
// the text, so *.DLQ comes before orders.* and orders.>.
func closer(a, b message.Destination) bool {
	takesIn := func(outer, inner message.Destination) bool {
		return strings.HasSuffix(outer.Name, ">") && outer.Meets(inner)
	}
	switch {
	case a.Covers(b) != b.Covers(a):
		return b.Covers(a)
	case takesIn(a, b) != takesIn(b, a):
		return takesIn(b, a)
	}
	return a.Name < b.Name
}
