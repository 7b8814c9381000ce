// Package probe is a STOMP 1.2 client for tests that ask a broker one thing at a time. Unlike a
// stock client, it returns the broker's answer to every frame, and carries on after a refusal.
package probe

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
)

// Quiet is how long to listen for something that must not come. A slow machine can only make such a
// check miss a fault, never fail.
const Quiet = 250 * time.Millisecond

// Client is one connection. It is closed when the test ends.
type Client struct {
	t        testing.TB
	conn     net.Conn
	writer   *frame.Writer
	receipts int
	// Both are closed when the connection ends.
	answers, messages chan *frame.Frame
}

// Dial connects and logs in. Headers, here and elsewhere, are names and values in turn.
func Dial(t testing.TB, address string, headers ...string) *Client {
	t.Helper()
	c, err := TryDial(t, address, headers...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// TryDial is Dial for a login that may be refused.
func TryDial(t testing.TB, address string, headers ...string) (*Client, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	return Over(t, conn, headers...)
}

// Over logs in on a connection that is open.
func Over(t testing.TB, conn net.Conn, headers ...string) (*Client, error) {
	c := &Client{t: t, conn: conn, writer: frame.NewWriter(conn), answers: make(chan *frame.Frame, 100), messages: make(chan *frame.Frame, 10_000)}
	t.Cleanup(func() { conn.Close() })
	go c.read()
	if err := c.writer.Write(frame.New(frame.CONNECT, append(headers, "accept-version", "1.2", "host", "localhost")...)); err != nil {
		return nil, err
	}
	return c, c.Answer(testenv.Patience)
}

func (c *Client) read() {
	defer close(c.answers)
	defer close(c.messages)
	for reader := frame.NewReader(c.conn); ; {
		switch f, err := reader.Read(); {
		case err != nil:
			return
		case f == nil: // A heart-beat.
		case f.Command == frame.MESSAGE:
			c.messages <- f
		default:
			c.answers <- f
		}
	}
}

// The errors of Answer that are not the broker's own words.
var (
	ErrClosed = errors.New("the connection has ended")
	ErrSilent = errors.New("the broker has not answered")
)

// Answer waits for the next frame that is not a message, and returns the text of an ERROR.
func (c *Client) Answer(patience time.Duration) error {
	select {
	case f, open := <-c.answers:
		if !open {
			return ErrClosed
		} else if f.Command == frame.ERROR {
			return errors.New(f.Header.Get("message"))
		}
		return nil
	case <-time.After(patience):
		return ErrSilent
	}
}

// Post writes a frame that asks for a receipt, and does not wait.
func (c *Client) Post(command, body string, headers ...string) error {
	c.receipts++
	f := frame.New(command, slices.Concat(headers, []string{"receipt", strconv.Itoa(c.receipts)})...)
	f.Body = []byte(body)
	return c.writer.Write(f)
}

// Try writes a frame and returns the broker's answer.
func (c *Client) Try(command, body string, headers ...string) error {
	if err := c.Post(command, body, headers...); err != nil {
		return err
	}
	return c.Answer(testenv.Patience)
}

// Do is Try for a frame that must be accepted.
func (c *Client) Do(command, body string, headers ...string) {
	c.t.Helper()
	if err := c.Try(command, body, headers...); err != nil {
		c.t.Fatalf("%s %v: %v", command, headers, err)
	}
}

// Send sends a message and waits for its receipt.
func (c *Client) Send(destination, body string, headers ...string) {
	c.t.Helper()
	c.Do(frame.SEND, body, append(headers, "destination", destination)...)
}

// Subscribe subscribes, with the destination as the id, and returns c.
func (c *Client) Subscribe(destination string, headers ...string) *Client {
	c.t.Helper()
	c.Do(frame.SUBSCRIBE, "", append(headers, "destination", destination, "id", destination)...)
	return c
}

// Poll returns the next message, or nil if none comes in time.
func (c *Client) Poll(patience time.Duration) *frame.Frame {
	select {
	case f := <-c.messages:
		return f
	case <-time.After(patience):
		return nil
	}
}

// Next returns the next message.
func (c *Client) Next() *frame.Frame {
	c.t.Helper()
	f := c.Poll(testenv.Patience)
	if f == nil {
		c.t.Fatal("no message came")
	}
	return f
}

// Expect checks that the next messages have these bodies, and returns the last.
func (c *Client) Expect(bodies ...string) (last *frame.Frame) {
	c.t.Helper()
	for _, want := range bodies {
		if last = c.Next(); string(last.Body) != want {
			c.t.Fatalf("got %q from %s, want %q", last.Body, last.Header.Get("destination"), want)
		}
	}
	return last
}

// ExpectNone checks that no message comes for a while.
func (c *Client) ExpectNone() {
	c.t.Helper()
	if f := c.Poll(Quiet); f != nil {
		c.t.Fatalf("got %q from %s, want nothing", f.Body, f.Header.Get("destination"))
	}
}
