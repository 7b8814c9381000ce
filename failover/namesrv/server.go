package namesrv

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/hashicorp/go-hclog"
)

// maxReport has room for the most destinations that a broker holds, with ordinary names.
const maxReport = 64 << 20

// ErrNeedsToken is the error of a name server that would let anybody on the network redirect clients.
var ErrNeedsToken = errors.New("a name server that listens beyond loopback needs a token")

// Options are the settings of a name server.
type Options struct {
	// Address is host:port.
	Address string
	// Token, if set, is what registrations and changes must present.
	Token string
	TLS   *tls.Config
	Log   hclog.Logger
	// Silence replaces Expiry as the time after which a silent node is evicted.
	Silence time.Duration
}

// Server is a running name server.
type Server struct {
	options  Options
	registry registry
	address  string
	http     *http.Server
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Listen starts a name server.
func Listen(options Options) (*Server, error) {
	address, err := net.ResolveTCPAddr("tcp", options.Address)
	if err != nil {
		return nil, err
	}
	if options.Token = strings.TrimSpace(options.Token); options.Token == "" && !address.IP.IsLoopback() {
		return nil, ErrNeedsToken
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, err
	}
	if options.TLS != nil {
		listener = tls.NewListener(listener, options.TLS)
	}
	options.Silence = cmp.Or(options.Silence, Expiry)
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{options: options, address: listener.Addr().String(), stop: stop}
	s.http = &http.Server{
		Handler: s.handler(), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * maxWait, MaxHeaderBytes: 64 << 10,
		ErrorLog: options.Log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	s.running.Go(func() { _ = s.http.Serve(listener) }) // ends with Close
	s.running.Go(func() {
		for ticks := time.Tick(Interval); ; {
			select {
			case <-ctx.Done():
				return
			case now := <-ticks:
				s.registry.forget(now)
			}
		}
	})
	return s, nil
}

// Address returns the host:port that the server listens on.
func (s *Server) Address() string { return s.address }

// Close stops the server, and ends its connections.
func (s *Server) Close() {
	s.http.Close()
	s.stop()
	s.running.Wait()
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /v1/clusters", lookUp(&s.registry.regrouped, jsonType, s.clusters))
	mux.HandleFunc("GET /v1/routes", lookUp(&s.registry.rerouted, jsonType, s.routes))
	mux.HandleFunc("GET /v1/failover/{protocol}", lookUp(&s.registry.rerouted, "text/plain; charset=utf-8", s.failover))
	mux.HandleFunc("PUT /v1/clusters/{cluster}/groups/{group}/read-only", s.guard(s.setReadOnly))
	mux.HandleFunc("DELETE /v1/clusters/{cluster}/groups/{group}/read-only", s.guard(s.setReadOnly))
	mux.HandleFunc("GET /v1/register", s.guard(s.register))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// A web page can reach loopback by pointing a name of its own at it.
		if s.options.Token == "" && !isLoopback(r.Host) {
			http.Error(w, "a name server without a token answers only to localhost and loopback addresses", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func isLoopback(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// guard protects a request that changes something.
func (s *Server) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		presented := strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(strings.TrimSpace(token)), []byte(s.options.Token)) == 1
		switch {
		case r.Header.Get("Origin") != "":
			http.Error(w, "a web page cannot change a name server", http.StatusForbidden)
		case s.options.Token != "" && !presented:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "the name server's token is missing or wrong", http.StatusUnauthorized)
		default:
			next(w, r)
		}
	}
}

func (s *Server) setReadOnly(w http.ResponseWriter, r *http.Request) {
	cluster, name := r.PathValue("cluster"), r.PathValue("group")
	g, found := s.registry.setReadOnly(cluster, name, r.Method == http.MethodPut, time.Now())
	if !found {
		http.Error(w, fmt.Sprintf("the cluster %q has no group %q", cluster, name), http.StatusNotFound)
		return
	}
	s.options.Log.Info("changed a group", "cluster", cluster, "group", name, "readOnly", g.ReadOnly, "from", r.RemoteAddr)
	w.WriteHeader(http.StatusNoContent)
}

// register serves a node for as long as its WebSocket lasts.
func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	conn.SetReadLimit(maxReport)
	ctx, cancel := context.WithCancel(r.Context())
	var notifier sync.WaitGroup
	defer notifier.Wait()
	defer cancel()
	defer func() { _ = conn.CloseNow() }()

	m, reported := &member{}, make(chan struct{}, 1)
	if err = s.receive(ctx, conn, m); err != nil {
		s.options.Log.Warn("refused a registration", "from", r.RemoteAddr, "cause", err)
		return
	}
	log := s.options.Log.With("cluster", m.group.cluster, "group", m.group.name, "node", m.node.Name, "from", r.RemoteAddr)
	log.Info("a node has registered")
	notifier.Go(func() { s.notify(ctx, conn, m, reported) })
	for err == nil {
		if err = s.receive(ctx, conn, m); len(reported) == 0 {
			reported <- struct{}{}
		}
	}
	s.registry.evict(m, time.Now())
	if ctx.Err() == nil {
		log.Info("evicted a node", "cause", err)
	}
}

func (s *Server) receive(ctx context.Context, conn *websocket.Conn, m *member) error {
	ctx, cancel := context.WithTimeout(ctx, s.options.Silence)
	defer cancel()
	var next report
	if err := wsjson.Read(ctx, conn, &next); err != nil {
		return err
	}
	err := s.registry.register(m, &next, time.Now())
	if err != nil {
		_ = wsjson.Write(ctx, conn, notice{Error: err.Error()}) // the connection ends either way
	}
	return err
}

// notify answers each report, which shows the node that the server lives, and passes on news.
func (s *Server) notify(ctx context.Context, conn *websocket.Conn, m *member, reported <-chan struct{}) {
	for {
		changed := m.group.changed.Next()
		if wsjson.Write(ctx, conn, s.registry.noticeFor(m)) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-reported:
		}
	}
}
