package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"baton/failover/drill/session"
	"baton/internal/peer"
	"baton/internal/testenv"
)

// setup is a way of deploying a broker.
type setup int

const (
	single setup = iota
	openWire
	postgres
	replicated
)

var configs = [...]string{single: "single.xml", openWire: "single.xml", postgres: "jdbc-rowlock.xml", replicated: "replicated.xml"}

// broker is a product that can be measured. To add one, add it to peers.
type broker struct {
	name string
	// setups maps what a row asks for to what this broker offers for it.
	setups  map[setup]setup
	command func(d *deployment, n *node) (*exec.Cmd, error)
	// guest is the name and password to log in with, if one is needed.
	guest string
	// The size rows ask each broker for about as much as it can bear; 0 leaves it out.
	connections, backlog int
}

var baton = broker{
	name:   "Baton",
	setups: map[setup]setup{single: single, openWire: openWire, postgres: postgres, replicated: replicated},
	command: func(d *deployment, n *node) (*exec.Cmd, error) {
		return exec.Command(d.Baton, append([]string{"start", n.config, "--admin", n.admin.Address()}, n.defines...)...), nil
	},
	connections: 10_000, backlog: 10_000_000,
}

var peers = map[string]broker{
	"activemq":  activeMQ("ActiveMQ 5", peer.DebianActiveMQ),
	"activemq6": activeMQ("ActiveMQ 6", testenv.FetchActiveMQ),
	"rabbitmq":  {name: "RabbitMQ", setups: map[setup]setup{single: single}, command: rabbitMQ, guest: "guest"},
}

func activeMQ(name string, classpath func() (string, error)) broker {
	return broker{
		name:   name,
		setups: map[setup]setup{single: single, openWire: openWire, postgres: postgres, replicated: single},
		command: func(_ *deployment, n *node) (*exec.Cmd, error) {
			jars, err := classpath()
			return peer.ActiveMQCommand(jars, n.config, n.directory, n.defines...), err
		},
		connections: 3000, backlog: 500_000,
	}
}

