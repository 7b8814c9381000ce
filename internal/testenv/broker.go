package testenv

import (
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"baton/internal/peer"
)

// ActiveMQVersion is the current release, which CurrentActiveMQ fetches.
const ActiveMQVersion = "6.3.3"

// waitingLine matches what either broker logs as a slave, under any locker.
var waitingLine = regexp.MustCompile(`(?i)slave|attempting to acquire (the )?exclusive`)

// Properties are the -Dname=value arguments of a broker.
type Properties map[string]string

// JDBC returns the properties that point the jdbc-*.xml configs at a database.
func JDBC(database peer.Database) Properties {
	return Properties{"jdbc.url": database.JDBC(), "jdbc.user": peer.PostgresUser}
}

// Broker is a Baton or ActiveMQ process. Stop or Kill it, then Start it again on the same ports.
type Broker struct {
	*peer.Process // of the latest Start
	// Properties holds those that were given and, where they were not, broker.name, activemq.data,
	// openwire.port, stomp.port, replication.port and replication.secret. Start reads it.
	Properties Properties
	// These are host:port. Only Baton has Admin.
	OpenWire, STOMP, Admin string

	t       testing.TB
	command func(defines []string) *exec.Cmd
}

func newBroker(t testing.TB, kind string, given Properties) *Broker {
	t.Helper()
	properties := Properties{"activemq.data": t.TempDir(), "replication.secret": "the secret of a test group"}
	for _, name := range []string{"openwire.port", "stomp.port", "replication.port"} {
		properties[name] = strconv.Itoa(Port(t))
	}
	properties["broker.name"] = kind + "-" + properties["stomp.port"]
	maps.Copy(properties, given)
	return &Broker{
		Properties: properties, t: t,
		OpenWire: "127.0.0.1:" + properties["openwire.port"], STOMP: "127.0.0.1:" + properties["stomp.port"],
	}
}

// Baton runs `baton start` on a config, with further arguments if any. It does not wait for a role.
func Baton(t testing.TB, config string, properties Properties, args ...string) *Broker {
	t.Helper()
	b := newBroker(t, "baton", properties)
	b.Admin = Address(t)
	b.command = func(defines []string) *exec.Cmd {
		return exec.Command(BatonBinary(t), slices.Concat([]string{"start", config, "--admin", b.Admin}, defines, args)...)
	}
	return b.Start()
}

// BatonPair starts a master, then a slave with the same activemq.data, and waits for both roles.
func BatonPair(t testing.TB, config string, properties Properties, args ...string) (master, slave *Broker) {
	t.Helper()
	shared := Properties{"activemq.data": t.TempDir()}
	maps.Copy(shared, properties)
	master = Baton(t, config, shared, args...).WaitMaster()
	return master, Baton(t, config, shared, args...).WaitSlave()
}

// ActiveMQ runs the broker on a classpath from DebianActiveMQ or CurrentActiveMQ. It does not wait
// for a role.
func ActiveMQ(t testing.TB, classpath, config string, properties Properties) *Broker {
	t.Helper()
	b, base := newBroker(t, "activemq", properties), t.TempDir()
	b.command = func(defines []string) *exec.Cmd {
		cmd := peer.ActiveMQCommand(classpath, config, base, peer.QuickJVM(defines...)...)
		cmd.Dir = base
		return cmd
	}
	return b.Start()
}

// DebianActiveMQ returns the classpath of Debian's ActiveMQ 5, broker and client (javax.jms).
func DebianActiveMQ(t testing.TB) string {
	t.Helper()
	classpath, err := peer.DebianActiveMQ()
	must(t, err)
	return classpath
}

// CurrentActiveMQ returns the classpath of ActiveMQVersion, broker and client (jakarta.jms).
func CurrentActiveMQ(t testing.TB) string {
	t.Helper()
	classpath, err := FetchActiveMQ()
	must(t, err)
	return classpath
}

// FetchActiveMQ is CurrentActiveMQ for a program that is not a test.
func FetchActiveMQ() (classpath string, err error) {
	artifacts := []string{
		"org.apache.activemq:activemq-console:6.3.1", // only the launcher
		"org.springframework:spring-context:7.0.9", "org.slf4j:slf4j-simple:2.0.20",
		"org.postgresql:postgresql:42.7.15", "org.apache.commons:commons-dbcp2:2.14.0",
	}
	for _, module := range []string{"client", "broker", "spring", "kahadb-store", "jdbc-store", "stomp"} {
		artifacts = append(artifacts, "org.apache.activemq:activemq-"+module+":"+ActiveMQVersion)
	}
	return FetchMaven(artifacts...)
}

// Start runs the process, which must not be running.
func (b *Broker) Start() *Broker {
	b.t.Helper()
	var defines []string
	for _, name := range slices.Sorted(maps.Keys(b.Properties)) {
		defines = append(defines, "-D"+name+"="+b.Properties[name])
	}
	b.Process = Start(b.t, b.Properties["broker.name"], b.command(defines))
	return b
}

// IsMaster reports whether both client ports are open.
func (b *Broker) IsMaster() bool { return peer.Listening(b.STOMP) && peer.Listening(b.OpenWire) }

// WaitMaster waits until both client ports are open.
func (b *Broker) WaitMaster() *Broker {
	b.t.Helper()
	must(b.t, b.Await(Context(b.t), b.IsMaster))
	return b
}

// WaitSlave waits until the broker has logged that it waits for the lock, and its ports are closed.
func (b *Broker) WaitSlave() *Broker {
	b.t.Helper()
	must(b.t, b.Await(Context(b.t), func() bool { return waitingLine.MatchString(b.Log()) && !peer.Listening(b.STOMP) }))
	return b
}

// WaitLog waits until the log of the latest Start matches a regular expression.
func (b *Broker) WaitLog(pattern string) *Broker {
	b.t.Helper()
	expression := regexp.MustCompile(pattern)
	must(b.t, b.Await(Context(b.t), func() bool { return expression.MatchString(b.Log()) }))
	return b
}

// Master waits until one of the brokers is master, and returns it.
func Master(t testing.TB, brokers ...*Broker) *Broker {
	t.Helper()
	var index int
	Eventually(t, "a master", func() bool {
		index = slices.IndexFunc(brokers, (*Broker).IsMaster)
		return index >= 0
	})
	return brokers[index]
}
