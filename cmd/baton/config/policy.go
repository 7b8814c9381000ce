package config

import (
	"slices"
	"time"

	"baton/broker"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
	"baton/protocol/message"
)

func (r *reader) policyMap(t *table.Table) {
	const doc = "One entry applies to a destination: the exact one, else the closest wildcard, else the default. Entries do not merge."
	t.Children("policyEntries", table.Define("policyEntry", doc, func(t *table.Table) { r.policyEntry(t, false) }))
	t.Child("defaultEntry", table.Define("policyEntry", doc, func(t *table.Table) { r.policyEntry(t, true) }))
}

func (r *reader) policyEntry(t *table.Table, isDefault bool) {
	p := broker.DefaultPolicy()
	destinationOfEntry(t, &p.Destination, isDefault)
	t.Size("memoryLimit", &p.MemoryLimit, "Memory for each destination's waiting messages; 0 leaves it to the broker's limit.")
	t.Bool("producerFlowControl", &p.FlowControl, "Holds producers back at `memoryLimit` when there is no disk to spill to.")
	failIfNoSpace(t, &p.FailIfNoSpace, &p.FailAfter)
	t.Int("maxDestinations", &p.MaxDestinations, -1, "How many destinations the entry may cover; 0 or -1 is any number.")
	t.Int("queuePrefetch", &p.QueuePrefetch, 0, "The prefetch of a queue's consumer that kept its client's default.")
	t.Int("queueBrowserPrefetch", &p.BrowserPrefetch, 0, "Likewise for a browser.")
	t.Int("topicPrefetch", &p.TopicPrefetch, 0, "Likewise for a topic's subscriber.")
	t.Int("durableTopicPrefetch", &p.DurablePrefetch, 0, "Likewise for a durable subscriber.")
	t.Bool("prioritizedMessages", &p.Prioritized, "Delivers by message priority.")
	t.Bool("useConsumerPriority", &p.ConsumerPriority, "Prefers consumers with a higher priority.")
	t.Bool("strictOrderDispatch", &p.StrictOrder, "Fills one consumer before turning to the next.")
	t.Bool("allConsumersExclusiveByDefault", &p.AllExclusive, "Makes every consumer exclusive.")
	t.Int("consumersBeforeDispatchStarts", &p.ConsumersBeforeDispatch, 0, "Holds messages until this many consumers are there.")
	t.Millis("timeBeforeDispatchStarts", &p.TimeBeforeDispatch, "Holds messages for this long after the first consumer.")
	t.Bool("persistJMSRedelivered", &p.PersistRedelivered, "Marks as redelivered what an earlier master may have delivered.")
	t.Millis("expireMessagesPeriod", &p.ExpiryPeriod, "How often waiting messages are checked for expiry; 0 checks only at delivery.")
	t.Bool("alwaysRetroactive", &p.AlwaysRetroactive, "Makes every subscriber retroactive.")
	t.Bool("gcInactiveDestinations", &p.CollectInactive, "Removes a destination that is empty and unused. It needs the broker's `schedulePeriodForDestinationPurge`.")
	t.Millis("inactiveTimeoutBeforeGC inactiveTimoutBeforeGC", &p.InactiveTimeout, "How long it must have been so.")
	advisories(t, &p.Advise)

	t.Child("deadLetterStrategy", deadLetterStrategies(&p.DeadLetter)...)
	t.Child("pendingMessageLimitStrategy", pendingLimitStrategies(&p)...)
	t.Child("slowConsumerStrategy", slowConsumerStrategies(&p)...)
	t.Child("subscriptionRecoveryPolicy", recoveryPolicies(&p.Recovery)...)
	t.Child("networkBridgeFilterFactory", bridgeFilters(&p)...)
	unusedByPolicy(t)
	t.Then(func() {
		if r.covered[p.Destination] && !p.Destination.IsZero() {
			t.Reportf(report.Warning, "this entry replaces an earlier one for %s, since entries do not merge; join the two", p.Destination)
		}
		r.covered[p.Destination] = true
		p.MaxDestinations = max(p.MaxDestinations, 0)
		r.config.Broker.Policies = append(r.config.Broker.Policies, p)
	})
}

// destinationOfEntry adds the settings that say what an entry of a map covers.
func destinationOfEntry(t *table.Table, target *message.Destination, isDefault bool) {
	var queue, topic string
	var tempQueue, tempTopic bool
	var named []message.Destination
	t.Text("queue", &queue, "The queues that the entry covers, with the wildcards `*` and `>`.")
	t.Text("topic", &topic, "The topics that it covers.")
	t.Bool("tempQueue", &tempQueue, "Covers all temporary queues.").NoDefault()
	t.Bool("tempTopic", &tempTopic, "Covers all temporary topics.").NoDefault()
	t.Child("destination", destinationElements(&named)...)
	t.Then(func() {
		if queue != "" {
			named = append(named, message.NewQueue(queue))
		}
		if topic != "" {
			named = append(named, message.NewTopic(topic))
		}
		if tempQueue {
			named = append(named, message.Destination{Kind: message.TempQueue, Name: ">"})
		}
		if tempTopic {
			named = append(named, message.Destination{Kind: message.TempTopic, Name: ">"})
		}
		switch {
		case isDefault || !t.Sound():
		case len(named) == 1:
			*target = named[0]
			checkWildcards(t, named[0])
		default:
			t.Errorf("an entry needs exactly one of queue, topic, tempQueue and tempTopic; write an entry for each")
		}
	})
}

