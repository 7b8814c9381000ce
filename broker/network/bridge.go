package network

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/connector/openwire"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// bridge is one socket to another broker. Here it is a client that consumes for the far broker's
// consumers. There it is a client that reads advisories and sends messages, just like ActiveMQ's
// bridge. In duplex the far broker does the same over the same socket.
type bridge struct {
	network    *Network
	link       *link
	options    *Options
	socket     *openwire.Link
	peer       *wire.BrokerInfo
	connection *broker.Connection
	log        hclog.Logger
	// id is this broker's.
	id string
	// login is the bridge's at this broker; producer and watcher are its ids at the far one.
	login    *wire.ConnectionInfo
	producer message.ProducerID
	watcher  wire.ConsumerID

	// established is set once the far broker has let the bridge in. It belongs to the reader, as does
	// turnedAway, which is set if that broker ends the bridge with an error.
	established, turnedAway bool

	demand
	forwarder

	troubleMu           sync.Mutex
	trouble             string
	troubleAt, loggedAt time.Time
}

const (
	// loginCommand is the id of the bridge's ConnectionInfo.
	loginCommand = 1
	// advisoryPrefetch is how many advisories may be under way.
	advisoryPrefetch = 1000
)

// newBridge logs in at this broker on behalf of a peer.
func (n *Network) newBridge(l *link, socket *openwire.Link, user, password string) (*bridge, error) {
	peer, here := socket.Peer(), n.broker
	switch id := string(peer.BrokerID); {
	case id == "":
		return nil, errors.New("the far broker has given no id")
	case id == here.ID() && peer.BrokerName == here.Name():
		return nil, errSelf
	case id == here.ID():
		return nil, fmt.Errorf("%q has the id of this broker, as after copying a store; give one of them a brokerId", peer.BrokerName)
	}
	if err := here.KeepID(); err != nil {
		return nil, err
	}
	// A connection replaces a half-dead one with the same id. The client id is ActiveMQ's, so that
	// either broker finds the other's durable subscriptions in a store.
	id := broker.BridgeIDPrefix + l.options.Name + "-" + strconv.Itoa(l.index) + "-"
	session := wire.SessionID{Connection: id + here.ID() + "-out", Value: time.Now().UnixMicro()}
	b := &bridge{
		network: n, id: here.ID(), link: l, options: l.options, socket: socket, peer: peer,
		log: n.log.With("bridge", l.options.Name, "broker", peer.BrokerName),
		login: &wire.ConnectionInfo{
			ConnectionID: wire.ConnectionID(id + string(peer.BrokerID) + "-in"), UserName: user, Password: password,
			ClientID: l.options.Name + "_" + peer.BrokerName + inbound + here.Name(),
		},
		producer: message.ProducerID{Connection: session.Connection, Session: session.Value, Value: 1},
		watcher:  wire.ConsumerID{Connection: session.Connection, Session: session.Value, Value: 1},
		demand:   newDemand(), forwarder: newForwarder(),
	}
	client := socket.Conn().Client("openwire", b.login)
	if client.Network = true; l.index >= 0 && user != "" {
		client.Certificates = nil // they are the far listener's, and the config names another login
	}
	n.mu.Lock()
	l.address, l.brokerName = client.Remote, peer.BrokerName
	n.mu.Unlock()
	var err error
	b.connection, err = here.Connect(client)
	return b, err
}

// inbound joins the names of two brokers in the client id of a bridge.
const inbound = "_inbound_"

// introduce logs in at the broker that has been dialled.
func (b *bridge) introduce() {
	o, here := b.options, b.network.broker
	user, password := o.remoteLogin()
	b.connection.Post(&wire.BrokerInfo{
		BrokerID: wire.BrokerID(here.ID()), BrokerName: here.Name(), BrokerURL: b.network.url,
		NetworkConnection: true, DuplexConnection: o.Duplex, NetworkProperties: o.properties(),
	})
	b.connection.Post(&wire.ConnectionInfo{
		// Some releases of ActiveMQ never answer the login of a duplex bridge.
		Header:       wire.Header{CommandID: loginCommand, ResponseRequired: !o.Duplex},
		ConnectionID: wire.ConnectionID(b.producer.Connection), ClientID: o.Name + "_" + here.Name() + "_outbound",
		UserName: user, Password: password,
	})
	b.connection.Post(&wire.SessionInfo{SessionID: wire.SessionID{Connection: b.producer.Connection, Value: b.producer.Session}})
}

