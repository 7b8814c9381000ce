package network

import (
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"baton/broker"
	"baton/broker/connector/openwire"
	wire "baton/protocol/openwire"
)

// listener is the network as one OpenWire listener sees it.
type listener struct {
	network *Network
	url     string
	updates ClientUpdates
	filter  []*regexp.Regexp

	// These are guarded by the network's mu.
	clients map[*broker.Connection]struct{}
	turn    int
}

// Listener returns what the OpenWire listener at a URL needs to take duplex bridges and to steer clients.
func (n *Network) Listener(url string, updates ClientUpdates) (openwire.Network, error) {
	l := &listener{network: n, url: url, updates: updates, clients: map[*broker.Connection]struct{}{}}
	for _, text := range updates.Filter {
		pattern, err := regexp.Compile("^(?:" + text + ")$")
		if err != nil {
			return nil, fmt.Errorf("updateClusterFilter: %w", err)
		}
		l.filter = append(l.filter, pattern)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners = append(n.listeners, l)
	return l, nil
}

// Published returns a listener's URL for others to dial: one that listens on all addresses gets the host's name.
func Published(url string) string {
	scheme, address, _ := strings.Cut(url, "://")
	host, port, err := net.SplitHostPort(address)
	if err != nil || host != "" && !net.ParseIP(host).IsUnspecified() {
		return url
	}
	if host, err = os.Hostname(); err != nil {
		return url
	}
	return scheme + "://" + net.JoinHostPort(host, port)
}

// Accept implements openwire.Network. The bridge has the rights of the peer's login.
func (l *listener) Accept(socket *openwire.Link, login *wire.ConnectionInfo) error {
	n := l.network
	options, err := parseProperties(socket.Peer().NetworkProperties)
	if err != nil {
		return socket.Refuse(login, err)
	}
	way := &link{options: options, index: -1}
	b, err := n.newBridge(way, socket, login.UserName, login.Password)
	if err != nil {
		return socket.Refuse(login, err)
	}
	defer context.AfterFunc(n.ctx, func() { socket.Conn().Drop(broker.ErrClosed) })()
	if login.ResponseRequired {
		b.connection.Post(&wire.Response{CorrelationID: login.CommandID})
	}
	n.add(way)
	defer n.remove(way)
	n.fail(way, b.run())
	return nil
}

// Steer implements openwire.Network.
func (l *listener) Steer(login *wire.ConnectionInfo, client *broker.Connection) (stop func()) {
	if u := l.updates; !login.FaultTolerant || !u.OnAdd && !u.OnRemove && !u.Rebalance {
		client.Post(&wire.ConnectionControl{})
		return func() {}
	}
	n := l.network
	n.mu.Lock()
	defer n.mu.Unlock()
	l.clients[client] = struct{}{}
	client.Post(l.control())
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(l.clients, client)
	}
}

func (l *listener) lists(b *bridge) bool {
	// A comma would smuggle further addresses into the list.
	return b.peer.BrokerURL != "" && !strings.Contains(b.peer.BrokerURL, ",") &&
		(len(l.filter) == 0 || slices.ContainsFunc(l.filter, func(p *regexp.Regexp) bool { return p.MatchString(b.peer.BrokerName) }))
}

// control lists the brokers for one client. To spread the clients, each list starts at the next
// broker. The caller holds the network's mu.
func (l *listener) control() *wire.ConnectionControl {
	urls := []string{l.url}
	for _, way := range l.network.links {
		if b := way.bridge; b != nil && l.lists(b) && !slices.Contains(urls, b.peer.BrokerURL) {
			urls = append(urls, b.peer.BrokerURL)
		}
	}
	if l.updates.Rebalance {
		l.turn = (l.turn + 1) % len(urls)
		urls = slices.Concat(urls[l.turn:], urls[:l.turn])
	}
	return &wire.ConnectionControl{ConnectedBrokers: strings.Join(urls, ","), RebalanceConnection: l.updates.Rebalance}
}

// setBridge notes that a link is up, or down for nil, and tells the clients.
func (n *Network) setBridge(way *link, b *bridge) {
	n.mu.Lock()
	defer n.mu.Unlock()
	way.bridge, way.failure = b, nil
	for _, l := range n.listeners {
		if due := b != nil && (l.updates.OnAdd || l.updates.Rebalance) || b == nil && l.updates.OnRemove; due && n.ctx.Err() == nil {
			for client := range l.clients {
				client.Post(l.control())
			}
		}
	}
}
