package limits_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv/probe"
)

// These cover failures that ActiveMQ's users know. docs/guarantees.md names the tests of the others.

func policy(entry string) []string {
	return []string{"<transportConnectors>",
		"<destinationPolicy><policyMap><policyEntries>" + entry + "</policyEntries></policyMap></destinationPolicy><transportConnectors>"}
}

func TestNoDuplicateReachesTheDeadLetterQueue(t *testing.T) {
	// ActiveMQ finds its "duplicates from store" where a cache gives way to paging, and among resends.
	b := start(t, policy(`<policyEntry queue="a" memoryLimit="64kb"/>`)...)
	const count = 60
	sendUpTo := func(last int) {
		c := b.dial("baton.producer", "shop")
		for n := 1; n <= last; n++ {
			c.Send("/queue/a", strconv.Itoa(n)+block, "baton.sequence", strconv.Itoa(n))
		}
	}
	receive := func(c *probe.Client, first, last int) {
		for n := first; n <= last; n++ {
			c.Do(frame.ACK, "", "id", c.Expect(strconv.Itoa(n)+block).Header.Get("ack"))
		}
	}
	subscribe := func() *probe.Client {
		return b.dial().Subscribe("/queue/a", "ack", "client-individual", "activemq.prefetchSize", "3")
	}
	consumer := subscribe()
	sendUpTo(count / 2)
	receive(consumer, 1, count/4)
	b.Kill()
	b.Start().WaitMaster()
	consumer = subscribe()
	sendUpTo(count)
	receive(consumer, count/4+1, count)
	consumer.Subscribe("/queue/ActiveMQ.DLQ").ExpectNone()
}

func TestAnAbsentSubscriberStallsNobody(t *testing.T) {
	b := start(t)
	subscribe := func() *probe.Client {
		return b.dial("client-id", "absent").Subscribe("/topic/news", "activemq.subscriptionName", "all")
	}
	subscribe().Do(frame.DISCONNECT, "")
	const count = 100 // of three times the memory limit together
	body := strings.Repeat(block, 16)
	present := b.dial().Subscribe("/topic/news")
	for range count {
		present.Send("/topic/news", body)
		present.Expect(body)
	}
	returned := subscribe()
	for range count {
		returned.Expect(body)
	}
	b.serves(present)
}

func TestDiscardsAreLogged(t *testing.T) {
	b := start(t, policy(`<policyEntry topic="news"><pendingMessageLimitStrategy>
		<constantPendingMessageLimitStrategy limit="1"/></pendingMessageLimitStrategy></policyEntry>`)...)
	c := b.dial().Subscribe("/topic/news", "ack", "client", "activemq.prefetchSize", "1")
	for n := range 3 {
		c.Send("/topic/news", strconv.Itoa(n))
	}
	b.WaitLog(`\[WARN\].*losing its oldest messages.*topic://news.*discarded=1`)
}
