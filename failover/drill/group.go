package drill

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"

	"baton/failover/drill/proxy"
	"baton/internal/peer"
)

// group is the nodes and the servers that they need, with a proxy on each path between them.
type group struct {
	*Options
	directory string
	secret    string
	nodes     []*node
	database  *peer.Postgres
	zooKeeper *peer.ZooKeeper

	closers []func()
}

// prepare starts the servers and writes the nodes' configs. Call close even if it fails.
func (g *group) prepare(ctx context.Context) (err error) {
	g.secret = rand.Text()
	if g.directory, err = os.MkdirTemp(g.Directory, "baton-drill-"); err != nil {
		return err
	}
	if g.directory, err = filepath.Abs(g.directory); err != nil {
		return err
	}
	if g.usesDatabase() {
		// A drill restarts the server too often for a vacuum that first waits a minute.
		if g.database, err = peer.StartPostgres(ctx, "autovacuum_naptime=10s"); err != nil {
			return err
		}
		g.closers = append(g.closers, g.database.Close)
	}
	if g.usesZooKeeper() {
		servers := 1
		if slices.Contains(g.Faults, restartZooKeeper) {
			servers = 3
		}
		// A session lasts at least two ticks; this is the stock tick under the default timeout.
		if g.zooKeeper, err = peer.StartZooKeeper(ctx, servers, g.LockTimeout/2); err != nil {
			return err
		}
		g.closers = append(g.closers, g.zooKeeper.Close)
	}
	for i := range g.Nodes {
		if err := g.addNode(string(rune('a' + i))); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) addNode(name string) error {
	w := wiring{group: g}
	n := &node{name: name, program: g.Program, directory: filepath.Join(g.directory, name), stomp: w.address(), admin: w.address()}
	if n.clients = n.stomp; slices.Contains(g.Faults, cutClients) {
		n.fromClients = w.proxyTo(n.stomp)
	}
	if g.replicates() {
		n.replication = w.address()
		n.fromSlaves = w.proxyTo(n.replication)
	}
	if g.usesDatabase() {
		n.toDatabase = w.proxyTo(g.database.Port.Address())
	}
	if g.usesZooKeeper() {
		for _, server := range g.zooKeeper.Servers {
			n.toZooKeeper = append(n.toZooKeeper, w.proxyTo(server.Address))
		}
	}
	if w.err != nil {
		return w.err
	}
	if n.fromClients != nil {
		n.clients = n.fromClients.Address()
	}
	g.nodes = append(g.nodes, n)
	g.closers = append(g.closers, n.kill)
	config, err := g.config(n)
	if err != nil {
		return err
	}
	return os.WriteFile(n.directory+".xml", config, 0o600)
}

// wiring hands out ports and proxies that last as long as the group, and keeps the first error.
type wiring struct {
	*group
	err error
}

func (w *wiring) address() string {
	var port *peer.Port
	if w.err == nil {
		port, w.err = peer.ReservePort()
	}
	if w.err != nil {
		return ""
	}
	w.closers = append(w.closers, port.Close)
	return port.Address()
}

func (w *wiring) proxyTo(target string) (p *proxy.Proxy) {
	if address := w.address(); w.err == nil {
		if p, w.err = proxy.Listen(address, target); w.err == nil {
			w.closers = append(w.closers, p.Close)
		}
	}
	return p
}

// others returns all nodes but one.
func (g *group) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(g.nodes), func(other *node) bool { return other == n })
}

// close ends all that prepare started, and leaves the directory.
func (g *group) close() {
	for _, closer := range slices.Backward(g.closers) {
		closer()
	}
}
