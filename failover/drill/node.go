package drill

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"baton/failover/drill/proxy"
	"baton/failover/drill/session"
	"baton/internal/peer"
)

// node is one broker. Its config and log lie beside its directory, as NAME.xml and NAME.log.
type node struct {
	name, program, directory string
	// The node listens on these. Clients dial the last, which may be a proxy.
	stomp, admin, replication, clients string
	// login is how clients log in, but for the address.
	login session.Broker
	// Those that the pairing does not need are nil.
	fromClients, fromSlaves, toDatabase *proxy.Proxy
	toZooKeeper                         []*proxy.Proxy

	// process is nil while the node is meant to be down. Only the drill's own goroutine uses it.
	process *peer.Process
}

func (n *node) broker() session.Broker {
	broker := n.login
	broker.Address = n.clients
	return broker
}

func (n *node) start() error {
	log, err := os.OpenFile(n.directory+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(n.program, "start", n.directory+".xml", "--admin", n.admin)
	command.Stdout, command.Stderr = log, log
	// A group of its own keeps the terminal's Ctrl-C for the drill, which then clears up.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	n.process, err = peer.Start(command)
	return err
}

func (n *node) kill() {
	if n.process != nil {
		n.process.Kill()
		n.process = nil
	}
}

func (n *node) stop() error {
	err := n.process.Stop()
	if n.process = nil; err != nil {
		return fmt.Errorf("%s did not stop cleanly: %w", n.name, err)
	}
	return nil
}

// crashed returns an error if the node has ended without being told to.
func (n *node) crashed() error {
	if n.process == nil {
		return nil
	}
	select {
	case <-n.process.Exited():
		return fmt.Errorf("%s ended by itself (%v):\n%s", n.name, n.process.Wait(), n.lastWords()) //nolint:errorlint // It may be nil.
	default:
		return nil
	}
}

func (n *node) lastWords() string {
	const lines = 5
	log, _ := os.ReadFile(n.directory + ".log")
	all := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

func (n *node) zooKeeperAddress() string {
	var addresses []string
	for _, p := range n.toZooKeeper {
		addresses = append(addresses, p.Address())
	}
	return strings.Join(addresses, ",")
}

// toServers returns the node's paths to the database and to ZooKeeper.
func (n *node) toServers() []*proxy.Proxy {
	if n.toDatabase == nil {
		return n.toZooKeeper
	}
	return append([]*proxy.Proxy{n.toDatabase}, n.toZooKeeper...)
}
