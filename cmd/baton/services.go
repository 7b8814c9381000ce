package main

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/admin/api"
	"baton/broker/connector"
	"baton/broker/connector/openwire"
	"baton/broker/connector/stomp"
	"baton/broker/network"
	"baton/cmd/baton/config"
)

// services is what a node runs for the length of each term, beside the broker.
type services struct {
	// config is the one that the node was started with.
	config   *config.Config
	log      hclog.Logger
	capacity *connector.Capacity
	// secure holds the present TLS settings of each of its listeners.
	secure []atomic.Pointer[tls.Config]
	// network is nil in a slave.
	network atomic.Pointer[network.Network]
}

func newServices(loaded *config.Config, log hclog.Logger) *services {
	s := &services{config: loaded, log: log, capacity: loaded.Capacity(), secure: make([]atomic.Pointer[tls.Config], len(loaded.Listeners))}
	for i, listener := range loaded.Listeners {
		s.secure[i].Store(listener.TLS)
	}
	return s
}

// start is a failover.Serve.
func (s *services) start(b *broker.Broker) (stop func(), err error) {
	var open []*connector.Listener
	bridges := network.New(b, s.openWireURL(), s.log)
	s.network.Store(bridges)
	stop = func() {
		s.network.Store(nil)
		bridges.Close()
		for _, listener := range open {
			listener.Close()
		}
		tellSystemd(asSlave)
	}
	for i := range s.config.Listeners {
		listener, err := s.listen(b, bridges, i)
		if err != nil {
			stop()
			return nil, err
		}
		open = append(open, listener)
	}
	for _, options := range s.config.Bridges {
		bridges.Start(options)
	}
	tellSystemd(asMaster)
	return stop, nil
}

// openWireURL returns the address of the first OpenWire listener, for other brokers to pass on.
func (s *services) openWireURL() string {
	for _, l := range s.config.Listeners {
		if l.OpenWire != nil {
			return network.Published(l.OpenWire.URL)
		}
	}
	return ""
}

// bridges describes the present term's bridges.
func (s *services) bridges() (list []api.Bridge) {
	if n := s.network.Load(); n != nil {
		for _, status := range n.Status() {
			list = append(list, api.Bridge(status))
		}
	}
	return list
}

func (s *services) listen(b *broker.Broker, bridges *network.Network, i int) (*connector.Listener, error) {
	l := s.config.Listeners[i]
	l.Capacity = s.capacity
	var handlers []connector.Handler
	if l.OpenWire != nil {
		options := *l.OpenWire
		options.URL = network.Published(options.URL)
		var err error
		if options.Network, err = bridges.Listener(options.URL, l.Updates); err != nil {
			return nil, err
		}
		handlers = append(handlers, openwire.NewHandler(b, options))
	}
	if l.STOMP != nil {
		handlers = append(handlers, stomp.New(b, *l.STOMP))
	}
	if l.TLS != nil {
		l.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.secure[i].Load(), nil }}
	}
	listener, err := connector.Listen(l.Options, s.log, handlers...)
	if err == nil {
		s.log.Debug("listening", "connector", l.Name, "address", listener.Addr())
	}
	return listener, err
}

// reload gives new connections the certificates of the next config.
func (s *services) reload(next *config.Config) error {
	for _, running := range s.config.Listeners {
		// Such a listener lets pages of any web site connect, and relies on their not knowing a password.
		if running.WebSocket && running.LoginRequired && !next.NeedsPassword() {
			return fmt.Errorf("letting clients in without a password takes a restart while the WebSocket listener %s is configured", running.Name)
		}
	}
	for i, running := range s.config.Listeners {
		for _, l := range next.Listeners {
			if l.Name == running.Name && l.Address == running.Address && l.TLS != nil {
				s.secure[i].Store(l.TLS)
			}
		}
	}
	return nil
}
