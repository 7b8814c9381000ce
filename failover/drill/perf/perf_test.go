package perf

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"baton/failover/drill/session"
	"baton/internal/inbuf"
	"baton/internal/testenv"
	"baton/protocol/stomp"
)

// relay is a broker with one destination, which lets a test decide what it delivers.
type relay struct {
	mutex       sync.Mutex
	subscribers []net.Conn
	sends       int
	// mangle returns the bodies to deliver for the nth SEND.
	mangle func(n int, body []byte) [][]byte
}

func startRelay(t *testing.T, mangle func(int, []byte) [][]byte) session.Broker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	r := &relay{mangle: mangle}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.serve(conn)
		}
	}()
	return session.Broker{Address: listener.Addr().String()}
}

func (r *relay) serve(conn net.Conn) {
	defer conn.Close()
	reader := stomp.NewReader(inbuf.New(conn))
	for frame, err := reader.Next(); err == nil; frame, err = reader.Next() {
		r.mutex.Lock()
		switch frame.Command {
		case stomp.Connect:
			write(conn, stomp.Connected, nil)
		case stomp.Subscribe:
			r.subscribers = append(r.subscribers, conn)
		case stomp.Send:
			r.deliver(frame)
		}
		if receipt := frame.Get("receipt"); receipt != nil {
			write(conn, stomp.Receipt, nil, "receipt-id", string(receipt))
		}
		r.mutex.Unlock()
	}
}

func (r *relay) deliver(frame *stomp.Frame) {
	r.sends++
	for _, body := range r.mangle(r.sends, bytes.Clone(frame.Body)) {
		for i, subscriber := range r.subscribers {
			if bytes.HasPrefix(frame.Get("destination"), []byte("/topic/")) || i == r.sends%len(r.subscribers) {
				write(subscriber, stomp.Message, body, "ack", "1", stampMark, string(frame.Get(stampMark)))
			}
		}
	}
}

func write(conn net.Conn, command string, body []byte, headers ...string) {
	head := stomp.AppendNumber(session.AppendHead(nil, command, headers...), "content-length", int64(len(body)))
	_, _ = conn.Write(stomp.AppendBody(head, body))
}

func workload(broker session.Broker) Options {
	return Options{Broker: broker, Destination: "/queue/a", Producers: 1, Consumers: 1, Size: 64, Outstanding: 4,
		Ack: "client-individual", Prefetch: 10, Messages: 200, Timeout: testenv.Patience}
}

// instead delivers other messages, named by their places in the order of sending, in place of some.
func instead(plan map[int][]int) func(int, []byte) [][]byte {
	bodies := map[int][]byte{}
	return func(n int, body []byte) (deliveries [][]byte) {
		bodies[n], bodies[cutShort], bodies[foreign] = body, body[:min(60, len(body))], []byte("someone's order")
		places, planned := plan[n]
		if !planned {
			places = []int{n}
		}
		for _, place := range places {
			deliveries = append(deliveries, bodies[place])
		}
		return deliveries
	}
}

const cutShort, foreign = -1, -2

func TestRunNoticesWhatABrokerGetsWrong(t *testing.T) {
	for want, plan := range map[string]map[int][]int{
		"1 messages were missing, 1 repeated and 0 reordered": {10: {9}},
		"0 messages were missing, 0 repeated and 1 reordered": {10: {}, 11: {11, 10}},

		"damaged message": {10: {cutShort}},
		"did not send":    {10: {foreign}},
	} {
		result, err := Run(t.Context(), workload(startRelay(t, instead(plan))))
		if err == nil {
			err = result.Err()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALossEndsTheRunAtTheTimeout(t *testing.T) {
	options := workload(startRelay(t, instead(map[int][]int{10: {}})))
	options.Destination, options.Consumers, options.Timeout = "/topic/a", 3, 3*time.Second
	result, err := Run(t.Context(), options)
	if err != nil || result.Missing != 3 || result.Received != 597 {
		t.Fatalf("got %+v, %v", result, err)
	}
}

func TestEveryMessageIsCountedOnce(t *testing.T) {
	for name, change := range map[string]func(*Options){
		"shared queue": func(o *Options) { o.Producers, o.Consumers = 3, 2 },
		"topic":        func(o *Options) { o.Destination, o.Consumers, o.Ack = "/topic/a", 3, "auto" },
		"transactions": func(o *Options) { o.Producers, o.Transaction, o.Ack = 3, 7, "client" },
		"no receipts":  func(o *Options) { o.Outstanding, o.Size = 0, 70000 },
		"empty bodies": func(o *Options) { o.Size = 0 },
		"fixed rate":   func(o *Options) { o.Producers, o.Rate = 2, 1000 },
	} {
		options := workload(startRelay(t, instead(nil)))
		change(&options)
		result, err := Run(t.Context(), options)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if result.Err() != nil || result.Sent != 200 || result.Received != 200*options.copies() || result.Delivery == nil {
			t.Errorf("%s: got %+v", name, result)
		}
		if options.Rate > 0 && result.Throughput > 1010 {
			t.Errorf("%s: %.0f messages a second", name, result.Throughput)
		}
	}
}
