package network_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"baton/failover/client"
	"baton/failover/drill/proxy"
	"baton/internal/testenv"
)

var (
	rounds = flag.Int("rounds", 1, "how many times the drill kills each master and cuts each link")
	seed   = flag.Uint64("seed", 1, "decides the order and the moments of the drill's faults")
)

// group is a master and a slave on one KahaDB directory.
type group struct {
	name  string
	ports [2]string
	nodes []*testenv.Broker
}

func (g *group) dial(t *testing.T, clientID string) *client.Client {
	url := fmt.Sprintf("failover:(stomp://%s,stomp://%s)?maxReconnectDelay=100", g.nodes[0].STOMP, g.nodes[1].STOMP)
	c, err := client.Dial(testenv.Context(t), url, client.Options{ClientID: clientID})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close(t.Context()) })
	return c
}

// stream is the numbered messages from one group to one consumer.
type stream struct {
	name string
	sent *atomic.Int64

	mu             sync.Mutex
	seen           map[int64]bool
	last           int64
	repeated, late int
}

func (s *stream) note(number int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen[number] {
		s.repeated++
	} else if number < s.last {
		s.late++
	}
	s.seen[number], s.last = true, max(s.last, number)
}

func (s *stream) count() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(len(s.seen))
}

// drill has three groups. Each has a queue that the others send to, and a durable subscriber to a
// topic that all publish on.
type drill struct {
	*testing.T
	groups    []*group
	links     [][]*proxy.Proxy
	streams   map[string]*stream
	stop      atomic.Bool
	producers sync.WaitGroup
}

func TestDrill(t *testing.T) {
	t.Parallel()
	for name, shape := range map[string]struct{ links, ttl int }{"chain": {2, 2}, "triangle": {3, 1}, "ring": {3, 2}} {
		t.Run(name, func(t *testing.T) {
			d := &drill{T: t, streams: map[string]*stream{}}
			d.deploy(shape.links, shape.ttl)
			d.load()
			random := rand.New(rand.NewPCG(*seed, 0))
			faults := len(d.groups) + len(d.links)
			for round := range *rounds {
				for _, fault := range random.Perm(faults) {
					d.awaitProgress()
					time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
					d.inflict(fault, round)
				}
			}
			d.awaitProgress()
			d.check(name != "ring") // messages that take different routes overtake each other
		})
	}
}

func (d *drill) deploy(links, ttl int) {
	for _, name := range []string{"a", "b", "c"} {
		d.groups = append(d.groups, &group{name: name, ports: [2]string{strconv.Itoa(testenv.Port(d)), strconv.Itoa(testenv.Port(d))}})
	}
	for i, g := range d.groups {
		var elements []string
		if next := d.groups[(i+1)%len(d.groups)]; i < links {
			link := []*proxy.Proxy{relay(d.T, next.ports[0]), relay(d.T, next.ports[1])}
			d.links = append(d.links, link)
			elements = append(elements, fmt.Sprintf(`<networkConnector name="from-%s" duplex="true" networkTTL="%d" uri="masterslave:(tcp://%s,tcp://%s)?`+
				`maxReconnectDelay=200&amp;initialReconnectDelay=200"/>`, g.name, ttl, link[0].Address(), link[1].Address()))
		}
		file, data := config(d.T, g.name, elements), d.TempDir()
		start := func(port string) *testenv.Broker {
			return testenv.Baton(d, file, testenv.Properties{"openwire.port": port, "activemq.data": data, "broker.name": g.name + port})
		}
		g.nodes = []*testenv.Broker{start(g.ports[0]).WaitMaster(), start(g.ports[1]).WaitSlave()}
	}
}

func (d *drill) load() {
	ctx, cancel := context.WithCancel(context.Background())
	var consumers sync.WaitGroup
	var subscriptions []*client.Subscription
	for _, g := range d.groups {
		c := g.dial(d.T, g.name)
		for destination, options := range map[string]client.SubscribeOptions{"/queue/" + g.name: {}, "/topic/all": {Durable: "ledger"}} {
			s, err := c.Subscribe(testenv.Context(d), destination, options)
			if err != nil {
				d.Fatal(err)
			}
			subscriptions = append(subscriptions, s)
		}
	}
	for _, from := range d.groups {
		// A topic's message reaches only those whose demand has arrived.
		origins, demand := map[string]bool{}, watch(d.T, from.nodes[0], "/topic/all")
		for len(origins) < len(d.groups) {
			origins[originOf(demand.Next().Body)] = true
		}
		for _, destination := range []string{"/queue/a", "/queue/b", "/queue/c", "/topic/all"} {
			sent := new(atomic.Int64)
			for _, to := range d.groups {
				if destination == "/topic/all" || destination == "/queue/"+to.name {
					name := from.name + " " + destination + " " + to.name
					d.streams[name] = &stream{name: name, sent: sent, seen: map[int64]bool{}}
				}
			}
			c := from.dial(d.T, "")
			d.producers.Go(func() { d.produce(ctx, c, from.name, destination, sent) })
		}
	}
	for i, s := range subscriptions {
		consumers.Go(func() { d.consume(ctx, s, d.groups[i/2].name) })
	}
	d.Cleanup(func() {
		cancel()
		d.producers.Wait()
		consumers.Wait()
	})
}

