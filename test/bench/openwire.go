package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"baton/test/jms"
)

var openWireRows = []row{
	{"openwire-128", "OpenWire, persistent, 128 producers, 4 consumers", openWire, atLeast(2.5), javaRate(jms.Load{Producers: 128, Consumers: 4, Persistent: true})},
	{"openwire-transactions", "OpenWire, transactions of 100, 4 producers, 4 consumers", openWire, atLeast(4), javaRate(jms.Load{Producers: 4, Consumers: 4, Persistent: true, Transaction: 100})},
	{"openwire-transient", "OpenWire, non-persistent, 2 producers, 2 consumers", openWire, atLeast(2), javaRate(jms.Load{Producers: 2, Consumers: 2})},
}

// javaRun is one measurement of a row.
type javaRun struct {
	row string
	jms.LoadResult
}

// javaRate warms up at length each time, because each measurement starts a new Java client, whose
// compiler would otherwise count as the cost of its messages.
func javaRate(load jms.Load) measurement {
	return func(ctx context.Context, d *deployment, name string, _ time.Duration) (float64, float64, error) {
		load.Address, load.BrokerPID = d.master.openWire.Address(), d.master.PID()
		load.Size, load.WarmUp, load.Measure = 128, 3*d.WarmUp, d.Duration
		result, err := load.Run(ctx)
		if err == nil && d.broker.name == baton.name {
			d.javaRuns = append(d.javaRuns, javaRun{name, result})
		}
		return result.PerSecond, result.BrokerCPU, err
	}
}

// clientCaps shows the rate that the Java client would reach, at the processor time that it takes for a
// message, with all cores to itself: against a broker that costs nothing and never makes it wait.
func (b *bench) clientCaps() {
	t := newTable("The cap that the Java client sets", "", "Client CPU, µs a message", "Baton CPU, µs a message", "Cap", "Baton", "Of the cap")
	for _, r := range openWireRows {
		var client, broker, caps, rates, shares samples
		for _, run := range b.javaRuns {
			if run.row == r.name {
				limit := float64(runtime.NumCPU()) * 1e6 / run.ClientCPU
				client, broker = append(client, run.ClientCPU), append(broker, run.BrokerCPU)
				caps, rates, shares = append(caps, limit), append(rates, run.PerSecond), append(shares, run.PerSecond/limit)
			}
		}
		if len(rates) > 0 {
			t.row(r.label, client.String(), broker.String(), caps.String(), rates.String(), fmt.Sprintf("%.0f%%", 100*shares.median()))
		}
	}
}
