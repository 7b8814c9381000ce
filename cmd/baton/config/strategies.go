package config

import (
	"time"

	"baton/broker"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
	"baton/protocol/message"
)

func deadLetterStrategies(d *broker.DeadLetterPolicy) []table.Element {
	common := func(t *table.Table) {
		t.Bool("processExpired", &d.ProcessExpired, "Keeps expired messages too.")
		t.Bool("processNonPersistent", &d.ProcessNonPersistent, "Keeps non-persistent messages too.")
		t.Millis("expiration", &d.Expiration, "The time to live of a dead letter; 0 is for ever.")
		t.Ignore("enableAudit maxAuditDepth maxProducersToAudit", ownAudit)
	}
	return []table.Element{
		table.Define("sharedDeadLetterStrategy", "One destination for all dead letters: the queue `ActiveMQ.DLQ`, unless another is named.", func(t *table.Table) {
			var named []message.Destination
			t.Child("deadLetterQueue", destinationElements(&named)...).FromText("queue", "physicalName")
			common(t)
			t.Then(func() {
				if len(named) > 0 {
					d.Shared = named[0]
				}
			})
		}),
		table.Define("individualDeadLetterStrategy", "A destination for the dead letters of each destination.", func(t *table.Table) {
			t.Text("queuePrefix", &d.QueuePrefix, "Goes before a queue's name.")
			t.Text("queueSuffix", &d.QueueSuffix, "Goes after it.")
			t.Text("topicPrefix", &d.TopicPrefix, "Goes before a topic's name.")
			t.Text("topicSuffix", &d.TopicSuffix, "Goes after it.")
			t.Bool("useQueueForQueueMessages", &d.QueueForQueues, "`false` sends a queue's dead letters to a topic.")
			t.Bool("useQueueForTopicMessages", &d.QueueForTopics, "`false` sends a topic's dead letters to a topic.")
			t.Bool("destinationPerDurableSubscriber", &d.PerSubscriber, "Appends the client id and name of a durable subscription.")
			common(t)
			t.Then(func() { d.Individual = true })
		}),
		table.Define("discarding discardingDeadLetterStrategy", "Drops all dead letters.", func(t *table.Table) {
			t.Ignore("processExpired processNonPersistent expiration enableAudit deadLetterQueue", "all dead letters are dropped")
			t.Then(func() { d.Discard = true })
		}),
	}
}

func pendingLimitStrategies(p *broker.Policy) []table.Element {
	const doc = "A non-durable subscriber loses its oldest waiting messages beyond a limit."
	return []table.Element{
		table.Define("constantPendingMessageLimitStrategy", doc, func(t *table.Table) {
			t.Int("limit", &p.PendingLimit, -1, "The messages that may wait beyond its prefetch; -1 is any number.")
		}),
		table.Define("prefetchRatePendingMessageLimitStrategy", doc, func(t *table.Table) {
			multiplier := 0.5
			t.Float("multiplier", &multiplier, "The limit as a multiple of its prefetch.")
			t.Then(func() { p.PendingMultiplier = multiplier })
		}),
	}
}

func slowConsumerStrategies(p *broker.Policy) []table.Element {
	const halfMinute = 30 * time.Second
	common := func(t *table.Table, s *broker.SlowConsumerPolicy) {
		s.CheckPeriod, s.MaxSlowDuration, s.IgnoreNetwork = halfMinute, halfMinute, true
		t.Millis("checkPeriod", &s.CheckPeriod, "How often consumers are checked.")
		t.Millis("maxSlowDuration", &s.MaxSlowDuration, "How long one may be slow; 0 is off.")
		t.Int("maxSlowCount", &s.MaxSlowCount, -1, "At how many checks it may be slow; 0 or -1 is off.")
		t.Bool("abortConnection", &s.AbortConnection, "Closes its whole connection.")
		t.Bool("ignoreNetworkConsumers", &s.IgnoreNetwork, "Spares bridges.")
		t.Ignore("name", noJMX)
		t.Then(func() {
			if s.CheckPeriod == 0 {
				t.Errorf("checkPeriod must be above 0")
			}
			s.MaxSlowCount = max(s.MaxSlowCount, 0)
			p.SlowConsumer = s
		})
	}
	return []table.Element{
		table.Define("abortSlowConsumerStrategy", "Removes a consumer whose prefetch stays full while messages wait.", func(t *table.Table) {
			common(t, &broker.SlowConsumerPolicy{})
		}),
		table.Define("abortSlowAckConsumerStrategy", "Removes a consumer that acknowledges nothing.", func(t *table.Table) {
			s := &broker.SlowConsumerPolicy{MaxTimeSinceAck: halfMinute, IgnoreIdle: true}
			t.Millis("maxTimeSinceLastAck", &s.MaxTimeSinceAck, "After how long it counts as slow.")
			t.Bool("ignoreIdleConsumers", &s.IgnoreIdle, "Spares one that has nothing to acknowledge.")
			common(t, s)
		}),
	}
}

func recoveryPolicies(target *broker.RecoveryPolicy) []table.Element {
	define := func(names, doc string, policy broker.RecoveryPolicy, rows func(*table.Table, *broker.RecoveryPolicy)) table.Element {
		return table.Define(names, doc, func(t *table.Table) {
			rows(t, &policy)
			t.Then(func() { *target = policy })
		})
	}
	none := func(*table.Table, *broker.RecoveryPolicy) {}
	const replays = "Replays to a retroactive subscriber "
	return []table.Element{
		define("fixedCountSubscriptionRecoveryPolicy", replays+"a topic's last messages, by number.", broker.RecoveryPolicy{Count: 100},
			func(t *table.Table, p *broker.RecoveryPolicy) { t.Int("maximumSize", &p.Count, 0, "How many.") }),
		define("fixedSizedSubscriptionRecoveryPolicy", replays+"a topic's last messages, by size.", broker.RecoveryPolicy{Bytes: 64 << 10},
			func(t *table.Table, p *broker.RecoveryPolicy) {
				t.Size("maximumSize", &p.Bytes, "How much.")
				t.Ignore("useSharedBuffer", "each topic has a buffer of its own")
			}),
		define("timedSubscriptionRecoveryPolicy", replays+"a topic's last messages, by age.", broker.RecoveryPolicy{Age: time.Minute},
			func(t *table.Table, p *broker.RecoveryPolicy) {
				t.Millis("recoverDuration", &p.Age, "How old they may be.")
			}),
		define("lastImageSubscriptionRecoveryPolicy", replays+"a topic's last message.", broker.RecoveryPolicy{Count: 1}, none),
		define("noSubscriptionRecoveryPolicy retainedMessageSubscriptionRecoveryPolicy", replays+"only a topic's retained message.", broker.RecoveryPolicy{}, none),
		table.Refused("queryBasedSubscriptionRecoveryPolicy", needsJava),
	}
}

func bridgeFilters(p *broker.Policy) []table.Element {
	return []table.Element{
		table.Define("conditionalNetworkBridgeFilterFactory", "Lets a message go back to a broker that it has come through.", func(t *table.Table) {
			t.Bool("replayWhenNoConsumers", &p.ReplayWhenNoConsumers, "Does so when its queue has no local consumer.")
			t.Millis("replayDelay", &p.ReplayDelay, "How long the message must have waited.")
			t.Only(report.Error, "selectorAware", "false", "any local consumer keeps a message here; remove it")
			t.Only(report.Warning, "rateLimit", "0", "a bridge is not throttled")
			t.Ignore("rateDuration", "a bridge is not throttled")
		}),
		table.Ignored("defaultNetworkBridgeFilterFactory", "it is the default"),
	}
}
