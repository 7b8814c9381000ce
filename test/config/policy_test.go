package config_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

func TestTheClosestPolicyAppliesAlone(t *testing.T) {
	b := start(t, "", policies(`<policyEntry queue="a.b" prioritizedMessages="true"/>`,
		`<policyEntry queue="a.*" queuePrefetch="2"/>`, `<policyEntry queue=">" queuePrefetch="1"/>`))
	for queue, want := range map[string][]string{"/queue/a.b": {"1", "2", "3"}, "/queue/a.c": {"1", "2"}, "/queue/a.c.d": {"1"}} {
		b.send(queue, "1", "2", "3")
		c := b.hold(queue)
		c.Expect(want...)
		c.ExpectNone()
	}
}

func TestPrefetchYieldsToTheClientsOwn(t *testing.T) {
	b := start(t, "", policies(`<policyEntry queue=">" queuePrefetch="1"/>`, `<policyEntry topic=">" durableTopicPrefetch="1"/>`))
	b.send("/queue/a", "1", "2")
	b.hold("/queue/a", "activemq.prefetchSize", "2").Expect("1", "2")

	durable := b.dial("client-id", "c").Subscribe("/topic/a", "activemq.subscriptionName", "s", "ack", "client-individual")
	b.send("/topic/a", "1", "2")
	first := durable.Expect("1")
	durable.ExpectNone()
	ack(durable, first)
	durable.Expect("2")
}

func TestPrioritizedMessages(t *testing.T) {
	c := start(t, "", policies(`<policyEntry queue="a" prioritizedMessages="true"/>`)).dial()
	for _, priority := range []string{"1", "9", "5"} {
		c.Send("/queue/a,/queue/b", priority, "priority", priority)
	}
	c.Subscribe("/queue/a").Expect("9", "5", "1")
	c.Subscribe("/queue/b").Expect("1", "9", "5")
}

func TestDispatchWaitsForConsumersOrTime(t *testing.T) {
	b := start(t, "", policies(`<policyEntry queue="a" consumersBeforeDispatchStarts="2" timeBeforeDispatchStarts="3600000"/>`,
		`<policyEntry queue="b" consumersBeforeDispatchStarts="2" timeBeforeDispatchStarts="50"/>`))
	b.send("/queue/a,/queue/b", "1", "2")
	first := b.hold("/queue/a", "activemq.prefetchSize", "1")
	first.ExpectNone()
	b.hold("/queue/a", "activemq.prefetchSize", "1").Next()
	first.Next()
	b.hold("/queue/b").Expect("1", "2")
}

func TestAllConsumersExclusive(t *testing.T) {
	b := start(t, "", policies(`<policyEntry queue=">" allConsumersExclusiveByDefault="true"/>`))
	first, second := b.hold("/queue/a"), b.hold("/queue/a")
	b.send("/queue/a", "1", "2", "3")
	first.Expect("1", "2", "3")
	second.ExpectNone()
}

func TestASlowSubscriberLosesItsOldestMessages(t *testing.T) {
	for _, strategy := range []string{`<constantPendingMessageLimitStrategy limit="2"/>`, `<prefetchRatePendingMessageLimitStrategy multiplier="2"/>`} {
		t.Run(strategy, func(t *testing.T) {
			b := start(t, "", policies(`<policyEntry topic=">"><pendingMessageLimitStrategy>`+strategy+`</pendingMessageLimitStrategy></policyEntry>`))
			c := b.hold("/topic/a", "activemq.prefetchSize", "1")
			b.send("/topic/a", "1")
			first := c.Expect("1")
			b.send("/topic/a", "2", "3", "4", "5")
			ack(c, first)
			ack(c, c.Expect("4"))
			c.Expect("5")
		})
	}
}

func TestASlowConsumerIsRemoved(t *testing.T) {
	for _, strategy := range []string{
		`<abortSlowConsumerStrategy checkPeriod="20" maxSlowDuration="50" abortConnection="true"/>`,
		`<abortSlowAckConsumerStrategy checkPeriod="20" maxSlowDuration="50" maxTimeSinceLastAck="50"/>`,
	} {
		t.Run(strategy, func(t *testing.T) {
			b := start(t, "", policies(`<policyEntry queue=">"><slowConsumerStrategy>`+strategy+`</slowConsumerStrategy></policyEntry>`))
			b.send("/queue/a", "1", "2")
			slow := b.hold("/queue/a", "activemq.prefetchSize", "1")
			slow.Expect("1")
			if err := slow.Answer(testenv.Patience); err == nil || errors.Is(err, probe.ErrSilent) {
				t.Fatalf("the slow consumer got %v", err)
			}
			next := b.dial().Subscribe("/queue/a")
			if got := string(next.Next().Body) + string(next.Next().Body); got != "12" && got != "21" {
				t.Errorf("the next consumer got %s", got)
			}
		})
	}
}

