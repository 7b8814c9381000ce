package client_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/connector"
	"baton/broker/connector/stomp"
	"baton/failover/client"
	"baton/failover/drill/proxy"
	"baton/internal/testenv"
	"baton/persistence/memory"
)

// TestMain gives the examples their brokers.
func TestMain(m *testing.M) {
	directory, err := os.MkdirTemp("", "examples")
	check(err)
	defer os.RemoveAll(directory)
	for _, variable := range []string{"BATON_URL", "BATON_OTHER_URL"} {
		options := broker.DefaultOptions()
		options.Log, options.DataDirectory = hclog.NewNullLogger(), directory+"/"+variable
		b, err := broker.New(options, memory.NewStore())
		check(err)
		defer b.Close()
		listener, err := connector.Listen(connector.Options{Address: "127.0.0.1:0"}, options.Log, stomp.New(b, stomp.DefaultOptions()))
		check(err)
		defer listener.Close()
		check(os.Setenv(variable, fmt.Sprint(listener.Addr())))
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func single(t *testing.T, replacements ...string) *testenv.Broker {
	return testenv.Baton(t, testenv.Config(t, "single.xml", replacements...), nil).WaitMaster()
}

// guarded is a broker at which the user "app" may use the queues that start with "open." and no others.
func guarded(t *testing.T) *testenv.Broker {
	return single(t, "<persistenceAdapter>", `<plugins>
	  <simpleAuthenticationPlugin><users><authenticationUser username="app" password="`+password+`" groups="apps"/></users></simpleAuthenticationPlugin>
	  <authorizationPlugin><map><authorizationMap><authorizationEntries>
	    <authorizationEntry queue="open.>" read="apps" write="apps" admin="apps"/>
	  </authorizationEntries></authorizationMap></map></authorizationPlugin>
	</plugins><persistenceAdapter>`)
}

// password has what go-stomp escapes, which it does in CONNECT too.
const password = `a:b\c\\d`

func relayTo(t *testing.T, b *testenv.Broker) *proxy.Proxy {
	p, err := proxy.Listen(testenv.Address(t), b.STOMP)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

// atOnce is a context for a Close that waits for nothing.
func atOnce() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func dial(t *testing.T, url string, options client.Options) *client.Client {
	t.Helper()
	c, err := client.Dial(testenv.Context(t), url, options)
	must(t, err)
	t.Cleanup(func() { c.Close(atOnce()) })
	return c
}

func text(destination, body string) client.Message {
	return client.Message{Destination: destination, Body: []byte(body), Text: true}
}

// sendNumbers sends from one number up to another, and does not wait for the outcomes.
func sendNumbers(t *testing.T, c *client.Client, queue string, from, until int) (last *client.Receipt) {
	t.Helper()
	for i, ctx := from, testenv.Context(t); i < until; i++ {
		var err error
		last, err = c.SendAsync(ctx, text(queue, strconv.Itoa(i)))
		must(t, err)
	}
	return last
}

func numbers(count int) (list []string) {
	for i := range count {
		list = append(list, strconv.Itoa(i))
	}
	return list
}

func subscribe(t *testing.T, c *client.Client, destination string, options client.SubscribeOptions) *client.Subscription {
	t.Helper()
	s, err := c.Subscribe(testenv.Context(t), destination, options)
	must(t, err)
	return s
}

// expect receives and acknowledges messages with these bodies.
func expect(t *testing.T, s *client.Subscription, bodies ...string) (last *client.Delivery) {
	t.Helper()
	ctx := testenv.Context(t)
	for _, want := range bodies {
		var err error
		last, err = s.Receive(ctx)
		must(t, err)
		if last.Ack(); string(last.Body) != want {
			t.Fatalf("got %.40q, want %.40q", last.Body, want)
		}
	}
	return last
}

// expectOnly checks all that a queue holds, up to a mark that it sends.
func expectOnly(t *testing.T, c *client.Client, queue string, bodies ...string) {
	t.Helper()
	must(t, c.Send(testenv.Context(t), text(queue, "end")))
	expect(t, subscribe(t, c, queue, client.SubscribeOptions{}), append(bodies, "end")...)
}

func failover(options string, addresses ...string) string {
	return "failover:(" + strings.Join(addresses, ",") + ")?" + options
}
