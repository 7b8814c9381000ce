package jms

import (
	"flag"
	"strings"
	"testing"
	"time"

	"baton/internal/testenv"
)

const (
	client        = "org.apache.activemq:activemq-client:"
	currentClient = client + "6.4.0"
)

var only = flag.String("cases", "", "run only the JMS cases whose names contain one of these comma-separated words")

func single(t *testing.T) string { return testenv.Config(t, "single.xml") }

// TestConformance uses the current client. The other stores' tests run the cases with Debian's.
func TestConformance(t *testing.T) {
	t.Parallel()
	classpath := testenv.Maven(t, currentClient, "org.apache.activemq:activemq-openwire-legacy:6.4.0")
	runCases(t, classpath, testenv.Baton(t, single(t), nil).WaitMaster(), allCases, strings.Split(*only, ","))
}

// The cases are worth something only while they describe what ActiveMQ does.
func TestCasesHoldForActiveMQ(t *testing.T) {
	t.Parallel()
	classpath := testenv.DebianActiveMQ(t)
	activeMQ := testenv.ActiveMQ(t, classpath, single(t), nil).WaitMaster()
	runCases(t, classpath, activeMQ, []string{"JmsCases", "ClientCases"}, strings.Split(*only, ","))
}

func TestClientsThroughACrash(t *testing.T) {
	for _, test := range []struct {
		name, main         string
		classes, artifacts []string
	}{
		{"5.8", "Crash", []string{"Crash"}, []string{client + "5.8.0"}},
		{"5.x", "Crash", []string{"Crash"}, []string{client + "5.19.9"}},
		{"6.x", "Crash", []string{"Crash"}, []string{currentClient}},
		{"pooled-jms", "PooledCrash", []string{"Crash", "PooledCrash"}, []string{currentClient, "org.messaginghub:pooled-jms:3.2.6"}},
		{"Spring Boot", "shop.Shop", []string{"Shop"}, []string{"org.springframework.boot:spring-boot-starter-activemq:4.2.0"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			classpath := testenv.Maven(t, test.artifacts...)
			master, slave := testenv.BatonPair(t, single(t), nil)
			runThroughCrash(t, classpath, test.classes, test.main, master, slave)
		})
	}
}

func TestLoadMovesMessages(t *testing.T) {
	broker := testenv.Baton(t, single(t), nil).WaitMaster()
	load := Load{OpenWire: broker.OpenWire, BrokerPID: broker.PID(), Producers: 2, Consumers: 2, Size: 128, Transaction: 2, XA: true, Persistent: true, Measure: 2 * time.Second}
	if result, err := load.Run(testenv.Context(t)); err != nil || result.PerSecond == 0 || result.ClientCPU == 0 || result.BrokerCPU == 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
}

func TestAutoConnectorServesBothProtocols(t *testing.T) {
	port := testenv.Baton(t, testenv.Config(t, "single.xml", "tcp://", "auto+nio://"), nil).WaitMaster().OpenWire
	Conformance(t, &testenv.Broker{OpenWire: port, STOMP: port}, "wire_defaults", "stomp_toJms", "stomp_fromJms")
}
