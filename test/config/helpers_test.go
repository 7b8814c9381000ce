// Package config_test runs Baton on configs, and watches each setting take effect.
package config_test

import (
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

type broker struct {
	*testenv.Broker
	t *testing.T
}

// start runs a broker with further attributes and children. Such tests run side by side.
func start(t *testing.T, attributes, children string, replacements ...string) broker {
	t.Helper()
	t.Parallel()
	replacements = append(replacements, `schedulerSupport="true"`, attributes, "<persistenceAdapter>", children+"<persistenceAdapter>")
	return broker{testenv.Baton(t, testenv.Config(t, "single.xml", replacements...), nil).WaitMaster(), t}
}

func policies(entries ...string) string {
	return "<destinationPolicy><policyMap><policyEntries>" + strings.Join(entries, "") + "</policyEntries></policyMap></destinationPolicy>"
}

func plugin(element string) string { return "<plugins>" + element + "</plugins>" }

func (b broker) dial(headers ...string) *probe.Client {
	b.t.Helper()
	return probe.Dial(b.t, b.STOMP, headers...)
}

// send sends each body in turn.
func (b broker) send(destination string, bodies ...string) {
	b.t.Helper()
	c := b.dial()
	for _, body := range bodies {
		c.Send(destination, body)
	}
}

// hold subscribes without acknowledging.
func (b broker) hold(destination string, headers ...string) *probe.Client {
	b.t.Helper()
	return b.dial().Subscribe(destination, append(headers, "ack", "client-individual")...)
}

// reject sends a message to a queue, receives it and rejects it.
func (b broker) reject(queue, body string, headers ...string) *probe.Client {
	b.t.Helper()
	c := b.hold(queue)
	c.Send(queue, body, headers...)
	nack(c, c.Expect(body))
	return c
}

func ack(c *probe.Client, m *frame.Frame)  { c.Do(frame.ACK, "", "id", m.Header.Get("ack")) }
func nack(c *probe.Client, m *frame.Frame) { c.Do(frame.NACK, "", "id", m.Header.Get("ack")) }

func wantHeader(t *testing.T, m *frame.Frame, name, want string) {
	t.Helper()
	if got := m.Header.Get(name); got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}