func failIfNoSpace(t *table.Table, fail *bool, after *time.Duration) {
	t.Bool("sendFailIfNoSpace", fail, "Fails a send at a limit, where it would wait.")
	t.Millis("sendFailIfNoSpaceAfterTimeout", after, "Fails it once it has waited for this long; 0 is off.")
	t.Then(func() {
		if *fail { // As in ActiveMQ, failing at once wins.
			*after = 0
		}
		*fail = *fail || *after > 0
	})
}

func advisories(t *table.Table, a *broker.AdvisoryPolicy) {
	t.Bool("advisoryForConsumed", &a.Consumed, "Sends an advisory for each message that is consumed.")
	t.Bool("advisoryForDelivery", &a.Delivered, "Likewise when it reaches the destination.")
	t.Bool("advisoryForDiscardingMessages", &a.Discarded, "Likewise when it is dropped for a slow subscriber.")
	t.Bool("advisoryForSlowConsumers", &a.SlowConsumers, "Sends an advisory when a consumer becomes slow.")
	t.Bool("advisoryWhenFull", &a.Full, "Sends an advisory when a limit is reached.")
	t.Bool("sendAdvisoryIfNoConsumers", &a.NoConsumers, "Sends an advisory for a message that no consumer is there for.")
	t.Bool("includeBodyForAdvisory", &a.IncludeBody, "Keeps the body in the message that an advisory reports.")
	t.Only(report.Warning, "advisoryForFastProducers advisoryForDispatched", "false", "Baton does not send this advisory")
}

func unusedByPolicy(t *table.Table) {
	t.Child("dispatchPolicy",
		table.Ignored("roundRobinDispatchPolicy simpleDispatchPolicy strictOrderDispatchPolicy", "a queue's consumers take turns, and a topic's subscribers all see one order"),
		table.Refused("priorityDispatchPolicy priorityNetworkDispatchPolicy clientIdFilterDispatchPolicy", "a topic's message goes to every subscriber that matches; use selectors, or a queue"))
	t.Child("messageEvictionStrategy",
		table.Ignored("oldestMessageEvictionStrategy", "the oldest message is always the one to go"),
		table.Refused("oldestMessageWithLowestPriorityEvictionStrategy uniquePropertyMessageEvictionStrategy", "the oldest message is always the one to go; remove it if that will do"))
	t.Ignore("pendingQueuePolicy pendingSubscriberPolicy pendingDurableSubscriberPolicy cursorMemoryHighWaterMark useCache lazyDispatch "+
		"maxPageSize maxBrowsePageSize maxExpirePageSize minimumMessageSize reduceMemoryFootprint doOptimzeMessageStorage "+
		"optimizeMessageStoreInFlightLimit", ownPaging)
	t.Ignore("enableAudit maxAuditDepth maxProducersToAudit maxQueueAuditDepth sendDuplicateFromStoreToDLQ", ownAudit)
	t.Ignore("optimizedDispatch", javaOnly)
	t.Ignore("messageGroupMapFactory messageGroupMapFactoryType", "Baton tracks message groups in its own way")
	t.Ignore("blockedProducerWarningInterval advanced*StatisticsEnabled useTopicSubscriptionInflightStats", "it concerns only ActiveMQ's log and statistics")
	t.Only(report.Warning, "storeUsageHighWaterMark", "100", "every destination may fill the store to its limit")
	t.Only(report.Warning, "usePrefetchExtension", "true", "a message that a client reports as delivered makes room for another")
	t.Only(report.Warning, "gcWithNetworkConsumers", "false", "a destination that a bridge consumes from is not idle")
	t.Only(report.Error, "allowTempDestinationStealing", "false", "only its own connection consumes from a temporary destination; use a queue")
	t.Refuse("messageInterceptorStrategy", needsJava)
}

func (r *reader) checkPolicies(t *table.Table) {
	o := &r.config.Broker
	if o.PurgePeriod == 0 && slices.ContainsFunc(o.Policies, func(p broker.Policy) bool { return p.CollectInactive }) {
		t.Reportf(report.Warning, "gcInactiveDestinations has no effect, as in ActiveMQ, until <broker> has schedulePeriodForDestinationPurge")
	}
	if o.OfflineTimeout > 0 && o.OfflinePeriod == 0 {
		t.Errorf("offlineDurableSubscriberTaskSchedule must be above 0")
	}
}
