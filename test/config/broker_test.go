package config_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3/frame"
)

func interceptor(destinations string) string {
	return "<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>" + destinations +
		"</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>"
}

func TestWhatARestartKeeps(t *testing.T) {
	for attributes, want := range map[string][]string{
		`persistent="true"`: {"old", "new"}, `persistent="false"`: {"new"}, `deleteAllMessagesOnStartup="true"`: {"new"},
	} {
		t.Run(attributes, func(t *testing.T) {
			b := start(t, attributes, "")
			b.send("/queue/a", "old")
			b.Kill()
			b.Start().WaitMaster()
			b.send("/queue/a", "new")
			b.hold("/queue/a").Expect(want...)
		})
	}
}

func TestTheDefaultStoreIsInTheBrokersDirectory(t *testing.T) {
	b := start(t, "", "", `<kahaDB directory="${activemq.data}/kahadb"/>`, "", `brokerName="single"`, `brokerName="east"`)
	b.send("/queue/a", "1")
	if _, err := os.Stat(filepath.Join(b.Properties["activemq.data"], "east", "KahaDB", "lock")); err != nil {
		t.Error(err)
	}
}

func TestTheSchedulerAndAdvisoriesCanBeOff(t *testing.T) {
	b := start(t, `schedulerSupport="false" advisorySupport="false"`, "")
	advisories := b.dial().Subscribe("/topic/ActiveMQ.Advisory.>")
	c := b.hold("/queue/a")
	c.Send("/queue/a", "at once", "AMQ_SCHEDULED_DELAY", "3600000")
	c.Expect("at once")
	advisories.ExpectNone()
}

func TestVirtualTopicsReplaceTheDefault(t *testing.T) {
	b := start(t, "", interceptor(`<virtualTopic name="orders.>" prefix="For.*." selectorAware="true" concurrentSend="true"/>`))
	old, red := b.hold("/queue/Consumer.a.VirtualTopic.x"), b.hold("/queue/For.a.orders.new", "selector", "colour = 'red'")
	b.send("/topic/VirtualTopic.x", "unrouted")
	for _, colour := range []string{"blue", "red"} {
		b.dial().Send("/topic/orders.new", colour, "colour", colour)
	}
	red.Expect("red")
	b.hold("/queue/For.a.orders.new").ExpectNone()
	old.ExpectNone()
}

func TestCompositeDestinations(t *testing.T) {
	b := start(t, "", interceptor(`
		<compositeQueue name="in"><forwardTo><queue physicalName="all"/><filteredDestination selector="JMSPriority &gt; 1" topic="high"/></forwardTo></compositeQueue>
		<compositeTopic name="news" forwardOnly="false"><forwardTo><queue physicalName="archive"/></forwardTo></compositeTopic>`))
	high, news := b.hold("/topic/high"), b.hold("/topic/news")
	c := b.dial()
	c.Send("/queue/in", "1", "priority", "1")
	c.Send("/queue/in", "2", "priority", "2")
	c.Send("/topic/news", "3")
	b.hold("/queue/all").Expect("1", "2")
	high.Expect("2")
	b.hold("/queue/in").ExpectNone()
	news.Expect("3")
	b.hold("/queue/archive").Expect("3")
}

func TestMirroredQueue(t *testing.T) {
	b := start(t, "", `<destinationInterceptors><mirroredQueue copyMessage="true" prefix="" postfix=".tap"/></destinationInterceptors>`)
	tap := b.hold("/topic/a.tap")
	b.send("/queue/a", "1")
	tap.Expect("1")
	b.hold("/queue/a").Expect("1")
}

func TestRedeliveryPlugin(t *testing.T) {
	b := start(t, "", plugin(`<redeliveryPlugin><redeliveryPolicyMap><redeliveryPolicyMap><redeliveryPolicyEntries>
		<redeliveryPolicy queue="a" maximumRedeliveries="2" initialRedeliveryDelay="10" redeliveryDelay="10"/>
		</redeliveryPolicyEntries></redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin>`))
	dead := b.hold("/queue/ActiveMQ.DLQ")
	c := b.reject("/queue/a", "tried")
	nack(c, c.Expect("tried"))
	last := c.Expect("tried")
	b.reject("/queue/b", "not covered")
	dead.Expect("not covered")
	nack(c, last)
	dead.Expect("tried")
}

func TestTimeStampingPlugin(t *testing.T) {
	c := start(t, "", plugin(`<timeStampingBrokerPlugin zeroExpirationOverride="3600000" ttlCeiling="7200000"/>`)).hold("/queue/a")
	nextYear := strconv.FormatInt(time.Now().AddDate(1, 0, 0).UnixMilli(), 10)
	for expires, want := range map[string]int64{"0": 3_600_000, nextYear: 7_200_000} {
		c.Send("/queue/a", "", "expires", expires)
		m := c.Next()
		timestamp, _ := strconv.ParseInt(m.Header.Get("timestamp"), 10, 64)
		wantHeader(t, m, "expires", strconv.FormatInt(timestamp+want, 10))
	}
}

func TestDiscardingDLQPlugin(t *testing.T) {
	b := start(t, "", plugin(`<discardingDLQBrokerPlugin dropAll="false" dropOnly="noise[0-9] other"/>`))
	b.reject("/queue/noise1", "dropped")
	b.reject("/queue/noise12", "kept")
	b.hold("/queue/ActiveMQ.DLQ").Expect("kept")
}

func TestStatisticsPlugin(t *testing.T) {
	b := start(t, "", plugin(`<statisticsBrokerPlugin/>`))
	b.send("/queue/a", "1", "2")
	c := b.dial().Subscribe("/queue/answers", "transformation", "jms-map-json")
	c.Send("/queue/ActiveMQ.Statistics.Destination.a", "", "reply-to", "/queue/answers")
	if body := string(c.Next().Body); !strings.Contains(body, `{"string":"size","long":2}`) {
		t.Errorf("got %s", body)
	}
}

func TestForcePersistencyModePlugin(t *testing.T) {
	b := start(t, "", plugin(`<forcePersistencyModeBrokerPlugin persistenceFlag="true"/>`))
	b.dial().Send("/queue/a", "kept", "persistent", "false")
	b.Kill()
	b.Start().WaitMaster()
	b.hold("/queue/a").Expect("kept")
}

func TestAnAutoListenerSpeaksSTOMPWithItsOptions(t *testing.T) {
	b := start(t, "", "", "stomp://127.0.0.1:${stomp.port}", "auto+nio://127.0.0.1:${stomp.port}?transport.persistentByDefault=false")
	c := b.hold("/queue/a")
	c.Do(frame.SEND, "", "destination", "/queue/a")
	wantHeader(t, c.Next(), "persistent", "")
}

func TestTwoWaysToOneQueueLeaveOneCopy(t *testing.T) {
	b := start(t, "", interceptor(`<virtualTopic name="V.>"/>
		<compositeQueue name=">" forwardOnly="false"><forwardTo><queue physicalName="audit"/></forwardTo></compositeQueue>
		<compositeTopic name="V.a"><forwardTo><queue physicalName="Consumer.1.V.a"/></forwardTo></compositeTopic>`))
	first, second, audit := b.hold("/queue/Consumer.1.V.a"), b.hold("/queue/Consumer.2.V.a"), b.hold("/queue/audit")
	b.send("/queue/a,/queue/b,/queue/audit", "0")
	b.send("/topic/V.a", "1", "2")
	first.Expect("1", "2")
	second.Expect("1", "2")
	audit.Expect("0", "1", "2")
}
