package perf

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

type consumer struct {
	*run
	*session.Session
	number int
	// progress publishes received, and lastAt when it last rose, once for each read.
	progress, lastAt atomic.Int64
	subscribed       chan struct{}

	received, reordered, leftover int64
	seen                          []sequences // by producer
	latency                       histogram
	// unacknowledged is the id for the next cumulative ACK.
	unacknowledged []byte
}

func (r *run) newConsumer(s *session.Session, number int) *consumer {
	c := &consumer{run: r, Session: s, number: number, subscribed: make(chan struct{}), seen: make([]sequences, r.Producers), latency: newHistogram()}
	s.BeforeRead = c.endBatch
	return c
}

// consume runs until interrupt is called.
func (c *consumer) consume() error {
	c.subscribe()
	for {
		frame, err := c.Next()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return c.Disconnect(c.Timeout)
		case err != nil:
			return err
		case frame.Command == stomp.Message:
			if err := c.take(frame); err != nil {
				return err
			}
		case string(frame.Get("receipt-id")) == "subscribed":
			close(c.subscribed)
		}
	}
}

func (c *consumer) subscribe() {
	all, prefetch := c.Mix.Subscriptions, strconv.Itoa(c.Prefetch)
	if len(all) == 0 {
		all = make([][]string, c.Consumers)
	}
	for i := c.number; i < len(all); i += c.Consumers {
		headers := merge(all[i], "id", strconv.Itoa(i), "destination", c.Destination, "ack", c.Ack,
			"activemq.prefetchSize", prefetch, "prefetch-count", prefetch)
		if i+c.Consumers >= len(all) {
			headers = append(headers, "receipt", "subscribed")
		}
		c.Queue(stomp.Subscribe, headers...)
	}
}

func (c *consumer) interrupt() { _ = c.Conn.SetReadDeadline(time.Now()) }

func (c *consumer) take(frame *stomp.Frame) error {
	s, ok := readStamp(frame)
	switch {
	case !ok:
		return fmt.Errorf("%s holds a message that `baton perf` did not send; choose another --destination", c.Destination)
	case c.Producers == 0:
		if c.Messages > 0 && c.claimed.Add(1) > c.Messages {
			return nil
		}
		c.received++
	case s.run != c.id:
		c.leftover++
	case len(frame.Body) != c.Size || int(s.producer) >= c.Producers || !c.wasSent(s):
		return fmt.Errorf("the broker delivered a damaged message (%d bytes, number %d of producer %d)", len(frame.Body), s.sequence, s.producer)
	default:
		c.count(s)
	}
	switch c.Ack {
	case "client":
		c.unacknowledged = append(c.unacknowledged[:0], frame.Get("ack")...)
	case "client-individual":
		c.acknowledge(frame.Get("ack"))
	}
	return nil
}

// wasSent keeps a damaged number from growing the set. It seldom reads the producer's counter, for
// which the cores would contend.
func (c *consumer) wasSent(s stamp) bool {
	return s.sequence >= 0 && (s.sequence <= c.seen[s.producer].next+1024 || s.sequence < c.producers[s.producer].sent.Load())
}

func (c *consumer) count(s stamp) {
	c.received++
	if c.seen[s.producer].add(s.sequence) && !c.Mix.AnyOrder {
		c.reordered++
	}
	if c.measuring.Load() && !c.Backlog {
		c.latency.record(c.ReadAt.Sub(c.began) - s.sent)
	}
}

func (c *consumer) acknowledge(id []byte) {
	c.Pending = stomp.AppendBody(stomp.AppendHeader(stomp.AppendCommand(c.Pending, stomp.Ack), stomp.V12, "id", id), "")
}

func (c *consumer) endBatch() {
	if len(c.unacknowledged) > 0 {
		c.acknowledge(c.unacknowledged)
		c.unacknowledged = c.unacknowledged[:0]
	}
	if c.progress.Load() != c.received {
		c.lastAt.Store(int64(c.ReadAt.Sub(c.began)))
		c.progress.Store(c.received)
	}
}
