// Package openwire serves Java and other OpenWire clients. It translates their commands into calls
// on the broker, and the broker's output into commands; every delivery rule is the broker's.
//
// A socket starts with a greeting. It then carries any number of logins, one after another: the Java
// client logs in only when a connection is first used, and pools log out and in again.
package openwire

import (
	"errors"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/connector"
	wire "baton/protocol/openwire"
)

// Options are the settings of one OpenWire connector. Start from DefaultOptions.
type Options struct {
	// Format is what the broker asks for in its greeting.
	Format wire.Format
	// URL is the connector's address as clients are told it.
	URL string
	// MaxConsumers and MaxProducers limit each connection; 0 is no limit.
	MaxConsumers int
	MaxProducers int
	Log          hclog.Logger
	// Network, if set, takes duplex bridges and steers failover: clients.
	Network Network
}

// DefaultOptions returns the settings of a connector whose URI has no parameters.
func DefaultOptions() Options {
	return Options{Format: wire.DefaultFormat(), Log: hclog.NewNullLogger()}
}

type handler struct {
	broker  *broker.Broker
	options Options
}

// NewHandler returns the OpenWire protocol for a listener.
func NewHandler(b *broker.Broker, options Options) connector.Handler { return &handler{b, options} }

// Recognises tells OpenWire by the size of its greeting, whose high byte is zero.
func (*handler) Recognises(first byte) bool { return first == 0 }

// errShutdown is the orderly end of a socket.
var errShutdown = errors.New("the client has shut down")

func (h *handler) Serve(conn *connector.Conn) error {
	link, err := greet(conn, h.options.Format)
	if err != nil {
		return err
	}
	err = link.write(&wire.BrokerInfo{
		BrokerID: wire.BrokerID(h.broker.ID()), BrokerName: h.broker.Name(), BrokerURL: h.options.URL,
	})
	for err == nil {
		var login *wire.ConnectionInfo
		if login, err = link.awaitLogin(); err == nil {
			err = h.serveLogin(link, login)
		}
	}
	if errors.Is(err, errShutdown) {
		return nil
	}
	return err
}

// serveLogin returns nil once the client has logged out.
func (h *handler) serveLogin(link *link, login *wire.ConnectionInfo) error {
	if login.ConnectionID == "" {
		return link.refuse(login, errors.New("a ConnectionInfo has no connection id"))
	}
	if link.bridge != nil && link.bridge.DuplexConnection {
		return h.serveDuplex(link, login)
	}
	client := link.conn.Client("openwire", login)
	client.Network = link.bridge != nil
	connection, err := h.broker.Connect(client)
	if err != nil {
		return link.refuse(login, err)
	}
	if login.Manageable {
		defer h.steer(login, connection)()
	}
	connection.Reply(tokenFor(login), nil)

	s := &session{link: link, options: &h.options, connection: connection, id: login.ConnectionID}
	s.reconnected, s.replay.possible = login.FailoverReconnect, login.FailoverReconnect
	output := &encoder{frames: link.encoder, id: login.ConnectionID, log: h.options.Log}
	link.decoder.MaxFrameSize = link.format.MaxFrameSize
	return link.conn.Run(connection, output, link.pulse(), s.serve)
}
