package broker

import (
	"errors"
	"strings"
	"testing"

	"baton/protocol/message"
)

var kilobyte = strings.Repeat("x", 1024)

// fill sends until a send is held, and returns how many went through, and the held one's answer.
func fill(p *peer, to message.Destination, persistent bool) (int, answer) {
	for sent := 0; ; sent++ {
		m := p.message(to, kilobyte)
		m.Persistent = persistent
		reply := make(answer, 1)
		p.Send(m, nil, reply)
		if p.Flush(); p.heldBytes.Load() > 0 {
			return sent, reply
		}
		must(p.t, <-reply)
		rig{p.broker, p.t}.settle()
	}
}

func TestLimitsHoldSendsWhileAcknowledgementsGetThrough(t *testing.T) {
	for name, test := range map[string]struct {
		persistent bool
		limit      func(*Options)
	}{
		"store":  {true, func(o *Options) { o.Limits.Store = 50_000 }},
		"temp":   {false, func(o *Options) { o.Limits.Temp = 100_000; tinyWindows(o) }},
		"memory": {false, func(o *Options) { o.Persistent, o.Limits.Memory = false, 50_000 }},
		"queue":  {false, func(o *Options) { o.Persistent = false; tinyWindows(o) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, inTemp(t), test.limit)
			p := r.connect()
			sent, held := fill(p, orders, test.persistent)
			if sent == 0 || sent > 300 {
				t.Fatalf("the limit took hold after %d messages", sent)
			}
			box := p.subscribe(orders)
			box.ack(box.take(sent)...)
			must(t, <-held)
			box.expect(kilobyte)
		})
	}
}

func TestFullTempStoreHoldsOnlyThoseWhoWouldAddToIt(t *testing.T) {
	r := start(t, inTemp(t), tinyWindows, func(o *Options) { o.Limits.Temp = 100_000 })
	fill(r.connect(), orders, false)
	p := r.connect()
	box := p.subscribe(news)
	p.sendTexts(news, "through")
	box.expect("through")
}

func TestSendFailsAtALimitWhenSoConfigured(t *testing.T) {
	r := start(t, func(o *Options) { o.Limits.Store, o.Limits.FailIfNoSpace = 10_000, true })
	p := r.connect()
	var err error
	sent := -1
	for ; err == nil && sent < 100; sent++ {
		err = p.trySend(p.message(orders, kilobyte), nil)
	}
	if !errors.Is(err, ErrNoSpace) || !strings.Contains(err.Error(), "storeUsage") || r.counts(orders).Waiting != int64(sent) {
		t.Fatalf("after %d sends: %v", sent, err)
	}
}

func TestConsumerThatNeverAcknowledgesLeavesMemoryForOthers(t *testing.T) {
	r := start(t, inTemp(t), func(o *Options) { o.Limits.Memory = 4 << 20 })
	r.connect().subscribe(news, prefetch(100_000))
	p := r.connect()
	for range 20_000 {
		p.Send(p.message(news, kilobyte), nil, nil)
		p.Flush()
	}
	p.Drain()
	r.settle()
	box := p.subscribe(orders)
	p.sendTexts(orders, "through")
	box.expect("through")
	if used := r.Usage().Memory; used > 4<<20 {
		t.Fatalf("%d bytes are in use", used)
	}
}

func TestBatchOfAcknowledgementsFillsWhileBacklogsHoldTheCache(t *testing.T) {
	r := start(t, inTemp(t), func(o *Options) { o.Limits.Memory = 64 << 20 })
	p := r.connect()
	for _, name := range append(numbers(0, 8), orders.Name) {
		r.connect().subscribe(message.NewQueue(name), prefetch(1))
		for range 6000 {
			p.Send(p.message(message.NewQueue(name), kilobyte), nil, nil)
			p.Flush()
		}
	}
	p.Drain()
	r.settle()
	const batch = 2000
	if got := len(r.connect().subscribe(orders, prefetch(batch)).take(batch)); got != batch || !r.memoryTight(0) {
		t.Fatalf("%d messages arrived, with %d bytes in use", got, r.Usage().Memory)
	}
}

func TestEndlessTransactionFailsWhole(t *testing.T) {
	r := start(t, func(o *Options) { o.Limits.Memory = 100_000 })
	p := r.connect()
	tx, err := p.Begin(message.TransactionID{Connection: p.id, Value: 1})
	must(t, err)
	for sent := 0; err == nil && sent < 1000; sent++ {
		err = p.trySend(p.message(orders, kilobyte), tx)
	}
	if !errors.Is(err, ErrNoSpace) {
		t.Fatalf("the transaction grew until: %v", err)
	}
	if err := p.call(func(token any) { p.Commit(tx, token) }); !errors.Is(err, ErrRolledBack) {
		t.Fatalf("its commit gave: %v", err)
	}
	p.subscribe(orders).expect()
	if left := r.budgets.transactions.used.Load(); left != 0 {
		t.Fatalf("%d bytes are still counted", left)
	}
}
