package main

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/connector"
	"baton/broker/connector/openwire"
	"baton/broker/connector/stomp"
	"baton/cmd/baton/config"
)

// services is what a node runs for the length of each term, beside the broker.
type services struct {
	// config is the one that the node was started with.
	config *config.Config
	log    hclog.Logger
	// secure holds the present TLS settings of each of its listeners.
	secure []atomic.Pointer[tls.Config]
}

func newServices(loaded *config.Config, log hclog.Logger) *services {
	s := &services{config: loaded, log: log, secure: make([]atomic.Pointer[tls.Config], len(loaded.Listeners))}
	for i, listener := range loaded.Listeners {
		s.secure[i].Store(listener.TLS)
	}
	return s
}

// start is a failover.Serve.
func (s *services) start(b *broker.Broker) (stop func(), err error) {
	var open []*connector.Listener
	stop = func() {
		for _, listener := range open {
			listener.Close()
		}
		tellSystemd(asSlave)
	}
	for i := range s.config.Listeners {
		listener, err := s.listen(b, i)
		if err != nil {
			stop()
			return nil, err
		}
		open = append(open, listener)
	}
	tellSystemd(asMaster)
	return stop, nil
}

func (s *services) listen(b *broker.Broker, i int) (*connector.Listener, error) {
	l := s.config.Listeners[i]
	var handlers []connector.Handler
	if l.OpenWire != nil {
		handlers = append(handlers, openwire.NewHandler(b, *l.OpenWire))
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
