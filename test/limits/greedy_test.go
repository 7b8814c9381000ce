package limits_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv/probe"
)

// endless is more tries than any limit here allows.
const endless = 5000

var block = strings.Repeat("x", 16<<10)

// untilRefused repeats a request, with a new name each time.
func untilRefused(request func(name string) error) (err error) {
	for n := 0; err == nil && n < endless; n++ {
		err = request(strconv.Itoa(n))
	}
	return err
}

func TestCreatingWithoutEnd(t *testing.T) {
	const destinations, clients = "the destinationUsage limit of 2.0 MiB", "the clientUsage limit of 2.0 MiB"
	long := strings.Repeat("x", 4000)
	for name, test := range map[string]struct {
		limit, command, body string
		// Each # in the headers becomes a new number.
		headers []string
	}{
		"queues":                       {destinations, frame.SEND, "", []string{"destination", "/queue/#", "persistent", "false"}},
		"topics with long names":       {destinations, frame.SEND, "", []string{"destination", "/topic/#" + long, "persistent", "false"}},
		"retained messages":            {destinations, frame.SEND, block, []string{"destination", "/topic/#", "ActiveMQ.Retain", "true"}},
		"durable subscriptions":        {destinations, frame.SUBSCRIBE, "", []string{"destination", "/topic/#", "id", "#", "activemq.subscriptionName", "#"}},
		"temporary queues":             {clients, frame.SEND, "", []string{"destination", "/temp-queue/#"}},
		"subscriptions":                {clients, frame.SUBSCRIBE, "", []string{"destination", "/topic/a", "id", "#"}},
		"long ids":                     {clients, frame.SUBSCRIBE, "", []string{"destination", "/queue/a", "id", "#" + long}},
		"long selectors":               {clients, frame.SUBSCRIBE, "", []string{"destination", "/queue/a", "id", "#", "selector", strings.Repeat("a<1 or ", 1000) + "b=#"}},
		"transactions":                 {clients, frame.BEGIN, "", []string{"transaction", "#"}},
		"transactions with long names": {"512 bytes at most", frame.BEGIN, "", []string{"transaction", "#" + long}},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t)
			greedy := b.dial("client-id", "greedy")
			wantError(t, untilRefused(func(name string) error {
				var headers []string
				for _, header := range test.headers {
					headers = append(headers, strings.ReplaceAll(header, "#", name))
				}
				return greedy.Try(test.command, test.body, headers...)
			}), test.limit)
			b.serves(b.dial())
		})
	}
}

func TestAnEndlessTransactionFailsWholeAndAlone(t *testing.T) {
	b := start(t)
	greedy := b.dial()
	send := func(transaction string) error {
		return greedy.Try(frame.SEND, block, "destination", "/queue/a", "transaction", transaction)
	}
	greedy.Do(frame.BEGIN, "", "transaction", "endless")
	wantError(t, untilRefused(func(string) error { return send("endless") }), "the memoryUsage limit of 8.0 MiB")
	wantError(t, greedy.Try(frame.COMMIT, "", "transaction", "endless"), "rolled back")

	// Only the last of these fails, so the rest hold all the memory for as long as the client likes.
	wantError(t, untilRefused(func(name string) error {
		greedy.Do(frame.BEGIN, "", "transaction", name)
		return send(name)
	}), "the memoryUsage limit of 8.0 MiB")
	good := b.dial()
	good.Do(frame.BEGIN, "", "transaction", "modest")
	good.Send("/queue/a", block+"modest", "transaction", "modest")
	good.Send("/queue/a", block+"modest", "transaction", "modest")
	good.Do(frame.COMMIT, "", "transaction", "modest")
	good.Subscribe("/queue/a").Expect(block+"modest", block+"modest")
	good.ExpectNone()
}

func TestDestinationsPastTheLimitSurviveARestart(t *testing.T) {
	b := start(t)
	create := func(c *probe.Client, prefix string) error {
		return untilRefused(func(name string) error {
			return c.Try(frame.SEND, name, "destination", "/queue/"+prefix+name+strings.Repeat("x", 200))
		})
	}
	wantError(t, create(b.dial(), "first"), "destinationUsage")
	wantError(t, create(b.dial(), "reserve"), "destinationUsage")
	b.Kill()
	b.Start().WaitMaster()
	b.dial().Subscribe("/queue/reserve0" + strings.Repeat("x", 200)).Expect("0")
}