// originOf returns the first broker on the path of the consumer in an advisory, or "" for a local one.
func originOf(advisory []byte) string {
	_, path, _ := strings.Cut(string(advisory), `"brokerPath"`)
	_, id, _ := strings.Cut(path, "ID:")
	id, _, _ = strings.Cut(id, `"`)
	return id
}

// produce sends in bursts, so that a fault finds many messages under way.
func (d *drill) produce(ctx context.Context, c *client.Client, from, destination string, sent *atomic.Int64) {
	const burst = 20
	for number := int64(0); !d.stop.Load(); time.Sleep(20 * time.Millisecond) {
		var receipts []*client.Receipt
		for range burst {
			number++
			receipt, err := c.SendAsync(ctx, client.Message{Destination: destination, Body: fmt.Appendf(nil, "%s %d", from, number)})
			if err != nil {
				d.Error(err)
				return
			}
			receipts = append(receipts, receipt)
		}
		for _, receipt := range receipts {
			if err := receipt.Wait(ctx); err != nil {
				d.Error(err)
				return
			}
		}
		sent.Store(number)
	}
}

func (d *drill) consume(ctx context.Context, s *client.Subscription, here string) {
	for {
		delivery, err := s.Receive(ctx)
		if err != nil {
			return
		}
		from, text, _ := strings.Cut(string(delivery.Body), " ")
		number, _ := strconv.ParseInt(text, 10, 64)
		d.streams[from+" "+delivery.Destination+" "+here].note(number)
		delivery.Ack()
	}
}

// awaitProgress waits until all that is confirmed by now, and more, has arrived on every stream.
func (d *drill) awaitProgress() {
	goals := map[*stream]int64{}
	for s := range maps.Values(d.streams) {
		goals[s] = s.sent.Load()
	}
	for s, goal := range goals {
		testenv.Eventually(d, "progress from "+s.name, func() bool { return s.count() > goal })
	}
}

func (d *drill) inflict(fault, round int) {
	if fault < len(d.groups) {
		g := d.groups[fault]
		master := testenv.Master(d, g.nodes...)
		master.Kill()
		testenv.Master(d, g.nodes...)
		master.Start().WaitSlave()
		return
	}
	// The delay puts messages and answers on the wire for the cut to lose.
	link := d.links[fault-len(d.groups)]
	for _, step := range []func(*proxy.Proxy){func(p *proxy.Proxy) { p.Delay(20 * time.Millisecond) }, (*proxy.Proxy).Cut, (*proxy.Proxy).Reset, (*proxy.Proxy).Heal} {
		for _, p := range link {
			p.Delay(0)
			step(p)
		}
		time.Sleep(time.Duration(1+round%4) * 100 * time.Millisecond)
	}
}

func (d *drill) check(inOrder bool) {
	d.stop.Store(true)
	d.producers.Wait()
	var total int64
	for _, s := range d.streams {
		testenv.Eventually(d, "all from "+s.name, func() bool { return s.count() == s.sent.Load() })
		total += s.count()
	}
	for _, g := range d.groups {
		master := testenv.Master(d, g.nodes...)
		testenv.Eventually(d, "nothing to be left at "+g.name, func() bool {
			var left int64
			for _, list := range []string{"destinations", "subscriptions"} {
				for _, item := range get[struct{ Size int64 }](d.T, master.Admin, list) {
					left += item.Size
				}
			}
			return left == 0
		})
	}
	for _, s := range d.streams {
		s.mu.Lock()
		if s.repeated > 0 || inOrder && s.late > 0 {
			d.Errorf("%s: of %d messages, %d came twice and %d out of order", s.name, len(s.seen), s.repeated, s.late)
		}
		s.mu.Unlock()
	}
	d.Logf("%d deliveries through %d faults", total, *rounds*(len(d.groups)+len(d.links)))
}
