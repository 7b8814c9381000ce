package jms

import (
	"strconv"
	"strings"
	"testing"

	"baton/internal/peer"
	"baton/internal/testenv"
)

var allCases = []string{"JmsCases", "ClientCases", "BatonCases"}

// Conformance runs the JMS cases against a master that has the scheduler and advisories on, no
// logins and default policies. Given names, it runs only the cases whose names contain one of them.
func Conformance(t testing.TB, broker *testenv.Broker, names ...string) {
	t.Helper()
	runCases(t, testenv.DebianActiveMQ(t), broker, allCases, names)
}

func runCases(t testing.TB, classpath string, broker *testenv.Broker, classes, names []string) {
	t.Helper()
	args := append([]string{"JmsHarness", strings.Join(classes, ","), broker.OpenWire, broker.STOMP}, names...)
	t.Log(runProgram(t, classpath, append([]string{"JmsHarness", "StompClient"}, allCases...), args...))
}

// SurviveCrash kills the master of an empty group under eight producers, local transactions and
// prepared XA branches. The next master must hold every message once and in order.
func SurviveCrash(t testing.TB, master *testenv.Broker, slaves ...*testenv.Broker) {
	t.Helper()
	runThroughCrash(t, testenv.DebianActiveMQ(t), []string{"Crash"}, "Crash", master, slaves...)
}

// runThroughCrash runs a program that kills the master at a moment of its choice.
func runThroughCrash(t testing.TB, classpath string, classes []string, main string, master *testenv.Broker, slaves ...*testenv.Broker) {
	t.Helper()
	url := "failover:(tcp://" + master.OpenWire
	for _, slave := range slaves {
		url += ",tcp://" + slave.OpenWire
	}
	runProgram(t, classpath, classes, main, url+")?maxReconnectDelay=100", strconv.Itoa(master.PID()))
}

func runProgram(t testing.TB, classpath string, classes []string, args ...string) string {
	t.Helper()
	classpath, err := compile(testenv.Context(t), classpath, classes...)
	if err != nil {
		t.Fatal(err)
	}
	options := peer.QuickJVM("-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-cp", classpath)
	output, err := run(testenv.Context(t), "java", options, args)
	if err != nil {
		t.Fatal(err)
	}
	return output
}
