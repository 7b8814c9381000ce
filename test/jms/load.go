package jms

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"baton/internal/peer"
)

// Load is a workload on one queue, with a connection for each producer and each consumer.
type Load struct {
	// Address is the broker's OpenWire host:port.
	Address              string
	Producers, Consumers int
	// Size is that of a body, at least 8 bytes.
	Size int
	// Transaction is how many messages producers and consumers commit at once; 0 is no transactions.
	Transaction     int
	Persistent      bool
	WarmUp, Measure time.Duration
}

// LoadResult is what the Java client measured.
type LoadResult struct {
	// PerSecond counts messages consumed.
	PerSecond float64
	// P99 is from send to delivery.
	P99 time.Duration
	// ClientCPU is the number of cores that the client kept busy, which shows when it is the limit.
	ClientCPU float64
}

// Run drives the load with Debian's ActiveMQ client. It leaves what was not consumed on the broker.
func (l Load) Run(ctx context.Context) (result LoadResult, err error) {
	dir, err := os.MkdirTemp("", "baton-load")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(dir)
	classpath, err := peer.DebianActiveMQ()
	if err != nil {
		return result, err
	}
	if classpath, err = compile(ctx, dir, classpath, "Load"); err != nil {
		return result, err
	}
	args := fmt.Sprintln("tcp://"+l.Address, l.Producers, l.Consumers, l.Size, l.Transaction, l.Persistent,
		l.WarmUp.Milliseconds(), l.Measure.Milliseconds())
	output, err := run(ctx, "java", []string{"-Xms512m", "-Xmx1g", "-XX:+UseParallelGC", "-cp", classpath, "Load"}, strings.Fields(args))
	if err != nil {
		return result, err
	}
	_, err = fmt.Sscan(output, &result.PerSecond, &result.P99, &result.ClientCPU)
	return result, err
}
