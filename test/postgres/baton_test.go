package postgres

import (
	"strings"
	"testing"

	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/test/jms"
	"baton/test/stomp/conformance"
)

const orders = "/queue/orders"

func single(t *testing.T) *testenv.Broker {
	t.Parallel()
	return testenv.Baton(t, testenv.Config(t, "jdbc-rowlock.xml"), testenv.JDBC(testenv.Database(t))).WaitMaster()
}

func TestSTOMPConformance(t *testing.T) { conformance.Run(t, single(t).STOMP) }

func TestJMSConformance(t *testing.T) { jms.Conformance(t, single(t)) }

func TestJavaClientsSurviveACrash(t *testing.T) {
	t.Parallel()
	master, slave := testenv.BatonPair(t, testenv.Config(t, "jdbc-lease.xml"), testenv.JDBC(testenv.Database(t)))
	jms.SurviveCrash(t, master, slave)
}

func TestFrozenMasterConfirmsNothingAfterItsSuccessorHasStarted(t *testing.T) {
	eachLocker(t, func(t *testing.T, name string) {
		database := testenv.Database(t)
		master, slave := testenv.BatonPair(t, testenv.Config(t, name), testenv.JDBC(database))
		stranded := connect(t, master, "stranded")
		stranded.send(orders, 1)
		master.Freeze()
		late := make(chan error)
		go func() { late <- stranded.try(orders, 99) }()
		// Ending the session of the lock, and no other, leaves the master's own deadline far off.
		_, err := testenv.Connect(t, database).Exec(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE locktype = 'advisory' AND datname = current_database()`)
		must(t, err)
		c := connect(t, slave.WaitMaster(), "current")
		c.send(orders, 2)
		master.Resume()
		if <-late == nil {
			t.Fatal("the old master confirmed a message")
		}
		master.WaitSlave()
		slave.Kill()
		c = connect(t, master.WaitMaster(), "last")
		c.send(orders, 3)
		c.expect(c.subscribe(orders), 1, 2, 3)
	})
}

func TestDatabaseOutageIsAPause(t *testing.T) {
	eachLocker(t, func(t *testing.T, name string) {
		database := testenv.PrivateDatabase(t)
		first, second := testenv.BatonPair(t, testenv.Config(t, name), testenv.JDBC(database))
		for number, fault := range []func(){func() { must(t, database.Server.Stop()) }, database.Server.Kill} {
			connect(t, testenv.Master(t, first, second), "sender").send(orders, number)
			fault()
			testenv.Eventually(t, "the client ports to close", func() bool { return !peer.Listening(first.STOMP) && !peer.Listening(second.STOMP) })
			must(t, database.Server.Start(testenv.Context(t)))
		}
		// Neither process has ended: each can still be master.
		master := testenv.Master(t, first, second)
		must(t, master.Stop())
		c := connect(t, testenv.Master(t, first, second), "receiver")
		c.send(orders, 2)
		c.expect(c.subscribe(orders), 0, 1, 2)
	})
}

func TestNameTooLongFailsOnlyItsRequest(t *testing.T) {
	broker, long := single(t), strings.Repeat("x", 300)
	bystander := connect(t, broker, "bystander")
	for want, request := range map[string]func() error{
		"CONTAINER": func() error { return connect(t, broker, "a").try("/queue/"+long, 1) },
		"CLIENT_ID": func() error {
			return (<-connect(t, broker, long).subscribe("/topic/t", "activemq.subscriptionName", "s").C).Err
		},
		"SELECTOR": func() error {
			return (<-connect(t, broker, "b").subscribe("/topic/t", "activemq.subscriptionName", "s", "selector", long+" = 1").C).Err
		},
	} {
		if err := request(); err == nil || !strings.Contains(err.Error(), want+" column holds only 250") {
			t.Errorf("the error is %v, want one about %s", err, want)
		}
	}
	// A wildcard subscription must not carry a long topic into the tables either.
	wildcard := connect(t, broker, "wildcard")
	subscription := wildcard.subscribe("/topic/>", "activemq.subscriptionName", "s", "selector", "number = 2")
	wildcard.send(orders, 0)
	_ = connect(t, broker, "c").try("/topic/"+long, 1)
	bystander.send("/topic/short", 2)
	wildcard.expect(subscription, 2)
}
