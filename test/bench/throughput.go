package main

import (
	"context"
	"log"
	"slices"
	"strings"
	"time"

	"baton/failover/drill/perf"
)

// row is one workload. Its name is what --rows matches.
type row struct {
	name, label string
	setup       setup
	goal        target
	measure     measurement
}

// measurement returns a row's figure, and the broker's microseconds of processor time for each message.
type measurement func(ctx context.Context, d *deployment, name string, warmUp time.Duration) (figure, processor float64, err error)

// rows is in order of setup, so that a broker stays warm from one to the next.
var rows = []row{
	{"durable-128", "Durable, 128 producers waiting for each receipt, 4 consumers", single, atLeast(4), stompRate(durable(128, 4, 128, 1))},
	{"durable-1", "Durable, 1 producer waiting for each receipt, 1 consumer", single, atLeast(2), stompRate(durable(1, 1, 128, 1))},
	{"durable-1k", "Durable, 1 KiB, 32 producers, 4 consumers", single, atLeast(3), stompRate(durable(32, 4, 1<<10, 1))},
	{"pipelined", "Durable, 4 producers with 256 receipts outstanding each, 4 consumers", single, atLeast(30), stompRate(durable(4, 4, 128, 256))},
	{"latency", "Durable, 2,000 a second: 99th percentile from send to delivery, in ms", single, atMost(0.5), latency(128)},
	{"transient", "Not persistent, no receipts, 2 producers, 2 consumers", single, atLeast(8), stompRate(transient("/queue/", 2, 2))},
	{"topic", "Topic, not persistent, 1 producer, 10 subscribers (deliveries)", single, atLeast(10), stompRate(transient("/topic/", 1, 10))},
	{"drain", "Draining a stored backlog, 1 consumer", single, atLeast(20), stompRate(backlog())},
	{"durable-64k", "Durable, 64 KiB, 8 producers, 2 consumers", single, atLeast(3), stompRate(durable(8, 2, 64<<10, 1))},
	{"postgres", "PostgreSQL store, durable, 128 producers, 4 consumers", postgres, atLeast(10), stompRate(durable(128, 4, 128, 1))},
	{"replicated", "Three replicated nodes, durable, 128 producers, against one ActiveMQ", replicated, atLeast(2), stompRate(durable(128, 4, 128, 1))},
}

func durable(producers, consumers, size, outstanding int) perf.Options {
	return perf.Options{Destination: "/queue/", Producers: producers, Consumers: consumers, Size: size, Persistent: true,
		Outstanding: outstanding, Ack: "client-individual", Prefetch: 1000, Timeout: time.Minute}
}

func transient(kind string, producers, consumers int) perf.Options {
	o := durable(producers, consumers, 128, 0)
	o.Destination, o.Persistent, o.Ack = kind, false, "auto"
	return o
}

// backlog stores in transactions, which is the quickest way for every broker.
func backlog() perf.Options {
	o := durable(4, 1, 128, 4)
	o.Backlog, o.Messages, o.Transaction = true, 50_000, 100
	return o
}

// load runs a STOMP workload on a destination with that name, and insists that all of it arrives.
func (d *deployment) load(ctx context.Context, o perf.Options, name string, warmUp time.Duration) (*perf.Result, error) {
	if o.Destination += "bench." + name; o.Outstanding == 0 && d.broker.needsReceipts {
		o.Outstanding = 1024
	}
	o.Broker, o.BrokerCPU, o.WarmUp, o.Duration = d.stomp(), d.processorTime, warmUp, d.Duration
	result, err := perf.Run(ctx, o)
	if err != nil {
		return &perf.Result{}, err
	}
	return result, result.Err()
}

func stompRate(o perf.Options) measurement {
	return func(ctx context.Context, d *deployment, name string, warmUp time.Duration) (float64, float64, error) {
		result, err := d.load(ctx, o, name, warmUp)
		measured := run{perSecond: result.Throughput, clientCPU: result.ClientCPU, brokerCPU: result.BrokerCPU}
		if o.Persistent && !o.Backlog && o.Mix.Copies == 0 && o.Destination == "/queue/" && (d.setup == single || d.setup == wide) {
			measured.window, measured.size = o.Producers*o.Outstanding, o.Size
		}
		if err == nil {
			d.noteRun(name, measured)
		}
		return result.Throughput, result.BrokerCPU, err
	}
}

func latency(size int) measurement {
	return func(ctx context.Context, d *deployment, name string, warmUp time.Duration) (float64, float64, error) {
		result, err := d.load(ctx, with(durable(8, 2, size, 1), func(o *perf.Options) { o.Rate = 2000 }), name, warmUp)
		if result.Delivery == nil {
			return missing, missing, err
		}
		return result.Delivery.P99.Seconds() * 1000, result.BrokerCPU, err
	}
}

func (b *bench) throughput(ctx context.Context, chosen []row) {
	t := b.comparison("Throughput, in messages consumed a second", "To the best durable peer", "Broker CPU, µs a message")
	for how := range setup(len(configs)) {
		together := slices.DeleteFunc(slices.Clone(chosen), func(r row) bool { return r.setup != how })
		if len(together) > 0 && ctx.Err() == nil {
			b.measureSetup(ctx, t, how, together)
		}
	}
}

func (b *bench) measureSetup(ctx context.Context, t *table, how setup, chosen []row) {
	deployments := make([]*deployment, len(b.brokers))
	for i, who := range b.brokers {
		offered, ok := who.setups[how]
		if !ok {
			continue
		}
		d, err := b.deploy(ctx, who, offered)
		defer d.close()
		if err == nil {
			// A JVM needs many seconds to compile its way to full speed.
			warmUp, length := stompRate(durable(32, 4, 128, 1)), b.WarmUp
			if how == openWire {
				warmUp = chosen[0].measure
			} else if who.name != baton.name {
				length *= 5
			}
			_, _, err = warmUp(ctx, d, "warm-up", length)
		}
		if err != nil {
			b.fail(who, configs[offered], err)
		} else {
			deployments[i] = d
		}
	}
	for _, r := range chosen {
		if ctx.Err() == nil {
			b.measureRow(ctx, t, r, deployments)
		}
	}
}

// measureRow lets the brokers take turns, so that a drift in the machine's speed touches all alike.
func (b *bench) measureRow(ctx context.Context, t *table, r row, deployments []*deployment) {
	log.Print("measuring ", r.name)
	figures, processor := make([]samples, len(deployments)), make([]samples, len(deployments))
	for repeat, warmUp := 0, b.WarmUp; repeat < b.Repeats; repeat, warmUp = repeat+1, b.WarmUp/4 {
		for i, d := range deployments {
			if d == nil || len(figures[i]) < repeat {
				continue
			}
			if figure, used, err := r.measure(ctx, d, r.name, warmUp); err != nil {
				b.fail(d.broker, r.name, err)
				figures[i], processor[i] = nil, nil
			} else {
				figures[i], processor[i] = append(figures[i], figure), append(processor[i], used)
			}
		}
	}
	var costs []string
	for _, used := range processor {
		costs = append(costs, number(used.median()))
	}
	best := b.bestPeer(r, figures)
	if best.Peer != "" {
		b.bars = append(b.bars, best)
	}
	t.compare(r.label, figures, r.goal, number(best.Lead()), strings.Join(costs, " / "))
}
