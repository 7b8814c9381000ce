package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"baton/failover/drill/proxy"
	"baton/internal/peer"
)

// node is one broker. Its config and log lie beside its directory, as NAME.xml and NAME.log.
type node struct {
	name, program, directory string
	// The node listens on these. Clients dial the last, which may be a proxy.
	stomp, admin, replication, clients string
	// Those that the pairing does not need are nil.
	fromClients, fromSlaves, toDatabase *proxy.Proxy
	toZooKeeper                         []*proxy.Proxy

	// process is nil while the node is meant to be down. Only the drill's own goroutine uses it.
	process *peer.Process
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

var adminClient = &http.Client{Transport: &http.Transport{IdleConnTimeout: time.Second}, Timeout: time.Second}

// ask reads a page of the node's admin address, and decodes it into answer unless that is nil.
func (n *node) ask(ctx context.Context, path string, answer any) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.admin+path, nil)
	if err != nil {
		return false
	}
	response, err := adminClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && (answer == nil || json.NewDecoder(response.Body).Decode(answer) == nil)
}

func (n *node) isSlave(ctx context.Context) bool {
	return n.ask(ctx, "/healthz", nil) && !peer.Listening(n.stomp)
}

// slaves returns how many slaves a replicating master has in sync, and the greatest lag among them.
func (n *node) slaves(ctx context.Context) (inSync int, lag time.Duration, ok bool) {
	var status struct {
		Replication struct {
			Role    string
			Members []struct {
				Master, InSync, Connected bool
				LagMillis                 int64
			}
		}
	}
	if !n.ask(ctx, "/api/status", &status) || status.Replication.Role != "master" {
		return 0, 0, false
	}
	for _, member := range status.Replication.Members {
		if member.InSync && !member.Master {
			lag = max(lag, time.Duration(member.LagMillis+1)*time.Millisecond) // it was rounded down
			if member.Connected {
				inSync++
			}
		}
	}
	return inSync, lag, true
}
