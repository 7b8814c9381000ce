// Package connector accepts client connections over TCP, TLS and WebSocket, and carries bytes
// between them and the broker. The packages below it translate one protocol each.
package connector

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// DefaultLoginTimeout is the time that a client has from connecting to logging in.
	DefaultLoginTimeout = 30 * time.Second
	// LoginFrameLimit is the size in bytes of the largest frame that a protocol accepts before login.
	LoginFrameLimit = 32 << 10

	// A killed master frees its lock a moment before its ports, so a port in use is tried again.
	bindPatience  = 2 * time.Second
	bindInterval  = time.Millisecond
	acceptBackoff = 50 * time.Millisecond
	// refusalTime is how long a client that is turned away has to show its protocol.
	refusalTime = 2 * time.Second
)

// Options describes one listener.
type Options struct {
	// Name is the transportConnector's name.
	Name string
	// Address is host:port.
	Address string
	// TLS, if set, encrypts the listener. Its GetConfigForClient can swap certificates on a reload.
	TLS *tls.Config
	// WebSocket makes the listener expect an HTTP upgrade first.
	WebSocket bool
	// AllowedOrigins lists further web sites whose pages may open a WebSocket, as host names or
	// scheme://host[:port], in which * stands for any text.
	AllowedOrigins []string
	// LoginRequired tells that the broker lets nobody in anonymously, so a page of any site may try its password.
	LoginRequired bool
	// MaxConnections limits the open connections; 0 leaves that to Capacity.
	MaxConnections int
	// Capacity is shared with the other listeners of the process. If nil, there is no such limit.
	Capacity *Capacity
	// LoginTimeout replaces DefaultLoginTimeout unless it is 0.
	LoginTimeout time.Duration
}

// Handler is a protocol.
type Handler interface {
	// Recognises reports whether a connection that starts with this byte speaks the protocol.
	Recognises(first byte) bool
	// Serve talks to one client until the connection ends, and returns the cause for the log.
	// The caller then closes the socket, in such a way that the client gets what was written.
	Serve(*Conn) error
}

// Refuser is a Handler whose clients can be told why a connection is turned away.
type Refuser interface{ Refuse(*Conn, error) }

// Listener serves one port.
type Listener struct {
	options  Options
	handlers []Handler
	socket   net.Listener
	running  sync.WaitGroup

	refusals, closings throttle

	mutex  sync.Mutex
	closed bool
	open   connections
}

// Listen opens the port and serves it in the background. With several handlers, each connection
// goes to the first that recognises it.
func Listen(options Options, log hclog.Logger, handlers ...Handler) (*Listener, error) {
	socket, err := bind(options.Address)
	if err != nil {
		return nil, fmt.Errorf("connector %s: %w", options.Name, err)
	}
	options.LoginTimeout = cmp.Or(options.LoginTimeout, DefaultLoginTimeout)
	if options.Capacity == nil {
		options.Capacity = NewCapacity(0, math.MaxInt64)
	}
	log = log.With("connector", options.Name)
	l := &Listener{
		options: options, handlers: handlers, socket: socket,
		refusals: throttle{log: log, text: "refusing new connections", most: 1},
		closings: throttle{log: log, text: "closing a connection", most: 100},
	}
	l.running.Go(l.accept)
	return l, nil
}

func bind(address string) (net.Listener, error) {
	for deadline := time.Now().Add(bindPatience); ; time.Sleep(bindInterval) {
		socket, err := net.Listen("tcp", address)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(deadline) {
			return socket, err
		}
	}
}

// Addr returns the address that the listener is bound to.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Close closes the port and every connection's socket. It does not block.
func (l *Listener) Close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.closed = true
	err := l.socket.Close()
	for conn := range l.open.set {
		conn.Drop(net.ErrClosed)
	}
	return err
}

// Wait returns once the handlers have ended after Close.
func (l *Listener) Wait() { l.running.Wait() }

func (l *Listener) accept() {
	for {
		socket, err := l.socket.Accept()
		if err == nil {
			err = l.admit(socket)
		} else if !errors.Is(err, net.ErrClosed) {
			time.Sleep(acceptBackoff) // most likely out of file descriptors
		}
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.refusals.warn("cause", err)
		}
	}
}

// admit starts serving the socket, or closes it.
func (l *Listener) admit(socket net.Conn) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.closed {
		socket.Close()
		return net.ErrClosed
	}
	conn := NewConn(socket, l.options.Name, l.options.LoginTimeout)
	if err := l.enter(conn); err != nil {
		l.turnAway(conn, err)
		return err
	}
	l.running.Go(func() { l.serve(conn) })
	return nil
}

// enter gives a connection its place. The caller holds the mutex.
func (l *Listener) enter(conn *Conn) error {
	if limit := l.options.MaxConnections; !l.open.add(conn, limit) {
		return fmt.Errorf("maximumConnections (%d) is reached", limit)
	}
	err := l.options.Capacity.enter(conn)
	if err != nil {
		delete(l.open.set, conn)
	}
	return err
}

// turnAway closes a connection, after telling the client why unless many are being told already.
func (l *Listener) turnAway(conn *Conn, cause error) {
	select {
	case l.options.Capacity.refusals <- struct{}{}:
	default:
		conn.socket.Close()
		return
	}
	l.running.Go(func() {
		defer func() { <-l.options.Capacity.refusals }()
		defer time.AfterFunc(refusalTime, func() { conn.Drop(cause) }).Stop()
		handler, _ := l.handlerFor(conn)
		if refuser, ok := handler.(Refuser); ok {
			refuser.Refuse(conn, cause)
		}
		conn.Close()
	})
}

func (l *Listener) serve(conn *Conn) {
	release := conn.drawOn(&l.options.Capacity.frames)
	handler, err := l.handlerFor(conn)
	if err == nil {
		err = handler.Serve(conn)
	}
	release()
	if err = conn.Cause(err); !isHangUp(err) {
		l.closings.warn("remote", conn.socket.RemoteAddr().String(), "cause", err)
	}
	conn.Close()
	l.options.Capacity.leave(conn)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.open.set, conn)
}

func (l *Listener) handshake(conn *Conn) error {
	if l.options.TLS != nil {
		if err := conn.encrypt(context.Background(), tls.Server(conn.stream, l.options.TLS)); err != nil {
			return err
		}
	}
	if l.options.WebSocket {
		return conn.upgrade(&l.options)
	}
	return nil
}

// handlerFor gets through TLS and WebSocket to the client's protocol.
func (l *Listener) handlerFor(conn *Conn) (Handler, error) {
	if err := l.handshake(conn); err != nil {
		return nil, err
	}
	if len(l.handlers) == 1 {
		return l.handlers[0], nil
	}
	first, err := conn.Input.Peek(1)
	if err != nil {
		return nil, err
	}
	for _, handler := range l.handlers {
		if handler.Recognises(first[0]) {
			return handler, nil
		}
	}
	return nil, fmt.Errorf("no protocol of this connector starts with the byte %#02x", first[0])
}

// isHangUp reports whether err is an ordinary end of a connection, which is not worth a log line.
func isHangUp(err error) bool {
	for _, ordinary := range []error{nil, io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, ordinary) {
			return true
		}
	}
	return false
}
