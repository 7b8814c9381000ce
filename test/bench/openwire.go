package main

import (
	"context"
	"time"

	"baton/test/jms"
)

var openWireRows = []row{
	{"openwire-128", "OpenWire, persistent, 128 producers, 4 consumers", openWire, atLeast(2.5), javaRate(jms.Load{Producers: 128, Consumers: 4, Persistent: true})},
	{"openwire-transactions", "OpenWire, transactions of 100, 4 producers, 4 consumers", openWire, atLeast(4), javaRate(jms.Load{Producers: 4, Consumers: 4, Persistent: true, Transaction: 100})},
	{"openwire-transient", "OpenWire, non-persistent, 2 producers, 2 consumers", openWire, atLeast(2), javaRate(jms.Load{Producers: 2, Consumers: 2})},
}

// javaRate warms up at length each time, because each measurement starts a new Java client, whose
// compiler would otherwise count as the cost of its messages.
func javaRate(load jms.Load) measurement {
	return func(ctx context.Context, d *deployment, name string, _ time.Duration) (float64, float64, error) {
		load.Address, load.BrokerPID = d.master.openWire.Address(), d.master.PID()
		load.Size, load.WarmUp, load.Measure = 128, 3*d.WarmUp, d.Duration
		result, err := load.Run(ctx)
		if err == nil {
			d.noteRun(name, run{perSecond: result.PerSecond, clientCPU: result.ClientCPU, brokerCPU: result.BrokerCPU})
		}
		return result.PerSecond, result.BrokerCPU, err
	}
}
