package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"baton/failover/drill/perf"
)

// width times each feature. Where it has a size, it is timed again at ten times that size.
var width = slices.Concat(
	[]row{
		feature("body-0", "Empty bodies, 32 producers", wide, stompRate(durable(32, 4, 0, 16))),
		feature("body-500k", "Bodies of 500 kB, 4 producers", wide, stompRate(large(4, 500_000))),
		feature("body-5m", "Bodies of 5 MB, 2 producers", wide, stompRate(large(2, 5_000_000))),
		feature("body-50m", "Bodies of 50 MB, 1 producer", wide, stompRate(large(1, 50_000_000))),
		feature("prefetch-1", "Prefetch 1, 16 consumers", wide, stompRate(with(durable(16, 16, 128, 1), func(o *perf.Options) { o.Prefetch = 1 }))),
	},
	openWireWidth,
	sized("headers", "%s headers", wide, manyHeaders, 5, 50),
	sized("consumers", "%s consumers on one queue", wide, func(n int) measurement { return stompRate(durable(32, n, 128, 16)) }, 100, 1000),
	sized("requests", "Request and reply on temporary queues, %s requesters", wide, requestReply, 4, 40),
	sized("selectors", "%s topic subscribers with a selector each", wide, selectorSubscribers, 100, 1000),
	sized("wildcards", "%s topic subscribers with a wildcard each", wide, wildcardSubscribers, 100, 1000),
	sized("virtual", "Virtual topic with %s queues (deliveries)", wide, virtualTopic, 10, 100),
	sized("durables", "%s durable subscribers, half of them offline (deliveries)", wide, durableSubscribers, 10, 100),
	sized("queues", "%s queues", wide, manyQueues, 1000, 10_000),
	backlogs("backlog-selectors", "Draining %s messages through 10 selectors", deep, selectedBacklog),
	backlogs("priorities", "Draining %s messages of 10 priorities", deep, prioritizedBacklog),
	backlogs("groups", "Draining %s messages of 1,000 groups, 4 consumers", deep, groupedBacklog),
	backlogs("browse", "Browsing %s messages", deep, browse),
	backlogs("expiry", "Expiring %s messages into the dead letter queue", deep, expiry),
	backlogs("scheduled", "Scheduling and delivering %s messages", deep, scheduled),
	backlogs("purge", "Purging %s messages", managed, purge),
	backlogs("move", "Moving %s messages", managed, move),
	[]row{
		feature("tls", "TLS, 32 producers", secure, stompRate(durable(32, 4, 128, 16))),
		feature("websocket", "WebSocket, 32 producers, against ActiveMQ over TCP", webSocket, stompRate(durable(32, 4, 128, 16))),
		feature("periodic-128", "Periodic sync, 128 producers", periodic, stompRate(durable(128, 4, 128, 1))),
		feature("periodic-1", "Periodic sync, 1 producer", periodic, stompRate(durable(1, 1, 128, 1))),
		feature("slow-disk", "A sync of 5 ms, 128 producers", slowDisk, stompRate(durable(128, 4, 128, 1))),
		{name: "compaction", label: "99th percentile during clean-up and compaction, in ms", setup: compacting, goal: atMost(0.5), measure: latencyInCleanUp},
		feature("far-postgres", "PostgreSQL 2 ms away, 128 producers", farPostgres, stompRate(durable(128, 4, 128, 1))),
		feature("far-slaves", "Two slaves 2 ms away, 128 producers, against one ActiveMQ", farSlaves, stompRate(durable(128, 4, 128, 1))),
		feature("catch-up", "128 producers while a new slave copies 200 MB, against one ActiveMQ", replicated, catchUp),
	},
)

func feature(name, label string, how setup, measure measurement) row {
	return row{name: name, label: label, setup: how, goal: atLeast(2), measure: measure}
}

func sized(name, label string, how setup, measure func(int) measurement, sizes ...int) (rows []row) {
	for _, n := range sizes {
		rows = append(rows, feature(name+"-"+strconv.Itoa(n), fmt.Sprintf(label, humanize.Comma(int64(n))), how, measure(n)))
	}
	return rows
}

// peerBacklog is the largest backlog that a peer is given; it would need minutes to store a larger one.
const peerBacklog = 20_000

func backlogs(name, label string, how setup, measure func(int) measurement) []row {
	rows := sized(name, label, how, measure, peerBacklog, 100_000, 1_000_000)
	for i := range rows[1:] {
		r := &rows[1+i]
		r.goal, r.measure = target{}, batonAlone(r.measure)
	}
	return rows
}

