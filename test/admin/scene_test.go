package admin_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"baton/broker/admin/api"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page of the console in this directory")

// TestConsolePlotsABusyPair also makes the picture in the README: see `make screenshot`.
func TestConsolePlotsABusyPair(t *testing.T) {
	t.Parallel()
	config := testenv.Config(t, "single.xml", `"single"`, `"${broker.name}"`)
	data, err := os.MkdirTemp("", "shop") // A test's own directory has too long a name for a picture.
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(data) })
	old := nodeOf(t, testenv.Baton(t, config, testenv.Properties{"activemq.data": data, "broker.name": "shop-b"})).serving()
	n := nodeOf(t, testenv.Baton(t, config, testenv.Properties{"activemq.data": data, "broker.name": "shop-a"}))
	old.awaitReadySlave()
	must(t, old.try("handover", api.Handover{}))

	fill(n.dial(), t, 1200, func(int) string { return "/queue/invoices.export" })
	n.deadLetter("/queue/payments", `{"order": 80412, "amount": -17.5}`)
	n.offlineSubscription("/topic/stock.changes", "warehouse", "restock")
	n.post("messages/send", api.Send{Destination: "reports", Body: `{"report": "daily"}`, DelayMillis: 3_600_000})
	n.dial("client-id", "mailer").Subscribe("/queue/emails", "ack", "client", "activemq.prefetchSize", "10")
	shop, worker := n.dial("client-id", "shop"), n.dial("client-id", "checkout")
	for _, name := range []string{"/queue/orders", "/queue/payments", "/queue/shipping", "/queue/search.index"} {
		worker.Subscribe(name)
	}
	trade(t, shop, worker)

	b := n.console("")
	b.sees("tr", "no consumers").sees("tr", "not acknowledged").sees(".members", "ready")
	await[bool](b, `document.querySelector(".plot .line.in").getBBox().y < 99 && parseInt(document.querySelector(".legend.out b").textContent) > 0`)
	themes := []string{"light"}
	if *screenshots != "" {
		themes = append(themes, "dark")
		time.Sleep(45 * time.Second) // for the plots to fill
	}
	for _, theme := range themes {
		b.click("button", "Theme")
		for _, page := range []string{"Overview", "Topics", "Consumers", "Connections", "Subscriptions", "Scheduled", "Bridges", "Queues"} {
			b.click("nav a", page).sees("h1", page).sees(".card", "").lacks(".empty", "Loading").lacks("[role=alert]", "").save(page + "-" + theme)
		}
		b.click("td a", "emails").sees(".preview", "order").save("Queue-" + theme)
		b.click("td button", "View").sees("dialog", "region").save("Message-"+theme).click("dialog button", "Close").lacks("dialog", "")
		b.click("button", "Send a message").sees("dialog", "Body").save("Send-"+theme).click("dialog button", "Cancel").lacks("dialog", "")
	}
}

// trade sends in waves, and discards what the worker gets, until the test ends.
func trade(t *testing.T, shop, worker *probe.Client) {
	shares := map[string]float64{"/queue/orders": 12, "/queue/payments": 9, "/queue/shipping": 5, "/queue/search.index": 3, "/queue/emails": 2, "/topic/stock.changes": 1}
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for step := 0.0; t.Context().Err() == nil; step++ {
			sent := 0
			for name, share := range shares {
				for range int(share * (1.6 + 0.5*math.Sin(step/30) + 0.2*math.Sin(step/11))) {
					sent++
					_ = shop.Post("SEND", fmt.Sprintf(`{"order": %.0f, "total": 129.90}`, 80500+step), "destination", name, "region", "eu")
				}
			}
			for range sent {
				if err := shop.Answer(testenv.Patience); err != nil {
					t.Error(err)
					return
				}
			}
			for until := time.Now().Add(150 * time.Millisecond); time.Now().Before(until); {
				worker.Poll(time.Until(until))
			}
		}
	}()
}

func (b *tab) save(name string) *tab {
	if *screenshots != "" {
		await[bool](b, "!document.activeElement.blur()")
		b.do(chromedp.MouseEvent("mouseMoved", 0, 0), chromedp.Sleep(1500*time.Millisecond))
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
	return b
}
