package migration

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"baton/internal/testenv"
)

const (
	streams = 5 // three in Traffic.java, and two over STOMP
	// perTurn is how many messages of each stream a master delivers before it is ended.
	perTurn = 150
	backlog = 40
	pace    = 5 * time.Millisecond
)

// ActiveMQ and Baton take turns as master. The other always waits as slave, and each is killed and
// stopped in turn while clients keep sending and receiving.
func TestAlternation(t *testing.T) {
	eachPair(t, "6", "5", func(t *testing.T, p *pair) {
		p.startActiveMQ().WaitMaster()
		p.startBaton().WaitSlave()
		// A message that nobody takes keeps the first file, and so makes ActiveMQ compact.
		must(t, connect(t, p.activeMQ).send("/queue/pinned", "first"))
		book := &ledger{streams: map[string]*stream{}}
		drains := []func(){
			startJavaTraffic(t, p, book),
			startSTOMPTraffic(t, p, book, "/queue/stomp"),
			startSTOMPTraffic(t, p, book, "/topic/stomp-durable"),
		}
		master, slave := p.activeMQ, p.baton
		for turn := range 2 * max(*turns, 2) {
			awaitProgress(t, book)
			expectContains(t, output(t, p.store("verify", p.config)), "intact") // beside a busy master
			if slave.WaitSlave(); turn%4 == 0 || turn%4 == 3 {
				master.Kill()
			} else {
				stop(master)
			}
			slave.WaitMaster()
			master, slave = slave, master.Start()
		}
		awaitProgress(t, book)
		for _, drain := range drains {
			drain()
		}
		book.check(t)
		last := connect(t, master)
		must(t, last.subscribe("/queue/pinned"))
		last.expect(t, "first")
	})
}

func awaitProgress(t *testing.T, book *ledger) {
	before := book.consumed()
	defer func() {
		if t.Failed() {
			t.Logf("consumed %v, then %v", before, book.consumed())
		}
	}()
	testenv.Eventually(t, "every stream to move", func() bool {
		moved := 0
		for name, count := range book.consumed() {
			if count >= before[name]+perTurn {
				moved++
			}
		}
		return moved == streams
	})
}

func startJavaTraffic(t *testing.T, p *pair, book *ledger) (drain func()) {
	url := fmt.Sprintf("failover:(tcp://%s,tcp://%s)?maxReconnectDelay=100", p.activeMQ.OpenWire, p.baton.OpenWire)
	cmd := quickJava(t, p.classpath, "Traffic", url)
	process, input, lines := converse(t, "Traffic", cmd)
	read := make(chan struct{})
	go func() {
		defer close(read)
		for lines.Scan() {
			var name, event string
			var number int
			if _, err := fmt.Sscan(lines.Text(), &name, &event, &number); err == nil {
				book.record(name, event, number)
			}
		}
	}()
	return func() {
		input.Close()
		await(t, "the Java clients to drain", read)
		must(t, process.Wait())
	}
}

func await(t *testing.T, what string, done <-chan struct{}) {
	select {
	case <-done:
	case <-testenv.Context(t).Done():
		t.Fatalf("gave up waiting for %s", what)
	}
}

// stompStream sends and receives through whichever broker is master. It never sends a number twice.
type stompStream struct {
	destination string
	addresses   []string
	book        *ledger
	next        int
	waiting     atomic.Int64
	draining    atomic.Bool
	subscribed  atomic.Bool
}

const lastMessage = "last"

func startSTOMPTraffic(t *testing.T, p *pair, book *ledger, destination string) (drain func()) {
	s := &stompStream{destination: destination, addresses: []string{p.activeMQ.STOMP, p.baton.STOMP}, book: book}
	var running sync.WaitGroup
	running.Go(func() { s.persist(t.Context(), "receiver", s.receive) })
	testenv.Eventually(t, "the subscription", s.subscribed.Load)
	running.Go(func() { s.persist(t.Context(), "sender", s.send) })
	done := make(chan struct{})
	go func() { running.Wait(); close(done) }()
	return func() {
		s.draining.Store(true)
		await(t, destination+" to drain", done)
	}
}

// persist reconnects until work succeeds.
func (s *stompStream) persist(ctx context.Context, role string, work func(*client) error) {
	for attempt := 0; ctx.Err() == nil; attempt++ {
		if c, err := dial(s.addresses[attempt%len(s.addresses)], "client-id", s.destination+"-"+role); err == nil {
			release := context.AfterFunc(ctx, func() { c.Close() })
			err = work(c)
			release()
			if c.Close(); err == nil {
				return
			}
		}
		time.Sleep(10 * pace)
	}
}

func (s *stompStream) send(c *client) error {
	for ; !s.draining.Load(); time.Sleep(pace) {
		if s.waiting.Load() > 4*backlog {
			continue
		}
		s.next++
		s.book.record(s.destination, "sending", s.next)
		if err := c.send(s.destination, strings.Repeat("x", 700), "number", strconv.Itoa(s.next)); err != nil {
			return err
		}
		s.book.record(s.destination, "sent", s.next)
		s.waiting.Add(1)
	}
	return c.send(s.destination, lastMessage)
}

// receive stays behind the sender, so that every master inherits a backlog.
func (s *stompStream) receive(c *client) error {
	var durable []string
	if strings.HasPrefix(s.destination, "/topic/") {
		durable = []string{"activemq.subscriptionName", "durable"}
	}
	if err := c.subscribe(s.destination, durable...); err != nil {
		return err
	}
	s.subscribed.Store(true)
	for {
		for deadline := time.Now().Add(time.Second); !s.draining.Load() && s.waiting.Load() < backlog && time.Now().Before(deadline); {
			time.Sleep(pace)
		}
		f, err := c.receive()
		if err != nil || string(f.Body) == lastMessage {
			return err
		}
		number, _ := strconv.Atoi(f.Header.Get("number"))
		s.book.record(s.destination, "received", number)
		if err := c.acknowledge(f); err != nil {
			return err
		}
		s.book.record(s.destination, "consumed", number)
		s.waiting.Add(-1)
	}
}