func batonAlone(measure measurement) measurement {
	return func(ctx context.Context, d *deployment, name string, warmUp time.Duration) (float64, float64, error) {
		if d.broker.name != baton.name {
			return missing, missing, nil
		}
		return measure(ctx, d, name, warmUp)
	}
}

func with(o perf.Options, change func(*perf.Options)) perf.Options {
	change(&o)
	return o
}

// each makes n header lists from a template, in which # stands for the list's number.
func each(n int, template ...string) (lists [][]string) {
	for i := range n {
		list := slices.Clone(template)
		for j := range list {
			list[j] = strings.ReplaceAll(list[j], "#", strconv.Itoa(i))
		}
		lists = append(lists, list)
	}
	return lists
}

func large(producers, size int) perf.Options {
	return with(durable(producers, 1, size, 1), func(o *perf.Options) { o.Prefetch, o.Messages = 4, int64(500_000_000/size) })
}

func mixed(o perf.Options, mix perf.Mix) measurement {
	mix.AnyOrder = o.Mix.AnyOrder
	o.Mix = mix
	return stompRate(o)
}

func manyHeaders(n int) measurement {
	return mixed(durable(32, 4, 128, 16), perf.Mix{Sends: [][]string{slices.Concat(each(n, "header-#", "a value of header #")...)}})
}

func manyQueues(n int) measurement {
	queues := each(n, "destination", fmt.Sprintf("/queue/bench.many%d.#", n))
	return mixed(with(durable(32, 4, 128, 16), unordered), perf.Mix{Sends: queues, Subscriptions: queues})
}

// unordered is for a workload in which a consumer may rightly get one producer's messages out of order.
func unordered(o *perf.Options) { o.Mix.AnyOrder = true }

func selectorSubscribers(n int) measurement {
	return mixed(with(transient("/topic/", 2, 10), windowed), perf.Mix{Copies: 1, Sends: each(n, "shop", "s#"), Subscriptions: each(n, "selector", "shop = 's#'")})
}

func wildcardSubscribers(n int) measurement {
	prefix := fmt.Sprintf("/topic/bench.shops%d.#.", n)
	return mixed(with(transient("/topic/", 2, 10), windowed), perf.Mix{
		Copies: 1, Sends: each(n, "destination", prefix+"orders"), Subscriptions: each(n, "destination", prefix+">"),
	})
}

// windowed keeps a slow broker's sockets from holding many seconds of work.
func windowed(o *perf.Options) { o.Outstanding, o.Mix.AnyOrder = 1024, true }

func virtualTopic(n int) measurement {
	topic := fmt.Sprintf("VirtualTopic.bench%d", n)
	return mixed(durable(8, n, 128, 4), perf.Mix{
		Copies: n, Sends: each(1, "destination", "/topic/"+topic), Subscriptions: each(n, "destination", "/queue/Consumer.g#."+topic),
	})
}

func durableSubscribers(n int) measurement {
	online := with(durable(8, n/2, 128, 4), func(o *perf.Options) { o.Destination = "/topic/" })
	return func(ctx context.Context, d *deployment, name string, warmUp time.Duration) (float64, float64, error) {
		o := online
		o.Mix = perf.Mix{Subscriptions: each(n/2, "activemq.subscriptionName", "bench")}
		name = d.fresh(name)
		o.Mix.ClientID, o.Messages = name+"-offline-", 8
		if _, err := d.load(ctx, o, name, 0); err != nil {
			return 0, 0, err
		}
		o.Mix.ClientID, o.Messages = name+"-online-", 0
		return stompRate(o)(ctx, d, name, warmUp)
	}
}

// fresh returns a name that no earlier measurement has used.
func (d *deployment) fresh(name string) string {
	d.names++
	return name + "." + strconv.Itoa(d.names)
}

// latencyInCleanUp leaves a trickle of messages unconsumed, so that every journal file needs compacting.
func latencyInCleanUp(ctx context.Context, d *deployment, name string, warmUp time.Duration) (float64, float64, error) {
	trickled := make(chan error)
	go func() {
		_, err := d.load(ctx, with(durable(1, 0, 1024, 1), func(o *perf.Options) { o.Rate = 20 }), name+".kept", warmUp)
		trickled <- err
	}()
	figure, processor, err := latency(1024)(ctx, d, name, warmUp)
	return figure, processor, errors.Join(err, <-trickled)
}
