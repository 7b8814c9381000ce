package openwire

import (
	"errors"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/connector"
	wire "baton/protocol/openwire"
)

// Network is a listener's view of the network of brokers.
type Network interface {
	// Accept bridges back to the broker that has asked for a duplex connection, until that ends.
	Accept(link *Link, login *wire.ConnectionInfo) error
	// Steer posts a client the brokers that it may use, now and at each change until stop is called.
	Steer(login *wire.ConnectionInfo, connection *broker.Connection) (stop func())
}

func (h *handler) serveDuplex(link *link, login *wire.ConnectionInfo) error {
	if h.options.Network == nil {
		return link.refuse(login, errors.New("this listener takes no duplex bridges"))
	}
	if err := h.options.Network.Accept(&Link{link}, login); err != nil {
		return err
	}
	return errShutdown
}

func (h *handler) steer(login *wire.ConnectionInfo, connection *broker.Connection) (stop func()) {
	if h.options.Network != nil {
		return h.options.Network.Steer(login, connection)
	}
	connection.Post(&wire.ConnectionControl{})
	return func() {}
}

// Link is a socket to another broker, which has introduced itself.
type Link struct{ link *link }

// Greet opens a link on a socket that this end has dialled.
func Greet(conn *connector.Conn, wanted wire.Format) (*Link, error) {
	l, err := greet(conn, wanted)
	for err == nil && l.bridge == nil {
		var command wire.Command
		command, err = l.decoder.Read()
		l.bridge, _ = command.(*wire.BrokerInfo)
	}
	return &Link{l}, conn.Cause(err)
}

// Conn returns the socket.
func (l *Link) Conn() *connector.Conn { return l.link.conn }

// Peer returns how the other broker has introduced itself.
func (l *Link) Peer() *wire.BrokerInfo { return l.link.bridge }

// MaxFrameSize returns the size of the largest frame that both ends accept; 0 is any.
func (l *Link) MaxFrameSize() int64 { return l.link.format.MaxFrameSize }

// Refuse tells the peer why its login has failed, and returns the cause.
func (l *Link) Refuse(login *wire.ConnectionInfo, cause error) error {
	return l.link.refuse(login, cause)
}

// Bridge is what a link does beside storing and confirming the messages that arrive on it.
type Bridge interface {
	// Read sees each command first, in the reading goroutine. An error ends the link.
	Read(command wire.Command) (handled bool, err error)
	// Write sees each output first, in the writing goroutine. It may send any number of commands.
	Write(output *broker.Output, send func(wire.Command)) (handled bool)
	// End is called after the last Read, while the connection is still open.
	End()
}

// Run serves the link with a connection, which it closes. It returns nil if the peer shuts down.
func (l *Link) Run(connection *broker.Connection, bridge Bridge, log hclog.Logger) error {
	s := &session{link: l.link, connection: connection}
	output := &bridgeEncoder{encoder: encoder{frames: l.link.encoder, log: log}, bridge: bridge}
	output.send = func(command wire.Command) { output.append(output.buffer, command) }
	l.link.decoder.MaxFrameSize = l.link.format.MaxFrameSize
	return l.link.conn.Cause(l.link.conn.Run(connection, output, l.link.pulse(), func() error {
		defer bridge.End()
		for {
			command, err := l.link.read()
			handled := false
			if err == nil {
				handled, err = bridge.Read(command)
			}
			if err == nil && !handled {
				err = s.handleFromBridge(command)
			}
			if errors.Is(err, errShutdown) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}))
}

// handleFromBridge lets be what the peer's bridge tells its own broker of sessions and producers.
func (s *session) handleFromBridge(command wire.Command) error {
	switch command.(type) {
	case *wire.Message, *wire.KeepAliveInfo:
		return s.handle(command)
	case *wire.ShutdownInfo:
		return errShutdown
	}
	s.reply(tokenFor(command), nil)
	return nil
}

type bridgeEncoder struct {
	encoder
	bridge Bridge
	buffer *connector.Buffer
	send   func(wire.Command)
}

func (e *bridgeEncoder) Encode(buffer *connector.Buffer, output *broker.Output) error {
	if e.buffer = buffer; !errors.Is(output.Err, broker.ErrClosed) && e.bridge.Write(output, e.send) {
		return nil
	}
	return e.encoder.Encode(buffer, output)
}
