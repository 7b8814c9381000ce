package scaling_test

import (
	"bufio"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"baton/broker/admin/api"
	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

// producers is how many testdata/Clients.java has.
const producers = 8

// javaClients is a run of testdata/Clients.java.
type javaClients struct {
	*peer.Process
	t     *testing.T
	input io.Closer
	ended chan struct{}

	mu sync.Mutex
	// outcomes counts the bodies under each outcome, and progress the confirmed sends by producer.
	outcomes map[string]map[string]int
	progress map[string]int
}

func startJava(t *testing.T, classpath, brokerURL string) *javaClients {
	source, err := os.ReadFile("testdata/Clients.java")
	must(t, err)
	if strings.Contains(classpath, "jakarta.jms-api-3") {
		source = []byte(strings.ReplaceAll(string(source), "javax.jms", "jakarta.jms"))
	}
	path := filepath.Join(t.TempDir(), "Clients.java")
	must(t, os.WriteFile(path, source, 0o600))
	command := exec.Command("java", append(peer.QuickJVM("-Xmx256m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classpath), path, brokerURL)...)
	j := &javaClients{t: t, ended: make(chan struct{}), outcomes: map[string]map[string]int{}, progress: map[string]int{}}
	j.input, err = command.StdinPipe()
	must(t, err)
	output, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	command.Stdout = writer
	j.Process = testenv.Start(t, "java", command)
	go j.read(output)
	j.awaitTraffic()
	return j
}

func (j *javaClients) read(output *os.File) {
	defer close(j.ended)
	defer output.Close()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		outcome, body, _ := strings.Cut(lines.Text(), " ")
		j.mu.Lock()
		if j.outcomes[outcome] == nil {
			j.outcomes[outcome] = map[string]int{}
		}
		if j.outcomes[outcome][body]++; outcome == "sent" {
			producer, _, _ := strings.Cut(body, "/")
			j.progress[producer]++
		}
		j.mu.Unlock()
	}
}

// awaitTraffic waits until every producer has had further sends confirmed.
func (j *javaClients) awaitTraffic() {
	j.t.Helper()
	j.mu.Lock()
	clear(j.progress)
	j.mu.Unlock()
	must(j.t, j.Await(testenv.Context(j.t), func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		going := 0
		for _, count := range j.progress {
			going += min(count/20, 1)
		}
		return going == producers
	}))
}

// settle ends the clients, and accounts for each message. It returns how many plain sends are in
// more than one group, and how many groups have any.
func (j *javaClients) settle(masters ...*testenv.Broker) (repeated, used int) {
	t := j.t
	must(t, j.input.Close())
	must(t, j.Await(testenv.Context(t), func() bool {
		select {
		case <-j.ended:
			return true
		default:
			return false
		}
	}))
	must(t, j.Wait())
	copies := j.outcomes["consumed"]
	if len(copies) == 0 {
		t.Fatal("the clients consumed nothing")
	}
	for _, master := range masters {
		plain := drain(t, master, "/queue/plain")
		used += min(len(plain), 1)
		for _, held := range []map[string]bool{plain, drain(t, master, "/queue/transacted")} {
			for body := range held {
				copies[body]++
			}
		}
	}
	for body := range j.outcomes["sent"] {
		if copies[body] == 0 && j.outcomes["perhaps-consumed"][body] == 0 {
			t.Errorf("%s was confirmed, and is lost", body)
		}
	}
	for body, count := range copies {
		switch {
		case j.outcomes["sent"][body]+j.outcomes["perhaps-sent"][body] == 0:
			t.Errorf("%s was never sent", body)
		case count > 1 && strings.HasPrefix(body, "plain"):
			repeated++
		case count > 1:
			t.Errorf("%s arrived %d times", body, count)
		}
	}
	t.Logf("%d sends were confirmed; %d commits were in doubt; %d plain sends are in two groups",
		len(j.outcomes["sent"]), len(j.outcomes["perhaps-sent"])+len(j.outcomes["perhaps-consumed"]), repeated)
	return repeated, used
}

// drain returns the bodies that one group holds, none of which it may hold twice.
func drain(t *testing.T, master *testenv.Broker, queue string) map[string]bool {
	testenv.Eventually(t, "the broker to take back what its clients held", func() bool {
		var status api.Status
		must(t, api.Client{URL: "http://" + master.Admin}.Get(t.Context(), "/api/status", nil, &status))
		return status.Totals != nil && status.Totals.Connections == 0
	})
	c, bodies := probe.Dial(t, master.STOMP), map[string]bool{}
	c.Send(queue, "end")
	c.Subscribe(queue)
	for f := c.Next(); string(f.Body) != "end"; f = c.Next() {
		if bodies[string(f.Body)] {
			t.Errorf("one group holds %s twice", f.Body)
		}
		bodies[string(f.Body)] = true
	}
	c.Do("DISCONNECT", "")
	return bodies
}

// A client may come back to another group than it left. That cannot know a plain send which was
// stored and not yet confirmed, so each fault may double one message of each plain producer.
func TestStockClientsOnOneURLOfSixNodes(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	var uris []string
	for _, g := range c.groups {
		uris = append(uris, "tcp://"+c.links[g.master.OpenWire].Address(), "tcp://"+c.links[g.slave.OpenWire].Address())
	}
	j := startJava(t, testenv.CurrentActiveMQ(t), "failover:("+strings.Join(uris, ",")+")?randomize=true&maxReconnectDelay=100")
	faults := 0
	for range *rounds {
		for _, g := range c.groups {
			g.killMaster()
			j.awaitTraffic()
			c.cut(g.master.OpenWire)
			j.awaitTraffic()
			faults += 2
		}
	}
	if repeated, used := j.settle(c.groups[0].master, c.groups[1].master, c.groups[2].master); repeated > faults*producers/2 || used < 2 {
		t.Errorf("%d plain sends were doubled by %d faults, and %d groups were used", repeated, faults, used)
	}
}

func TestJavaClientThatKnowsOnlyANameServer(t *testing.T) {
	t.Parallel()
	for name, classpath := range map[string]string{"5.x": testenv.DebianActiveMQ(t), "6.x": testenv.CurrentActiveMQ(t)} {
		t.Run(name, func(t *testing.T) {
			server, config, shared := startNameServer(t), testenv.Config(t, "single.xml"), testenv.Properties{"activemq.data": t.TempDir()}
			g := &group{master: testenv.Baton(t, config, shared, registering("g", server)...).WaitMaster()}
			lookUp := "http://" + server.address + "/v1/failover/openwire?queue=plain"
			j := startJava(t, classpath, "failover:()?randomize=false&maxReconnectDelay=100&updateURIsURL="+url.QueryEscape(lookUp))
			// Only the name server can tell the clients of this node.
			g.slave = testenv.Baton(t, config, shared, registering("g", server)...).WaitSlave()
			for range 2 * *rounds {
				g.killMaster()
				j.awaitTraffic()
			}
			server.Kill()
			j.awaitTraffic()
			j.settle(g.master)
		})
	}
}
