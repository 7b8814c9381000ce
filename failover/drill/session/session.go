// Package session is the STOMP 1.2 client under drills and load tests.
//
// It exists beside failover/client for two reasons. A load test shares its cores with the broker,
// so it must cost almost nothing: one goroutine, no garbage, and one write for all the frames that
// one read gave rise to. And a drill must see exactly what each broker said, with no retries hidden.
package session

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"baton/internal/inbuf"
	"baton/protocol/stomp"
)

// Broker says where and how to connect.
type Broker struct {
	Address        string
	User, Password string
	// VirtualHost matters only to some brokers; RabbitMQ's default is "/".
	VirtualHost string
	// TLS is nil for a plain connection.
	TLS *tls.Config
	// Upgrade, if set, puts another layer around the connection, such as a WebSocket.
	Upgrade func(context.Context, net.Conn) (net.Conn, error)
}

// Session is a connection. Only its Conn is safe for concurrent use.
type Session struct {
	Conn net.Conn
	// Pending holds frames to write. They leave at Flush, or when Next has to wait.
	Pending []byte
	// ReadAt is when the latest frame arrived.
	ReadAt time.Time
	// BeforeRead, if set, runs whenever Next has used up what had arrived.
	BeforeRead func()

	reader *stomp.Reader
}

// Open connects and logs in within the timeout, adding any headers to CONNECT. The connection
// closes when ctx ends.
func Open(ctx context.Context, broker Broker, timeout time.Duration, headers ...string) (*Session, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", broker.Address)
	if err != nil {
		return nil, err
	}
	if broker.TLS != nil {
		conn = tls.Client(conn, broker.TLS)
	}
	if broker.Upgrade != nil {
		plain := conn
		if conn, err = broker.Upgrade(ctx, plain); err != nil {
			plain.Close()
			return nil, err
		}
	}
	s := &Session{Conn: bound{conn, context.AfterFunc(ctx, func() { conn.Close() })}}
	s.reader = stomp.NewReader(inbuf.New((*source)(s)))
	s.reader.Version = stomp.V12
	headers = append([]string{"accept-version", "1.2", "host", broker.VirtualHost, "heart-beat", "0,0"}, headers...)
	if broker.User != "" {
		headers = append(headers, "login", broker.User, "passcode", broker.Password)
	}
	s.Queue(stomp.Connect, headers...)
	if err := s.Await(stomp.Connected, timeout); err != nil {
		s.Close()
		return nil, fmt.Errorf("connecting to %s as a STOMP 1.2 client: %w", broker.Address, err)
	}
	return s, nil
}

// bound is a connection that a context closes.
type bound struct {
	net.Conn
	release func() bool
}

func (b bound) Close() error {
	b.release()
	return b.Conn.Close()
}

// source is a Session as its reader sees it.
type source Session

func (s *source) Read(buffer []byte) (int, error) {
	if s.BeforeRead != nil {
		s.BeforeRead()
	}
	if err := (*Session)(s).Flush(); err != nil {
		return 0, err
	}
	n, err := s.Conn.Read(buffer)
	s.ReadAt = time.Now()
	return n, err
}

// AppendHead appends a frame's command and headers, which are pairs of name and value.
func AppendHead(dst []byte, command string, headers ...string) []byte {
	version := stomp.V12
	if command == stomp.Connect {
		version = stomp.V10 // the specification exempts CONNECT from escaping
	}
	dst = stomp.AppendCommand(dst, command)
	for i := 0; i < len(headers); i += 2 {
		dst = stomp.AppendHeader(dst, version, headers[i], headers[i+1])
	}
	return dst
}

// Queue adds a frame with no body to Pending.
func (s *Session) Queue(command string, headers ...string) {
	s.Pending = stomp.AppendBody(AppendHead(s.Pending, command, headers...), "")
}

// Flush writes Pending.
func (s *Session) Flush() error {
	if len(s.Pending) == 0 {
		return nil
	}
	_, err := s.Conn.Write(s.Pending)
	s.Pending = s.Pending[:0]
	return err
}

// Next returns the next frame, which is valid until the call after. An ERROR frame is an error.
func (s *Session) Next() (*stomp.Frame, error) {
	frame, err := s.reader.Next()
	if err == nil && frame.Command == stomp.Error {
		return nil, fmt.Errorf("the broker answered ERROR: %q", frame.Get("message"))
	}
	return frame, err
}

// Await passes over frames until one has that command.
func (s *Session) Await(command string, timeout time.Duration) error {
	if err := s.Conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	for {
		frame, err := s.Next()
		if err != nil {
			return err
		}
		if frame.Command == command {
			return s.Conn.SetDeadline(time.Time{})
		}
	}
}

// Disconnect waits until the broker has handled all that was sent. No other receipt may be due.
func (s *Session) Disconnect(timeout time.Duration) error {
	s.Queue(stomp.Disconnect, "receipt", "disconnect")
	return s.Await(stomp.Receipt, timeout)
}

// Close drops the connection.
func (s *Session) Close() { s.Conn.Close() }
