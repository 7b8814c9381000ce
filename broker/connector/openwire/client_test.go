package openwire

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/connector"
	"baton/internal/inbuf"
	"baton/internal/testenv"
	"baton/persistence/memory"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// The Java client's view is tested in test/jms. These tests send what that client never would.

var orders = message.NewQueue("orders")

// server is a broker in this process, with one connector.
type server struct {
	t          *testing.T
	broker     broker.Options
	options    Options
	listener   connector.Options
	address    string
	mutex      sync.Mutex
	log        strings.Builder
	connection int
}

func start(t *testing.T, configure func(*server)) *server {
	t.Parallel()
	s := &server{t: t, broker: broker.DefaultOptions(), options: DefaultOptions(), listener: connector.Options{Address: "127.0.0.1:0"}}
	s.broker.TempDirectory = t.TempDir()
	log := hclog.New(&hclog.LoggerOptions{Output: &s.log, Mutex: &s.mutex})
	s.options.Log = log
	if configure != nil {
		configure(s)
	}
	b, err := broker.New(s.broker, memory.NewStore())
	if err != nil {
		t.Fatal(err)
	}
	listener, err := connector.Listen(s.listener, log, NewHandler(b, s.options))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		listener.Close()
		b.Close()
		listener.Wait()
	})
	s.address = listener.Addr().String()
	return s
}

func (s *server) expectLog(text string) {
	s.t.Helper()
	testenv.Eventually(s.t, "the log to say "+text, func() bool {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return strings.Contains(s.log.String(), text)
	})
}

type client struct {
	t       *testing.T
	socket  net.Conn
	encoder *wire.Encoder
	decoder *wire.Decoder
	id      string
	next    int32
	// early holds what arrived while a response was awaited.
	early []wire.Command
}

// dial greets the server and reads its BrokerInfo.
func (s *server) dial() *client {
	s.t.Helper()
	socket, err := net.Dial("tcp", s.address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(testenv.Patience))
	input := inbuf.New(socket)
	format, err := wire.Greet(input, socket, wire.DefaultFormat())
	if err != nil {
		s.t.Fatal(err)
	}
	s.connection++
	c := &client{
		t: s.t, socket: socket, encoder: wire.NewEncoder(format), decoder: wire.NewDecoder(input, format),
		id: fmt.Sprint("ID:test-", s.connection),
	}
	if info := expect[*wire.BrokerInfo](c); info.BrokerID == "" || info.BrokerName != s.broker.Name {
		s.t.Fatalf("the broker introduced itself as %+v", info)
	}
	return c
}

func (s *server) login() *client {
	s.t.Helper()
	c := s.dial()
	c.must(c.login())
	return c
}

func (c *client) login() *wire.ConnectionInfo {
	return &wire.ConnectionInfo{ConnectionID: wire.ConnectionID(c.id), ClientID: c.id}
}

func (c *client) write(command wire.Command) {
	_, _ = c.socket.Write(c.encoder.Append(nil, command)) // a broken socket shows in the next read
}

// request returns the exception that answers the command, or nil.
func (c *client) request(command wire.Request) *wire.Exception {
	c.t.Helper()
	c.next++
	*command.Head() = wire.Header{CommandID: c.next, ResponseRequired: true}
	for c.write(command); ; {
		answer, err := c.decoder.Read()
		if err != nil {
			c.t.Fatalf("no answer to %T: %v", command, err)
		}
		if v, ok := answer.(*wire.ExceptionResponse); ok && v.CorrelationID == c.next {
			return v.Exception
		} else if v, ok := answer.(*wire.Response); ok && v.CorrelationID == c.next {
			return nil
		}
		c.early = append(c.early, answer)
	}
}

func (c *client) must(command wire.Request) {
	c.t.Helper()
	if exception := c.request(command); exception != nil {
		c.t.Fatalf("%T failed: %v", command, exception)
	}
}

func (c *client) mustFail(command wire.Request, class string) {
	c.t.Helper()
	if exception := c.request(command); exception == nil || exception.Class != class {
		c.t.Fatalf("%T gave %v, want %s", command, exception, class)
	}
}

// expect skips to the next command of a type.
func expect[T wire.Command](c *client) T {
	c.t.Helper()
	for {
		var command wire.Command
		var err error
		if len(c.early) > 0 {
			command, c.early = c.early[0], c.early[1:]
		} else if command, err = c.decoder.Read(); err != nil {
			c.t.Fatalf("no %T: %v", *new(T), err)
		}
		if wanted, ok := command.(T); ok {
			return wanted
		}
	}
}

func (c *client) expectClosed() {
	c.t.Helper()
	var err error
	for err == nil {
		_, err = c.decoder.Read()
	}
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // it comes straight from the socket
		c.t.Fatal("the connection stayed open")
	}
	c.socket.Close()
}

func (c *client) message(text string) *wire.Message {
	c.next++
	return &wire.Message{Message: &message.Message{
		ID:          message.ID{Producer: message.ProducerID{Connection: c.id, Session: 1, Value: 1}, Sequence: int64(c.next)},
		Destination: orders, Kind: message.Text, Body: message.TextBody([]byte(text)), Persistent: true,
	}}
}

func (c *client) consumer(number int64) *wire.ConsumerInfo {
	return &wire.ConsumerInfo{ConsumerID: wire.ConsumerID{Connection: c.id, Session: 1, Value: number}, Destination: orders, PrefetchSize: 1000}
}

func (c *client) expectText(want string) *wire.MessageDispatch {
	c.t.Helper()
	dispatch := expect[*wire.MessageDispatch](c)
	if got, err := dispatch.Message.Text(); err != nil || string(got) != want {
		c.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
	return dispatch
}

func ackOf(dispatch *wire.MessageDispatch) *wire.MessageAck {
	return &wire.MessageAck{
		ConsumerID: dispatch.ConsumerID, Destination: dispatch.Destination, AckType: wire.StandardAck,
		LastMessageID: wire.MessageID{ID: dispatch.Message.ID}, MessageCount: 1,
	}
}
