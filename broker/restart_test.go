package broker

import (
	"errors"
	"testing"
	"time"

	"baton/lock/file"
	"baton/persistence"
	"baton/persistence/kahadb"
	"baton/persistence/memory"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// terms returns a function that ends the current term, if any, and starts the next on the same files.
func terms(t *testing.T, configure ...func(*Options)) func() rig {
	options := kahadb.DefaultOptions()
	options.Directory = t.TempDir()
	adapter := kahadb.New(options, file.New(file.Options{Directory: options.Directory}))
	end := func() {}
	t.Cleanup(func() { end() })
	return func() rig {
		end()
		store, term, err := adapter.Acquire(t.Context())
		must(t, err)
		r := startOn(t, store, configure...)
		end = func() {
			r.Close()
			must(t, errors.Join(store.Close(), term.Release()))
			end = func() {}
		}
		return r
	}
}

func TestBacklogsOutliveATerm(t *testing.T) {
	next := terms(t, withPolicy(func(p *Policy) { p.Prioritized = true }))
	p := next().connect(as("client"))
	p.subscribe(message.NewTopic("prices.>"), named("sub"), selecting("n > 0")).close()
	for i, priority := range []uint8{1, 9, 4, 9} {
		m := p.message(orders, numbers(0, 4)[i])
		m.Priority = priority
		p.send(m)
	}
	box := p.subscribe(orders)
	box.ack(box.expect("1", "3", "2", "0")[1])
	p.send(p.message(message.NewTopic("prices.a"), "a", "n", int32(1)), p.message(message.NewTopic("prices.a"), "unwanted"))

	p = next().connect(as("client"))
	p.subscribe(orders).expect("1", "2", "0")
	sub := p.subscribe(message.NewTopic("prices.>"), named("sub"), selecting("n > 0"))
	sub.ack(sub.expect("a")...)
	sub.close()
	p.send(p.message(message.NewTopic("prices.b"), "b", "n", int32(1)))

	next().connect(as("client")).subscribe(message.NewTopic("prices.>"), named("sub"), selecting("n > 0")).expect("b")
}

func TestResentMessageIsRecognisedInTheNextTerm(t *testing.T) {
	next := terms(t)
	reconnecting := func(c *Client) { c.Info.ConnectionID, c.Info.FaultTolerant = "ID:client-1", true }
	p := next().connect(reconnecting)
	once := p.message(orders, "once")
	p.send(once.Clone(), once.Clone())
	box := p.subscribe(orders)
	box.ack(box.expect("once")...)

	p = next().connect(reconnecting)
	p.sequence = 10
	p.send(once.Clone(), p.message(orders, "next"))
	p.subscribe(orders).expect("next")
}

func prepareTransfer(p *peer, xid message.TransactionID, results ...*message.Message) {
	tx, err := p.Begin(xid)
	must(p.t, err)
	for _, m := range results {
		p.Send(m.Clone(), tx, nil)
	}
	vote := make(answer, 1)
	p.Prepare(tx, vote, vote)
	p.Flush()
	must(p.t, <-vote)
}

func TestPreparedTransactionOutlivesATerm(t *testing.T) {
	for _, commit := range []bool{true, false} {
		next, results := terms(t), message.NewQueue("results")
		xid := message.TransactionID{XA: true, Format: 1, Global: "g", Branch: "b"}
		p := next().connect()
		p.sendTexts(orders, "a", "job", "b")
		box := p.subscribe(orders)
		tx, err := p.Begin(xid)
		must(t, err)
		must(t, box.tryAck(Ack{Tag: box.take(3)[1].Tag}, tx))
		prepareTransfer(p, xid, p.message(results, "result"))

		p = next().connect()
		equal(t, "in doubt", p.InDoubt(), []message.TransactionID{xid})
		box, out := p.subscribe(orders), p.subscribe(results)
		box.ack(box.expect("a", "b")...)
		p.sendTexts(results, "earlier")
		out.expect("earlier")
		tx, err = p.Transaction(xid)
		must(t, err)
		wantOrders, wantResults := []string{"job"}, []string{"earlier"}
		if commit {
			must(t, p.call(func(token any) { p.Commit(tx, token) }))
			wantOrders, wantResults = nil, []string{"earlier", "result"}
		} else {
			must(t, p.Rollback(tx))
		}
		box.expect(wantOrders...)
		out.expect(wantResults[1:]...)

		p = next().connect()
		equal(t, "in doubt", p.InDoubt(), nil)
		p.subscribe(orders).expect(wantOrders...)
		p.subscribe(results).expect(wantResults...)
	}
}

func TestReplayedBranchCommitsOnce(t *testing.T) {
	next := terms(t)
	xid := message.TransactionID{XA: true, Global: "g"}
	var sends []*message.Message
	for _, again := range []bool{false, true} {
		p := next().connect(func(c *Client) { c.Info.FaultTolerant, c.Info.FailoverReconnect = true, again })
		for _, text := range numbers(len(sends), 2000) {
			sends = append(sends, p.message(orders, text))
		}
		prepareTransfer(p, xid, sends...)
		tx, err := p.Transaction(xid)
		must(t, err)
		must(t, p.call(func(token any) { p.Commit(tx, token) }))
		p.subscribe(orders, prefetch(5000)).expect(numbers(0, 2000)...)
	}
}

func TestJobsOutliveATermAndCanBeManaged(t *testing.T) {
	next := terms(t)
	p := next().connect()
	p.send(p.message(orders, "far", delayProperty, int64(3_600_000)), p.message(orders, "cron", cronProperty, "0 0 1 1 *"),
		p.message(orders, "tick", delayProperty, "20", periodProperty, int32(20), repeatProperty, int32(4)))

	p = next().connect()
	p.subscribe(orders).expect("tick", "tick", "tick", "tick", "tick")
	replies, management := message.NewQueue("replies"), message.NewTopic(managementTopic)
	browse := func(p *peer, want ...string) []Output {
		request := p.message(management, "", "AMQ_SCHEDULER_ACTION", "BROWSE")
		request.ReplyTo = replies
		p.send(request)
		box := p.subscribe(replies, selecting("AMQ_SCHEDULED_DELAY IS NOT NULL"))
		defer box.close()
		got := box.expect(want...)
		box.ack(got...)
		return got
	}
	p.send(p.message(management, "", "AMQ_SCHEDULER_ACTION", "REMOVE", jobIDProperty, property(browse(p, "far")[0], jobIDProperty)))

	r := next()
	browse(r.connect())
	if left := len(r.scheduler.timetable); left != 1 {
		t.Fatalf("%d jobs are left, not the cron job alone", left)
	}
}

func TestBadSchedulesAreRefused(t *testing.T) {
	p := start(t).connect()
	for _, properties := range [][]any{
		{delayProperty, "soon"}, {cronProperty, "* * *"}, {cronProperty, "61 * * * *"}, {cronProperty, "0 0 30 2 *"},
		{delayProperty, "1", repeatProperty, "1001"}, {delayProperty, "1", repeatProperty, "-1"},
	} {
		if err := p.trySend(p.message(orders, "x", properties...), nil); err == nil {
			t.Errorf("%v is accepted", properties)
		}
	}
}

func TestCronEntries(t *testing.T) {
	monday := time.Date(2024, 1, 1, 10, 30, 15, 0, time.Local)
	for entry, want := range map[string]time.Time{
		"* * * * *":      time.Date(2024, 1, 1, 10, 31, 0, 0, time.Local),
		" 0  */6 * * * ": time.Date(2024, 1, 1, 12, 0, 0, 0, time.Local),
		"5 0 * * 7":      time.Date(2024, 1, 7, 0, 5, 0, 0, time.Local),
		"5 0 * * 6-7":    time.Date(2024, 1, 6, 0, 5, 0, 0, time.Local),
	} {
		if got, err := nextCron(entry, monday.UnixMilli()); err != nil || got != want.UnixMilli() {
			t.Errorf("%q gives %s, %v", entry, time.UnixMilli(got), err)
		}
	}
}

func TestDeleteAllMessagesEmptiesTheStore(t *testing.T) {
	wipe := false
	next := terms(t, func(o *Options) { o.DeleteAllMessages = wipe })
	p := next().connect(as("client"))
	p.subscribe(news, named("sub")).close()
	p.sendTexts(message.NewQueue("orders,topic://news"), "old")
	prepareTransfer(p, message.TransactionID{XA: true, Global: "g"}, p.message(orders, "in doubt"))
	wipe = true
	next().connect().sendTexts(orders, "new")
	wipe = false
	p = next().connect(as("client"))
	equal(t, "in doubt", p.InDoubt(), nil)
	p.subscribe(orders).expect("new")
	p.subscribe(news, named("sub")).expect()
}

// failing is a store whose disk fails at the first message.
type failing struct{ persistence.Store }

func (f failing) Apply(batch *persistence.Batch, done func(error)) {
	f.Store.Apply(batch, func(err error) {
		if len(batch.Adds) > 0 {
			err = errors.New("input/output error")
		}
		done(err)
	})
}

func TestFailedWriteEndsTheTermUnanswered(t *testing.T) {
	r := startOn(t, failing{memory.NewStore()})
	p := r.connect()
	box, reply := p.subscribe(orders), make(answer, 1)
	p.Send(p.message(orders, "unsure"), nil, reply)
	p.Flush()
	<-r.Failed()
	p.hangUp()
	if len(reply) > 0 || len(box.drain()) > 0 || !errors.Is(r.Err(), ErrStore) {
		t.Fatalf("%d answers after: %v", len(reply), r.Err())
	}
	if _, err := r.Connect(Client{Info: &openwire.ConnectionInfo{}}); !errors.Is(err, ErrClosed) {
		t.Fatalf("a new client gets: %v", err)
	}
}
