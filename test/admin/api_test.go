package admin_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"baton/broker/admin/api"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

func TestMessagesAreSentBrowsedAndChanged(t *testing.T) {
	t.Parallel()
	n := start(t, "")
	for i, body := range []string{"a", "b", "c", "d"} {
		n.post("messages/send", api.Send{Destination: "q", Body: body, Properties: map[string]any{"n": i, "big": int64(math.MaxInt64)}})
	}
	sent := n.holds("/queue/q", "a", "b", "c", "d")
	equal(t, "properties", sent[1].Properties, map[string]string{"n": "1", "big": "9223372036854775807"})
	page := get[api.Messages](n, "messages", "destination", "q", "selector", "n > 0", "offset", "1", "limit", "1")
	equal(t, "a page", []any{len(page.Items), page.Items[0].Body, page.More}, []any{1, "c", true})

	equal(t, "copied", n.post("messages/copy", api.Selection{Destination: "q", All: true, Limit: 3, To: "copies"}).Count, 3)
	equal(t, "moved", n.post("messages/move", api.Selection{Destination: "q", Selector: "n >= 2", To: "moved"}).Count, 2)
	equal(t, "deleted", n.post("messages/delete", api.Selection{Destination: "q", IDs: []string{sent[0].ID, "it's none"}}).Count, 1)
	n.deadLetter("/queue/picky", "rejected")
	equal(t, "retried", n.post("messages/retry", api.Selection{Destination: "ActiveMQ.DLQ", All: true}).Count, 1)

	n.Kill()
	n.Start()
	n.serving().holds("q", "b")
	n.holds("copies", "a", "b", "c")
	equal(t, "the id after a move", n.holds("moved", "c", "d")[0].ID, sent[2].ID)
	n.holds("ActiveMQ.DLQ")
	n.dial().Subscribe("/queue/picky").Expect("rejected")
}

func TestBodiesOfAnyKindAreShown(t *testing.T) {
	t.Parallel()
	n := start(t, "")
	n.post("messages/send", api.Send{Destination: "q", Body: "AP8=", Base64: true})
	n.send("q", "äää")
	items := get[api.Messages](n, "messages", "destination", "q", "bodyLimit", "3").Items
	equal(t, "bytes", []any{items[0].Kind, items[0].Body, items[0].Base64}, []any{"bytes", "AP8=", true})
	equal(t, "cut text", []any{items[1].Body, items[1].Size, items[1].Truncated}, []any{"ä", 6, true})
}

func TestWrongRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	n := start(t, "")
	n.send("q", "kept")
	for _, c := range []struct {
		path, body string
		status     int
		words      string
	}{
		{"messages/delete", `{"destination": "q"}`, 400, "exactly one of"},
		{"messages/delete", `{"destination": "q", "selector": " "}`, 400, "exactly one of"},
		{"messages/delete", `{"destination": "q", "all": true, "selektor": "a = 1"}`, 400, "selektor"},
		{"messages/delete", `{"destination": "q", "all": true, "to": "r"}`, 400, "only a move"},
		{"messages/delete", `{"destination": "q", "selector": "a = "}`, 400, "selector"},
		{"messages/delete", `{"destination": "none", "all": true}`, 404, "does not exist"},
		{"messages/delete", `{"destination": ">", "all": true}`, 404, "does not exist"},
		{"messages/move", `{"destination": "q", "all": true}`, 400, "target"},
		{"messages/move", `{"destination": "q", "all": true, "to": "q"}`, 400, "already"},
		{"messages/move", `{"destination": "q", "all": true, "to": "queue://"}`, 400, ""},
		{"messages/move", `{"destination": "q", "all": true, "to": ","}`, 400, ""},
		{"messages/move", `{"destination": "q", "all": true, "to": "none.>"}`, 400, ""},
		{"messages/move", `{"destination": "q", "all": true, "to": "temp-queue://gone"}`, 404, ""},
		{"messages/move", `{"destination": "q", "all": true, "to": "topic://unheard"}`, 400, "no queue or subscription"},
		{"messages/send", `{"body": "x"}`, 400, ""},
		{"messages/send", `{"destination": "q", "priority": 256}`, 400, "priority"},
		{"messages/send", `{"destination": "q", "properties": {"a": []}}`, 400, "property"},
		{"messages/send", `{"destination": "q", "body": "` + strings.Repeat("x", 32<<20) + `"}`, 413, "32 MiB"},
		{"destinations/delete", ``, 404, ""},
		{"scheduled/delete", `{"id": "none"}`, 404, "none"},
		{"connections/close", `{"id": "none"}`, 404, "none"},
	} {
		response, text := n.request("POST", "/api/"+c.path, c.body)
		if response.StatusCode != c.status || !strings.Contains(text, c.words) {
			t.Errorf("%s %.100s: got %s %s, want %d and %q", c.path, c.body, response.Status, text, c.status, c.words)
		}
	}
	for _, query := range []string{"destinations?sort=colour", "destinations?kind=x", "destinations?limit=-1", "messages?destination=q&offset=x"} {
		n.answers(400, "GET", "/api/"+query, "")
	}
	n.answers(405, "GET", "/api/messages/delete", "")
	n.holds("q", "kept")
}

