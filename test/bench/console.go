package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/chromedp/chromedp"

	"baton/failover/drill/perf"
	"baton/internal/testenv/browser"
)

// watched is what Prometheus and the console's overview ask for, once a second.
var watched = []string{"/metrics", "/api/status", "/api/destinations?sort=size&limit=8"}

// console measures what it costs Baton to be watched, and how quickly its pages answer. Its rows are named "console".
func (b *bench) console(ctx context.Context) {
	if !b.Rows.MatchString("console") || ctx.Err() != nil {
		return
	}
	log.Print("measuring console")
	d, err := b.deploy(ctx, baton, single)
	defer d.close()
	if err == nil {
		err = d.watchAtEachSize(ctx)
	}
	if err != nil {
		b.fail(baton, "console", err)
	}
}

func (d *deployment) watchAtEachSize(ctx context.Context) error {
	tab, stop, err := browser.Start()
	if err != nil {
		return err
	}
	defer stop()
	t := newTable("Scraping every second with the console open: durable messages a second, 128 producers",
		"", "Unwatched", "Browser elsewhere", "Cost", "Target", "Chromium on the same cores", "Cost", "Broker CPU for watching, % of a core")
	if err := d.watchCost(ctx, tab, t, "One queue"); err != nil {
		return err
	}
	queues, backlog := int(10_000*d.Scale), int(2_000_000*d.Scale)
	spread := with(durable(1, 0, 128, 256), func(o *perf.Options) {
		o.Messages, o.Mix.Sends = int64(queues), each(queues, "destination", "/queue/idle.#")
	})
	if _, err := d.load(ctx, spread, "idle", 0); err != nil {
		return err
	}
	if err := d.watchCost(ctx, tab, t, number(float64(queues))+" queues"); err != nil {
		return err
	}
	if _, err := d.store(ctx, "deep", backlog); err != nil {
		return err
	}
	t = newTable(fmt.Sprintf("Answers with %s queues, and %s messages in one", number(float64(queues)), number(float64(backlog))), "", "ms")
	for _, path := range append(watched, "/api/destinations?filter=idle.9&limit=50", "/api/messages?destination=bench.deep&limit=50") {
		var times samples
		for range d.Repeats {
			began := time.Now()
			if err := d.fetch(path); err != nil {
				return err
			}
			times = append(times, time.Since(began).Seconds()*1000)
		}
		t.row("`"+path+"`", times.String())
	}
	return nil
}

// watchCost lets the three ways take turns, so that a drift in the machine's speed touches all alike.
func (d *deployment) watchCost(ctx, tab context.Context, t *table, label string) error {
	var unwatched, remote, local samples
	load := func(into *samples) func() error {
		return func() error {
			result, err := d.load(ctx, durable(128, 4, 128, 1), "watched", d.WarmUp/4)
			*into = append(*into, result.Throughput)
			return err
		}
	}
	for range d.Repeats {
		err := errors.Join(load(&unwatched)(), d.whileFetching(watched, load(&remote)),
			chromedp.Do(tab, chromedp.Navigate("http://"+d.master.admin.Address()), chromedp.WaitVisible(chromedp.CSS(".plot .line"))),
			d.whileFetching(watched[:1], load(&local)), chromedp.Do(tab, chromedp.Navigate("about:blank")))
		if err != nil {
			return err
		}
	}
	// With no load, the broker's own share shows free of the noise in a throughput.
	const rounds = 20
	before := d.processorTime()
	for range rounds {
		if err := d.fetch(watched...); err != nil {
			return err
		}
	}
	share := 100 * (d.processorTime() - before).Seconds() / rounds
	cost := func(s samples) float64 { return 100 * (1 - s.median()/unwatched.median()) }
	t.row(label, unwatched.String(), remote.String(), number(cost(remote))+"%", target{5, true, "%"}.judge(cost(remote)),
		local.String(), number(cost(local))+"%", number(share))
	return nil
}

// whileFetching asks for the paths once a second, for as long as the work takes.
func (d *deployment) whileFetching(paths []string, work func() error) (err error) {
	ended := make(chan error, 1)
	go func() { ended <- work() }()
	for ticks := time.Tick(time.Second); ; {
		select {
		case outcome := <-ended:
			return errors.Join(err, outcome)
		case <-ticks:
			err = errors.Join(err, d.fetch(paths...))
		}
	}
}

func (d *deployment) fetch(paths ...string) error {
	for _, path := range paths {
		response, err := http.Get("http://" + d.master.admin.Address() + path)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, response.Body)
		if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return errors.Join(fmt.Errorf("%s answers %s", path, response.Status), err)
		}
	}
	return nil
}
