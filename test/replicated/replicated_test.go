// Package replicated_test runs groups of real Baton processes on the configs of the manual.
// Faults under load are the business of test/drill.
package replicated_test

import (
	"crypto/rand"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"baton/failover/drill/session"
	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/test/stomp/conformance"
)

var elections = flag.Int("elections", 2, "how many groups of three to start from nothing")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, broker *testenv.Broker) *session.Session {
	t.Helper()
	client, err := session.Open(testenv.Context(t), session.Broker{Address: broker.STOMP}, testenv.Patience)
	must(t, err)
	return client
}

// send stores one message for each label, and waits for the receipts.
func send(t *testing.T, broker *testenv.Broker, labels ...string) {
	t.Helper()
	client := connect(t, broker)
	for _, label := range labels {
		client.Queue("SEND", "destination", "/queue/orders", "label", label)
	}
	must(t, client.Disconnect(testenv.Patience))
}

// expect checks that the queue holds exactly these labels, and acknowledges none.
func expect(t *testing.T, broker *testenv.Broker, labels ...string) {
	t.Helper()
	send(t, broker, "end")
	client := connect(t, broker)
	defer client.Close()
	client.Queue("SUBSCRIBE", "id", "1", "destination", "/queue/orders", "ack", "client")
	for _, want := range append(labels, "end") {
		frame, err := client.Next()
		must(t, err)
		if got := frame.Get("label"); string(got) != want {
			t.Fatalf("received %q, want %q", got, want)
		}
	}
}

// serving waits until the broker's STOMP port is open.
func serving(t *testing.T, broker *testenv.Broker) *testenv.Broker {
	t.Helper()
	must(t, broker.Await(testenv.Context(t), func() bool { return peer.Listening(broker.STOMP) }))
	return broker
}

const inSync = "slave: in sync with master"

func TestEveryExampleOfTheManualFailsOver(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "high-availability.md"))
	must(t, err)
	examples := regexp.MustCompile("(?s)```xml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(examples) < 4 {
		t.Fatalf("the manual has only %d examples", len(examples))
	}
	for i, example := range examples {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			config := filepath.Join(t.TempDir(), "activemq.xml")
			must(t, os.WriteFile(config, []byte(example[1]), 0o600))
			properties, ready := withZooKeeper(t), inSync
			if strings.Contains(example[1], "jdbc.url") {
				maps.Copy(properties, testenv.JDBC(testenv.Database(t)))
			}
			if !strings.Contains(example[1], "replicatedKahaDB") {
				properties["activemq.data"], ready = t.TempDir(), "slave"
			}
			master := serving(t, testenv.Baton(t, config, properties))
			slave := testenv.Baton(t, config, properties).WaitLog(ready)
			send(t, master, "one", "two")
			master.Kill()
			expect(t, serving(t, slave), "one", "two")
		})
	}
}

func TestSharedFilesUnderZooKeeper(t *testing.T) {
	t.Parallel()
	master, slave := testenv.BatonPair(t, testenv.Config(t, "zookeeper.xml"), withZooKeeper(t))
	send(t, master, "one")
	master.Kill()
	expect(t, slave.WaitMaster(), "one")
}

func TestLinksOverTLSAndALockBehindAPassword(t *testing.T) {
	t.Parallel()
	keys, properties := testenv.KeyStore(t), withZooKeeper(t)
	config := func(password string) string {
		return testenv.Config(t, "replicated.xml", `bind="tcp:`, `bind="ssl:`, "<zookeeper-locker ", `<zookeeper-locker zkUser="baton" zkPassword="`+password+`" `,
			"<persistenceAdapter>", fmt.Sprintf(`<sslContext><sslContext keyStore=%[1]q trustStore=%[1]q/></sslContext><persistenceAdapter>`, keys))
	}
	master := testenv.Baton(t, config("right"), properties).WaitMaster()
	slave := testenv.Baton(t, config("right"), properties).WaitLog(inSync)
	if testenv.Baton(t, config("mistyped"), properties).WaitLog("check zkUser and zkPassword").Wait() == nil {
		t.Error("a node with the wrong password exits with 0")
	}
	send(t, master, "one")
	master.Kill()
	expect(t, slave.WaitMaster(), "one")
}

// withZooKeeper gives the test a chroot of its own.
func withZooKeeper(t *testing.T) testenv.Properties {
	return testenv.Properties{"zk.address": testenv.SharedZooKeeper(t) + "/" + rand.Text()}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	config, properties := testenv.Config(t, "replicated.xml"), withZooKeeper(t)
	master := testenv.Baton(t, config, properties).WaitMaster()
	testenv.Baton(t, config, properties).WaitLog(inSync)
	conformance.Run(t, master.STOMP)
}

func TestThreeEmptyProcessesElectOneMaster(t *testing.T) {
	t.Parallel()
	config := testenv.Config(t, "replicated.xml")
	testenv.BatonBinary(t)
	for round := range *elections {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			t.Parallel()
			properties := withZooKeeper(t)
			nodes := []*testenv.Broker{testenv.Baton(t, config, properties), testenv.Baton(t, config, properties), testenv.Baton(t, config, properties)}
			master := testenv.Master(t, nodes...).WaitLog("in-sync members changed.*count=3")
			for _, node := range nodes {
				if node != master && (node.WaitLog(inSync).IsMaster() || strings.Contains(node.Log(), "leading the replicated group")) {
					t.Fatal("there was a second master")
				}
			}
		})
	}
}

func TestPromote(t *testing.T) {
	t.Parallel()
	config, properties := testenv.Config(t, "replicated.xml"), withZooKeeper(t)
	fresh := testenv.Baton(t, config, properties).WaitMaster()
	stale := testenv.Baton(t, config, properties).WaitLog(inSync)
	promote := func(succeeds bool, says string, flags ...string) {
		t.Helper()
		for name, value := range stale.Properties {
			flags = append(flags, "-D"+name+"="+value)
		}
		output, err := exec.Command(testenv.BatonBinary(t), append([]string{"promote", config}, flags...)...).CombinedOutput()
		if (err == nil) != succeeds || !strings.Contains(string(output), says) {
			t.Fatalf("baton promote: %v, want it to say %q:\n%s", err, says, output)
		}
	}
	send(t, fresh, "on both")
	promote(false, "the group has a master", "--force")
	stale.Kill()
	send(t, fresh, "on one")
	fresh.Kill()

	stale.Start().WaitLog("waiting for " + fresh.Properties["broker.name"])
	promote(false, "will be lost")
	if stale.IsMaster() {
		t.Fatal("it was promoted without --force")
	}
	promote(true, "will be lost", "--force")
	expect(t, stale.WaitMaster(), "on both")
	fresh.Start().WaitLog("cutting off a journal tail").WaitLog(inSync)
}
