package broker

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"baton/protocol/message"
	"baton/protocol/openwire"
)

// tinyWindows makes all but a few waiting messages page.
var tinyWindows = withPolicy(func(p *Policy) { p.MemoryLimit = 2000 })

func inTemp(t *testing.T) func(*Options) { return func(o *Options) { o.TempDirectory = t.TempDir() } }

func TestSelectorSeesBehindAFullWindow(t *testing.T) {
	r := start(t, tinyWindows, inTemp(t))
	p := r.connect()
	for i := range 5000 {
		m := p.message(orders, fmt.Sprint(i), "n", int32(i))
		m.Persistent = i%3 != 0
		p.Send(m, nil, nil)
	}
	p.Drain()
	picky := p.subscribe(orders, selecting("n >= 4997"))
	picky.ack(picky.expect("4997", "4998", "4999")...)
	p.subscribe(orders, prefetch(5000)).expect(numbers(0, 4997)...)
}

func TestPullFindsPagedMessages(t *testing.T) {
	r := start(t, tinyWindows)
	p := r.connect()
	for i := range 3000 {
		p.Send(p.message(orders, fmt.Sprint(i), "n", int32(i)), nil, nil)
	}
	box := p.subscribe(orders, prefetch(0), selecting("n = 2999"))
	box.expect()
	p.Pull(box.consumer, -1)
	box.expect("2999")
	p.Pull(box.consumer, -1)
	box.expect("end")
	p.Pull(box.consumer, time.Millisecond)
	box.expect("end")
}

func TestConcurrentClientsLoseAndReorderNothing(t *testing.T) {
	const producers, each = 4, 3000
	r := start(t, inTemp(t), withPolicy(func(p *Policy) { p.MemoryLimit = 20_000 }))
	var clients sync.WaitGroup
	for producer := range producers {
		p := r.connect()
		clients.Go(func() {
			for i := range each {
				m := p.message(orders, "")
				m.Persistent, m.GroupID, m.GroupSequence = i%7 != 0, fmt.Sprint(producer), int32(i)
				if p.Send(m, nil, nil); i%50 == 0 {
					p.Flush()
				}
			}
			p.Drain()
		})
	}
	var mu sync.Mutex
	next, total := map[string]int32{}, 0
	deadline := time.Now().Add(patience)
	done := func() bool {
		mu.Lock()
		defer mu.Unlock()
		return total == producers*each || time.Now().After(deadline)
	}
	for range 3 {
		p := r.connect()
		clients.Go(func() {
			// Each consumer keeps leaving with messages in hand.
			for !done() {
				box := p.subscribe(orders, prefetch(40))
				for range 20 {
					for _, o := range box.drain() {
						mu.Lock()
						if m := o.Message; m.GroupSequence != next[m.GroupID] {
							t.Errorf("group %s: message %d came in place of %d", m.GroupID, m.GroupSequence, next[m.GroupID])
						}
						next[o.Message.GroupID] = o.Message.GroupSequence + 1
						total++
						mu.Unlock()
						p.Ack(box.consumer, Ack{Tag: o.Tag}, nil, nil)
					}
					p.Flush()
					time.Sleep(100 * time.Microsecond)
				}
				box.close()
			}
		})
	}
	clients.Wait()
	r.settle()
	if usage := r.Usage(); total != producers*each || usage.Memory != 0 || usage.Temp != 0 {
		t.Fatalf("received %d of %d, and %+v is in use", total, producers*each, usage)
	}
}

func TestClosedGroupGoesToAWaitingConsumer(t *testing.T) {
	r := start(t)
	p := r.connect()
	owner := p.subscribe(orders, prefetch(1))
	for i, sequence := range []int32{1, -1, 1} {
		m := p.message(orders, fmt.Sprint(i))
		m.GroupID, m.GroupSequence = "g", sequence
		p.send(m)
	}
	other := p.subscribe(orders)
	other.expect()
	owner.ack(owner.expect("0")...)
	owner.expect("1")
	other.expect("2")
}

func TestExclusiveConsumerYieldsToAHigherPriority(t *testing.T) {
	p := start(t).connect()
	exclusive := func(priority int8) *inbox {
		return p.subscribe(orders, func(i *openwire.ConsumerInfo) { i.Exclusive, i.Priority = true, priority })
	}
	standby := exclusive(0)
	exclusive(0)
	p.sendTexts(orders, "a")
	standby.ack(standby.expect("a")...)
	preferred := exclusive(5)
	p.sendTexts(orders, "b")
	preferred.expect("b")
	preferred.close()
	standby.expect("b")
}

