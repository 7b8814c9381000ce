package stomp_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3"

	"baton/internal/testenv"
)

// The bodies cover text that Java's modified UTF-8 treats specially.
const before, after = "before the kill: é 世 😀", "after the kill"

// relay starts a client that moves each message of one queue to another until the test ends. It
// acknowledges before it sends, so that once its message has arrived, a kill can cause no repeat.
type relay func(t *testing.T, from, to string, addresses []string)

// TestStockClientsRideOutAKill has each client relay one message through the master, and another
// through its successor, to which the client finds its own way.
func TestStockClientsRideOutAKill(t *testing.T) {
	const listener = `<transportConnector name="ws" uri="ws://127.0.0.1:${ws.port}"/></transportConnectors>`
	config := testenv.Config(t, "single.xml", "</transportConnectors>", listener)
	data, web := t.TempDir(), []int{testenv.Port(t), testenv.Port(t)}
	node := func(i int) *testenv.Broker {
		return testenv.Baton(t, config, testenv.Properties{"activemq.data": data, "ws.port": strconv.Itoa(web[i])})
	}
	master := node(0).WaitMaster()
	slave := node(1).WaitSlave()

	relays := map[string]relay{"go-stomp": goStomp, "stomp.py": stompPy, "ruby": rubyStomp, "stompit": stompit, "stompjs": browser}
	for name, start := range relays {
		addresses := []string{slave.STOMP, master.STOMP}
		if name == "stompjs" {
			addresses = []string{fmt.Sprint("127.0.0.1:", web[1]), fmt.Sprint("127.0.0.1:", web[0])}
		}
		start(t, "/queue/"+name+".in", "/queue/"+name+".out", addresses)
	}
	for name := range relays {
		send(t, master.STOMP, "/queue/"+name+".in", before)
		awaitBodies(t, master.STOMP, "/queue/"+name+".out", before)
	}
	master.Kill()
	slave.WaitMaster()
	for name := range relays {
		send(t, slave.STOMP, "/queue/"+name+".in", after)
		awaitBodies(t, slave.STOMP, "/queue/"+name+".out", before, after)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func send(t *testing.T, address, queue, body string) {
	t.Helper()
	conn, err := stomp.Dial("tcp", address)
	must(t, err)
	must(t, conn.Send(queue, "text/plain", []byte(body), stomp.SendOpt.Receipt, stomp.SendOpt.NoContentLength))
	must(t, conn.Disconnect())
}

// awaitBodies reads the bodies in order and leaves them on the queue.
func awaitBodies(t *testing.T, address, queue string, bodies ...string) {
	t.Helper()
	conn, err := stomp.Dial("tcp", address)
	must(t, err)
	defer func() { _ = conn.MustDisconnect() }()
	subscription, err := conn.Subscribe(queue, stomp.AckClient)
	must(t, err)
	for _, body := range bodies {
		select {
		case m := <-subscription.C:
			must(t, m.Err)
			if string(m.Body) != body {
				t.Fatalf("%s: got %q, want %q", queue, m.Body, body)
			}
		case <-time.After(testenv.Patience):
			t.Fatalf("%s: %q did not arrive", queue, body)
		}
	}
}

// goStomp reconnects by itself, as the library has no failover.
func goStomp(t *testing.T, from, to string, addresses []string) {
	serve := func(address string) {
		conn, err := stomp.Dial("tcp", address)
		if err != nil {
			return
		}
		subscription, err := conn.Subscribe(from, stomp.AckClientIndividual)
		if err != nil {
			return
		}
		for m := range subscription.C {
			if m.Err != nil || conn.Ack(m) != nil || conn.Send(to, m.ContentType, m.Body, stomp.SendOpt.Receipt) != nil {
				return
			}
		}
	}
	ctx := t.Context()
	go func() {
		for attempt := 0; ctx.Err() == nil; attempt++ {
			serve(addresses[attempt%len(addresses)])
			time.Sleep(50 * time.Millisecond)
		}
	}()
}

func runScript(t *testing.T, program, script, environment string, args ...string) {
	cmd := exec.Command(program, append([]string{filepath.Join("clients", script)}, args...)...)
	cmd.Env = append(os.Environ(), environment)
	testenv.Start(t, script, cmd)
}

func stompPy(t *testing.T, from, to string, addresses []string) {
	dir := install(t, "requirements.txt", "python3", "-m", "pip", "install", "--target=.", "--requirement=requirements.txt")
	runScript(t, "python3", "relay.py", "PYTHONPATH="+dir, append([]string{from, to}, addresses...)...)
}

func rubyStomp(t *testing.T, from, to string, addresses []string) {
	runScript(t, "ruby", "relay.rb", "LANG=C.UTF-8", append([]string{from, to}, addresses...)...)
}

func nodeModules(t *testing.T) string {
	dir := install(t, "package.json", "npm", "install", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund")
	return filepath.Join(dir, "node_modules")
}

func stompit(t *testing.T, from, to string, addresses []string) {
	runScript(t, "node", "relay.js", "NODE_PATH="+nodeModules(t), append([]string{from, to}, addresses...)...)
}

// browser runs @stomp/stompjs in Chromium, on a page from another port than the broker's.
func browser(t *testing.T, from, to string, addresses []string) {
	files := http.NewServeMux()
	files.Handle("/relay.html", http.FileServer(http.Dir("clients")))
	files.Handle("/stomp.umd.js", http.FileServer(http.Dir(filepath.Join(nodeModules(t), "@stomp/stompjs/bundles"))))
	site := httptest.NewServer(files)
	t.Cleanup(site.Close)
	page := site.URL + "/relay.html?" + url.Values{"from": {from}, "to": {to}, "broker": addresses}.Encode()
	// The script on the PATH would take the signal to stop, and leave the browser running.
	chromium := testenv.Start(t, "chromium", exec.Command("/usr/lib/chromium/chromium-headless-shell", "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--enable-logging=stderr", "--remote-debugging-port=0", "--user-data-dir="+t.TempDir(), page))
	t.Cleanup(func() { _ = chromium.Stop() }) // a kill would leave its children writing to the profile
}

// install runs a package manager on a manifest from clients/, once for each content of the
// manifest, and returns the directory in which it ran.
func install(t *testing.T, manifest string, command ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("clients", manifest))
	must(t, err)
	dir := filepath.Join(testenv.Root(t), ".cache", fmt.Sprintf("stomp-clients-%.6x", sha256.Sum256(content)))
	done := filepath.Join(dir, "installed")
	if _, err := os.Stat(done); err == nil {
		return dir
	}
	must(t, os.MkdirAll(dir, 0o755))
	must(t, os.WriteFile(filepath.Join(dir, manifest), content, 0o644))
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	must(t, os.WriteFile(done, nil, 0o644))
	return dir
}
