package network_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"baton/broker/admin/api"
	"baton/internal/peer"
	"baton/internal/testenv"
)

func TestJavaClientsLearnOfBrokers(t *testing.T) {
	t.Parallel()
	a, b, hidden := newNode(t, "a"), newNode(t, "b"), newNode(t, "hidden").start()
	a.startWith(config(t, "a", []string{to(b.url()+","+hidden.url(), "")}, `name="openwire"`,
		`name="openwire" updateClusterClients="true" updateClusterClientsOnRemove="true" rebalanceClusterClients="true" updateClusterFilter="b,c.*"`))
	source, err := filepath.Abs("testdata/Clients.java")
	if err != nil {
		t.Fatal(err)
	}
	java := testenv.Start(t, "clients", exec.Command("java",
		peer.QuickJVM("-cp", testenv.DebianActiveMQ(t), source, "failover:("+a.url()+")?randomize=false&maxReconnectDelay=100", "6")...))
	clientsAt := func(n *node) (count int) {
		for _, c := range get[api.Connection](t, n.Admin, "connections") {
			if strings.HasPrefix(c.ClientID, "client-") {
				count++
			}
		}
		return count
	}
	await := func(what string, condition func() bool) {
		t.Helper()
		if err := java.Await(testenv.Context(t), condition); err != nil {
			t.Fatal(what, ": ", err)
		}
	}
	await("all at the only broker that they know", func() bool { return clientsAt(a) == 6 })
	b.start()
	await("half at the new broker", func() bool { return clientsAt(a) == 3 && clientsAt(b) == 3 })
	a.Kill()
	await("all at a broker that is not in their URL", func() bool { return clientsAt(b) == 6 })
	if count := clientsAt(hidden); count > 0 {
		t.Errorf("%d clients are at a broker that the filter leaves out", count)
	}
}
