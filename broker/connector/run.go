package connector

import (
	"time"

	"baton/broker"
	"baton/protocol/openwire"
)

// Encoder turns the broker's output into a protocol's frames. Only the writing goroutine calls it.
type Encoder interface {
	// Encode appends the frame for one output, if there is one. An error drops the connection.
	Encode(*Buffer, *broker.Output) error
	// KeepAlive appends what the protocol sends when it has nothing to say.
	KeepAlive(*Buffer)
}

// Pulse is what two peers have agreed about silence. A zero field turns that direction off.
type Pulse struct {
	// ReadTimeout is the silence after which the peer is dropped, tolerance included.
	ReadTimeout time.Duration
	// WriteInterval is the longest silence that the peer expects of this end.
	WriteInterval time.Duration
}

// Client describes the connection for Broker.Connect.
func (c *Conn) Client(protocol string, info *openwire.ConnectionInfo) broker.Client {
	return broker.Client{
		Info: info, Protocol: protocol, Connector: c.connector, Remote: c.socket.RemoteAddr().String(),
		Certificates: c.certificates, Drop: c.Drop,
	}
}

// Run serves a peer that has logged in. It writes the session's output in the background while read
// handles the input. When read returns, Run closes the session, writes what is left, and returns read's error.
func (c *Conn) Run(session *broker.Connection, encoder Encoder, pulse Pulse, read func() error) error {
	c.SetReadTimeout(pulse.ReadTimeout)
	abort := session.Abort
	c.abort.Store(&abort)
	c.flush = session.Flush
	written := make(chan struct{})
	go func() {
		defer close(written)
		switch err := c.write(session, encoder, pulse.WriteInterval); {
		case err == nil:
		case isHangUp(err):
			session.Abort() // the reader still gets what the peer sent before it left
		default:
			c.Drop(err)
		}
	}()
	err := read()
	_ = c.socket.SetWriteDeadline(time.Now().Add(lingerTime))
	session.Close()
	<-written
	_ = c.socket.SetWriteDeadline(time.Time{})
	c.abort.Store(nil)
	c.flush = func() {}
	return err
}

// write sends the session's output until the session is closed.
func (c *Conn) write(session *broker.Connection, encoder Encoder, interval time.Duration) error {
	// A keep-alive leaves early, so that neither scheduling nor the network makes it late.
	quiet := interval * 3 / 4
	var due <-chan time.Time
	var timer *time.Timer
	if quiet > 0 {
		timer = time.NewTimer(quiet)
		defer timer.Stop()
		due = timer.C
	}
	for ready := session.Ready(); ; {
		select {
		case <-ready:
			outputs, open := session.Take()
			wrote, err := c.writeOutputs(encoder, outputs)
			if err != nil {
				return err
			}
			session.Written(outputs)
			if !open {
				return nil
			}
			if !wrote {
				continue
			}
		case <-due:
			var buffer Buffer
			encoder.KeepAlive(&buffer)
			if err := buffer.writeTo(c.stream); err != nil {
				return err
			}
		}
		if timer != nil {
			timer.Reset(quiet)
		}
	}
}

// writeOutputs encodes and writes, and reports whether there was anything to write.
func (c *Conn) writeOutputs(encoder Encoder, outputs []broker.Output) (wrote bool, err error) {
	buffer := buffers.Get().(*Buffer)
	buffer.mayShare = !c.framed
	for i := range outputs {
		if err := encoder.Encode(buffer, &outputs[i]); err != nil {
			return false, err
		}
		if size := buffer.len(); size > 0 && (size >= writeSize || c.framed || i == len(outputs)-1) {
			if err := buffer.writeTo(c.stream); err != nil {
				return false, err
			}
			wrote = true
		}
	}
	buffers.Put(buffer) // not after an error, which may leave this peer's frames in it
	return wrote, nil
}
