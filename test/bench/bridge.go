package main

import (
	"context"
	"path/filepath"
	"strconv"
	"time"

	"baton/internal/peer"
)

var bridgeRows = []row{
	{"bridge", "Across a bridge between two brokers, durable, 128 producers, 4 consumers", bridged, atLeast(5), acrossBridge},
}

// acrossBridge sends to the deployment's broker, and consumes at a second one of the same kind.
func acrossBridge(ctx context.Context, d *deployment, name string, warmUp time.Duration) (float64, float64, error) {
	if len(d.nodes) == 1 {
		if err := d.addSpoke(ctx); err != nil {
			return missing, missing, err
		}
		warmUp *= 4 // the second JVM is cold
	}
	o := durable(128, 4, 128, 1)
	o.ConsumerAddress = d.nodes[1].stomp.Address()
	return stompRate(o)(ctx, d, name, warmUp)
}

func (d *deployment) addSpoke(ctx context.Context) error {
	if err := d.addNode(filepath.Join(d.Configs, "network.xml"), []string{"-Dremote.port=" + strconv.Itoa(d.master.openWire.Number)}); err != nil {
		return err
	}
	spoke := d.nodes[1]
	if _, err := d.launch(spoke); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	return spoke.Await(ctx, func() bool { return peer.Listening(spoke.stomp.Address()) })
}
