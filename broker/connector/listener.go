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
	// warningInterval keeps a flood of refused connections from flooding the log.
	warningInterval = 10 * time.Second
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
	// MaxConnections limits the open connections; 0 is no limit.
	MaxConnections int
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

// Listener serves one port.
type Listener struct {
	options  Options
	handlers []Handler
	log      hclog.Logger
	socket   net.Listener
	running  sync.WaitGroup
	// warned is when the accepting goroutine last logged a refusal.
	warned time.Time

	mutex  sync.Mutex
	closed bool
	open   map[*Conn]struct{}
}

// Listen opens the port and serves it in the background. With several handlers, each connection
// goes to the first that recognises it.
func Listen(options Options, log hclog.Logger, handlers ...Handler) (*Listener, error) {
	socket, err := bind(options.Address)
	if err != nil {
		return nil, fmt.Errorf("connector %s: %w", options.Name, err)
	}
	options.LoginTimeout = cmp.Or(options.LoginTimeout, DefaultLoginTimeout)
	l := &Listener{
		options: options, handlers: handlers, log: log.With("connector", options.Name),
		socket: socket, open: map[*Conn]struct{}{},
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
	for conn := range l.open {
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
		if err != nil && time.Since(l.warned) > warningInterval {
			l.warned = time.Now()
			l.log.Warn("refusing new connections", "cause", err)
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
	if limit := l.options.MaxConnections; limit > 0 && len(l.open) >= limit {
		socket.Close()
		return fmt.Errorf("maximumConnections (%d) is reached", limit)
	}
	conn := NewConn(socket, l.options.Name, l.options.LoginTimeout)
	l.open[conn] = struct{}{}
	l.running.Go(func() { l.serve(conn) })
	return nil
}

func (l *Listener) serve(conn *Conn) {
	err := l.handshake(conn)
	if err == nil {
		err = l.dispatch(conn)
	}
	if err = conn.Cause(err); !isHangUp(err) {
		l.log.Warn("closing a connection", "remote", conn.socket.RemoteAddr().String(), "cause", err)
	}
	conn.Close()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.open, conn)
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

func (l *Listener) dispatch(conn *Conn) error {
	if len(l.handlers) == 1 {
		return l.handlers[0].Serve(conn)
	}
	first, err := conn.Input.Peek(1)
	if err != nil {
		return err
	}
	for _, handler := range l.handlers {
		if handler.Recognises(first[0]) {
			return handler.Serve(conn)
		}
	}
	return fmt.Errorf("no protocol of this connector starts with the byte %#02x", first[0])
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