// fill stores numbered messages, and spreads them over queues in turn.
func fill(c *probe.Client, t *testing.T, count int, queue func(i int) string) {
	const run = 100
	for i := range count {
		must(t, c.Post("SEND", strconv.Itoa(i), "destination", queue(i)))
		if (i+1)%run == 0 {
			for range run {
				must(t, c.Answer(testenv.Patience))
			}
		}
	}
}

func TestAMoveCutByACrashLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	const count = 30_000
	master, slave := startPair(t, "")
	fill(master.dial(), t, count, func(int) string { return "/queue/from" })
	master.post("destinations/create", api.Target{Destination: "to"})
	watcher := master.dial().Subscribe("/queue/to", "ack", "client", "activemq.prefetchSize", "1")
	everything, ended := api.Selection{Destination: "from", All: true, To: "to"}, make(chan error)
	go func() { ended <- master.try("messages/move", everything) }()
	watcher.Next()
	master.Kill()
	t.Log("the move ended with:", <-ended)
	t.Logf("%d were left to move", slave.serving().post("messages/move", everything).Count)
	moved := get[api.Messages](slave, "messages", "destination", "to", "limit", "100000").Items
	equal(t, "messages", len(moved), count)
	for i, m := range moved {
		equal(t, "body", m.Body, strconv.Itoa(i))
	}
}

func TestListsAreFilteredSortedAndPaged(t *testing.T) {
	t.Parallel()
	n := start(t, "")
	fill(n.dial(), t, 10_000, func(i int) string { return fmt.Sprintf("/queue/Q.%04d", i) })
	n.send("Q.0512", "more")
	names := func(parameters ...string) (found []any) {
		page := get[api.Page[api.Destination]](n, "destinations", parameters...)
		for _, d := range page.Items {
			found = append(found, d.Name)
		}
		return append(found, page.Total)
	}
	equal(t, "by size", names("sort", "size", "limit", "2"), []any{"Q.0512", "Q.0000", 10_000})
	equal(t, "filtered", names("filter", "q.099", "offset", "8"), []any{"Q.0998", "Q.0999", 10})
	equal(t, "beyond the end", names("offset", "20000"), []any{10_000})
	equal(t, "series", strings.Count(n.page("/metrics"), "\nactivemq_queue_queue_size{"), 10_000)

	for _, hours := range []int64{3, 1, 4, 2} {
		n.post("messages/send", api.Send{Destination: "later", Body: fmt.Sprint(hours), DelayMillis: hours * 3_600_000})
	}
	jobs := list[api.Job](n, "scheduled", "offset", "1", "limit", "2")
	equal(t, "jobs", []string{jobs[0].Message.Body, jobs[1].Message.Body}, []string{"2", "3"})
}

const tinyStore = `<systemUsage><systemUsage><storeUsage><storeUsage limit="1 mb"/></storeUsage></systemUsage></systemUsage>`

// block sends until a limit holds a connection back.
func (n *node) block() {
	c := n.dial("client-id", "flood")
	testenv.Eventually(n.t, "a blocked producer", func() bool {
		must(n.t, c.Post("SEND", strings.Repeat("x", 200<<10), "destination", "/queue/flooded"))
		return c.Answer(probe.Quiet) != nil && n.status().Totals.Blocked > 0
	})
}

func TestTroubleIsNamed(t *testing.T) {
	t.Parallel()
	n := start(t, tinyStore)
	n.dial("client-id", "quick").Subscribe("/queue/a")
	n.dial("client-id", "stuck").Subscribe("/queue/z", "ack", "client", "activemq.prefetchSize", "1")
	n.send("z", "1", "2")
	testenv.Eventually(t, "a slow consumer", func() bool { return n.status().Totals.Slow == 1 })
	first := list[api.Consumer](n, "consumers")[0]
	equal(t, "the first consumer", first.ClientID, "stuck")
	contains(t, first.Stalled, "prefetch is full")

	n.block()
	equal(t, "the first connection", list[api.Connection](n, "connections")[0].ClientID, "flood")
	contains(t, strings.Join(n.status().Problems, "\n"), "producers are held back", "storeUsage")
	contains(t, n.page("/api/jolokia/read/"+brokerBean+",service=Health/CurrentStatus"), `"Getting Worried`)
	contains(t, n.page("/metrics"), "\nbaton_blocked_connections 1\n", "\nbaton_slow_consumers 1\n")
	refused(t, n.try("messages/send", api.Send{Destination: "z"}), 507, "")
	equal(t, "purged at the limit", n.post("messages/delete", api.Selection{Destination: "z", All: true}).Count, 1)
}
