// Package network_test runs networks of Baton and ActiveMQ processes.
package network_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"baton/broker/admin/api"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

// node is a broker of a network, which may not have been started yet.
type node struct {
	*testenv.Broker
	t          *testing.T
	name, port string
}

func newNode(t *testing.T, name string) *node {
	return &node{t: t, name: name, port: strconv.Itoa(testenv.Port(t))}
}

func (n *node) url() string { return "tcp://127.0.0.1:" + n.port }

// config returns single.xml with further elements in its broker.
func config(t *testing.T, name string, elements []string, replacements ...string) string {
	var bridges, rest string
	for _, element := range elements {
		if strings.HasPrefix(element, "<networkConnector ") {
			bridges += element
		} else {
			rest += element
		}
	}
	if bridges != "" {
		rest += "<networkConnectors>" + bridges + "</networkConnectors>"
	}
	return testenv.Config(t, "single.xml",
		append(replacements, `brokerName="single"`, `brokerName="`+name+`"`, "<persistenceAdapter>", rest+"<persistenceAdapter>")...)
}

func (n *node) start(elements ...string) *node { return n.startWith(config(n.t, n.name, elements)) }

func (n *node) startWith(file string) *node {
	n.Broker = testenv.Baton(n.t, file, testenv.Properties{"openwire.port": n.port, "broker.name": n.name}).WaitMaster()
	return n
}

// to returns a networkConnector to a URL, with further attributes and perhaps elements.
func to(url, attributes string, elements ...string) string {
	return fmt.Sprintf(`<networkConnector uri="static:(%s)?maxReconnectDelay=200&amp;initialReconnectDelay=200" %s>%s</networkConnector>`,
		url, attributes, strings.Join(elements, ""))
}

func (n *node) dial(headers ...string) *probe.Client { return probe.Dial(n.t, n.STOMP, headers...) }

func get[T any](t *testing.T, admin, path string) []T {
	t.Helper()
	var page api.Page[T]
	// A node opens its client ports a moment before it answers as master.
	testenv.Eventually(t, "the master's "+path, func() bool {
		response, err := http.Get("http://admin:admin@" + admin + "/api/" + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusServiceUnavailable {
			return false
		}
		if err := json.NewDecoder(response.Body).Decode(&page); err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s, %v", path, response.Status, err)
		}
		return true
	})
	return page.Items
}

func (n *node) bridges() []api.Bridge { return get[api.Bridge](n.t, n.Admin, "bridges") }

func (n *node) awaitBridge(what string, condition func(api.Bridge) bool) {
	n.t.Helper()
	testenv.Eventually(n.t, "a bridge of "+n.name+" "+what, func() bool { return slices.ContainsFunc(n.bridges(), condition) })
}

// demand watches the advisories about the consumers of a destination, such as /topic/news.
type demand struct{ *probe.Client }

func watch(t *testing.T, b *testenv.Broker, destination string) demand {
	kind, name, _ := strings.Cut(destination[1:], "/")
	return demand{probe.Dial(t, b.STOMP).Subscribe("/topic/ActiveMQ.Advisory.Consumer." + strings.ToUpper(kind[:1]) + kind[1:] + "." + name)}
}

// await waits for so many more advisories.
func (d demand) await(count int) {
	for range count {
		d.Next()
	}
}

// subscribe subscribes at one broker, and waits until the others have heard of it.
func subscribe(t *testing.T, client *probe.Client, destination string, others []*testenv.Broker, headers ...string) *probe.Client {
	t.Helper()
	client.Subscribe(destination, headers...)
	for _, other := range others {
		watch(t, other, destination).await(1)
	}
	return client
}

func at(nodes ...*node) (brokers []*testenv.Broker) {
	for _, n := range nodes {
		brokers = append(brokers, n.Broker)
	}
	return brokers
}

func numbers(from, until int) (bodies []string) {
	for i := from; i < until; i++ {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

func send(client *probe.Client, destination string, bodies ...string) {
	for _, body := range bodies {
		client.Send(destination, body, "persistent", "true")
	}
}

// expectSet checks that the next messages have these bodies in any order, and that no more come.
func expectSet(t *testing.T, client *probe.Client, bodies ...string) {
	t.Helper()
	var got []string
	for range bodies {
		got = append(got, string(client.Next().Body))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(bodies))) {
		t.Fatalf("got %v, want %v", got, bodies)
	}
	client.ExpectNone()
}
