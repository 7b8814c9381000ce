package connector

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"baton/internal/inbuf"
)

// lingerTime is how long a connection that is ending gets to take its last frames.
const lingerTime = 5 * time.Second

// Conn is one peer's connection. Its methods are for the goroutine that reads, except Drop.
type Conn struct {
	// Input is the peer's bytes. Before it reads the socket it flushes the broker connection, if any.
	Input *inbuf.Reader

	connector    string
	certificates []*x509.Certificate
	// socket is the connection as accepted; stream is the same inside any TLS and WebSocket.
	socket, stream net.Conn
	// framed tells that each Write is a message of its own, and so must be a whole frame.
	framed bool

	loginDue     time.Time
	loginTimeout time.Duration // 0 after login
	readTimeout  time.Duration
	flush        func()
	readAt       int64
	// frame is the memory of the large frame that is being read, if any.
	frame claim

	dropped atomic.Pointer[error]
	// abort, while Run is running, frees a reader that the broker is holding back.
	abort atomic.Pointer[func()]
}

// NewConn wraps a socket whose peer has loginTimeout until Run starts. Listen calls it for the
// connections that it accepts.
func NewConn(socket net.Conn, connector string, loginTimeout time.Duration) *Conn {
	c := &Conn{connector: connector, socket: socket, stream: socket, loginTimeout: loginTimeout, flush: func() {}}
	c.Input = inbuf.New(readerFunc(c.read))
	c.loginDue, c.frame.conn = time.Now().Add(loginTimeout), c
	_ = socket.SetDeadline(c.loginDue)
	return c
}

// drawOn makes the connection's large frames share a budget, until release is called.
func (c *Conn) drawOn(budget *frameBudget) (release func()) {
	c.Input.Claim = func(size int) error {
		// Earlier frames are not kept waiting, and one that flow control holds back keeps its claim.
		c.flush()
		return budget.resize(&c.frame, int64(size))
	}
	return func() { budget.ask(&c.frame, 0) }
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (c *Conn) read(p []byte) (n int, err error) {
	// The deadline is set after the flush: time for which the broker holds the reader back is not
	// the peer's silence.
	c.flush()
	if c.readTimeout > 0 {
		_ = c.socket.SetReadDeadline(time.Now().Add(c.readTimeout))
	}
	if c.frame.size == 0 {
		n, err = c.stream.Read(p)
	} else {
		n, err = c.frame.read(p)
	}
	c.readAt = 0
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		if c.loginTimeout > 0 {
			c.Drop(fmt.Errorf("no login within %v", c.loginTimeout))
		} else {
			c.Drop(fmt.Errorf("nothing received for %v, although heart-beats were agreed", c.readTimeout))
		}
	}
	return n, err
}

// SetReadTimeout ends the time limit for logging in, and sets the silence after which the peer is
// dropped; 0 is none.
func (c *Conn) SetReadTimeout(timeout time.Duration) {
	_ = c.socket.SetDeadline(time.Time{})
	c.loginTimeout, c.readTimeout = 0, timeout
}

// Now returns the epoch millisecond at which the latest input arrived. It reads the clock once per
// read of the socket.
func (c *Conn) Now() int64 {
	if c.readAt == 0 {
		c.readAt = time.Now().UnixMilli()
	}
	return c.readAt
}

// Write sends one frame directly. It must not be called while Run is running.
func (c *Conn) Write(frame []byte) (int, error) { return c.stream.Write(frame) }

// Drop closes the socket at once and records why. Any goroutine may call it, and it does not block.
func (c *Conn) Drop(cause error) {
	c.dropped.CompareAndSwap(nil, &cause)
	c.socket.Close()
	if abort := c.abort.Load(); abort != nil {
		go (*abort)() // the caller may be the broker itself
	}
}

// Cause returns the reason for a Drop, of which err is then only a consequence, or else err.
func (c *Conn) Cause(err error) error {
	if dropped := c.dropped.Load(); dropped != nil {
		return *dropped
	}
	return err
}

// Close ends the connection gently. Closing a socket that has unread input resets it, which can
// destroy an error frame before the peer reads it; so input is discarded until the peer closes too.
func (c *Conn) Close() {
	_ = c.socket.SetDeadline(time.Now().Add(lingerTime))
	if stream, ok := c.stream.(interface{ CloseWrite() error }); ok && stream.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
	c.socket.Close()
}
