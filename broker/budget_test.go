package broker

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"baton/internal/testenv"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// makers each make one more of what a budget pays for.
var makers = map[string]func(p *peer, n int) error{
	"queue": func(p *peer, n int) error { return p.AddDestination(message.NewQueue(fmt.Sprint("q", n))) },
	"queue with a long name": func(p *peer, n int) error {
		return p.AddDestination(message.NewQueue(fmt.Sprint("Consumer.a.VirtualTopic.", n, strings.Repeat("x", 4000))))
	},
	"temporary queue": func(p *peer, n int) error {
		return p.AddDestination(message.Destination{Kind: message.TempQueue, Name: fmt.Sprint(p.id, ":", n)})
	},
	"retained message": func(p *peer, n int) error {
		return p.trySend(p.message(message.NewTopic(fmt.Sprint("t", n)), strings.Repeat(kilobyte, 16), "ActiveMQ.Retain", true), nil)
	},
	"consumer":   subscriber(func(int) message.Destination { return orders }),
	"subscriber": subscriber(func(int) message.Destination { return news }),
	"watcher":    subscriber(func(n int) message.Destination { return message.NewTopic(fmt.Sprint(message.AdvisoryPrefix, n)) }),
	"wildcard":   subscriber(func(int) message.Destination { return message.NewQueue("declared.*") }),
	"selector":   subscriber(func(int) message.Destination { return news }, selecting(strings.Repeat("a<1 or ", 100)+"a like '%b_c%'")),
	"durable subscription": func(p *peer, n int) error {
		box, err := p.trySubscribe(message.NewTopic("declared.*"), named(fmt.Sprint(n)))
		if err == nil {
			box.close()
		}
		return err
	},
	"producer": func(p *peer, n int) error {
		return p.AddProducer(&openwire.ProducerInfo{ProducerID: message.ProducerID{Connection: p.id, Value: int64(n)}, Destination: orders})
	},
	"transaction": func(p *peer, n int) error {
		_, err := p.Begin(message.TransactionID{Connection: p.id, Value: int64(n)})
		return err
	},
}

func subscriber(name func(int) message.Destination, change ...func(*openwire.ConsumerInfo)) func(*peer, int) error {
	return func(p *peer, n int) error {
		_, err := p.trySubscribe(name(n), change...)
		return err
	}
}

const smallBudget = 2 << 20

func smallBudgets(o *Options) {
	o.Limits.Destinations, o.Limits.Clients = smallBudget, smallBudget
	for _, n := range numbers(0, 8) {
		o.Destinations = append(o.Destinations, message.NewQueue("declared."+n), message.NewTopic("declared."+n))
	}
}

// exhaust makes things until the broker refuses.
func exhaust(p *peer, makeOne func(*peer, int) error) {
	p.t.Helper()
	var err error
	for n := 1; err == nil && n < smallBudget/512; n++ {
		err = makeOne(p, n)
	}
	if !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), "Usage limit of 2.0 MiB") {
		p.t.Fatalf("it ended with: %v", err)
	}
}

func TestChargesCoverTheHeap(t *testing.T) {
	for name, makeOne := range makers {
		t.Run(name, func(t *testing.T) {
			r := start(t, smallBudgets)
			p, before := r.connect(as("greedy")), testenv.LiveHeap()
			exhaust(p, makeOne)
			grown := testenv.LiveHeap() - before
			if t.Logf("%d%% of the limit", 100*grown/smallBudget); grown > smallBudget {
				t.Errorf("the heap grew by %d bytes", grown)
			}
		})
	}
}

func TestAGreedyClientLeavesAReserveAndAllIsRefunded(t *testing.T) {
	for name, makeOne := range makers {
		t.Run(name, func(t *testing.T) {
			r := start(t, smallBudgets)
			greedy, modest := r.connect(as("greedy")), r.connect(as("modest"))
			exhaust(greedy, makeOne)
			must(t, makeOne(modest, 0))
			greedy.hangUp()
			modest.hangUp()
			cleaner := r.connect()
			must(t, cleaner.RemoveDestination(message.NewQueue(">")))
			must(t, cleaner.RemoveDestination(message.NewTopic(">")))
			equal(t, "what is still charged", []int64{r.budgets.destinations.used.Load(), r.budgets.clients.used.Load()}, []int64{0, 0})
		})
	}
}

