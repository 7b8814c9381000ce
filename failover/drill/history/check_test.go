package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// play records a script, one step to each tick of the clock. A step is a verb, a connection such as
// a1 (node a, term 1), and a message number.
func play(h *History, script []string) {
	connections, asked := map[string]*Connection{}, map[string]time.Duration{}
	for tick, step := range script {
		var verb, name string
		m, now := Message{}, time.Duration(tick+1)
		if _, err := fmt.Sscan(step, &verb, &name, &m.Number); err != nil {
			panic(step)
		}
		if connections[name] == nil {
			connections[name] = &Connection{Node: name[:1], Term: int(name[1] - '0')}
		}
		from, key := connections[name], fmt.Sprint(name, m)
		switch verb {
		case "send":
			h.Sending(m)
			asked[key] = now
		case "confirm":
			h.Confirmed(Receipt{m, from, asked[key], now})
		case "store": // send and confirm
			h.Sending(m)
			h.Confirmed(Receipt{m, from, now, now})
		case "deliver", "damage":
			h.Delivered(Delivery{m, from, now, verb == "damage"})
		case "ack":
			h.Acknowledged(Receipt{m, from, now, now})
		case "lag": // the number is the lag, in ticks
			h.Replicated(from.Term, now-time.Duration(m.Number))
		}
	}
}

func kinds(asynchronous bool, script []string) (found []Kind) {
	h := New(asynchronous)
	play(h, script)
	for _, finding := range h.Check(true) {
		found = append(found, finding.Kind)
	}
	return found
}

func TestCheck(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		want   []Kind
	}{
		"a clean failover":               {"store a1 1, store b2 2, deliver b2 1, deliver b2 2", nil},
		"an unconfirmed send may vanish": {"send a1 1, store b2 2, deliver b2 2", nil},
		"or arrive":                      {"send a1 1, deliver b2 1", nil},
		"a confirmed one may not vanish": {"store a1 1, store b2 2, deliver b2 2", []Kind{Lost}},
		"a message never sent":           {"store a1 1, deliver a1 1, deliver a1 2", []Kind{Invented}},
		"a damaged body":                 {"store a1 1, damage a1 1", []Kind{Lost, Invented}},
		"stored twice":                   {"send a1 1, store b2 1, deliver b2 1, deliver b2 1", []Kind{Repeated}},
		"back after a confirmed ack":     {"store a1 1, deliver a1 1, ack a1 1, deliver b2 1", []Kind{Repeated}},
		"back with no confirmed ack":     {"store a1 1, deliver a1 1, deliver b2 1, ack b2 1", []Kind{Redelivered}},
		"overtaken":                      {"store a1 1, store a1 2, deliver a1 2, deliver a1 1", []Kind{Reordered}},
		"overtaken across a failover":    {"store a1 1, store a1 2, deliver a1 2, deliver b2 1", []Kind{Reordered}},
		"redelivered behind a later one": {"store a1 1, store a1 2, deliver a1 1, deliver b2 2, deliver b2 1", []Kind{Redelivered, Reordered}},
		"a deposed master confirms":      {"store a1 1, store b2 2, store a1 3, deliver b2 1, deliver b2 2, deliver b2 3", []Kind{TwoMasters}},
		"a receipt that is only late":    {"store a1 1, send a1 2, store b2 3, confirm a1 2, deliver b2 1, deliver b2 2, deliver b2 3", nil},
		"master again later":             {"store a1 1, store b2 2, store a3 3, deliver a3 1, deliver a3 2, deliver a3 3", nil},
		"a reported lag excuses nothing": {"lag a1 0, store a1 1", []Kind{Lost}},

		"async: lost within the lag":     {"store a1 1, lag a1 1", []Kind{WithinLag}},
		"async: lost beyond the lag":     {"store a1 1, store a1 2, lag a1 1", []Kind{Lost, WithinLag}},
		"async: another term's report":   {"store a1 1, lag a3 0", []Kind{WithinLag}},
		"async: ack lost within the lag": {"store a1 1, deliver a1 1, lag a1 0, ack a1 1, deliver b2 1", []Kind{WithinLag}},
		"async: ack lost beyond the lag": {"store a1 1, deliver a1 1, ack a1 1, lag a1 0, deliver b2 1", []Kind{Repeated}},
	} {
		if got := kinds(strings.HasPrefix(name, "async"), strings.Split(test.script, ", ")); !slices.Equal(got, test.want) {
			t.Errorf("%s: found %v, want %v", name, got, test.want)
		}
	}
}

// A long clean history with failovers passes, and any one corruption of it is named.
func TestAnyCorruptionIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(3, 40).Draw(t, "messages")
		var stores, deliveries []string
		for number, term := 1, 1; number <= count; number++ {
			if number == 2 || number > 2 && term < 9 && rapid.Bool().Draw(t, "failover") {
				term++
			}
			stores = append(stores, fmt.Sprintf("store %c%d %d", "ba"[term%2], term, number))
			deliveries = append(deliveries, fmt.Sprintf("deliver c9 %d", number))
		}
		if found := kinds(false, slices.Concat(stores, deliveries)); found != nil {
			t.Fatalf("a clean history gives %v", found)
		}
		kind, i := rapid.SampledFrom(Faults).Draw(t, "kind"), rapid.IntRange(0, count-2).Draw(t, "place")
		switch kind {
		case Lost:
			deliveries = slices.Delete(deliveries, i, i+1)
		case Invented:
			deliveries = slices.Insert(deliveries, i, fmt.Sprintf("deliver c9 %d", count+1))
		case Repeated:
			deliveries = append(deliveries, deliveries[i])
		case Reordered:
			deliveries[i], deliveries[i+1] = deliveries[i+1], deliveries[i]
		case TwoMasters:
			stores = append(stores, fmt.Sprintf("store a1 %d", count+1))
			deliveries = append(deliveries, fmt.Sprintf("deliver c9 %d", count+1))
		}
		if found := kinds(false, slices.Concat(stores, deliveries)); !slices.Equal(found, []Kind{kind}) {
			t.Fatalf("found %v, want %v", found, kind)
		}
	})
}
