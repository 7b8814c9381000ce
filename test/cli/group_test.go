package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"baton/broker/admin/api"
	"baton/failover/drill"
	"baton/internal/peer"
	"baton/internal/testenv"
)

type status struct {
	api.Status
	Destinations []api.Destination
}

func (s shell) status() status { return decode[status](s.T, s.run("status", "--json")) }

// awaitMembers waits until a node has seen the others of its group.
func (s shell) awaitMembers(node *testenv.Broker, count int) {
	testenv.Eventually(s, "the group to be whole", func() bool {
		var seen api.Status
		err := api.Client{URL: "http://" + node.Admin}.Get(s.Context(), "/api/status", nil, &seen)
		return err == nil && len(seen.Members) == count
	})
}

func TestStatusAndHandover(t *testing.T) {
	t.Parallel()
	master, slave := testenv.BatonPair(t, testenv.Config(t, "single.xml"), nil)
	s, viaSlave := shellFor(t, master, slave), shellFor(t, slave)
	s.awaitMembers(master, 2)
	s.awaitMembers(slave, 2)
	s.run("send", "orders", "kept")
	s.finds(viaSlave.run("status"), `master +1 .*`+master.Admin+` +serving`, `slave .*ready to take over`, `queue://orders +1 `, `Store: .*kahadb`)

	s.finds(viaSlave.run("handover"), slave.Admin+" is the master")
	if got := s.status(); got.URL != "http://"+slave.Admin || got.Epoch != 2 || len(got.Destinations) != 1 || got.Destinations[0].Size != 1 {
		t.Errorf("got %+v", got)
	}
	master.Kill()
	s.fails(75, "no slave is ready", "handover")
	s.prints("kept\n", "receive", "orders", "-n", "1")
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	nobody := shellFor(t)
	nobody.fails(69, "refused", "status")
	nobody.fails(69, "no broker can be reached", "send", "q", "x", "--timeout", "100ms")
	nobody.fails(2, "randomise", "send", "q", "x", "--broker", "failover:("+testenv.Address(t)+")?randomise=true")
	nobody.fails(2, "HOST:PORT", "status", "--admin", "tcp://"+testenv.Address(t))
	nobody.fails(2, "admin address", "start", "--admin", "127.0.0.1:port:1")
	nobody.fails(2, `did you mean "status"`, "statsu")
	nobody.fails(2, "0 to 9", "send", "q", "x", "--priority", "10")
	nobody.fails(2, "needs --live", "drill", "--admin", testenv.Address(t))
	nobody.fails(2, "--fault does not apply", "drill", "--live", "--fault", "kill")
	for _, arguments := range [][]string{{"status"}, {"statsu"}} {
		log, _ := nobody.with("BATON_LOG_FORMAT=json").command(arguments...).CombinedOutput()
		if line := decode[map[string]string](t, string(log)); line["@level"] != "error" {
			t.Errorf("got %v", line)
		}
	}

	s := shellFor(t, testenv.Baton(t, withLogins(t), nil).WaitMaster()).with("BATON_PASSWORD=" + password)
	s.fails(77, "log in", "status")
	s.fails(77, "password", "send", "q", "x", "--user", "nobody")
	s.run("send", "q", "x", "--user", "guest")
	s.fails(77, "may only look", "purge", "q", "--user", "guest")
	s.fails(77, "admin role", "drill", "--live", "--user", "guest")
	s.with("BATON_USER=root").prints("deleted 1 message\n", "purge", "q")
}

func TestAGroupWithNoMaster(t *testing.T) {
	t.Parallel()
	master, slave := testenv.BatonPair(t, testenv.Config(t, "single.xml"), nil)
	master.Freeze()
	s := shellFor(t, slave)
	s.awaitMembers(slave, 1)
	table, _ := s.exits(69, "status")
	s.finds(table, "slave")
	s.fails(69, "master", "browse", "q", "--timeout", "10ms")
}

func TestHelpVersionAndCompletion(t *testing.T) {
	t.Parallel()
	s := shellFor(t)
	s.finds(s.run("version"), `^baton \S+ \(go`)
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "cli.md"))
	must(t, err)
	for command := range strings.FieldsSeq(s.with("COMP_LINE=baton ").run()) {
		s.finds(s.run("help", command), "Usage: baton "+command)
		s.finds(string(manual), "`baton "+command)
	}
	s.with("COMP_LINE=baton purge q --se").prints("--selector\n")
	s.with("COMP_LINE=baton --log-format j").prints("json\n")
	output, err := exec.Command("bash", "-c", s.run("completion", "bash")+"complete -p baton").CombinedOutput()
	must(t, err)
	s.finds(string(output), "-C '?baton'? baton")
}

