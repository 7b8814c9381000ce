package scaling_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"baton/failover/client"
	"baton/internal/testenv"
)

// One queue is consumed as it fills, and the other only after every fault.
var queues = []string{"/queue/live", "/queue/held"}

// stream is numbered messages under one key, which may be empty.
type stream struct {
	key, queue string
	confirmed  atomic.Int64
	// arrived belongs to the queue's consumer.
	arrived []int
}

func (s *stream) produce(t *testing.T, r *client.Router, id int, ending *atomic.Bool) {
	ctx := t.Context()
	for number := 0; !ending.Load(); time.Sleep(5 * time.Millisecond) {
		var receipts []*client.Receipt
		for range 5 {
			receipt, err := r.SendAsync(ctx, s.key, client.Message{Destination: s.queue, Body: fmt.Append(nil, id, number)})
			if err != nil {
				t.Error(err)
				return
			}
			receipts, number = append(receipts, receipt), number+1
		}
		for _, receipt := range receipts {
			if err := receipt.Wait(ctx); err != nil {
				t.Error(err)
				return
			}
			s.confirmed.Add(1)
		}
	}
}

// consume reads a queue until it has had an empty message from each group.
func consume(t *testing.T, r *client.Router, queue string, streams []*stream) {
	s, err := r.Subscribe(t.Context(), queue, client.SubscribeOptions{})
	for ends := len(r.Groups()); ends > 0 && err == nil; {
		var d *client.Delivery
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		if d, err = s.Receive(ctx); err == nil {
			var id, number int
			if d.Ack(); len(d.Body) == 0 {
				ends--
			} else if _, err = fmt.Sscan(string(d.Body), &id, &number); err == nil {
				streams[id].arrived = append(streams[id].arrived, number)
			}
		}
		cancel()
	}
	if err != nil {
		t.Error(err)
	}
}

func TestRouterBehindTwoNameServers(t *testing.T) {
	t.Parallel()
	servers := []*nameServer{startNameServer(t), startNameServer(t)}
	c := startCluster(t, servers...)
	connect := func(outbox string) *client.Router {
		options := client.RouterOptions{NameServers: []string{servers[0].link.Address(), servers[1].link.Address()}}
		options.Outbox.Directory = outbox
		options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, c.links[address].Address())
		}
		r, err := client.NewRouter(testenv.Context(t), options)
		must(t, err)
		t.Cleanup(func() { r.Close(t.Context()) })
		testenv.Eventually(t, "three groups", func() bool { return len(r.Groups()) == 3 })
		return r
	}
	direct, spooled, reader := connect(""), connect(t.TempDir()), connect("")

	keys := map[string]string{"any": ""}
	for i := 0; len(keys) <= len(c.groups); i++ {
		keys[direct.GroupOf(strconv.Itoa(i))] = strconv.Itoa(i)
	}
	var streams []*stream
	var ending atomic.Bool
	var producers, consumers sync.WaitGroup
	t.Cleanup(func() { producers.Wait(); consumers.Wait() })
	for _, key := range keys {
		for _, queue := range queues {
			for _, r := range []*client.Router{direct, spooled} {
				id, s := len(streams), &stream{key: key, queue: queue}
				streams = append(streams, s)
				producers.Go(func() { s.produce(t, r, id, &ending) })
			}
		}
	}
	consumers.Go(func() { consume(t, reader, queues[0], streams) })

	suffer := func(fault func()) {
		fault()
		for _, s := range streams {
			before := s.confirmed.Load()
			testenv.Eventually(t, "traffic to go on", func() bool { return s.confirmed.Load() > before+5 })
		}
	}
	suffer(func() {})
	for range *rounds {
		for _, g := range c.groups {
			suffer(g.killMaster)
			suffer(func() { c.cut(g.master.STOMP) })
		}
		suffer(servers[0].link.Cut) // from here on it has only old news
		suffer(c.groups[0].killMaster)
		suffer(servers[0].link.Heal)
		suffer(func() { servers[0].Kill(); servers[1].Kill() })
		suffer(c.groups[1].killMaster)
		suffer(func() { servers[0].start(t); servers[1].start(t) })
		suffer(c.groups[2].killMaster)
	}
	ending.Store(true)
	producers.Wait()

	ctx := testenv.Context(t)
	must(t, spooled.Flush(ctx))
	for _, g := range c.groups {
		for _, queue := range queues {
			must(t, direct.Send(ctx, keys[g.name], client.Message{Destination: queue}))
		}
	}
	consume(t, connect(""), queues[1], streams)
	consumers.Wait()

	total := 0
	for id, s := range streams {
		if total += len(s.arrived); s.key == "" {
			slices.Sort(s.arrived)
		}
		for place, number := range s.arrived {
			if number != place {
				t.Fatalf("stream %d (key %q, %s) has %d in place %d", id, s.key, s.queue, number, place)
			}
		}
		if int64(len(s.arrived)) != s.confirmed.Load() {
			t.Errorf("stream %d: %d were confirmed, and %d arrived", id, s.confirmed.Load(), len(s.arrived))
		}
	}
	t.Logf("%d messages arrived, each once", total)
}
