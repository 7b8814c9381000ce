package migration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"baton/persistence/kahadb/takeover"
)

// misleading lists histories after which ActiveMQ's journal, replayed without its index, is wrong.
var misleading = []struct{ name, history, want string }{
	{"restart on a compacted file", `
		send queue://q 1; send queue://q 2; roll
		ack queue://q 1; send queue://pin 100; roll
		send queue://pin 101; compact; restart
		send queue://q 3; send queue://q 4; checkpoint`,
		"queue://pin: 100 101\nqueue://q: 2 3 4"},
	{"XA commit compacted above later acks", `
		send queue://q 1 x1; send queue://q 2 x1; prepare x1; send queue://pin 100; roll
		commit x1; roll
		ack queue://q 1; send queue://q 3; compact; compact; roll
		send queue://pin 101; cleanup; cleanup`,
		"queue://pin: 100 101\nqueue://q: 2 3"},
	{"XA rollback compacted away", `
		send queue://q 1 x1; prepare x1; send queue://pin 100; roll
		rollback x1; roll
		send queue://pin 101; compact; compact; roll
		send queue://pin 102; cleanup; cleanup`,
		"queue://pin: 100 101 102\nqueue://q:"},
	{"unsubscribe deleted", `
		subscribe topic://t gone; subscribe topic://t kept; send topic://t 1; send topic://t 2; roll
		unsubscribe topic://t gone; roll
		send topic://t 3; cleanup; cleanup`,
		"topic://t kept (name <> 'kept'): 1 2 3"},
	{"redelivery mark brings a message back", `
		send queue://q 1; send queue://q 2; roll
		update queue://q 1; roll
		ack queue://q 1; roll
		send queue://q 3; cleanup; cleanup; cleanup`,
		"queue://q: 2 3"},
	{"redelivery mark changes the order", `
		send queue://q 1; roll
		send queue://q 2; update queue://q 1; roll
		send queue://q 3; cleanup; cleanup`,
		"queue://q: 1r 2 3"},
	{"empty queue with no records", `
		send queue://empty 1; ack queue://empty 1; roll
		send queue://q 2; cleanup; cleanup`,
		"queue://empty:\nqueue://q: 2"},
	{"removal of a queue deleted", `
		send queue://dropped 1; send queue://q 2; roll
		drop queue://dropped; roll
		send queue://q 3; cleanup; cleanup`,
		"queue://q: 2 3"},
}

// eachRelease runs a test with the stores of every release in the long form, and otherwise of one.
func eachRelease(t *testing.T, usual string, test func(*testing.T, *driver)) {
	t.Parallel()
	for release, classpath := range releases {
		if long() || release == usual {
			t.Run("activemq"+release, func(t *testing.T) {
				t.Parallel()
				test(t, startDriver(t, classpath(t)))
			})
		}
	}
}

func TestMisleadingJournals(t *testing.T) {
	eachRelease(t, "6", func(t *testing.T, activeMQ *driver) {
		for i, c := range misleading {
			t.Run(c.name, func(t *testing.T) {
				state, crashed, stopped := activeMQ.write(t, c.history)
				expectSame(t, "ActiveMQ holds", state, c.want)
				if activeMQ.dump(t, withoutIndex(t, crashed)) == c.want {
					t.Fatal("the journal alone is right, so this history tests nothing")
				}
				checkTakeover(t, activeMQ, crashed, c.want, long() || i < 2)
				checkTakeover(t, activeMQ, stopped, c.want, false)
			})
		}
	})
}

func TestRandomHistories(t *testing.T) {
	eachRelease(t, "5", func(t *testing.T, activeMQ *driver) {
		for seed := range *seeds {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
				history := randomHistory(uint64(seed))
				defer func() {
					if t.Failed() {
						t.Log(history)
					}
				}()
				state, crashed, stopped := activeMQ.write(t, history)
				checkTakeover(t, activeMQ, crashed, state, long() && seed%5 == 0)
				checkTakeover(t, activeMQ, stopped, state, false)
			})
		}
	})
}

// checkTakeover takes a directory over, and has both brokers open the result. With cuts, they also
// open what a crash before each of its steps would have left.
func checkTakeover(t *testing.T, activeMQ *driver, directory, want string, cuts bool) {
	t.Helper()
	expectSame(t, "a copy holds", dumpCopy(t, directory), want)
	if cuts {
		checkCrashes(t, activeMQ, directory, want)
	}
	must(t, takeover.Run(takeoverOptions(directory)))
	if takeover.Pending(takeoverOptions(directory)) {
		t.Fatal("ActiveMQ's index is still in place")
	}
	expectSame(t, "after the takeover, ActiveMQ finds", activeMQ.dump(t, directory), want)
	expectSame(t, "Baton finds", dumpBaton(t, directory), want)
	expectSame(t, "after Baton's turn, ActiveMQ finds", activeMQ.dump(t, directory), want)
	expectSame(t, "after Baton's turn, a copy holds", dumpCopy(t, directory), want)
}

