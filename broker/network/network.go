package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/connector"
	"baton/broker/connector/openwire"
)

// Network is one term's bridges. Its methods are safe for concurrent use.
//
// The lock order is demand, mu, the broker's locks, and then those of a bridge.
type Network struct {
	broker *broker.Broker
	// url is where other brokers tell their clients to find this one.
	url     string
	log     hclog.Logger
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// demand guards rivals, and the demand of all bridges.
	demand sync.Mutex
	rivals map[rivalry][]*route

	mu        sync.Mutex
	links     []*link
	listeners []*listener
}

// link is a way to one peer. It outlasts the bridges that are made over it.
type link struct {
	options *Options
	// index tells apart the peers of one connector. It is -1 if the peer has dialled.
	index               int
	forwarded, received atomic.Int64

	// These are guarded by the network's mu.
	address, brokerName string
	bridge              *bridge // nil unless it is established
	failure             error
}

// New returns a network with no bridges yet. The url is that of the broker's OpenWire listener.
func New(b *broker.Broker, url string, log hclog.Logger) *Network {
	n := &Network{broker: b, url: url, log: log, rivals: map[rivalry][]*route{}}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// Start keeps a bridge to each peer of a networkConnector, until Close.
func (n *Network) Start(options Options) {
	for i, peer := range options.Peers {
		l := &link{options: &options, index: i, address: peer[0].HostPort, failure: errors.New("it is connecting")}
		n.add(l)
		n.running.Go(func() { n.maintain(l, peer) })
	}
}

// Close drops all bridges. It does not block.
func (n *Network) Close() { n.cancel() }

// Wait returns once the bridges that this broker has dialled have ended after Close.
func (n *Network) Wait() { n.running.Wait() }

func (n *Network) add(l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.links = append(n.links, l)
}

func (n *Network) remove(l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.links = slices.DeleteFunc(n.links, func(other *link) bool { return other == l })
}

const (
	// firstDelay starts the waits after a bridge is lost, since the far group's slave takes over within moments.
	firstDelay = 25 * time.Millisecond
	// greetingTimeout is how long an address that says nothing can keep a bridge from the next.
	greetingTimeout = 10 * time.Second
)

var errSelf = errors.New("the address leads to this broker")

// maintain makes one bridge after another, whatever has ended the last.
func (n *Network) maintain(l *link, peer Peer) {
	o := l.options
	longest := max(o.MaxDelay, o.InitialDelay, firstDelay)
	for delay := firstDelay; ; {
		began := time.Now()
		established, err := n.attempt(l, peer)
		if errors.Is(err, errSelf) {
			// One config may list all brokers of a network.
			n.log.Info("a bridge is left out, because it leads to this broker", "bridge", o.Name, "address", peer[0].HostPort)
			n.remove(l)
			return
		}
		if n.fail(l, err); established && time.Since(began) > min(delay, time.Second) {
			delay = firstDelay
		}
		select {
		case <-n.ctx.Done():
			return
		case <-time.After(delay):
		}
		if delay < o.InitialDelay {
			delay = min(2*delay, o.InitialDelay)
		} else {
			delay = time.Duration(min(float64(delay)*max(o.Multiplier, 1), float64(longest)))
		}
	}
}

// attempt runs a bridge to the first address that answers.
func (n *Network) attempt(l *link, peer Peer) (established bool, err error) {
	for _, address := range peer {
		conn, dialErr := connector.Dial(n.ctx, l.options.Name, address.HostPort, address.TLS, min(greetingTimeout, cmp.Or(l.options.Format.MaxInactivity, greetingTimeout)))
		if dialErr == nil {
			var answered bool
			if answered, established, dialErr = n.runDialled(l, conn); answered {
				return established, dialErr
			}
		}
		if err != nil {
			dialErr = fmt.Errorf("%w; %w", err, dialErr)
		}
		err = dialErr
	}
	return false, err
}

func (n *Network) runDialled(l *link, conn *connector.Conn) (answered, established bool, err error) {
	defer conn.Drop(nil)
	defer context.AfterFunc(n.ctx, func() { conn.Drop(broker.ErrClosed) })()
	socket, err := openwire.Greet(conn, l.options.Format)
	if err != nil {
		return false, false, fmt.Errorf("no OpenWire greeting: %w", err)
	}
	b, err := n.newBridge(l, socket, l.options.User, l.options.Password)
	if err != nil {
		return true, false, err
	}
	b.introduce()
	err = b.run()
	return true, b.established, err
}

// fail notes why a link is down, and logs each new reason.
func (n *Network) fail(l *link, cause error) {
	n.mu.Lock()
	known, address := l.failure != nil && l.failure.Error() == cause.Error(), l.address
	l.failure = cause
	n.mu.Unlock()
	if !known && n.ctx.Err() == nil {
		n.log.Warn("a bridge is down", "bridge", l.options.Name, "address", address, "cause", cause)
	}
}

// bridges returns those that are established.
func (n *Network) bridges() (list []*bridge) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		if l.bridge != nil {
			list = append(list, l.bridge)
		}
	}
	return list
}

// Status describes a bridge.
type Status struct {
	// Name is the networkConnector's, Remote the far address and Broker the far brokerName, if it is known.
	Name, Remote, Broker string
	Duplex, Connected    bool
	// Error says why the bridge is down, or what one that is connected cannot forward.
	Error string
	// Forwarded counts the messages that the far broker has confirmed in this term, and Received
	// those that it has sent over a duplex bridge.
	Forwarded, Received int64
	// Stranded counts, by queue, the messages that have no local consumer and may not cross the bridge.
	Stranded map[string]int64
}

// Status describes this broker's bridges, and the duplex ones that other brokers have made to it.
func (n *Network) Status() (list []Status) {
	var bridges []*bridge
	n.mu.Lock()
	for _, l := range n.links {
		s := Status{
			Name: l.options.Name, Remote: l.address, Broker: l.brokerName, Duplex: l.options.Duplex, Connected: l.bridge != nil,
			Forwarded: l.forwarded.Load(), Received: l.received.Load(),
		}
		if l.failure != nil {
			s.Error = l.failure.Error()
		}
		list, bridges = append(list, s), append(bridges, l.bridge)
	}
	n.mu.Unlock()
	for i, b := range bridges {
		if b != nil {
			list[i].Error, list[i].Stranded = b.recentTrouble(), b.connection.Stranded()
		}
	}
	return list
}
