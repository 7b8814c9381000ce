package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"

	"baton/failover/drill/proxy"
	"baton/internal/peer"
	"baton/internal/wsstream"
)

// setup is a way of deploying a broker.
type setup int

const (
	single setup = iota
	openWire
	postgres
	replicated
	wide
	// deep is wide again, for the rows that leave a broker changed.
	deep
	managed
	secure
	webSocket
	periodic
	slowDisk
	compacting
	farPostgres
	farSlaves
	bridged
)

var configs = [...]string{
	single: "single.xml", openWire: "single.xml", postgres: "jdbc-rowlock.xml", replicated: "replicated.xml",
	wide: "wide.xml", deep: "wide.xml", managed: "wide.xml", secure: "wide.xml", webSocket: "wide.xml", periodic: "wide.xml",
	slowDisk: "wide.xml", compacting: "wide.xml", farPostgres: "jdbc-rowlock.xml", farSlaves: "distant.xml",
	bridged: "single.xml",
}

var variations = map[setup][]string{
	managed:    {"-Dbench.jmx=true"},
	secure:     {"-Dbench.scheme=stomp+ssl"},
	webSocket:  {"-Dbench.scheme=ws"},
	periodic:   {"-Dbench.sync=periodic"},
	compacting: {"-Dbench.file=2mb", "-Dbench.cleanup=500", "-Dbench.checkpoint=500"},
}

func everySetup() map[setup]setup {
	setups := map[setup]setup{}
	for how := range setup(len(configs)) {
		setups[how] = how
	}
	return setups
}

// surround starts what the setup needs beside the broker, and returns the number of nodes and their properties.
func (d *deployment) surround(ctx context.Context) (count int, defines []string, err error) {
	switch d.setup {
	case postgres, farPostgres:
		server, err := peer.StartPostgres(ctx)
		if err != nil {
			return 0, nil, err
		}
		d.closers = append(d.closers, server.Close)
		address := server.Port.Address()
		if d.setup == farPostgres {
			address, err = d.distant(address)
		}
		return 1, []string{"-Djdbc.url=jdbc:postgresql://" + address + "/postgres", "-Djdbc.user=" + peer.PostgresUser}, err
	case replicated, farSlaves:
		server, err := peer.StartZooKeeper(ctx, 1, 2*time.Second)
		if err != nil {
			return 0, nil, err
		}
		d.closers = append(d.closers, server.Close)
		return 3, []string{"-Dzk.address=" + server.Address(), "-Dreplication.secret=the secret of a benchmark"}, nil
	}
	if configs[d.setup] != configs[wide] {
		return 1, nil, nil
	}
	keys, err := d.keys()
	return 1, append(slices.Clone(variations[d.setup]), "-Dbench.keys="+keys), err
}

func (b *bench) makeKeys() (string, error) {
	path := filepath.Join(b.Directory, "keys.p12")
	arguments := strings.Fields("-genkeypair -keyalg EC -dname CN=localhost -storepass benchmark -storetype PKCS12 -keystore")
	if output, err := exec.Command("keytool", append(arguments, path)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("keytool: %w: %s", err, output)
	}
	return path, nil
}

// distant returns an address from which a round trip to the target takes 2 ms longer.
func (d *deployment) distant(target string) (string, error) {
	relay, err := proxy.Listen("127.0.0.1:0", target)
	if err != nil {
		return "", err
	}
	d.closers = append(d.closers, relay.Close)
	relay.Delay(time.Millisecond)
	return relay.Address(), nil
}

// slowSync is how much longer each sync takes in the slowDisk setup.
const slowSync = 5 * time.Millisecond

// withSlowDisk has strace hold up each sync. The broker keeps its process id, and other calls are not traced.
func withSlowDisk(cmd *exec.Cmd) *exec.Cmd {
	return exec.Command("strace", append([]string{
		"--daemonize", "--follow-forks", "--seccomp-bpf", "--output=/dev/null", "--trace=fsync,fdatasync",
		fmt.Sprintf("--inject=fsync,fdatasync:delay_exit=%d", slowSync.Microseconds()),
	}, cmd.Args...)...)
}

// ownCertificate accepts the throw-away certificate of a broker that this program has started.
var ownCertificate = &tls.Config{InsecureSkipVerify: true}

func upgrade(ctx context.Context, conn net.Conn) (net.Conn, error) {
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	socket, _, err := websocket.Dial(ctx, "ws://"+conn.RemoteAddr().String(), //nolint:bodyclose // the socket owns the body
		&websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}, Subprotocols: []string{"v12.stomp"}})
	if err != nil {
		return nil, err
	}
	return wsstream.New(conn, socket), nil
}