func TestAWildcardThatOutgrowsTheLimitIsEnded(t *testing.T) {
	r := start(t, func(o *Options) { o.Limits.Clients = 100_000 })
	box, p := r.connect().subscribe(message.NewQueue("q.*")), r.connect()
	for _, n := range numbers(0, 200) {
		must(t, p.AddDestination(message.NewQueue("q."+n)))
	}
	if err := box.take(1)[0].Err; !errors.Is(err, ErrLimit) {
		t.Fatalf("the consumer got: %v", err)
	}
}

func TestHeldSendsShareALimit(t *testing.T) {
	r := start(t, func(o *Options) { o.Limits.Store, o.Limits.Memory = 1, 1<<20 })
	r.connect().sendTexts(orders, "fills the store")
	var last *peer
	body := make([]byte, maxHeldBytes/2)
	for range 2 * leastHeldTotal / maxHeldBytes {
		if last != nil && last.holdsEnough() {
			t.Fatal("a connection was stopped below both limits")
		}
		last = r.connect()
		m := last.message(orders, "")
		m.Body = body
		last.Send(m, nil, nil)
	}
	if !last.holdsEnough() {
		t.Error("a connection goes on reading past the shared limit")
	}
	for _, c := range r.connectionList() {
		c.Close()
	}
	equal(t, "what is still held", []int64{r.heldBytes.Load()}, []int64{0})
}

func TestAClientThatNeverReadsIsDroppedOnceMemoryIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, dropped := start(t, inTemp(t), func(o *Options) { o.Limits.Memory = 100_000 }), make(chan error, 1)
		deaf, err := r.Connect(Client{Info: &openwire.ConnectionInfo{ConnectionID: "deaf"}, Drop: func(err error) { dropped <- err }})
		must(t, err)
		_, err = deaf.Subscribe(&openwire.ConsumerInfo{Destination: news, PrefetchSize: 10}, SubscribeOptions{}, nil)
		must(t, err)
		p := r.connect()
		p.sendTexts(news, kilobyte)
		if time.Sleep(2 * readPatience); len(dropped) > 0 {
			t.Fatal("it was dropped while there was memory")
		}
		p.sendTexts(news, strings.Repeat(kilobyte, 100))
		if err := <-dropped; !errors.Is(err, errMessagesUnread) {
			t.Fatal(err)
		}
		deaf.Close()
		p.sendTexts(orders, "through")
	})
}

func TestAClientThatNeverReadsItsAnswersIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cause error
		deaf, err := start(t).Connect(Client{Info: &openwire.ConnectionInfo{ConnectionID: "deaf"}, Drop: func(err error) { cause = err }})
		must(t, err)
		for n := range maxOutputs {
			deaf.Post(n)
		}
		deaf.Flush()
		if synctest.Wait(); !errors.Is(cause, errAnswersUnread) {
			t.Errorf("its reader was freed by: %v", cause)
		}
		deaf.Close()
	})
}

func TestLongGroupIDsAreForgottenSooner(t *testing.T) {
	var table groupTable
	owner, long := &attachment{}, strings.Repeat("x", 1<<20)
	for n := range 3 * maxGroupBytes / len(long) {
		table.note(&message.Message{GroupID: fmt.Sprint(n, long)}, owner, nil)
	}
	if kept := len(table.recent) + len(table.older); kept > 2*maxGroupBytes/len(long) {
		t.Errorf("%d ids are kept", kept)
	}
	table.release(owner)
	equal(t, "what is left", []int{len(table.recent), len(table.older), table.recentBytes}, []int{0, 0, 0})
}
