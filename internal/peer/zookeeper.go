package peer

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// zooKeeperJar is where Debian puts the server; its manifest names the rest of the classpath.
const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// ZooKeeper is a single server or an ensemble, with a temporary directory of its own.
type ZooKeeper struct {
	Servers []*ZooKeeperServer

	dir   string
	ports []*Port
}

// ZooKeeperServer is one member of a ZooKeeper. Stop or Kill it, then Start it again.
type ZooKeeperServer struct {
	*Process        // of the latest Start
	Address  string // for clients
	config   string
}

// StartZooKeeper starts that many servers and waits until all serve. Sessions may last from two
// ticks to a minute.
func StartZooKeeper(ctx context.Context, servers int, tick time.Duration) (*ZooKeeper, error) {
	z := &ZooKeeper{}
	err := z.configure(servers, tick)
	if err == nil {
		err = z.Start(ctx)
	}
	if err != nil {
		z.Close()
		return nil, err
	}
	return z, nil
}

func (z *ZooKeeper) configure(servers int, tick time.Duration) (err error) {
	if _, err := os.Stat(zooKeeperJar); err != nil {
		return fmt.Errorf("ZooKeeper is needed (apt-get install zookeeper): %w", err)
	}
	if z.dir, err = tempDir("baton-zookeeper-"); err != nil {
		return err
	}
	for range 3 * servers { // for clients, followers and elections
		port, err := ReservePort()
		if err != nil {
			return err
		}
		z.ports = append(z.ports, port)
	}
	common := fmt.Sprintf("tickTime=%d\ninitLimit=%d\nsyncLimit=%d\n", tick.Milliseconds(), 20*time.Second/tick, 10*time.Second/tick) +
		"maxSessionTimeout=60000\nmaxClientCnxns=0\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n"
	for i := 0; servers > 1 && i < servers; i++ {
		common += fmt.Sprintf("server.%d=%s:%d\n", i+1, z.ports[3*i+1].Address(), z.ports[3*i+2].Number)
	}
	for i := range servers {
		id := strconv.Itoa(i + 1)
		data := filepath.Join(z.dir, id)
		server := &ZooKeeperServer{Address: z.ports[3*i].Address(), config: data + ".cfg"}
		z.Servers = append(z.Servers, server)
		if err := os.Mkdir(data, 0o700); err != nil {
			return err
		}
		own := fmt.Sprintf("dataDir=%s\nclientPort=%d\n", data, z.ports[3*i].Number)
		for path, text := range map[string]string{filepath.Join(data, "myid"): id, server.config: common + own} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// Address returns the servers' addresses, joined by commas.
func (z *ZooKeeper) Address() string {
	var addresses []string
	for _, server := range z.Servers {
		addresses = append(addresses, server.Address)
	}
	return strings.Join(addresses, ",")
}

// Start starts the servers that are not running, and waits until all serve.
func (z *ZooKeeper) Start(ctx context.Context) error {
	for _, server := range z.Servers {
		if err := server.launch(); err != nil {
			return err
		}
	}
	for _, server := range z.Servers {
		if err := server.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Kill ends all servers and keeps their data.
func (z *ZooKeeper) Kill() {
	for _, server := range z.Servers {
		if server.Process != nil {
			server.Kill()
		}
	}
}

// Close kills the servers and deletes their data.
func (z *ZooKeeper) Close() {
	z.Kill()
	for _, port := range z.ports {
		port.Close()
	}
	os.RemoveAll(z.dir)
}

// Start starts the server unless it runs, and waits until it serves, for which it needs a quorum.
func (s *ZooKeeperServer) Start(ctx context.Context) error {
	if err := s.launch(); err != nil {
		return err
	}
	return s.Await(ctx, func() bool { return s.Mode() != "" })
}

func (s *ZooKeeperServer) launch() error {
	if s.Process != nil {
		select {
		case <-s.Exited():
		default:
			return nil
		}
	}
	process, err := Start(exec.Command("java", QuickJVM("-Xmx256m", "-Dzookeeper.preAllocSize=1024", "-cp", zooKeeperJar,
		"org.apache.zookeeper.server.quorum.QuorumPeerMain", s.config)...))
	if err == nil {
		s.Process = process
	}
	return err
}

// Mode returns "standalone", "leader" or "follower", or "" while the server does not serve.
func (s *ZooKeeperServer) Mode() string {
	conn, err := net.DialTimeout("tcp", s.Address, time.Second)
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second))
	_, _ = io.WriteString(conn, "srvr")
	report, _ := io.ReadAll(conn)
	_, rest, _ := strings.Cut(string(report), "Mode: ")
	mode, _, _ := strings.Cut(rest, "\n")
	return mode
}