func TestLiveDrill(t *testing.T) {
	t.Parallel()
	keys := testenv.KeyStore(t)
	config := withLogins(t, "stomp://", "stomp+ssl://", "<plugins>", `<sslContext keyStore="`+keys+`"/><plugins>`)
	master, slave := testenv.BatonPair(t, config, nil)
	s := shellFor(t, master, slave).with("BATON_USER=root", "BATON_PASSWORD="+password, "SSL_CERT_FILE="+keys,
		"BATON_BROKER=failover:(stomp+ssl://"+master.STOMP+",stomp+ssl://"+slave.STOMP+")")
	s.run("send", "orders", "the operator's own")

	path := filepath.Join(t.TempDir(), "report.html")
	report := decode[drill.Report](t, s.run("drill", "--live", "--rounds", "2", "--interval", "100ms", "--json", "--report", path))
	if !report.Passed || report.Confirmed == 0 || len(report.Rounds) != 2 || report.Rounds[0].To != slave.STOMP || report.Rounds[1].To != master.STOMP {
		t.Errorf("got %+v", report)
	}
	if after := s.status(); after.Epoch != 3 || len(after.Destinations) != 1 || after.Destinations[0].Size != 1 {
		t.Errorf("the drill left %+v", after)
	}
	page, err := os.ReadFile(path)
	must(t, err)
	s.finds(string(page), "PASSED", "<polygon", "Round 2: handover", "round 2: ask the master")
}

func TestLiveDrillRefusesWhatWouldProveNothing(t *testing.T) {
	t.Parallel()
	master, slave := testenv.BatonPair(t, testenv.Config(t, "single.xml"), nil)
	lone := single(t)
	s := shellFor(t, master, slave)
	s.fails(1, "is not the master at", "drill", "--live", "--broker", lone.STOMP)
	s.fails(1, "no such file", "drill", "--live", "--report", filepath.Join(t.TempDir(), "missing", "report.html"))
	if got := s.status(); got.Epoch != 1 {
		t.Errorf("there was a handover: %+v", got.Terms)
	}
	shellFor(t, lone).fails(75, "no slave is ready", "drill", "--live")
}

func TestNameServerCommands(t *testing.T) {
	t.Parallel()
	keys, address := testenv.KeyStore(t), testenv.Address(t)
	s, at := shellFor(t).with("BATON_NAMESRV_TOKEN=secret", "SSL_CERT_FILE="+keys), "--namesrv=https://"+address
	server := testenv.Start(t, "namesrv", s.command("namesrv", "--listen", address, "--tls-cert", keys, "--tls-key", keys))
	must(t, server.Await(t.Context(), func() bool { return peer.Listening(address) }))
	start := []string{"start", testenv.Config(t, "single.xml"), "--admin=off", "-Dactivemq.data=" + t.TempDir(), "-Dopenwire.port=0"}
	_, port, _ := strings.Cut(testenv.Address(t), ":")
	s.fails(78, "fixed port", append(start, at, "-Dstomp.port="+port)...)
	s.fails(2, "need --namesrv", append(start, "--group=g", "-Dstomp.port="+port)...)
	start[len(start)-1] = "-Dopenwire.port=" + strings.Split(testenv.Address(t), ":")[1]
	testenv.Start(t, "node", s.command(append(start, at, "-Dstomp.port="+port, "--advertise=broker.example")...))

	testenv.Eventually(t, "the master to register", func() bool { return strings.Contains(s.run("namesrv", "groups", at), "yes    master") })
	s.fails(77, "token", "namesrv", "read-only", "single", at, "--token=wrong")
	s.fails(66, "no group", "namesrv", "read-only", "other", at)
	s.run("namesrv", "read-only", "single", at+","+testenv.Address(t))
	s.finds(s.run("namesrv", "groups", at), `default +single +read-only +master +1 .*stomp://broker.example:`+port)
	s.run("namesrv", "read-write", "single", at)
	s.finds(s.run("namesrv", "groups", at, "--json"), `"readOnly":false`)
	must(t, server.Stop())
	s.fails(69, "refused", "namesrv", "groups", at)
}