// run serves the bridge until it ends, and returns the cause.
func (b *bridge) run() error {
	b.connection.Post(&wire.ProducerInfo{ProducerID: b.producer})
	if !b.options.StaticOnly {
		b.connection.Post(&wire.ConsumerInfo{ConsumerID: b.watcher, Destination: b.options.advisories(), PrefetchSize: advisoryPrefetch, DispatchAsync: true})
	}
	if b.link.index < 0 {
		b.establish()
	}
	err := b.socket.Run(b.connection, b, b.log)
	b.network.adoptTemporaries(b)
	if err == nil {
		err = errors.New("the far broker has shut the bridge down")
	}
	return err
}

// establish starts what needs no demand.
func (b *bridge) establish() {
	if b.established {
		return
	}
	b.established = true
	b.network.setBridge(b.link, b)
	b.log.Info("a bridge is up", "duplex", b.options.Duplex)
	b.network.demand.Lock()
	defer b.network.demand.Unlock()
	b.resumeDurables()
	b.addStatic()
}

// End implements openwire.Bridge.
func (b *bridge) End() {
	if b.established {
		b.network.setBridge(b.link, nil)
	}
	b.network.demand.Lock()
	defer b.network.demand.Unlock()
	b.endDemand()
}

// Read implements openwire.Bridge.
func (b *bridge) Read(command wire.Command) (handled bool, err error) {
	switch v := command.(type) {
	case *wire.Response:
		b.answered(v.CorrelationID, nil)
		b.establish()
	case *wire.ExceptionResponse:
		if !b.established {
			return true, b.turnAway(v.Exception)
		}
		b.answered(v.CorrelationID, refusal(v.Exception))
	case *wire.ConnectionError:
		return true, b.turnAway(v.Exception)
	case *wire.ConsumerControl:
		if v.Close {
			return true, errors.New("the far broker has closed the bridge's subscription to advisories")
		}
	case *wire.MessageDispatch:
		if v.Message != nil {
			b.advised(v.Message.Message)
		}
	case *wire.BrokerSubscriptionInfo:
		for _, info := range v.SubscriptionInfos {
			if info != nil && !b.options.StaticOnly {
				b.learn(offlineDurable{info})
			}
		}
	default:
		return b.readDuplex(command)
	}
	return true, nil
}

// readDuplex handles the commands of the far broker's own bridge.
func (b *bridge) readDuplex(command wire.Command) (handled bool, err error) {
	switch v := command.(type) {
	case *wire.ProducerInfo:
		b.establish()
	case *wire.Message:
		if !b.options.Duplex {
			return true, errors.New("the far broker has sent a message over a one-way bridge")
		}
		if broker.ReadByBridges(v.Destination) {
			b.advised(v.Message)
			return true, nil
		}
		b.link.received.Add(1)
	case *wire.ConsumerInfo:
		if !b.options.Duplex || !v.Destination.IsAdvisory() {
			return true, fmt.Errorf("the far broker may not subscribe to %s over this bridge", v.Destination)
		}
		v.PrefetchSize, v.SubscriptionName = advisoryPrefetch, ""
		_, err = b.connection.Subscribe(v, broker.SubscribeOptions{AutoAck: true}, nil)
	}
	return false, err
}

func (b *bridge) advised(m *message.Message) {
	b.learn(m.Extras().Data)
	b.connection.Post(&wire.MessageAck{
		ConsumerID: b.watcher, Destination: m.Destination, AckType: wire.StandardAck, MessageCount: 1,
		LastMessageID: wire.MessageID{ID: m.ID, BrokerSequence: m.BrokerSequence},
	})
}

func refusal(exception *wire.Exception) error {
	if exception == nil {
		return errors.New("no reason was given")
	}
	return exception
}

func (b *bridge) turnAway(exception *wire.Exception) error {
	b.turnedAway = true
	return fmt.Errorf("the far broker has refused the bridge: %w", refusal(exception))
}

// troublePeriod is how long a trouble shows in the status, and the least time between two in the log.
const troublePeriod = 30 * time.Second

// report notes why some messages cannot be forwarded.
func (b *bridge) report(d message.Destination, cause error) {
	b.troubleMu.Lock()
	b.trouble, b.troubleAt = fmt.Sprintf("cannot forward from %s: %v", d, cause), time.Now()
	due := time.Since(b.loggedAt) > troublePeriod
	if due {
		b.loggedAt = b.troubleAt
	}
	b.troubleMu.Unlock()
	if due {
		b.log.Warn("a bridge cannot forward some messages", "destination", d.String(), "cause", cause)
	}
}

func (b *bridge) recentTrouble() string {
	b.troubleMu.Lock()
	defer b.troubleMu.Unlock()
	if time.Since(b.troubleAt) > troublePeriod {
		return ""
	}
	return b.trouble
}