// rabbitMQ runs Debian's server with classic queues. It gets a name daemon on loopback, or it would
// leave one of its own running. Its script ends by becoming the Erlang machine if it may read input.
func rabbitMQ(d *deployment, n *node) (*exec.Cmd, error) {
	plugins, config := filepath.Join(n.directory, "plugins"), filepath.Join(n.directory, "rabbitmq.conf")
	names, cmd := exec.Command("epmd"), exec.Command("/usr/lib/rabbitmq/bin/rabbitmq-server")
	names.Env = append(os.Environ(), "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+strconv.Itoa(n.replication.Number))
	cmd.Env = append(names.Environ(), "HOME="+n.directory, "RABBITMQ_MNESIA_BASE="+n.directory, "RABBITMQ_LOG_BASE="+n.directory,
		"RABBITMQ_ENABLED_PLUGINS_FILE="+plugins, "RABBITMQ_CONFIG_FILE="+config, "RABBITMQ_NODENAME=bench@localhost",
		"RABBITMQ_ALLOW_INPUT=true", "RABBITMQ_DIST_PORT="+strconv.Itoa(n.admin.Number),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput -kernel inet_dist_use_interface {127,0,0,1}")
	daemon, err := peer.Start(names)
	if err != nil {
		return nil, fmt.Errorf("RabbitMQ is needed (apt-get install rabbitmq-server): %w", err)
	}
	d.closers = append(d.closers, daemon.Kill)
	return cmd, errors.Join(
		os.WriteFile(plugins, []byte("[rabbitmq_stomp].\n"), 0o600),
		os.WriteFile(config, []byte("listeners.tcp = none\nstomp.listeners.tcp.1 = "+n.stomp.Address()+"\n"), 0o600))
}

// node is one process of a broker.
type node struct {
	*peer.Process
	config, directory                   string
	defines                             []string
	stomp, openWire, admin, replication *peer.Port
}

// deployment is a running broker with all that it needs.
type deployment struct {
	*bench
	broker  broker
	nodes   []*node
	master  *node
	closers []func()
}

const startPatience = 5 * time.Minute

var allInSync = regexp.MustCompile(`in-sync members changed.* count=3`)

// deploy starts a broker on empty storage. Call close even if it fails.
func (b *bench) deploy(ctx context.Context, who broker, how setup) (*deployment, error) {
	d := &deployment{bench: b, broker: who}
	count, defines := 1, []string(nil)
	switch how {
	case postgres:
		server, err := peer.StartPostgres(ctx)
		if err != nil {
			return d, err
		}
		d.closers = append(d.closers, server.Close)
		defines = []string{"-Djdbc.url=" + peer.Database{Server: server, Name: "postgres"}.JDBC(), "-Djdbc.user=" + peer.PostgresUser}
	case replicated:
		server, err := peer.StartZooKeeper(ctx, 1, 2*time.Second)
		if err != nil {
			return d, err
		}
		d.closers = append(d.closers, server.Close)
		count, defines = 3, []string{"-Dzk.address=" + server.Address(), "-Dreplication.secret=the secret of a benchmark"}
	}
	for range count {
		if err := d.addNode(filepath.Join(b.Configs, configs[how]), defines); err != nil {
			return d, err
		}
	}
	if _, err := d.start(ctx); err != nil || count == 1 {
		return d, err
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	return d, d.master.Await(ctx, func() bool { return allInSync.MatchString(d.master.Log()) })
}

func (d *deployment) addNode(config string, defines []string) (err error) {
	n := &node{config: config}
	if n.directory, err = os.MkdirTemp(d.Directory, "node"); err != nil {
		return err
	}
	d.closers = append(d.closers, func() { os.RemoveAll(n.directory) })
	for _, port := range []**peer.Port{&n.stomp, &n.openWire, &n.admin, &n.replication} {
		if *port, err = peer.ReservePort(); err != nil {
			return err
		}
		d.closers = append(d.closers, (*port).Close)
	}
	n.defines = append(slices.Clone(defines), "-Dbroker.name="+filepath.Base(n.directory), "-Dactivemq.data="+n.directory,
		"-Dstomp.port="+strconv.Itoa(n.stomp.Number), "-Dopenwire.port="+strconv.Itoa(n.openWire.Number),
		"-Dreplication.port="+strconv.Itoa(n.replication.Number))
	d.nodes = append(d.nodes, n)
	return nil
}

// start runs the nodes, and returns how long it was until one accepted a STOMP client.
func (d *deployment) start(ctx context.Context) (time.Duration, error) {
	var began time.Time
	for _, n := range d.nodes {
		cmd, err := d.broker.command(d, n)
		if err != nil {
			return 0, err
		}
		cmd.Dir, began = n.directory, time.Now()
		if n.Process, err = peer.Start(cmd); err != nil {
			return 0, err
		}
	}
	for ctx.Err() == nil && time.Since(began) < startPatience {
		for _, d.master = range d.nodes {
			s, err := session.Open(ctx, d.stomp(), startPatience)
			if err == nil {
				s.Close()
			}
			if !errors.Is(err, syscall.ECONNREFUSED) {
				return time.Since(began), err
			}
			select {
			case <-d.master.Exited():
				return 0, fmt.Errorf("it ended:\n%s", d.master.Log())
			case <-time.After(time.Millisecond + time.Since(began)/100):
			}
		}
	}
	return 0, fmt.Errorf("it did not start:\n%s", d.master.Log())
}

func (d *deployment) stomp() session.Broker {
	return session.Broker{Address: d.master.stomp.Address(), VirtualHost: "/", User: d.broker.guest, Password: d.broker.guest}
}

func (d *deployment) kill() {
	for _, n := range d.nodes {
		if n.Process != nil {
			n.Kill()
		}
	}
}

// close also flushes the disk, so that what this broker left unwritten does not slow the next.
func (d *deployment) close() {
	d.kill()
	for _, closer := range slices.Backward(d.closers) {
		closer()
	}
	syscall.Sync()
}

// processorTime is what the broker's own processes have used, without a database's or ZooKeeper's.
func (d *deployment) processorTime() (total time.Duration) {
	for _, n := range d.nodes {
		total += processorTime(n.PID())
	}
	return total
}
