package openwire

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"baton/broker"
	"baton/broker/connector"
	wire "baton/protocol/openwire"
)

// refusalDelay is how long a socket stays open after a refused login. A failover: client reconnects
// at once when it closes, and would otherwise try again thousands of times a second.
const refusalDelay = 2 * time.Second

// link is a socket whose greetings have been exchanged. It outlives the logins on it.
type link struct {
	conn    *connector.Conn
	format  wire.Format
	decoder *wire.Decoder
	// encoder belongs to the writing goroutine during a login, and to the reading one otherwise.
	encoder *wire.Encoder
	// bridge is how the other end introduced itself, if it is a broker.
	bridge *wire.BrokerInfo
	// graceUntil is the epoch millisecond at which the peer starts its keep-alives; 0 once that is past.
	graceUntil int64
}

func greet(conn *connector.Conn, wanted wire.Format) (*link, error) {
	format, err := wire.Greet(conn.Input, conn, wanted)
	if err != nil {
		return nil, err
	}
	return &link{
		conn: conn, format: format, decoder: wire.NewDecoder(conn.Input, format), encoder: wire.NewEncoder(format),
		graceUntil: conn.Now() + format.InitialDelay.Milliseconds(),
	}, nil
}

// pulse returns the agreed heart-beats. ActiveMQ looks for silence once in each period, so its
// clients are used to between one and two of them.
func (l *link) pulse() connector.Pulse {
	period := l.format.MaxInactivity
	pulse := connector.Pulse{ReadTimeout: period * 3 / 2, WriteInterval: period / 3}
	if period > 0 && l.graceUntil != 0 {
		pulse.ReadTimeout += l.format.InitialDelay
	}
	return pulse
}

func (l *link) read() (wire.Command, error) { return l.input().Read() }

// input returns the decoder, with the time limit for the next command set.
func (l *link) input() *wire.Decoder {
	if l.graceUntil != 0 && l.conn.Now() >= l.graceUntil {
		l.graceUntil = 0
		l.conn.SetReadTimeout(l.pulse().ReadTimeout)
	}
	return l.decoder
}

// write sends a command while nobody is logged in.
func (l *link) write(command wire.Command) error {
	_, err := l.conn.Write(l.encoder.Append(nil, command))
	return err
}

// awaitLogin keeps the socket alive until a ConnectionInfo arrives, however long that takes.
func (l *link) awaitLogin() (*wire.ConnectionInfo, error) {
	l.conn.SetReadTimeout(l.pulse().ReadTimeout)
	if limit := l.format.MaxFrameSize; limit == 0 || limit > connector.LoginFrameLimit {
		l.decoder.MaxFrameSize = connector.LoginFrameLimit
	}
	defer l.keepAlive()()
	for {
		command, err := l.read()
		if err != nil {
			return nil, err
		}
		switch v := command.(type) {
		case *wire.ConnectionInfo:
			return v, nil
		case *wire.ShutdownInfo:
			return nil, errShutdown
		case *wire.BrokerInfo:
			l.bridge = v
		case *wire.KeepAliveInfo:
			continue
		case *wire.ConnectionControl, *wire.RemoveInfo, *wire.MessageAck:
			// A failover: client starts with the first of these. The others can trail a logout.
		default:
			return nil, fmt.Errorf("%s arrived before a login", nameOf(command))
		}
		if err := l.answer(command, nil); err != nil {
			return nil, err
		}
	}
}

// keepAlive sends keep-alives until the function that it returns is called.
func (l *link) keepAlive() (stop func()) {
	interval := l.pulse().WriteInterval
	if interval <= 0 {
		return func() {}
	}
	frame := l.encoder.Append(nil, &wire.KeepAliveInfo{}) // it uses no cache, so it can be sent again and again
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				_, _ = l.conn.Write(frame) // the reader notices a broken socket
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}

// answer responds to a command, if it asks for that, while nobody is logged in.
func (l *link) answer(command wire.Command, outcome error) error {
	if token, ok := tokenFor(command).(correlation); ok {
		return l.write(token.response(exceptionFor(outcome)))
	}
	return nil
}

// refuse fails a login, and all that follows it until the socket closes. It returns the cause.
func (l *link) refuse(login *wire.ConnectionInfo, cause error) error {
	if errors.Is(cause, broker.ErrClosed) {
		return errShutdown // no answer, so that a failover: client tries the next master
	}
	defer time.AfterFunc(refusalDelay, func() { l.conn.Drop(cause) }).Stop()
	var command wire.Command = login
	var err error
	if !login.ResponseRequired {
		err = l.write(&wire.ConnectionError{Exception: exceptionFor(cause), ConnectionID: login.ConnectionID})
	}
	for err == nil && l.answer(command, cause) == nil {
		command, err = l.read()
	}
	return cause
}