func TestLargeMessageInFlightKeepsNoBody(t *testing.T) {
	r := start(t)
	p := r.connect()
	body := strings.Repeat("x", 1<<20)
	first := p.subscribe(orders)
	p.sendTexts(orders, body, body)
	first.expect(body, body)
	if used := r.Usage().Memory; used > 4096 {
		t.Fatalf("two written messages take %d bytes", used)
	}
	first.close()
	again := p.subscribe(orders)
	must(t, again.tryAck(Ack{Kind: Rejected, Tag: again.expect(body, body)[1].Tag}, nil))
	p.subscribe(dlq).expect(body)
}

func TestIdleConnectionKeepsNoWrittenMessage(t *testing.T) {
	r := start(t)
	p, sender := r.connect(), r.connect()
	box := p.subscribe(news)
	sender.sendTexts(news, "last")
	written := weak.Make(box.take(1)[0].Message)
	box.drain()
	p.AckNow(box.consumer, Ack{Tag: 1})
	eventually(t, "the message was collected", func() bool {
		runtime.GC()
		return written.Value() == nil
	})
}

func TestWrongAcknowledgementChangesNothing(t *testing.T) {
	r := start(t)
	p := r.connect()
	p.sendTexts(orders, "a", "b", "c")
	box := p.subscribe(orders)
	got := box.expect("a", "b", "c")
	for name, ack := range map[string]Ack{
		"unknown tag":    {Tag: 9, Cumulative: true},
		"unknown id":     {Last: message.ID{Sequence: 99}, Cumulative: true},
		"unknown first":  {First: message.ID{Sequence: 99}, Last: got[1].Message.ID, Cumulative: true},
		"a longer range": {Last: got[2].Message.ID, Cumulative: true, Count: 2},
	} {
		if err := box.tryAck(ack, nil); !errors.Is(err, ErrUnknownMessage) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	box.close()
	p.subscribe(orders).expect("a", "b", "c")
}

func TestSlowTopicConsumerSpillsAndStallsNobody(t *testing.T) {
	r := start(t, tinyWindows, inTemp(t))
	p := r.connect()
	slow, fast := r.connect().subscribe(news, prefetch(1)), r.connect().subscribe(news, prefetch(5000))
	for _, text := range numbers(0, 3000) {
		p.Send(p.message(news, text), nil, nil)
	}
	p.Drain()
	fast.expect(numbers(0, 3000)...)
	if r.Usage().Temp == 0 {
		t.Fatal("nothing has spilled")
	}
	slow.peer.SetPrefetch(slow.consumer, 5000)
	slow.expect(numbers(0, 3000)...)
}

func TestPendingLimitDiscardsTheOldestAndCountsThem(t *testing.T) {
	r := start(t, withPolicy(func(p *Policy) { p.PendingLimit = 3 }))
	p := r.connect()
	box := p.subscribe(news, prefetch(2))
	p.sendTexts(news, numbers(0, 10)...)
	box.ack(box.expect("0", "1")...)
	box.ack(box.expect("7", "8")...)
	box.expect("9")
	if got := r.counts(news).Discarded; got != 5 {
		t.Fatalf("%d discards are counted", got)
	}
}

func TestPendingLimitSparesWhatWaitsOnlyForTheSocket(t *testing.T) {
	r := start(t, withPolicy(func(p *Policy) { p.PendingLimit = 10 }))
	p := r.connect()
	box := r.connect().subscribe(news, prefetch(DefaultTopicPrefetch))
	for _, text := range numbers(0, 10_000) {
		p.Send(p.message(news, text), nil, nil)
	}
	p.Drain()
	box.expect(numbers(0, 10_000)...)
}

func TestExpiredBacklogGoesToDeadLettersWithoutAConsumer(t *testing.T) {
	r := start(t, withPolicy(func(p *Policy) { p.MemoryLimit, p.ExpiryPeriod = 2000, 20*time.Millisecond }))
	p := r.connect()
	for i := range 500 {
		m := p.message(orders, fmt.Sprint(i))
		m.Expiration, m.Implied = nowMillis()+30, i >= 400
		p.Send(m, nil, nil)
	}
	p.sendTexts(orders, "fresh")
	eventually(t, "the backlog expired", func() bool { return r.counts(orders).Expired == 500 })
	dead := p.subscribe(dlq).expect(numbers(0, 400)...)[0]
	if dead.Message.Expiration != 0 || dead.Message.Extras().OriginalDestination != orders {
		t.Fatalf("the dead letter is %+v", dead.Message)
	}
	p.subscribe(orders).expect("fresh")
}

func TestCopiesOfOneMessageAreAllDeadLetters(t *testing.T) {
	r := start(t)
	p := r.connect()
	box := p.subscribe(message.NewQueue("a,b"))
	p.sendTexts(message.NewQueue("a,b"), "m")
	got := box.expect("m", "m")
	must(t, box.tryAck(Ack{Kind: Rejected, Tag: got[1].Tag, Cumulative: true}, nil))
	dead := p.subscribe(dlq).expect("m", "m")
	if dead[0].Message.ID != got[0].Message.ID || dead[1].Message.ID == dead[0].Message.ID ||
		property(dead[1], "originalMessageId") != got[0].Message.ID.String() {
		t.Fatalf("the dead letters are %s and %s", dead[0].Message.ID, dead[1].Message.ID)
	}
}

func TestWildcardConsumerOfVirtualTopicsGetsEachMessageOnce(t *testing.T) {
	r := start(t)
	p := r.connect()
	p.subscribe(message.NewQueue("Consumer.A.VirtualTopic.old")).close()
	all := message.NewQueue("Consumer.A.VirtualTopic.>")
	p.subscribe(all).close()
	p.sendTexts(message.NewTopic("VirtualTopic.old"), "old")
	p.sendTexts(message.NewTopic("VirtualTopic.new"), "new")
	p.sendTexts(message.NewTopic("Other.new"), "other")
	box := p.subscribe(all)
	got := texts(box.take(2))
	box.expect()
	slices.Sort(got)
	equal(t, "messages", got, []string{"new", "old"})
}

func TestRetainedMessageIsReplayedUntilCleared(t *testing.T) {
	r := start(t)
	p := r.connect()
	retroactive := func(i *openwire.ConsumerInfo) { i.Retroactive = true }
	p.send(p.message(news, "first", "ActiveMQ.Retain", "true"), p.message(news, "kept", "ActiveMQ.Retain", true), p.message(news, "plain"))
	p.subscribe(news).expect()
	if got := p.subscribe(news, retroactive).expect("kept"); property(got[0], "ActiveMQ.Retained") != true {
		t.Fatal("the replay is not marked")
	}
	p.send(p.message(news, "", "ActiveMQ.Retain", true))
	p.subscribe(news, retroactive).expect()
}

func TestTemporaryQueueIsItsOwnersAlone(t *testing.T) {
	r := start(t)
	owner, other := r.connect(), r.connect()
	temp := message.Destination{Kind: message.TempQueue, Name: owner.id + ":1"}
	must(t, owner.AddDestination(temp))
	if _, err := other.trySubscribe(temp); !errors.Is(err, ErrInvalidDestination) {
		t.Fatalf("another connection subscribes: %v", err)
	}
	snoop := other.subscribe(message.Destination{Kind: message.TempQueue, Name: ">"})
	other.sendTexts(temp, "reply")
	snoop.expect()
	owner.hangUp()
	if err := other.trySend(other.message(temp, "late"), nil); !errors.Is(err, ErrInvalidDestination) {
		t.Fatalf("a send after the owner has gone: %v", err)
	}
	if used := r.Usage().Memory; used != 0 {
		t.Fatalf("%d bytes are left", used)
	}
}

func TestClosestPolicyWins(t *testing.T) {
	patterns := []message.Destination{{}, message.NewQueue("a.b.>"), message.NewQueue("a.b"), message.NewQueue("a.*"), message.NewQueue(">"), message.NewQueue("x,a.>"),
		message.NewQueue("*.DLQ"), message.NewQueue("C.A.>"), message.NewQueue("C.*.V.>"), message.NewQueue("C.B.V.>")}
	for name, want := range map[string]string{"a.b": "a.b", "a.b.c": "a.b.>", "a.c": "a.*", "a.c.d": "x,a.>", "x": "x,a.>", "b": ">",
		"a.DLQ": "*.DLQ", "C.A.V.x": "C.*.V.>", "C.B.V.x": "C.B.V.>"} {
		if got := closest(patterns, func(d *message.Destination) message.Destination { return *d }, message.NewQueue(name)); got.Name != want {
			t.Errorf("%s falls under %s, not %s", name, got.Name, want)
		}
	}
	if got := closest(patterns, func(d *message.Destination) message.Destination { return *d }, news); !got.IsZero() {
		t.Errorf("a topic falls under %s", got)
	}
}
