// Package admin_test runs the HTTP interface and the console of real Baton processes.
package admin_test

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"baton/broker/admin/api"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

// node is a Baton process with a client of its API.
type node struct {
	*testenv.Broker
	t   *testing.T
	api api.Client
}

func nodeOf(t *testing.T, b *testenv.Broker) *node {
	return &node{Broker: b, t: t, api: api.Client{URL: "http://" + b.Admin}}
}

// configWith is single.xml with more children of <broker>.
func configWith(t *testing.T, children string) string {
	return testenv.Config(t, "single.xml", "<persistenceAdapter>", children+"<persistenceAdapter>")
}

func bridgeTo(far *node) string {
	return `<networkConnectors><networkConnector name="hub" uri="static:(tcp://` + far.OpenWire + `)"/></networkConnectors>`
}

func start(t *testing.T, children string) *node {
	return nodeOf(t, testenv.Baton(t, configWith(t, children), nil)).serving()
}

func startPair(t *testing.T, children string) (master, slave *node) {
	first, second := testenv.BatonPair(t, configWith(t, children), nil)
	return nodeOf(t, first).serving(), nodeOf(t, second)
}

func (n *node) serving() *node {
	n.t.Helper()
	n.WaitLog("this node is the master")
	return n
}

func (n *node) as(user, password string) *node {
	other := *n
	other.api.User, other.api.Password = user, password
	return &other
}

func (n *node) dial(headers ...string) *probe.Client {
	return probe.Dial(n.t, n.STOMP, append(headers, "login", n.api.User, "passcode", n.api.Password)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// refused checks that the API has answered with a status and with some words, and returns the master that it names.
func refused(t *testing.T, err error, status int, words string) (master string) {
	t.Helper()
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || refusal.Status != status || !strings.Contains(refusal.Text, words) {
		t.Fatalf("got %#v, want status %d and %q", err, status, words)
	}
	return refusal.Master
}

// tryGet takes its parameters as names and values in turn.
func tryGet[A any](n *node, path string, parameters ...string) (answer A, err error) {
	query := url.Values{}
	for pair := range slices.Chunk(parameters, 2) {
		query.Set(pair[0], pair[1])
	}
	err = n.api.Get(testenv.Context(n.t), "/api/"+path, query, &answer)
	return answer, err
}

func get[A any](n *node, path string, parameters ...string) A {
	n.t.Helper()
	answer, err := tryGet[A](n, path, parameters...)
	must(n.t, err)
	return answer
}

func list[T any](n *node, path string, parameters ...string) []T {
	n.t.Helper()
	return get[api.Page[T]](n, path, parameters...).Items
}

func (n *node) status() api.Status { return get[api.Status](n, "status") }

func (n *node) try(path string, request any) error {
	return n.api.Post(testenv.Context(n.t), "/api/"+path, request, new(any))
}

func (n *node) post(path string, request any) (result api.Result) {
	n.t.Helper()
	must(n.t, n.api.Post(testenv.Context(n.t), "/api/"+path, request, &result))
	return result
}

func (n *node) send(destination string, bodies ...string) {
	n.t.Helper()
	for _, body := range bodies {
		n.post("messages/send", api.Send{Destination: destination, Body: body})
	}
}

// holds checks the bodies in a queue.
func (n *node) holds(queue string, want ...string) []api.Message {
	n.t.Helper()
	var got []string
	messages := get[api.Messages](n, "messages", "destination", queue).Items
	for _, m := range messages {
		got = append(got, m.Body)
	}
	equal(n.t, "messages in "+queue, got, want)
	return messages
}

// deadLetter has a consumer reject a message, and waits for it in the dead-letter queue.
func (n *node) deadLetter(queue, body string) {
	c := n.dial().Subscribe(queue, "ack", "client-individual")
	c.Send(queue, body)
	c.Do("NACK", "", "id", c.Next().Header.Get("ack"))
	c.Do("UNSUBSCRIBE", "", "id", queue)
	testenv.Eventually(n.t, "a dead letter", func() bool {
		letters, _ := tryGet[api.Messages](n, "messages", "destination", "ActiveMQ.DLQ")
		return slices.ContainsFunc(letters.Items, func(m api.Message) bool { return m.Body == body })
	})
}

// offlineSubscription makes a durable subscription and leaves it.
func (n *node) offlineSubscription(topic, client, name string) {
	n.dial("client-id", client).Subscribe(topic, "activemq.subscriptionName", name).Do("DISCONNECT", "")
	testenv.Eventually(n.t, "the subscription to be offline", func() bool {
		return list[api.Subscription](n, "subscriptions", "filter", name)[0].Connection == ""
	})
}

// request makes any request, with headers as names and values in turn.
func (n *node) request(method, path, body string, headers ...string) (*http.Response, string) {
	n.t.Helper()
	r, err := http.NewRequestWithContext(testenv.Context(n.t), method, n.api.URL+path, strings.NewReader(body))
	must(n.t, err)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	if r.Host = r.Header.Get("Host"); n.api.User != "" {
		r.SetBasicAuth(n.api.User, n.api.Password)
	}
	response, err := http.DefaultClient.Do(r)
	must(n.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(n.t, err)
	return response, string(text)
}

// answers checks the status of a request, and returns the body.
func (n *node) answers(status int, method, path, body string, headers ...string) string {
	n.t.Helper()
	response, text := n.request(method, path, body, headers...)
	if response.StatusCode != status {
		n.t.Fatalf("%s %s %v: got %s %s, want %d", method, path, headers, response.Status, text, status)
	}
	return text
}

func (n *node) page(path string, headers ...string) string {
	n.t.Helper()
	return n.answers(http.StatusOK, "GET", path, "", headers...)
}
