package jms

import (
	"context"
	"fmt"
	"strings"
	"time"

	"baton/internal/peer"
)

// Load is a workload on one queue, with a connection for each producer and each consumer.
type Load struct {
	// Address is the broker's OpenWire host:port.
	Address string
	// BrokerPID is the process whose processor time is measured.
	BrokerPID            int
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
	// ClientCPU and BrokerCPU are microseconds of processor time for each message consumed.
	ClientCPU, BrokerCPU float64
}

// Run drives the load with Debian's ActiveMQ client. It deletes its queue afterwards.
func (l Load) Run(ctx context.Context) (result LoadResult, err error) {
	classpath, err := peer.DebianActiveMQ()
	if err != nil {
		return result, err
	}
	if classpath, err = compile(ctx, classpath, "Load"); err != nil {
		return result, err
	}
	args := fmt.Sprintln("tcp://"+l.Address, l.Producers, l.Consumers, l.Size, l.Transaction, l.Persistent,
		l.WarmUp.Milliseconds(), l.Measure.Milliseconds(), l.BrokerPID)
	output, err := run(ctx, "java", []string{"-Xms512m", "-Xmx1g", "-XX:+UseParallelGC", "-cp", classpath, "Load"}, strings.Fields(args))
	if err != nil {
		return result, err
	}
	_, err = fmt.Sscan(output, &result.PerSecond, &result.P99, &result.ClientCPU, &result.BrokerCPU)
	return result, err
}
