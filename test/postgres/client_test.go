// Package postgres tests Baton processes on the JDBC store, alone, in pairs and beside ActiveMQ.
package postgres

import (
	"strconv"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3"
	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachLocker runs a test with the config of each locker.
func eachLocker(t *testing.T, test func(t *testing.T, name string)) {
	t.Parallel()
	for _, name := range []string{"jdbc-rowlock.xml", "jdbc-lease.xml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

type client struct {
	t    *testing.T
	conn *stomp.Conn
}

func connect(t *testing.T, broker *testenv.Broker, clientID string) client {
	t.Helper()
	conn, err := stomp.Dial("tcp", broker.STOMP, stomp.ConnOpt.HeartBeat(0, 0), stomp.ConnOpt.Header("client-id", clientID),
		stomp.ConnOpt.RcvReceiptTimeout(testenv.Patience), stomp.ConnOpt.DisconnectReceiptTimeout(testenv.Patience))
	must(t, err)
	t.Cleanup(func() { _ = conn.MustDisconnect() })
	return client{t, conn}
}

func withHeaders(headers []string) func(*frame.Frame) error {
	return func(f *frame.Frame) error {
		f.Header.AddHeader(frame.NewHeader(headers...))
		return nil
	}
}

func (c client) try(destination string, number int, headers ...string) error {
	text := strconv.Itoa(number)
	return c.conn.Send(destination, "", []byte(text), stomp.SendOpt.Receipt, withHeaders(append(headers, "persistent", "true", "number", text)))
}

func (c client) send(destination string, numbers ...int) {
	c.t.Helper()
	for _, number := range numbers {
		must(c.t, c.try(destination, number))
	}
}

func (c client) subscribe(destination string, headers ...string) *stomp.Subscription {
	c.t.Helper()
	subscription, err := c.conn.Subscribe(destination, stomp.AckClientIndividual, withHeaders(headers))
	must(c.t, err)
	return subscription
}

// expect checks the next messages, and returns them unacknowledged.
func (c client) expect(subscription *stomp.Subscription, numbers ...int) []*stomp.Message {
	c.t.Helper()
	var messages []*stomp.Message
	for _, number := range numbers {
		select {
		case m := <-subscription.C:
			if must(c.t, m.Err); string(m.Body) != strconv.Itoa(number) {
				c.t.Fatalf("%s gave %s, want %d of %v", subscription.Destination(), m.Body, number, numbers)
			}
			messages = append(messages, m)
		case <-time.After(testenv.Patience):
			c.t.Fatalf("%s never gave %d of %v", subscription.Destination(), number, numbers)
		}
	}
	return messages
}

// finish disconnects once the broker has dealt with all that was sent.
func (c client) finish() {
	c.t.Helper()
	must(c.t, c.conn.Disconnect())
}
