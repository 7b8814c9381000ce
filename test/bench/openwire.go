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

// openWireWidth times the features that need the Java client.
var openWireWidth = []row{
	javaFeature("xa-1", "OpenWire, XA in two phases, 1 message each, 16 producers, 16 consumers", jms.Load{Producers: 16, Consumers: 16, Transaction: 1, XA: true}),
	javaFeature("xa-10", "OpenWire, XA in two phases, 10 messages each, 16 producers, 16 consumers", jms.Load{Producers: 16, Consumers: 16, Transaction: 10, XA: true}),
	javaFeature("prefetch-0", "OpenWire, prefetch 0, 32 producers, 16 consumers", jms.Load{Producers: 32, Consumers: 16, URLOptions: "?jms.prefetchPolicy.all=0", Receive: true}),
	javaFeature("prefetch-1", "OpenWire, prefetch 1, 32 producers, 16 consumers", jms.Load{Producers: 32, Consumers: 16, URLOptions: "?jms.prefetchPolicy.all=1"}),
	javaFeature("from-stomp", "STOMP to OpenWire, 32 producers, 4 consumers", jms.Load{Producers: 32, Consumers: 4, FromSTOMP: true}),
	javaFeature("to-stomp", "OpenWire to STOMP, 32 producers, 4 consumers", jms.Load{Producers: 32, Consumers: 4, ToSTOMP: true}),
}

func javaFeature(name, label string, load jms.Load) row {
	load.Persistent = true
	return feature("openwire-"+name, label, openWire, javaRate(load))
}

// javaRate warms up at length each time, because each measurement starts a new Java client, whose
// compiler would otherwise count as the cost of its messages.
func javaRate(load jms.Load) measurement {
	return func(ctx context.Context, d *deployment, name string, _ time.Duration) (float64, float64, error) {
		load.OpenWire, load.STOMP, load.BrokerPID = d.master.openWire.Address(), d.master.stomp.Address(), d.master.PID()
		load.Size, load.WarmUp, load.Measure = 128, 3*d.WarmUp, d.Duration
		result, err := load.Run(ctx)
		if err == nil {
			measured := run{perSecond: result.PerSecond, clientCPU: result.ClientCPU, brokerCPU: result.BrokerCPU, size: load.Size}
			if load.Persistent {
				measured.window = load.Producers * max(load.Transaction, 1)
			}
			d.noteRun(name, measured)
		}
		return result.PerSecond, result.BrokerCPU, err
	}
}
