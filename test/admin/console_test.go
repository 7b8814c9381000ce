package admin_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"baton/broker/admin/api"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

const (
	messagesCard = "[aria-label=Messages]"
	toolbar      = messagesCard + " header button"
	pageButton   = "main > header button"
)

func TestConsoleWorksOnMessages(t *testing.T) {
	t.Parallel()
	n := start(t, "")
	b := n.console("queues")
	b.click("button", "New queue").fill("[name=name]", "orders").confirm("Created the queue").click("td a", "orders")

	b.click("button", "Send a message").fill("[name=body]", "first").fill("[name=properties]", "region").click("dialog [type=submit]", "")
	b.sees("dialog", "name=value").fill("[name=properties]", "region = eu").fill("[name=priority]", "7").confirm("Sent the message")
	sent := n.holds("orders", "first")[0]
	equal(t, "what was sent", []any{sent.Priority, sent.Persistent, sent.Properties["region"]}, []any{7, true, "eu"})

	long := "third" + strings.Repeat(".", 2000) + "the end"
	n.send("orders", "second", long, "fourth")
	b.click("button", "Browse").clickInRow("third", "button").sees("dialog pre", long).press(kb.Escape).lacks("dialog", "")

	b.fill("[name=selector]", "region = "+kb.Enter).sees(messagesCard+" [role=alert]", "selector")
	b.fill("[name=selector]", "region = 'eu'"+kb.Enter).sees("td", "first").lacks("td", "second")
	b.click(toolbar, "Move").sees("dialog code", "region = 'eu'").fill("[name=to]", "europe").confirm("Moved 1 message")
	n.holds("europe", "first")

	b.fill("[name=selector]", kb.Backspace+kb.Enter).clickInRow("second", "input").clickInRow("fourth", "input")
	b.click(toolbar, "Copy").fill("[name=to]", "copies").confirm("Copied 2 messages")
	n.holds("copies", "second", "fourth")
	b.clickInRow("third", "input").click(toolbar, "Delete").sees("dialog", "1 selected message").confirm("Deleted 1 message")
	b.click(pageButton, "Purge").click("dialog button", "Cancel").lacks("dialog", "")
	n.holds("orders", "second", "fourth")

	b.click(pageButton, "Pause").sees(".pill", "paused")
	c := n.dial().Subscribe("/queue/orders")
	c.ExpectNone()
	b.click(pageButton, "Purge").confirm("Purged 2 messages")
	n.send("orders", "after the purge")
	b.click(pageButton, "Resume")
	c.Expect("after the purge")

	b.click(pageButton, "Delete queue").click("dialog [type=submit]", "").sees("dialog [role=alert]", "active subscription").press(kb.Escape).lacks("dialog", "")
	b.click("td button", "Disconnect").confirm("Closed the connection").sees(".empty", "No consumers")
	b.click(pageButton, "Delete queue").confirm("Deleted the queue").sees("td", "europe").lacks("td", "orders")

	n.deadLetter("/queue/picky", "rejected")
	b.click("td a", "ActiveMQ.DLQ").sees("td", "dead letter").click(toolbar, "Retry").confirm("Retried 1 message")
	n.holds("picky", "rejected")
}

func TestConsoleWorksOnClients(t *testing.T) {
	t.Parallel()
	n := start(t, tinyStore)
	n.offlineSubscription("/topic/news", "archive", "all-news")
	b := n.console("topics")
	b.click("td a", "news").click("button", "Send a message").fill("[name=body]", "now").confirm("Sent the message").sees("[aria-label=Depth] b", "1")
	b.click("button", "Send a message").fill("[name=body]", "tomorrow").fill("[name=delay]", "86400").confirm("Scheduled the message")

	b.click("nav a", "Scheduled").click("td button", "View").sees("dialog pre", "tomorrow").click("dialog button", "Close").lacks("dialog", "")
	b.click("td button", "Delete").confirm("Deleted the scheduled message")
	equal(t, "jobs", n.status().Totals.Scheduled, 0)
	b.click("nav a", "Subscriptions").sees("tr", "offline").clickInRow("all-news", "button").confirm("Deleted the subscription")
	equal(t, "subscriptions", len(list[api.Subscription](n, "subscriptions")), 0)

	stuck := n.dial("client-id", "stuck").Subscribe("/queue/work", "ack", "client", "activemq.prefetchSize", "1")
	n.send("work", "1", "2")
	b.click("nav a", "Consumers").sees("tr", "slow for").sees("tr", "its prefetch is full")
	n.block()
	b.click("nav a", "Connections").sees(".banner", "roducers are held back").sees("tbody tr:first-child", "blocked")
	b.clickInRow("stuck", "button").confirm("Closed the connection")
	testenv.Eventually(t, "the client to be dropped", func() bool { return errors.Is(stuck.Answer(probe.Quiet), probe.ErrClosed) })
}

