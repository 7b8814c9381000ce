// Package admin serves a node's HTTP interface, on masters and slaves alike: health checks, metrics,
// the JSON API, the console, and what ActiveMQ's monitoring tools ask for. It outlives terms.
package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/admin/api"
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
		return api.Master
	}
	return api.Slave
}

// Node is the process that the interface speaks for.
type Node interface {
	State() State
	// Group fills in the parts of a status that concern the node and its group.
	Group() api.Status
	Handover(ctx context.Context, force bool) (api.HandedOver, error)
}

// Options are the settings of the HTTP interface.
type Options struct {
	// Address is host:port, perhaps after http:// or https://. If it is empty, the first free port
	// from 8161 on loopback is used.
	Address string
	// URL, if set, is where others reach that address, as through a proxy or a mapped port.
	URL    string
	Access Access
	// Log must have IndependentLevels, since changes are logged at any level.
	Log  hclog.Logger
	Node Node
	// Version is Baton's, and Store says where the messages are.
	Version, Store string
	// Bridges, if set, describes the present term's bridges.
	Bridges func() []api.Bridge
}

const (
	defaultPort  = 8161
	defaultPorts = 100
)

// Server is a running HTTP interface.
type Server struct {
	options Options
	url     string
	// audit records changes, whatever the level of the log.
	audit hclog.Logger
	// exposed is set if other hosts can connect, perhaps through a proxy, and inTheClear if without TLS.
	exposed, inTheClear bool
	access              atomic.Pointer[Access]
	http                *http.Server
	done                chan struct{}
}

// Listen starts the interface.
func Listen(options Options) (*Server, error) {
	address, secure := strings.CutPrefix(strings.ToLower(strings.TrimSpace(options.Address)), "https://")
	if secure && options.Access.TLS == nil {
		return nil, errors.New("an https admin address needs a key; give <broker> an <sslContext> with a keyStore")
	}
	if u, err := url.Parse(options.URL); options.URL != "" && (err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("the admin URL must be like http://host:port or https://host:port")
	}
	address = strings.TrimSuffix(strings.TrimPrefix(address, "http://"), "/")
	listener, err := listen(address)
	if err != nil {
		return nil, fmt.Errorf("cannot open the admin address; choose another with --admin, or --admin off: %w", err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	direct, proxied := !bound.IP.IsLoopback(), options.URL != "" && !api.IsLoopback(options.URL)
	s := &Server{options: options, exposed: direct || proxied, done: make(chan struct{})}
	s.inTheClear = direct && !secure || proxied && !strings.HasPrefix(strings.ToLower(options.URL), "https:")
	s.audit = options.Log.Named("audit")
	s.audit.SetLevel(hclog.Info)
	named, _, _ := net.SplitHostPort(address) // A certificate is for the name, not for its address.
	host, scheme := cmp.Or(named, bound.IP.String()), "http://"
	if bound.IP.IsUnspecified() {
		host, _ = os.Hostname()
	}
	if secure {
		scheme = "https://"
		listener = tls.NewListener(listener, &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.access.Load().TLS, nil },
		})
	}
	s.url = cmp.Or(strings.TrimSuffix(options.URL, "/"), scheme+net.JoinHostPort(host, strconv.Itoa(bound.Port)))
	s.Reload(options.Access)
	s.http = &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: options.Log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	go func() {
		defer close(s.done)
		_ = s.http.Serve(listener) // ends with Close
	}()
	options.Log.Info("the console is served", "url", s.url)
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

// URL returns the address of the console.
func (s *Server) URL() string { return s.url }

// Close stops the interface.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.done
	return err
}

func (s *Server) routes() http.Handler {
	guarded := http.NewServeMux()
	s.routeAPI(guarded)
	s.routeXML(guarded)
	routeConsole(guarded)
	guarded.HandleFunc("GET /metrics", s.serveMetrics)
	for _, method := range []string{"GET ", "POST "} {
		guarded.HandleFunc(method+jolokiaPath, s.serveJolokia)
		guarded.HandleFunc(method+jolokiaPath+"/", s.serveJolokia)
	}
	for _, path := range []string{"/api/message", "/api/message/"} {
		guarded.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			reply(w, nil, api.Errorf(http.StatusNotImplemented, "Baton lacks ActiveMQ's REST messaging; send with POST /api/messages/send, and consume over STOMP"))
		})
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.health(false))
	mux.HandleFunc("GET /readyz", s.health(true))
	mux.Handle("/", s.guard(guarded))
	return mux
}

// health answers with the node's role; with needsMaster, a slave's answer is 503.
func (s *Server) health(needsMaster bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		state := s.options.Node.State()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if needsMaster && state.Broker == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, state.Role())
	}
}
