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
)

// broker is a product that can be measured. To add one, add it to peers.
type broker struct {
	name string
	// setups maps what a row asks for to what this broker offers for it.
	setups  map[setup]setup
	command func(d *deployment, n *node) (*exec.Cmd, error)
	// guest is the name and password to log in with, if one is needed.
	guest string
	// confirmsEarly marks a peer that is not of equal durability: it confirms a send before it has synced it.
	confirmsEarly bool
	// needsReceipts marks a peer that takes sends far faster than it delivers them, unless each has a receipt.
	needsReceipts bool
	// The size rows ask each broker for about as much as it can bear; 0 leaves it out.
	connections, backlog int
}

var baton = broker{
	name:   "Baton",
	setups: everySetup(),
	command: func(d *deployment, n *node) (*exec.Cmd, error) {
		return exec.Command(d.Baton, append([]string{"start", n.config, "--admin", n.admin.Address()}, n.defines...)...), nil
	},
	connections: 10_000, backlog: 10_000_000,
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
	setup   setup
	nodes   []*node
	master  *node
	closers []func()
	// names counts the names that fresh has given out.
	names int
}

const startPatience = 5 * time.Minute

var allInSync = regexp.MustCompile(`in-sync members changed.* count=3`)

// deploy starts a broker on empty storage. Call close even if it fails.
func (b *bench) deploy(ctx context.Context, who broker, how setup) (*deployment, error) {
	d := &deployment{bench: b, broker: who, setup: how}
	count, defines, err := d.surround(ctx)
	if err != nil {
		return d, err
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
	if d.setup == farSlaves {
		address, err := d.distant(n.replication.Address())
		n.defines = append(n.defines, "-Dreplication.advertise="+address)
		return err
	}
	return nil
}

// launch starts the process of a node, and returns when it did.
func (d *deployment) launch(n *node) (time.Time, error) {
	cmd, err := d.broker.command(d, n)
	if err != nil {
		return time.Time{}, err
	}
	if d.setup == slowDisk {
		cmd = withSlowDisk(cmd)
	}
	began := time.Now()
	cmd.Dir = n.directory
	n.Process, err = peer.Start(cmd)
	return began, err
}

// start runs the nodes, and returns how long it was until one accepted a STOMP client.
func (d *deployment) start(ctx context.Context) (_ time.Duration, err error) {
	var began time.Time
	for _, n := range d.nodes {
		if began, err = d.launch(n); err != nil {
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
	to := session.Broker{Address: d.master.stomp.Address(), VirtualHost: "/", User: d.broker.guest, Password: d.broker.guest}
	if d.setup == secure {
		to.TLS = ownCertificate
	}
	if d.setup == webSocket {
		to.Upgrade = upgrade
	}
	return to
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