func TestConsoleByKeyboardOnLongLists(t *testing.T) {
	t.Parallel()
	n := start(t, "")
	fill(n.dial(), t, 2000, func(i int) string { return fmt.Sprintf("/queue/q%04d", max(i, 199)) })
	b := n.console("")
	b.sees("td", "q0199").press("2").sees("footer", "1–50 of 1,801").click("button", "Next").sees("footer", "51–100 of 1,801")
	b.press("/").typeOver("q0199").lacks("td", "q02").sees("td", "q0199")
	const sortButtons = 5
	b.press(strings.Repeat(kb.Tab, sortButtons+1)).sees("a:focus", "q0199").press(kb.Enter).sees("h1", "q0199").sees("footer", "1–50")
	b.click(messagesCard+" button", "Next").sees(messagesCard+" tbody tr:first-child .preview", "50")

	// The page is drawn anew every second, which must not take the focus or what was typed.
	b.press("/").typeOver("typed")
	n.send("q0199", "one more")
	b.sees(".tile", "201")
	equal(t, "the field", await[string](b, "document.activeElement.value"), "typed")

	const background = "getComputedStyle(document.body).backgroundColor"
	light := await[string](b.click("button", "Theme: system").sees("button", "Theme: light"), background)
	b.press(kb.Enter).sees("button", "Theme: dark").do(chromedp.Reload())
	await[bool](b.sees("button", "Theme: dark"), background+" != %q", light)
}

func TestConsoleShowsAFailoverLive(t *testing.T) {
	t.Parallel()
	master, slave := startPair(t, "")
	master.send("orders", "kept")
	first, second := master.console(""), slave.console("")
	second.sees(".role", "slave").sees(".banner a", master.api.URL).lacks("td", "orders")
	first.sees(".role", "master").sees("td", "orders").sees(".members", "slave").click("button", "Hand over").confirm("Handed over")
	first.sees(".role", "slave").sees(".terms", "asked for a handover")
	second.sees(".role", "master").sees("td", "orders").sees(".members", master.api.URL)

	slave.Kill()
	first.sees(".role", "master").sees("td", "orders").sees(".terms", "it died").sees(".members", "No other Baton node")
	second.sees(".role", "unreachable").sees(".banner a", master.api.URL)
	slave.Start()
	second.sees(".role", "slave").click(".banner a", master.api.URL).sees(".role", "master")
}

func TestConsoleShowsABridge(t *testing.T) {
	t.Parallel()
	far := start(t, "")
	n := start(t, bridgeTo(far))
	consumer := far.dial().Subscribe("/queue/q")
	n.send("q", "over")
	consumer.Expect("over")
	b := n.console("bridges").sees("tr .pill", "connected").sees("td.number", "1")
	far.Kill()
	b.sees("tr .pill", "down").sees(".banner", "bridge hub")
}

func TestConsoleKeepsMarkupAsText(t *testing.T) {
	t.Parallel()
	const markup = `"'></td><i id=made onclick=document.title=1>&amp;#%41 </i>`
	n := start(t, "")
	m := api.Send{Destination: markup, Body: markup, CorrelationID: markup, Properties: map[string]any{markup: markup}}
	n.post("messages/send", m)
	m.DelayMillis = 3_600_000
	n.post("messages/send", m)
	n.dial("client-id", markup).Subscribe("/topic/"+markup, "activemq.subscriptionName", markup, "selector", "a = '<i id=made>'")

	b := n.console("")
	for _, page := range []string{"Overview", "Topics", "Consumers", "Connections", "Subscriptions", "Scheduled", "Queues"} {
		b.click("nav a", page).sees("h1", page).sees("td", markup).lacks("#made", "")
	}
	b.click("td a", markup).sees("h1", markup).sees(".preview", markup).click("td button", "View")
	b.sees("dialog pre", markup).sees("dialog dt", markup).sees("dialog dd", markup).lacks("#made", "").press(kb.Escape).lacks("dialog", "")
	b.click(toolbar, "Move").fill("[name=to]", strings.TrimSpace(markup)).click("dialog [type=submit]", "").sees("dialog [role=alert]", markup)
	b.lacks("#made", "").fill("[name=to]", "plain").confirm("Moved 1 message")
	n.holds("plain", markup)
	await[bool](b, `performance.getEntriesByType("resource").every((r) => r.name.startsWith(%q))`, n.api.URL+"/")
}

func TestConsoleOffersAReadOnlyUserNoChanges(t *testing.T) {
	t.Parallel()
	n := start(t, logins)
	n.as("boss", "boss-secret").send("open", "for all")
	b := n.as("clerk", "clerk-secret").console(pageOf("queue://open"))
	b.sees("aside", "clerk, read-only").sees("td", "for all").lacks(pageButton, "").lacks(toolbar, "")
}

func TestAnotherSitesPageCannotUseTheConsole(t *testing.T) {
	t.Parallel()
	n := start(t, "")
	n.send("q", "kept")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<body><script type="module">
			const read = await fetch("%[1]s/api/messages?destination=q").then((r) => r.text(), () => "unreadable");
			await fetch("%[1]s/api/messages/delete", {method: "POST", mode: "no-cors", body: '{"destination": "q", "all": true}'}).catch(() => {});
			document.body.textContent = "done: " + read;
		</script>`, n.api.URL)
	}))
	defer site.Close()
	for _, address := range []string{site.URL, strings.Replace(site.URL, "127.0.0.1", "localhost", 1)} {
		b := newTab(t)
		b.do(chromedp.Navigate(address))
		b.sees("body", "done: unreadable")
	}
	n.holds("q", "kept")
}
