package config_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

var large = strings.Repeat("x", 64<<10)

// plenty of large messages are far more than any limit here.
const plenty = 400

func usage(attributes, limits string) string {
	return "<systemUsage><systemUsage " + attributes + ">" + limits + "</systemUsage></systemUsage>"
}

func limit(name, size string) string {
	return "<" + name + "><" + name + ` limit="` + size + `"/></` + name + ">"
}

// fill sends until the broker refuses, and returns how many messages it took and why it stopped.
func fill(c *probe.Client, queue, persistent string) (taken int, err error) {
	for ; taken < plenty; taken++ {
		if err = c.Try(frame.SEND, large, "destination", queue, "persistent", persistent); err != nil {
			break
		}
	}
	return taken, err
}

func TestASendFailsAtALimit(t *testing.T) {
	for name, c := range map[string]struct{ attributes, children, persistent string }{
		"store":  {"", usage(`sendFailIfNoSpace="true"`, limit("storeUsage", "2 mb")), "true"},
		"temp":   {"", usage(`sendFailIfNoSpaceAfterTimeout="20"`, limit("memoryUsage", "1 mb")+limit("tempUsage", "1 mb")), "false"},
		"memory": {`persistent="false"`, usage(`sendFailIfNoSpace="true"`, limit("memoryUsage", "2 mb")), "false"},
		"policy": {`persistent="false"`, policies(`<policyEntry queue="a" memoryLimit="1mb" sendFailIfNoSpace="true"/>`), "false"},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, c.attributes, c.children, `/kahadb"`, `/kahadb" journalMaxFileLength="256kb"`)
			taken, err := fill(b.dial(), "/queue/a", c.persistent)
			if taken == 0 || err == nil || errors.Is(err, probe.ErrSilent) || errors.Is(err, probe.ErrClosed) {
				t.Fatalf("took %d messages, then: %v", taken, err)
			}
			consumer := b.dial().Subscribe("/queue/a")
			for range taken {
				consumer.Next()
			}
			consumer.ExpectNone()
		})
	}
}

func TestFlowControlHoldsAProducerUntilThereIsRoom(t *testing.T) {
	b := start(t, `persistent="false"`, policies(`<policyEntry queue="held" memoryLimit="256kb"/>`,
		`<policyEntry queue="free" memoryLimit="256kb" producerFlowControl="false"/>`))
	if taken, err := fill(b.dial(), "/queue/free", "false"); err != nil {
		t.Errorf("without flow control: took %d messages, then: %v", taken, err)
	}

	producer, sent := b.dial(), 0
	for err := error(nil); !errors.Is(err, probe.ErrSilent); err = producer.Answer(probe.Quiet) {
		if sent++; err != nil || sent > 10 || producer.Post(frame.SEND, large, "destination", "/queue/held") != nil {
			t.Fatalf("message %d was not held: %v", sent, err)
		}
	}
	consumer := b.dial().Subscribe("/queue/held")
	for range sent {
		consumer.Next()
	}
	if err := producer.Answer(testenv.Patience); err != nil {
		t.Error(err)
	}
}

func TestABacklogSpillsPastTheMemoryLimit(t *testing.T) {
	b := start(t, "", usage("", limit("memoryUsage", "1 mb")))
	if taken, err := fill(b.dial(), "/queue/a", "false"); err != nil {
		t.Fatalf("took %d messages, then: %v", taken, err)
	}
	consumer := b.dial().Subscribe("/queue/a")
	for range plenty {
		consumer.Expect(large)
	}
}

func TestListenerLimits(t *testing.T) {
	b := start(t, "", "", "${stomp.port}", "${stomp.port}?maximumConnections=2&amp;wireFormat.maxFrameSize=65536")
	var open []*probe.Client
	testenv.Eventually(t, "two connections", func() bool {
		// The test's own look at the port may still count as one.
		if c, err := probe.TryDial(t, b.STOMP); err == nil {
			open = append(open, c)
		}
		return len(open) == 2
	})
	if _, err := probe.TryDial(t, b.STOMP); err == nil {
		t.Error("a third connection got in")
	}
	open[0].Send("/queue/a", large[:60_000])
	wantError(t, open[1].Try(frame.SEND, large, "destination", "/queue/a"), "65536")
}
