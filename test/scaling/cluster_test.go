// Package scaling_test drills several groups that have no bridges between them.
package scaling_test

import (
	"flag"
	"os/exec"
	"strings"
	"testing"
	"time"

	"baton/failover/drill/proxy"
	"baton/internal/peer"
	"baton/internal/testenv"
)

var rounds = flag.Int("rounds", 1, "how many times each group suffers each fault")

const token = "the token of a test cluster"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func relayTo(t *testing.T, target string) *proxy.Proxy {
	p, err := proxy.Listen(testenv.Address(t), target)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

// nameServer is a process that everybody reaches through a link that can be cut.
type nameServer struct {
	*peer.Process
	address string
	link    *proxy.Proxy
}

func startNameServer(t *testing.T) *nameServer {
	s := &nameServer{address: testenv.Address(t)}
	s.link = relayTo(t, s.address)
	s.start(t)
	return s
}

func (s *nameServer) start(t *testing.T) {
	s.Process = testenv.Start(t, "namesrv", exec.Command(testenv.BatonBinary(t), "namesrv", "--listen", s.address, "--token", token))
	must(t, s.Await(testenv.Context(t), func() bool { return peer.Listening(s.address) }))
}

func registering(group string, servers ...*nameServer) (arguments []string) {
	for _, s := range servers {
		arguments = append(arguments, "--namesrv", s.link.Address(), "--namesrv-token", token, "--group", group)
	}
	return arguments
}

// group is a pair on shared files.
type group struct {
	name          string
	master, slave *testenv.Broker
}

// cluster is three groups, with a link that can be cut in front of each listener.
type cluster struct {
	groups []*group
	links  map[string]*proxy.Proxy // by the listener's address
}

func startCluster(t *testing.T, servers ...*nameServer) *cluster {
	c := &cluster{links: map[string]*proxy.Proxy{}}
	for name := range strings.FieldsSeq("east west north") {
		g := &group{name: name}
		g.master, g.slave = testenv.BatonPair(t, testenv.Config(t, "single.xml"), nil, registering(name, servers...)...)
		for _, address := range []string{g.master.STOMP, g.master.OpenWire, g.slave.STOMP, g.slave.OpenWire} {
			c.links[address] = relayTo(t, address)
		}
		c.groups = append(c.groups, g)
	}
	return c
}

// killMaster returns once the slave serves, and the old master stands by.
func (g *group) killMaster() {
	g.master.Kill()
	g.master, g.slave = g.slave.WaitMaster(), g.master
	g.slave.Start().WaitSlave()
}

// cut loses all that is under way to or from a listener, and then the connections.
func (c *cluster) cut(listener string) {
	link := c.links[listener]
	link.Cut()
	time.Sleep(100 * time.Millisecond)
	link.Reset()
	link.Heal()
}
