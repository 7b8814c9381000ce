package replicated

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/persistence/kahadb"
	"baton/persistence/replicated/link"
)

// minDuration keeps a value meant as seconds from being taken as milliseconds.
const minDuration = 20 * time.Millisecond

// Options configures one node of a replicated group.
type Options struct {
	// Store configures the node's own files.
	Store kahadb.Options
	// Name is the broker's name, for logs and status.
	Name string
	// Bind is where slaves connect while this node is master: tcp://host:port or ssl://host:port.
	Bind string
	// Advertise is the host:port that they dial. The default is Bind, with this host's name in
	// place of a wildcard address.
	Advertise string
	// Secret is securityToken, which all nodes of the group share.
	Secret string
	// TLS is for ssl://: this node's certificate, and the authorities for those of the others.
	TLS *tls.Config

	// Async lets the master confirm what its slaves do not have yet, within both bounds on the lag.
	Async       bool
	MaxLagBytes int64
	MaxLagTime  time.Duration
	// MinInSync is how many nodes, the master included, must be in sync for the group to serve.
	MinInSync int
	// ReplicaTimeout is how long a silent or slow slave holds up the master before it is dropped.
	ReplicaTimeout time.Duration

	Logger hclog.Logger
}

// DefaultOptions returns the options of a replicatedKahaDB with no attributes.
func DefaultOptions() Options {
	return Options{
		Store:          kahadb.DefaultOptions(),
		Bind:           "tcp://127.0.0.1:61619",
		MaxLagBytes:    4 << 20,
		MaxLagTime:     time.Second,
		MinInSync:      1,
		ReplicaTimeout: 2 * time.Second,
		Logger:         hclog.NewNullLogger(),
	}
}

func (o Options) check() error {
	switch {
	case strings.TrimSpace(o.Secret) == "":
		return errors.New("securityToken is missing: give every node of the group the same long random text")
	case o.MinInSync < 1:
		return errors.New("minInSync counts the master, so it must be 1 or more")
	case o.MaxLagBytes < 1:
		return errors.New("maxLagBytes must be above 0")
	case min(o.MaxLagTime, o.ReplicaTimeout) < minDuration:
		return fmt.Errorf("maxLagTime and replicaTimeout must be at least %s", minDuration)
	}
	return o.Store.Validate()
}

func (o Options) policy() policy {
	rules := policy{minInSync: o.MinInSync, timeout: o.ReplicaTimeout}
	if o.Async {
		rules.maxLagBytes, rules.maxLagTime = o.MaxLagBytes, o.MaxLagTime
	}
	return rules
}

// endpoint is how a node is reached.
type endpoint struct {
	bind        string
	advertised  string // its port is 0 until the system has chosen one
	credentials link.Credentials
}

func (o Options) endpoint() (endpoint, error) {
	scheme, address, _ := strings.Cut(strings.TrimSpace(o.Bind), "://")
	e := endpoint{bind: strings.TrimSuffix(address, "/"), credentials: link.Credentials{Secret: strings.TrimSpace(o.Secret)}}
	host, port, ok := splitAddress(e.bind)
	switch scheme = strings.ToLower(scheme); {
	case !ok || (scheme != "tcp" && scheme != "ssl"):
		return e, fmt.Errorf("bind %q is not tcp://host:port or ssl://host:port", o.Bind)
	case scheme == "ssl" && (o.TLS == nil || (len(o.TLS.Certificates) == 0 && o.TLS.GetCertificate == nil)):
		return e, errors.New("bind uses ssl://, which needs an sslContext with a keyStore")
	case scheme == "ssl":
		e.credentials.TLS = o.TLS
	}
	if isWildcard(host) {
		host, _ = os.Hostname()
	}
	e.advertised = cmp.Or(strings.TrimPrefix(strings.TrimSpace(o.Advertise), scheme+"://"), net.JoinHostPort(host, port))
	if host, _, ok := splitAddress(e.advertised); !ok || isWildcard(host) {
		return e, fmt.Errorf("advertise %q is not a host:port that other nodes can dial", e.advertised)
	}
	return e, nil
}

func splitAddress(address string) (host, port string, ok bool) {
	host, port, err := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return host, port, err == nil && portErr == nil
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
