package jms

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"baton/internal/peer"
)

// Load is a workload on one queue, with a connection for each producer and each consumer.
type Load struct {
	// OpenWire and STOMP are the broker's host:port for each.
	OpenWire, STOMP string
	// URLOptions follow the Java client's address, as in "?jms.prefetchPolicy.all=1".
	URLOptions string
	// BrokerPID is the process whose processor time is measured.
	BrokerPID            int
	Producers, Consumers int
	// Size is that of a body, at least 8 bytes.
	Size int
	// Transaction is how many messages producers and consumers commit at once; 0 is no transactions.
	Transaction int
	// XA prepares each transaction before it commits.
	XA, Persistent bool
	// Receive makes consumers call receive instead of listening.
	Receive bool
	// FromSTOMP makes the producers speak STOMP, and ToSTOMP the consumers.
	FromSTOMP, ToSTOMP bool
	WarmUp, Measure    time.Duration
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
	if classpath, err = compile(ctx, classpath, "Load", "StompClient"); err != nil {
		return result, err
	}
	args := []string{"-Xms512m", "-Xmx1g", "-XX:+UseParallelGC", "-cp", classpath}
	for field, value := range reflect.ValueOf(l).Fields() {
		if value.CanInt() {
			value = reflect.ValueOf(value.Int()) // a duration in nanoseconds
		}
		args = append(args, fmt.Sprintf("-D%s=%v", field.Name, value))
	}
	output, err := run(ctx, "java", args, []string{"Load"})
	if err != nil {
		return result, err
	}
	_, err = fmt.Sscan(output, &result.PerSecond, &result.P99, &result.ClientCPU, &result.BrokerCPU)
	return result, err
}
