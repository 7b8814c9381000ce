package admin_test

import (
	"maps"
	"testing"

	"baton/broker/admin/api"
	"baton/internal/testenv"
)

func (n *node) awaitMembers(count int) (status api.Status) {
	n.t.Helper()
	testenv.Eventually(n.t, "the members", func() bool {
		status, _ = tryGet[api.Status](n, "status")
		return len(status.Members) == count
	})
	return status
}

// awaitReadySlave waits until a master of a pair sees that its slave could take over.
func (n *node) awaitReadySlave() {
	n.t.Helper()
	testenv.Eventually(n.t, "a ready slave", func() bool { return n.awaitMembers(2).Members[1].Ready })
}

func TestHandoverUnderEveryLock(t *testing.T) {
	t.Parallel()
	database := func(t *testing.T) testenv.Properties { return testenv.JDBC(testenv.Database(t)) }
	for _, c := range []struct {
		config, lock string
		shared       func(*testing.T) testenv.Properties
	}{
		{"single.xml", "file ", func(t *testing.T) testenv.Properties { return testenv.Properties{"activemq.data": t.TempDir()} }},
		{"jdbc-rowlock.xml", "row lock in ", database},
		{"jdbc-lease.xml", "lease in ", database},
		{"replicated.xml", "ZooKeeper ", func(t *testing.T) testenv.Properties {
			return testenv.Properties{"zk.address": testenv.SharedZooKeeper(t)}
		}},
	} {
		t.Run(c.config, func(t *testing.T) {
			t.Parallel()
			config, shared := testenv.Config(t, c.config), c.shared(t)
			master := nodeOf(t, testenv.Baton(t, config, maps.Clone(shared))).serving()
			master.send("q", "first")
			refused(t, master.try("handover", api.Handover{}), 409, "no slave is ready")
			slave := nodeOf(t, testenv.Baton(t, config, maps.Clone(shared)))
			slave.awaitMembers(2)
			contains(t, slave.status().Lock, c.lock)
			equal(t, "health", slave.page("/healthz")+slave.answers(503, "GET", "/readyz", ""), "slave\nslave\n")
			equal(t, "the master", refused(t, slave.try("messages/send", api.Send{Destination: "q"}), 503, "slave"), master.api.URL)

			for range 2 {
				master.awaitReadySlave()
				var result api.HandedOver
				must(t, master.api.Post(testenv.Context(t), "/api/handover", api.Handover{}, &result))
				equal(t, "the new master", result.Master.URL, slave.api.URL)
				master, slave = slave, master
				master.holds("q", "first")
				equal(t, "the old master serves", slave.IsMaster(), false)
			}
			terms := slave.status().Terms
			equal(t, "terms", len(terms), 3)
			contains(t, terms[1].Cause, "handover")

			if master.awaitReadySlave(); c.config == "replicated.xml" {
				contains(t, master.page("/metrics"), "\nbaton_replica_lag_seconds{", "\nbaton_replication_in_sync 1\n", "\nbaton_ready_slaves 1\n")
			}
			slave.Kill()
			refused(t, master.try("handover", api.Handover{}), 409, "no slave is ready")
			master.holds("q", "first")
		})
	}
}
