package config_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

func TestPrefetchOfBrowsersAndSubscribers(t *testing.T) {
	b := start(t, "", policies(`<policyEntry queue="a" queueBrowserPrefetch="1"/>`, `<policyEntry topic="a" topicPrefetch="1"/>`))
	subscriber := b.hold("/topic/a")
	b.send("/queue/a,/topic/a", "1", "2")
	browser := b.hold("/queue/a", "browser", "true")
	for _, c := range []*probe.Client{subscriber, browser} {
		first := c.Expect("1")
		c.ExpectNone()
		ack(c, first)
		c.Expect("2")
	}
}

func TestWhichConsumerGetsAMessage(t *testing.T) {
	for attributes, want := range map[string][2]int{
		`useConsumerPriority="true"`:                             {0, 4},
		`useConsumerPriority="false"`:                            {2, 2},
		`useConsumerPriority="false" strictOrderDispatch="true"`: {4, 0},
	} {
		t.Run(attributes, func(t *testing.T) {
			b := start(t, "", policies(`<policyEntry queue="a" `+attributes+`/>`))
			consumers := []*probe.Client{b.hold("/queue/a"), b.hold("/queue/a", "activemq.priority", "5")}
			b.send("/queue/a", "1", "2", "3", "4")
			for i, c := range consumers {
				for range want[i] {
					c.Next()
				}
			}
		})
	}
}

func TestPersistJMSRedelivered(t *testing.T) {
	b := start(t, "", policies(`<policyEntry queue="marked" persistJMSRedelivered="true"/>`))
	b.send("/queue/marked,/queue/plain", "1")
	b.hold("/queue/marked").Next()
	b.Kill()
	b.Start().WaitMaster()
	wantHeader(t, b.hold("/queue/marked").Next(), "redelivered", "true")
	wantHeader(t, b.hold("/queue/plain").Next(), "redelivered", "")
}

func TestAlwaysRetroactive(t *testing.T) {
	b := start(t, "", policies(`<policyEntry topic="a" alwaysRetroactive="true">
		<subscriptionRecoveryPolicy><lastImageSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy></policyEntry>`))
	b.send("/topic/a", "1", "2")
	b.hold("/topic/a").Expect("2")
}

func TestAdvisoriesOfTrouble(t *testing.T) {
	b := start(t, `persistent="false"`, policies(
		`<policyEntry topic="unheard" sendAdvisoryIfNoConsumers="true"/>`,
		`<policyEntry queue="full" advisoryWhenFull="true" memoryLimit="64kb" sendFailIfNoSpace="true"/>`,
		`<policyEntry topic="slow" advisoryForSlowConsumers="true" advisoryForDiscardingMessages="true" expireMessagesPeriod="20">
			<pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="1"/></pendingMessageLimitStrategy></policyEntry>`))
	var watchers []*probe.Client
	for _, topic := range []string{"NoConsumer.Topic.unheard", "FULL.Queue.full", "SlowConsumer.Topic.slow", "MessageDiscarded.Topic.slow"} {
		watchers = append(watchers, b.dial().Subscribe("/topic/ActiveMQ.Advisory."+topic))
	}
	b.send("/topic/unheard", "1")
	_, err := fill(b.dial(), "/queue/full", "false")
	wantError(t, err, "memoryLimit")
	b.hold("/topic/slow", "activemq.prefetchSize", "1")
	b.send("/topic/slow", "1", "2", "3", "4")
	for _, watcher := range watchers {
		watcher.Next()
	}
}

func TestDeadLettersOfADurableSubscriber(t *testing.T) {
	b := start(t, "", policies(`<policyEntry topic="a"><deadLetterStrategy>
		<individualDeadLetterStrategy topicPrefix="dead." topicSuffix=".end" destinationPerDurableSubscriber="true" expiration="3600000"/>
		</deadLetterStrategy></policyEntry>`))
	c := b.dial("client-id", "c").Subscribe("/topic/a", "activemq.subscriptionName", "s", "ack", "client-individual")
	b.send("/topic/a", "1")
	nack(c, c.Next())
	expires, _ := strconv.ParseInt(b.hold("/queue/dead.a.c.s.end").Expect("1").Header.Get("expires"), 10, 64)
	if left := time.Until(time.UnixMilli(expires)); left <= 0 || left > time.Hour {
		t.Errorf("the dead letter has %v to live", left)
	}
}

func TestARedeliveryPluginThatDrops(t *testing.T) {
	b := start(t, "", plugin(`<redeliveryPlugin sendToDlqIfMaxRetriesExceeded="false"><redeliveryPolicyMap><redeliveryPolicyMap>
		<redeliveryPolicyEntries><redeliveryPolicy queue="a" maximumRedeliveries="0"/></redeliveryPolicyEntries>
		</redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin>`))
	b.reject("/queue/a", "dropped")
	b.reject("/queue/b", "kept")
	b.hold("/queue/ActiveMQ.DLQ").Expect("kept")
}

func TestSwitchesOfTheBroker(t *testing.T) {
	b := start(t, `useVirtualTopics="false" useMirroredQueues="true" maxSchedulerRepeatAllowed="2" allowTempAutoCreationOnSend="true"`, "")
	unfed, mirror, c := b.hold("/queue/Consumer.a.VirtualTopic.x"), b.hold("/topic/VirtualTopic.Mirror.a"), b.dial()
	c.Send("/topic/VirtualTopic.x,/queue/a", "1")
	mirror.Expect("1")
	unfed.ExpectNone()
	c.Send("/remote-temp-queue/gone:1", "")
	wantError(t, c.Try(frame.SEND, "", "destination", "/queue/a", "AMQ_SCHEDULED_PERIOD", "1", "AMQ_SCHEDULED_REPEAT", "3"), "maxSchedulerRepeatAllowed")
}

func TestWhatNoFilterTakesAndAPostfix(t *testing.T) {
	b := start(t, "", interceptor(`<virtualTopic name="news" prefix="For.*." postfix=".copy"/>
		<compositeQueue name="in" sendWhenNotMatched="true"><forwardTo><filteredDestination selector="colour = 'red'" queue="red"/></forwardTo></compositeQueue>`))
	copies, c := b.hold("/queue/For.a.news.copy"), b.dial()
	for _, colour := range []string{"red", "blue"} {
		c.Send("/queue/in,/topic/news", colour, "colour", colour)
	}
	b.hold("/queue/red").Expect("red")
	b.hold("/queue/in").Expect("blue")
	copies.Expect("red", "blue")
}

func TestPortZeroAndAListenerThatStaysClosed(t *testing.T) {
	closed := testenv.Address(t)
	b := start(t, "", "", "</transportConnectors>", `<transportConnector uri="stomp://127.0.0.1:0"/>
		<transportConnector uri="stomp://`+closed+`" autoStart="false"/></transportConnectors>`)
	b.WaitLog("is the master")
	if log := b.Log(); peer.Listening(closed) || !strings.Contains(log, "stomp://127.0.0.1:0") {
		t.Errorf("%s is open, or the log lacks port 0", closed)
	}
}
