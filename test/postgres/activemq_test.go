package postgres

import (
	"os/exec"
	"strconv"
	"testing"

	"baton/internal/peer"
	"baton/internal/testenv"
)

const (
	prices = "/topic/prices"
	ranked = "/topic/ranked"
	policy = `<destinationPolicy><policyMap><policyEntries><policyEntry topic="ranked" prioritizedMessages="true"/>
		</policyEntries></policyMap></destinationPolicy><persistenceAdapter>`
)

var (
	durable   = []string{"activemq.subscriptionName", "durable"}
	selective = append([]string{"selector", "number > 3"}, durable...)
)

// take checks the next messages of a destination, and acknowledges those at the given positions.
func take(t *testing.T, broker *testenv.Broker, clientID, destination string, headers []string, numbers []int, positions ...int) {
	t.Helper()
	c := connect(t, broker, clientID)
	messages := c.expect(c.subscribe(destination, headers...), numbers...)
	for _, position := range positions {
		must(t, c.conn.Ack(messages[position]))
	}
	c.finish()
}

func publish(t *testing.T, broker *testenv.Broker, numbers ...int) {
	t.Helper()
	c := connect(t, broker, "publisher")
	c.send(orders, numbers...)
	c.send(prices, numbers...)
	c.finish()
}

// excluded checks that the slave has stayed one while the master served.
func excluded(t *testing.T, slave *testenv.Broker) {
	t.Helper()
	if slave.IsMaster() {
		t.Fatal("there are two masters")
	}
}

// ActiveMQ makes the tables, and each broker then serves what the other has left.
func TestTurnsWithActiveMQ(t *testing.T) {
	eachLocker(t, func(t *testing.T, name string) {
		config, properties := testenv.Config(t, name), testenv.JDBC(testenv.Database(t))
		classpath := testenv.DebianActiveMQ(t)
		if name == "jdbc-lease.xml" {
			classpath = testenv.CurrentActiveMQ(t)
		}
		activeMQ := testenv.ActiveMQ(t, classpath, config, properties).WaitMaster()
		baton := testenv.Baton(t, config, properties).WaitSlave()
		take(t, activeMQ, "all", prices, durable, nil)
		take(t, activeMQ, "some", prices, selective, nil)
		publish(t, activeMQ, 1, 2, 3, 4)
		take(t, activeMQ, "all", prices, durable, []int{1, 2, 3, 4}, 0)
		excluded(t, baton)

		_ = activeMQ.Stop() // The JVM reports the signal in its exit status.
		baton.WaitMaster()
		activeMQ.Start().WaitSlave()
		publish(t, baton, 5, 6)
		take(t, baton, "queue", orders, nil, []int{1, 2, 3, 4, 5, 6}, 0, 2)
		take(t, baton, "all", prices, durable, []int{2, 3, 4, 5, 6}, 1)
		take(t, baton, "some", prices, selective, []int{4, 5, 6}, 0)
		excluded(t, activeMQ)

		must(t, baton.Stop())
		activeMQ.WaitMaster()
		baton.Start().WaitSlave()
		publish(t, activeMQ, 7)
		take(t, activeMQ, "queue", orders, nil, []int{2, 4, 5, 6, 7}, 0, 1)
		take(t, activeMQ, "all", prices, durable, []int{2, 4, 5, 6, 7}, 0, 1, 2)
		take(t, activeMQ, "some", prices, selective, []int{5, 6, 7})
		excluded(t, baton)

		_ = activeMQ.Stop()
		baton.WaitMaster()
		take(t, baton, "queue", orders, nil, []int{5, 6, 7})
		take(t, baton, "all", prices, durable, []int{6, 7})
		take(t, baton, "some", prices, selective, []int{5, 6, 7})
	})
}

func TestActiveMQServesTablesThatBatonMade(t *testing.T) {
	t.Parallel()
	config, properties := testenv.Config(t, "jdbc-rowlock.xml", "<persistenceAdapter>", policy), testenv.JDBC(testenv.Database(t))
	baton := testenv.Baton(t, config, properties).WaitMaster()
	activeMQ := testenv.ActiveMQ(t, testenv.DebianActiveMQ(t), config, properties).WaitSlave()
	take(t, baton, "all", ranked, durable, nil)
	c := connect(t, baton, "publisher")
	for _, number := range []int{3, 9, 0, 6} {
		must(t, c.try(ranked, number, "priority", strconv.Itoa(number)))
	}
	excluded(t, activeMQ)
	baton.Kill()
	take(t, activeMQ.WaitMaster(), "all", ranked, durable, []int{9, 6, 3, 0}, 0, 3)
	activeMQ.Kill()
	take(t, baton.Start().WaitMaster(), "all", ranked, durable, []int{6, 3})
}

func TestEachCommitsTheOthersPreparedAcknowledgements(t *testing.T) {
	t.Parallel()
	classpath := testenv.DebianActiveMQ(t)
	branch := func(broker *testenv.Broker, step string) {
		t.Helper()
		java := exec.Command("java", peer.QuickJVM("-cp", classpath, "testdata/Branch.java", broker.OpenWire, step)...)
		must(t, testenv.Start(t, "Branch", java).Wait())
	}
	config, properties := testenv.Config(t, "jdbc-rowlock.xml"), testenv.JDBC(testenv.Database(t))
	baton := testenv.Baton(t, config, properties).WaitMaster()
	take(t, baton, "all", prices, durable, nil)
	publish(t, baton, 1, 2, 3, 4, 5)
	branch(baton, "prepare")
	baton.Kill()

	activeMQ := testenv.ActiveMQ(t, classpath, config, properties).WaitMaster()
	branch(activeMQ, "commit")
	branch(activeMQ, "prepare")
	activeMQ.Kill()

	branch(baton.Start().WaitMaster(), "commit")
	take(t, baton, "all", prices, durable, []int{5})
}
