// Package admin serves a node's HTTP interface, on masters and slaves alike. It outlives terms.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
)

// State is a node's role at one moment.
type State struct {
	// Broker is nil unless the node is a serving master.
	Broker *broker.Broker
	// Epoch is that of the node's latest term, and Since is when it took its role.
	Epoch uint64
	Since time.Time
}

// Role returns "master" or "slave".
func (s State) Role() string {
	if s.Broker != nil {
		return "master"
	}
	return "slave"
}

// Options are the settings of the HTTP interface.
type Options struct {
	// Address is host:port. If it is empty, the first free port from 8161 on loopback is used.
	Address string
	Log     hclog.Logger
	State   func() State
	// Replication, if set, describes the replicated store in a form that encodes as JSON.
	Replication func() any
}

const (
	defaultPort  = 8161
	defaultPorts = 100
)

// Server is a running HTTP interface.
type Server struct {
	options Options
	http    *http.Server
	done    chan struct{}
}

// Listen starts the interface.
func Listen(options Options) (*Server, error) {
	listener, err := listen(options.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot open the admin address; choose another with --admin, or --admin off: %w", err)
	}
	s := &Server{options: options, done: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.health(false))
	mux.HandleFunc("GET /readyz", s.health(true))
	if listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		mux.HandleFunc("GET /api/status", s.status)
	}
	s.http = &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: options.Log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	go func() {
		defer close(s.done)
		_ = s.http.Serve(listener) // ends with Close
	}()
	options.Log.Info("health checks are served", "url", "http://"+listener.Addr().String()+"/healthz")
	return s, nil
}

func listen(address string) (listener net.Listener, err error) {
	if address != "" {
		return net.Listen("tcp", address)
	}
	for port := defaultPort; port < defaultPort+defaultPorts; port++ {
		if listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return listener, err
}

// Close stops the interface.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.done
	return err
}

// health answers with the node's role; with needsMaster, a slave's answer is 503.
func (s *Server) health(needsMaster bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		state := s.options.State()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if needsMaster && state.Broker == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, state.Role())
	}
}

func (s *Server) status(w http.ResponseWriter, _ *http.Request) {
	state := s.options.State()
	status := map[string]any{"role": state.Role(), "epoch": state.Epoch, "since": state.Since}
	if s.options.Replication != nil {
		status["replication"] = s.options.Replication()
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(status) // fails only if the client has gone
}
