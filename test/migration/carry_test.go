package migration

import (
	"os/exec"
	"strings"
	"testing"

	"baton/internal/testenv"
)

func (p *pair) inventory(action string, broker *testenv.Broker, tag string) string {
	p.t.Helper()
	return output(p.t, quickJava(p.t, p.classpath, "Inventory", action, "tcp://"+broker.OpenWire, tag))
}

// store returns a `baton store` command that knows the pair's properties.
func (p *pair) store(args ...string) *exec.Cmd {
	args = append(args, "-Dopenwire.port=0", "-Dstomp.port=0")
	for name, value := range p.properties {
		args = append(args, "-D"+name+"="+value)
	}
	return storeCommand(p.t, args...)
}

func storeCommand(t testing.TB, args ...string) *exec.Cmd {
	return exec.Command(testenv.BatonBinary(t), append([]string{"store"}, args...)...)
}

// One of everything is stored by each broker and read from the other, after a kill. Inventory.java
// lists what that is.
func TestEverythingCarriesOver(t *testing.T) {
	eachPair(t, "5", "6", func(t *testing.T, p *pair) {
		p.startActiveMQ().WaitMaster()
		p.startBaton().WaitSlave()
		written := p.inventory("write", p.activeMQ, "there")
		expectContains(t, output(t, p.store("inspect", p.config)), "queue://there.kinds", "subscription there:even where n % 2 = 0", "there-commit")
		p.activeMQ.Kill()
		expectSame(t, "Baton delivers", p.inventory("read", p.baton.WaitMaster(), "there"), written)

		p.startActiveMQ()
		written = p.inventory("write", p.baton, "back")
		expectContains(t, output(t, p.store("verify", p.config)), "2 prepared transactions intact")
		p.baton.Kill()
		expectSame(t, "ActiveMQ delivers", p.inventory("read", p.activeMQ.WaitMaster(), "back"), written)
		if strings.Contains(t.Name(), "kahadb") { // ActiveMQ's tables have no place for an empty queue
			stop(p.activeMQ)
			expectContains(t, output(t, p.store("inspect", p.config)), "queue://there.empty", "queue://back.empty")
		}
	})
}

// browseJobs returns the bodies of the delayed messages that the master has.
func browseJobs(t *testing.T, master *testenv.Broker) string {
	t.Helper()
	c := connect(t, master)
	must(t, c.subscribe("/temp-queue/jobs"))
	must(t, c.call("SEND", "", "destination", "/topic/ActiveMQ.Scheduler.Management", "AMQ_SCHEDULER_ACTION", "BROWSE", "reply-to", "/temp-queue/jobs"))
	must(t, c.call("SEND", lastMessage, "destination", "/temp-queue/jobs"))
	var bodies []string
	for {
		f, err := c.receive()
		must(t, err)
		if string(f.Body) == lastMessage {
			return sortedLines(bodies)
		}
		bodies = append(bodies, string(f.Body))
		must(t, c.acknowledge(f))
	}
}

func TestDelayedMessagesCarryOver(t *testing.T) {
	eachPair(t, "6", "5", func(t *testing.T, p *pair) {
		// A repeating job always fires once more, whenever the failover comes.
		schedule := func(master *testenv.Broker, name string) {
			c := connect(t, master)
			must(t, c.send("/queue/"+name, name, "AMQ_SCHEDULED_PERIOD", "300", "AMQ_SCHEDULED_REPEAT", "900"))
			must(t, c.send("/queue/later", name+" later", "AMQ_SCHEDULED_DELAY", "3600000"))
		}
		expectFiring := func(master *testenv.Broker, name string) {
			c := connect(t, master)
			must(t, c.send("/queue/"+name, lastMessage))
			must(t, c.subscribe("/queue/"+name))
			for body := ""; body != lastMessage; {
				f, err := c.receive()
				must(t, err)
				must(t, c.acknowledge(f))
				body = string(f.Body)
			}
			c.expect(t, name)
			must(t, c.call("DISCONNECT", ""))
		}
		schedule(p.startActiveMQ().WaitMaster(), "a")
		p.startBaton().WaitSlave()
		p.activeMQ.Kill()
		expectFiring(p.baton.WaitMaster(), "a")
		schedule(p.baton, "b")
		all := "a\na later\nb\nb later"
		expectSame(t, "Baton has", browseJobs(t, p.baton), all)

		// With no hand-back, they wait out ActiveMQ's turn.
		p.startActiveMQ().WaitSlave()
		stop(p.baton)
		expectSame(t, "ActiveMQ has", browseJobs(t, p.activeMQ.WaitMaster()), "")
		p.startBaton().WaitSlave()
		stop(p.activeMQ)
		expectSame(t, "Baton has again", browseJobs(t, p.baton.WaitMaster()), all)

		expectFailure(t, p.store("handback", "--wait=200ms", p.config), "a broker is master")
		stop(p.baton)
		expectContains(t, output(t, p.store("handback", p.config)), "Moved 4 delayed messages")
		expectSame(t, "after the hand-back, ActiveMQ has", browseJobs(t, p.startActiveMQ().WaitMaster()), all)
		expectFiring(p.activeMQ, "b")
	})
}
