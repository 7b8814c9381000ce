package replicated

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"baton/persistence/replicated/link"
)

// runScript drives the roster of master a, whose term starts with a and b in sync. Its lines:
//
//	at MS | write BYTES | connect NODE | disconnect NODE | ack NODE BYTES STAMP-MS | commit
//	proposes NODES, "nothing" or "starved" | confirms BYTES | holds BYTES
func runScript(t *testing.T, rules policy, script string) {
	t.Helper()
	nodes := map[string]member{"b": nodeB, "c": nodeC}
	peers := map[string]*peer{}
	r := newRoster(rules, record{Master: nodeA, InSync: []member{nodeA, nodeB}})
	var now time.Duration
	for line := range strings.Lines(strings.ReplaceAll(strings.TrimSpace(script), ";", "\n")) {
		var verb, word string
		var number, bytes, stamp int64
		_, _ = fmt.Sscan(line, &verb, &word, &bytes, &stamp)
		_, _ = fmt.Sscan(word, &number)
		switch verb {
		case "at":
			now = time.Duration(number) * time.Millisecond
		case "write":
			r.written += number
		case "connect":
			peers[word] = r.connect(nodes[word])
		case "disconnect":
			r.disconnect(peers[word])
		case "ack":
			r.acknowledge(peers[word], link.Progress{Bytes: bytes, Stamp: time.Duration(stamp) * time.Millisecond}, now)
		case "commit":
			r.commit()
		case "proposes":
			if got := proposal(r.propose(now)); got != word {
				t.Fatalf("%q: got %s", line, got)
			}
		case "confirms", "holds":
			if r.confirmable(number, now) != (verb == "confirms") {
				t.Fatalf("%q: it does not", line)
			}
		default:
			t.Fatalf("%q: no such verb", line)
		}
	}
}

func proposal(members []member, starved bool) (ids string) {
	for _, m := range members {
		ids += m.ID
	}
	switch {
	case starved:
		return "starved"
	case ids == "":
		return "nothing"
	}
	return ids
}

var (
	syncRules  = policy{minInSync: 1, timeout: 2 * time.Second}
	asyncRules = policy{minInSync: 1, timeout: 2 * time.Second, maxLagBytes: 1000, maxLagTime: time.Second}
)

func TestRosterScripts(t *testing.T) {
	for name, test := range map[string]struct {
		rules  policy
		script string
	}{
		"a new term waits for a slave that has not connected": {syncRules, `
			holds 0; proposes nothing
			connect b; holds 0
			ack b 0 0; confirms 0`},
		"a shrink commits before a confirmation does without the slave": {syncRules, `
			connect b; write 10; ack b 10 0; write 10; confirms 10; holds 20
			disconnect b; holds 20
			proposes a; holds 20
			commit; confirms 20`},
		"a silent slave is dropped, and returns once it is close": {syncRules, `
			connect b; ack b 0 0; write 10
			at 2000; proposes nothing
			at 2001; proposes a; commit
			ack b 10 1; proposes nothing; write 10; confirms 20
			ack b 20 2000; proposes ab`},
		"a joiner is waited on before it is added": {syncRules, `
			connect b; write 30; ack b 30 0
			connect c; confirms 30
			ack c 10 0; holds 30; proposes nothing
			ack c 30 0; proposes abc`},
		"a joiner that leaves during the swap is still waited on": {syncRules, `
			connect b; connect c; ack b 0 0; ack c 0 0; proposes abc
			disconnect c; write 10; ack b 10 0; holds 10
			commit; holds 10
			proposes ab; commit; confirms 10`},
		"a joiner that stalls is let go without a swap": {syncRules, `
			connect b; connect c; write 10; ack c 0 0
			at 2001; ack b 10 2000; holds 10
			proposes nothing; confirms 10`},
		"minInSync keeps the last slave in the record": {policy{minInSync: 2, timeout: 2 * time.Second}, `
			connect b; ack b 0 0; disconnect b; write 10
			proposes starved; holds 10
			connect c; ack c 10 0; proposes ac; commit; confirms 10`},
		"async stops at the bound on bytes": {asyncRules, `
			connect b; ack b 0 0; write 1001; confirms 1000; holds 1001
			ack b 1 0; confirms 1001`},
		"async counts time from the mark, not from its late answer": {asyncRules, `
			connect b; write 10
			at 999; ack b 0 0; confirms 10
			at 1000; ack b 0 0; holds 10
			at 2001; proposes a; holds 10; commit; confirms 10`},
	} {
		t.Run(name, func(t *testing.T) { runScript(t, test.rules, test.script) })
	}
}