// historian makes up a history that a broker could have.
type historian struct {
	*rand.Rand
	script []string
	number int
	// backlogs holds the messages that may be acknowledged, by queue or by "topic subscription".
	backlogs map[string][]int
	open     []*transaction
}

type transaction struct {
	name     string
	prepared bool
	sent     map[int]string
}

var (
	queues        = []string{"queue://a", "queue://b", "queue://priority"}
	subscriptions = []string{"topic://t one", "topic://t two", "topic://u one"}
)

func randomHistory(seed uint64) string {
	h := &historian{Rand: rand.New(rand.NewPCG(seed, 1)), backlogs: map[string][]int{}}
	for range 20 + h.IntN(300) {
		h.step()
	}
	return strings.Join(h.script, "; ")
}

func (h *historian) do(format string, args ...any) {
	h.script = append(h.script, fmt.Sprintf(format, args...))
}

func pick[T any](h *historian, from []T) T { return from[h.IntN(len(from))] }

func (h *historian) step() {
	h.number++
	switch n := h.IntN(100); {
	case n < 35:
		h.send(pick(h, append(queues, "topic://t", "topic://u")))
	case n < 65:
		h.acknowledge(pick(h, slices.Concat(queues, subscriptions)))
	case n < 75:
		h.advanceTransaction()
	case n < 80:
		h.toggle(pick(h, subscriptions))
	case n < 82:
		if backlog := h.backlogs["queue://a"]; len(backlog) > 0 {
			h.do("update queue://a %d", pick(h, backlog))
		}
	case n < 83 && len(h.open) == 0:
		h.do("drop queue://b")
		delete(h.backlogs, "queue://b")
	default:
		h.do("%s", pick(h, []string{"roll", "roll", "roll", "cleanup", "cleanup", "checkpoint", "compact", "flush", "flush"}))
	}
}

// transaction returns one that takes more work, or nil.
func (h *historian) transaction() *transaction {
	if len(h.open) > 0 && h.IntN(3) == 0 {
		if t := pick(h, h.open); !t.prepared {
			return t
		}
	}
	return nil
}

func (h *historian) send(destination string) {
	if t := h.transaction(); t != nil && strings.HasPrefix(destination, "queue") {
		h.do("send %s %d %s", destination, h.number, t.name)
		t.sent[h.number] = destination
		return
	}
	h.do("send %s %d", destination, h.number)
	if strings.HasPrefix(destination, "queue") {
		h.backlogs[destination] = append(h.backlogs[destination], h.number)
	}
	for _, name := range subscriptions {
		if backlog, exists := h.backlogs[name]; exists && strings.HasPrefix(name, destination) {
			h.backlogs[name] = append(backlog, h.number)
		}
	}
}

func (h *historian) acknowledge(name string) {
	backlog := h.backlogs[name]
	if len(backlog) == 0 {
		return
	}
	at, verb, within := h.IntN(min(len(backlog), 3)), "ack", ""
	if strings.HasPrefix(name, "topic") {
		// After some acknowledgements out of order, ActiveMQ reads back messages that it has consumed.
		at, verb = 0, "consume"
	} else if t := h.transaction(); t != nil {
		within = t.name
	}
	h.do("%s %s %d %s", verb, name, backlog[at], within)
	h.backlogs[name] = slices.Delete(backlog, at, at+1)
}

func (h *historian) advanceTransaction() {
	if len(h.open) < 2 && h.IntN(2) == 0 || len(h.open) == 0 {
		t := &transaction{name: fmt.Sprint(pick(h, []string{"", "x"}), h.number), sent: map[int]string{h.number: "queue://a"}}
		h.do("send queue://a %d %s", h.number, t.name)
		h.open = append(h.open, t)
		return
	}
	t := pick(h, h.open)
	switch {
	case t.name[0] == 'x' && !t.prepared:
		// ActiveMQ's clean-up loses a prepare that is not in the file of the last operation.
		h.do("send queue://a %d %s; prepare %[2]s", h.number, t.name)
		t.prepared = true
		return
	case h.IntN(4) == 0:
		h.do("rollback %s", t.name)
	default:
		h.do("commit %s", t.name)
		for number := range h.number {
			if queue, sent := t.sent[number]; sent {
				h.backlogs[queue] = append(h.backlogs[queue], number)
			}
		}
	}
	h.open = slices.DeleteFunc(h.open, func(other *transaction) bool { return other == t })
}

func (h *historian) toggle(subscription string) {
	if _, exists := h.backlogs[subscription]; !exists {
		h.do("subscribe %s %s", subscription, pick(h, []string{"", "", "retroactive"}))
		h.backlogs[subscription] = nil
	} else if h.IntN(3) == 0 {
		h.do("unsubscribe %s", subscription)
		delete(h.backlogs, subscription)
	}
}