func TestSubscriptionRecovery(t *testing.T) {
	for policy, want := range map[string][]string{
		`<lastImageSubscriptionRecoveryPolicy/>`:                       {"3"},
		`<fixedCountSubscriptionRecoveryPolicy maximumSize="2"/>`:      {"2", "3"},
		`<fixedSizedSubscriptionRecoveryPolicy maximumSize="1mb"/>`:    {"1", "2", "3"},
		`<timedSubscriptionRecoveryPolicy recoverDuration="3600000"/>`: {"1", "2", "3"},
		`<noSubscriptionRecoveryPolicy/>`:                              {},
	} {
		t.Run(policy, func(t *testing.T) {
			b := start(t, "", policies(`<policyEntry topic="a"><subscriptionRecoveryPolicy>`+policy+`</subscriptionRecoveryPolicy></policyEntry>`))
			b.send("/topic/a", "1", "2", "3")
			retroactive, plain := b.hold("/topic/a", "activemq.retroactive", "true"), b.hold("/topic/a")
			b.send("/topic/a", "new")
			retroactive.Expect(append(want, "new")...)
			plain.Expect("new")
		})
	}
}

func TestDeadLetterStrategies(t *testing.T) {
	strategy := func(queue, element string) string {
		return `<policyEntry queue="` + queue + `" expireMessagesPeriod="20"><deadLetterStrategy>` + element + `</deadLetterStrategy></policyEntry>`
	}
	b := start(t, "", policies(
		strategy("own", `<individualDeadLetterStrategy queuePrefix="DLQ." useQueueForQueueMessages="true"/>`),
		strategy("shared", `<sharedDeadLetterStrategy processNonPersistent="true" processExpired="false">
			<deadLetterQueue><queue physicalName="dead"/></deadLetterQueue></sharedDeadLetterStrategy>`),
		strategy("none", `<discarding/>`)))

	b.reject("/queue/none", "dropped")
	b.reject("/queue/other", "dropped", "persistent", "false")
	b.reject("/queue/another", "default")
	b.hold("/queue/ActiveMQ.DLQ").Expect("default")

	b.dial().Send("/queue/own,/queue/shared", "expired", "persistent", "true", "expires", "1")
	wantHeader(t, b.hold("/queue/DLQ.own").Expect("expired"), "original-destination", "/queue/own")
	b.reject("/queue/shared", "not persistent", "persistent", "false")
	b.hold("/queue/dead").Expect("not persistent")
}

// exists asks the statistics plugin whether there is such a queue.
func (b broker) exists(queue string) bool {
	c := b.dial().Subscribe("/temp-queue/answers", "transformation", "jms-map-json")
	c.Send("/queue/ActiveMQ.Statistics.Destination."+queue, "", "reply-to", "/temp-queue/answers")
	c.Send("/queue/ActiveMQ.Statistics.Broker", "", "reply-to", "/temp-queue/answers")
	return strings.Contains(string(c.Next().Body), "queue://"+queue)
}

func TestIdleDestinationsAreRemovedUnlessDeclared(t *testing.T) {
	b := start(t, `schedulePeriodForDestinationPurge="20"`, `<destinations><queue physicalName="declared"/></destinations>`+
		policies(`<policyEntry queue=">" gcInactiveDestinations="true" inactiveTimoutBeforeGC="50"/>`)+plugin(`<statisticsBrokerPlugin/>`))
	b.send("/queue/full", "kept")
	b.hold("/queue/idle").Do(frame.DISCONNECT, "")
	testenv.Eventually(t, "the idle queue to go", func() bool { return !b.exists("idle") })
	if !b.exists("declared") || !b.exists("full") {
		t.Error("a declared queue, or one with a message, is gone")
	}
}

func TestOfflineSubscriptionsAreRemoved(t *testing.T) {
	b := start(t, `offlineDurableSubscriberTimeout="50" offlineDurableSubscriberTaskSchedule="20"`, "")
	attempt := 0
	testenv.Eventually(t, "a subscription to go with its message", func() bool {
		attempt++
		subscribe := func() *probe.Client {
			return b.dial("client-id", strconv.Itoa(attempt)).Subscribe("/topic/a", "activemq.subscriptionName", "s")
		}
		subscribe().Do(frame.DISCONNECT, "")
		b.send("/topic/a", "old")
		b.dial().ExpectNone()
		c := subscribe()
		b.send("/topic/a", "new")
		return string(c.Next().Body) == "new"
	})
}

func TestRejectDurableConsumersAndMaxDestinations(t *testing.T) {
	b := start(t, `rejectDurableConsumers="true"`, policies(`<policyEntry queue="few.>" maxDestinations="1"/>`))
	wantError(t, b.dial("client-id", "c").Try(frame.SUBSCRIBE, "", "id", "1", "destination", "/topic/a", "activemq.subscriptionName", "s"), "urable")
	b.send("/queue/few.a", "1")
	wantError(t, b.dial().Try(frame.SEND, "", "destination", "/queue/few.b"), "few.b")
}

func TestAdvisoriesOnRequest(t *testing.T) {
	b := start(t, "", policies(`<policyEntry queue="a" advisoryForConsumed="true"/>`))
	advisories := b.dial().Subscribe("/topic/ActiveMQ.Advisory.MessageConsumed.Queue.>")
	for _, queue := range []string{"/queue/b", "/queue/a"} {
		b.send(queue, "1")
		c := b.hold(queue)
		ack(c, c.Next())
	}
	wantHeader(t, advisories.Next(), "destination", "/topic/ActiveMQ.Advisory.MessageConsumed.Queue.a")
}
