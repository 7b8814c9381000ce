// Package perf loads a STOMP broker, measures throughput and latency, and checks that each message
// arrived once and in order.
package perf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

// maxOutstanding keeps the receipts that a producer has yet to read within a socket's buffer.
const maxOutstanding = 4096

// Options describe a workload. The tags make them the flags of `baton perf`.
type Options struct {
	Broker session.Broker `kong:"-" json:"-"`
	// ConsumerAddress, if set, is where the consumers connect, such as the far end of a bridge.
	ConsumerAddress string `kong:"-" json:"-"`
	// BrokerCPU, if set, tells how much processor time the broker has used so far.
	BrokerCPU func() time.Duration `kong:"-" json:"-"`
	Mix       Mix                  `kong:"-" json:"-"`

	Destination string        `json:"destination" default:"/queue/baton.perf" help:"Where to send. Under /topic/, every consumer gets every message."`
	Producers   int           `json:"producers" default:"8" help:"Sending connections. With 0, consume what an earlier run stored."`
	Consumers   int           `json:"consumers" default:"2" help:"Receiving connections. With 0, the messages stay stored."`
	Size        int           `json:"size" default:"128" help:"Bytes in each body."`
	Persistent  bool          `json:"persistent" default:"true" negatable:"" help:"Send persistent messages."`
	Outstanding int           `json:"outstanding" default:"1" help:"Receipts that each producer may be waiting for. With 0, ask for none."`
	Transaction int           `json:"transaction" help:"Send in transactions of this many messages, with a receipt for each commit." placeholder:"N"`
	Ack         string        `json:"ack" default:"client-individual" enum:"client-individual,client,auto" help:"Acknowledgement mode: ${enum}."`
	Prefetch    int           `json:"prefetch" default:"1000" help:"Unacknowledged messages that each consumer may hold."`
	Rate        int           `json:"rate" help:"Messages a second from all producers together, instead of as many as possible." placeholder:"N"`
	Messages    int64         `json:"messages" help:"Time this many messages from first to last, instead of a duration." placeholder:"N"`
	Backlog     bool          `json:"backlog" help:"Store all the --messages first, then time draining them."`
	WarmUp      time.Duration `json:"warm_up_ns" default:"2s" help:"Load before measuring."`
	Duration    time.Duration `json:"duration_ns" default:"10s" help:"How long to measure."`
	Timeout     time.Duration `json:"-" default:"30s" help:"Give up on a broker that makes no progress for this long."`
}

// Mix varies a workload beyond one destination. Each header list is pairs of name and value, and
// overrides the usual headers.
type Mix struct {
	// Sends are the headers that each producer gives its messages, in turn.
	Sends [][]string
	// Subscriptions are dealt to the consumers in turn. With none, each subscribes to the Destination.
	Subscriptions [][]string
	// ClientID, followed by its number, is what each consumer logs in as.
	ClientID string
	// Copies is how many consumers get each message, unless that follows from the Destination.
	Copies int
	// AnyOrder is for a workload in which one producer's messages may rightly arrive out of order.
	AnyOrder bool
}

func (o *Options) isTopic() bool { return strings.HasPrefix(o.Destination, "/topic/") }

// copies is how many times each message should be delivered.
func (o *Options) copies() int64 {
	if o.Mix.Copies > 0 {
		return int64(o.Mix.Copies)
	}
	if o.isTopic() {
		return int64(o.Consumers)
	}
	return int64(min(o.Consumers, 1))
}

// merge returns the headers of first, and those of second that first does not name.
func merge(first []string, second ...string) []string {
	merged := slices.Clone(first)
next:
	for header := range slices.Chunk(second, 2) {
		for given := range slices.Chunk(first, 2) {
			if given[0] == header[0] {
				continue next
			}
		}
		merged = append(merged, header...)
	}
	return merged
}

func (o *Options) check() error {
	switch {
	case min(o.Producers, o.Consumers, o.Transaction, o.Rate, o.Outstanding) < 0 || o.Messages < 0 || o.WarmUp < 0:
		return errors.New("counts and times cannot be negative")
	case o.Producers+o.Consumers == 0:
		return errors.New("there must be a producer or a consumer")
	case o.Size < 0 || o.Size > stomp.DefaultMaxBody:
		return fmt.Errorf("--size must be from 0 to %d", stomp.DefaultMaxBody)
	case o.Outstanding > maxOutstanding:
		return fmt.Errorf("--outstanding can be at most %d; 0 sends with no receipts at all", maxOutstanding)
	case o.Prefetch < 1 || o.Timeout <= 0 || o.Messages == 0 && o.Duration <= 0:
		return errors.New("--prefetch, --duration and --timeout must be above 0")
	case o.Backlog && (o.Messages == 0 || o.isTopic() || o.Producers == 0 || o.Consumers == 0):
		return errors.New("--backlog needs --messages, a queue, producers and consumers")
	}
	return nil
}
