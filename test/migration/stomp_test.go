package migration

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
)

// client is a STOMP connection that waits for a receipt to each frame, acknowledgements included.
type client struct {
	net.Conn
	reader  *frame.Reader
	writer  *frame.Writer
	arrived []*frame.Frame
}

func dial(address string, headers ...string) (*client, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	c := &client{Conn: conn, reader: frame.NewReader(conn), writer: frame.NewWriter(conn)}
	if err = c.call(frame.CONNECT, "", append(headers, "accept-version", "1.2", "host", "localhost")...); err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func connect(t testing.TB, broker *testenv.Broker) *client {
	t.Helper()
	c, err := dial(broker.STOMP)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func (c *client) call(command, body string, headers ...string) error {
	request := frame.New(command, headers...)
	if request.Body = []byte(body); command != frame.CONNECT {
		request.Header.Add(frame.Receipt, "done")
	}
	if err := c.writer.Write(request); err != nil {
		return err
	}
	for {
		answer, err := c.read()
		if err != nil || answer.Command != frame.MESSAGE {
			return err
		}
		c.arrived = append(c.arrived, answer)
	}
}

func (c *client) read() (*frame.Frame, error) {
	for {
		if err := c.SetDeadline(time.Now().Add(testenv.Patience)); err != nil {
			return nil, err
		}
		f, err := c.reader.Read()
		if f != nil && f.Command == frame.ERROR {
			return nil, fmt.Errorf("the broker answered: %s", f.Header.Get(frame.Message))
		}
		if f != nil || err != nil {
			return f, err
		}
	}
}

func (c *client) send(destination, body string, headers ...string) error {
	return c.call(frame.SEND, body, append(headers, "destination", destination, "persistent", "true")...)
}

func (c *client) subscribe(destination string, headers ...string) error {
	return c.call(frame.SUBSCRIBE, "", append(headers,
		"destination", destination, "id", destination, "ack", "client-individual", "activemq.prefetchSize", "5")...)
}

func (c *client) receive() (*frame.Frame, error) {
	if len(c.arrived) == 0 {
		f, err := c.read()
		if err == nil && f.Command != frame.MESSAGE {
			err = errors.New("unexpected " + f.Command)
		}
		return f, err
	}
	f := c.arrived[0]
	c.arrived = c.arrived[1:]
	return f, nil
}

func (c *client) acknowledge(f *frame.Frame) error {
	return c.call(frame.ACK, "", "id", f.Header.Get(frame.Ack))
}

// expect consumes messages with the given bodies from the connection's subscriptions, in order.
func (c *client) expect(t testing.TB, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		f, err := c.receive()
		must(t, err)
		expectSame(t, "the next message", string(f.Body), body)
		must(t, c.acknowledge(f))
	}
}
