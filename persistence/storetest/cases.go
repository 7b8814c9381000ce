package storetest

import (
	"bytes"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"

	"baton/persistence"
	"baton/protocol/message"
)

var none persistence.SubscriptionKey

var cases = []struct {
	name string
	test func(*subject)
}{
	{"starts empty", startsEmpty},
	{"keeps every field", keepsEveryField},
	{"pages by count and bytes", pages},
	{"removes only what is there", removesOnlyWhatIsThere},
	{"keeps empty queues until dropped", keepsEmptyQueues},
	{"owes a topic's messages per subscription", owesPerSubscription},
	{"orders a commit behind what came meanwhile", commitsInPlace},
	{"audits removed messages", auditsRemovedMessages},
	{"answers in order", answersInOrder},
	{"reads beside writes", readsBesideWrites},
	{"refuses batches after Close", refusesAfterClose},
}

func startsEmpty(s *subject) {
	if len(s.state.Destinations)+len(s.state.Prepared) != 0 || s.state.Audit == nil {
		s.Fatalf("state of a new store: %+v", s.state)
	}
	s.apply(&persistence.Batch{})
	Expect(s, s.store, Queue, none)
	Expect(s, s.store, Topic, Keys[0])
}

func keepsEveryField(s *subject) {
	want := Message(Queue, 1)
	want.ReplyTo, want.CorrelationID, want.Type, want.GroupID = Topic, "corrélation", "type", "group"
	want.Expiration, want.BrokerInTime, want.GroupSequence, want.Priority, want.Implied = 1<<50, 5, 6, 9, true
	want.Properties = want.Properties.With("colour", "grün").With("size", int32(3))
	want.Body = bytes.Repeat([]byte{0, 1, 0xff}, 1<<20)
	want.EditExtra().OriginalDestination = Queues[2]
	s.apply(&persistence.Batch{Adds: []persistence.Add{{Message: want.Clone()}}})
	s.reopen()
	got := Expect(s, s.store, Queue, none, 1)[0].Message
	got.BrokerSequence = want.BrokerSequence // a store may number messages itself
	if !reflect.DeepEqual(got, want) {
		got.Body, want.Body = nil, nil
		s.Fatalf("read %+v, want %+v with the same body", got, want)
	}
}

func pages(s *subject) {
	adds := Adds(Queue, 1, 10)
	for _, add := range adds.Adds {
		add.Message.Body = make([]byte, 10_000)
	}
	s.apply(adds)
	from := persistence.Cursor{Destination: Queue, Priority: persistence.AnyPriority, After: adds.Adds[1].Seq}
	for limit, most := range map[persistence.Limit]int{{Messages: 3, Bytes: 1 << 20}: 3, {Messages: 100, Bytes: 1}: 1, {Messages: 100, Bytes: 35_000}: 4} {
		page, err := s.store.Read(from, limit)
		s.must(err)
		if n := len(page.Messages); n == 0 || n > most || page.End || page.Messages[0].Seq != adds.Adds[2].Seq {
			s.Errorf("%+v gave %d messages with End %v, want at most %d from the third on", limit, n, page.End, most)
		}
	}
}

func removesOnlyWhatIsThere(s *subject) {
	first, other := Adds(Queue, 1, 3), Adds(Queues[0], 1, 3)
	s.apply(first, other)
	s.apply(Removes(first.Adds[0]), Adds(Queue, 1, 1), Removes(first.Adds[0]))
	s.apply(Removes(persistence.Add{Message: Message(Queues[2], 1), Seq: other.Adds[0].Seq}))
	if s.reopen() && len(s.state.Destinations) != 2 {
		s.Errorf("destinations: %+v", s.state.Destinations)
	}
	Expect(s, s.store, Queue, none, 2, 3, 1)
	Expect(s, s.store, Queues[0], none, 1, 2, 3)
}

func keepsEmptyQueues(s *subject) {
	emptied := Adds(Queues[1], 1, 1)
	s.apply(&persistence.Batch{Create: Queues[:1]}, emptied, Adds(Queues[2], 2, 3), Adds(Queues[3], 4, 5))
	again := Adds(Queues[3], 5, 5)
	again.Drop = Queues[2:]
	s.apply(Removes(emptied.Adds...), again)
	if s.reopen() && len(s.state.Destinations) != 3 {
		s.Errorf("destinations: %+v", s.state.Destinations)
	}
	Expect(s, s.store, Queues[2], none)
	Expect(s, s.store, Queues[3], none, 5)
}

func owesPerSubscription(s *subject) {
	both := Adds(Topic, 3, 5, Keys...)
	s.apply(Adds(Topic, 1, 1, Keys...), Subscribe(Topic, Keys[0]), Adds(Topic, 2, 2, Keys...), Subscribe(Topic, Keys[1]), both, Adds(Topic, 6, 6, Keys[1]))
	s.apply(Acks(Keys[0], both.Adds[1]), Acks(Keys[1], both.Adds[2]))
	s.reopen()
	Expect(s, s.store, Topic, Keys[0], 2, 3, 5)
	Expect(s, s.store, Topic, Keys[1], 3, 4, 6)

	renewed := Subscribe(Topic, Keys[0])
	renewed.Unsubscribe = renewed.Subscribe
	s.apply(renewed, Adds(Topic, 7, 7, Keys...))
	s.reopen()
	Expect(s, s.store, Topic, Keys[0], 7)
	Expect(s, s.store, Topic, Keys[1], 3, 4, 6, 7)
}

func commitsInPlace(s *subject) {
	before := Adds(Queue, 1, 2)
	s.apply(before)
	prepare := Adds(Queue, 3, 4)
	prepare.Removes = Removes(before.Adds[0]).Removes
	prepare.Phase, prepare.XID = persistence.Prepare, message.TransactionID{XA: true, Format: -1, Global: "global", Branch: "branch"}
	s.apply(prepare, Adds(Queue, 5, 5))
	if s.reopen() {
		if len(s.state.Prepared) != 1 {
			s.Fatalf("prepared: %+v", s.state.Prepared)
		}
		prepare = s.state.Prepared[0]
	}
	Expect(s, s.store, Queue, none, 1, 2, 5)
	s.apply(&persistence.Batch{Phase: persistence.Commit, XID: prepare.XID, Adds: prepare.Adds, Removes: prepare.Removes})
	if s.reopen() && len(s.state.Prepared) != 0 {
		s.Errorf("still prepared: %+v", s.state.Prepared)
	}
	Expect(s, s.store, Queue, none, 2, 5, 3, 4)
}

func auditsRemovedMessages(s *subject) {
	adds := Adds(Queue, 1, 2)
	adds.Adds[0].Audited, adds.Adds[1].Audited = true, true
	s.apply(adds)
	s.apply(Removes(adds.Adds...))
	for range 2 {
		if s.reopen() && (!s.state.Audit.Seen(Queue, adds.Adds[1].Message.ID) || s.state.Audit.Seen(Queue, Message(Queue, 3).ID)) {
			s.Error("the audit should know message 2 and not message 3")
		}
	}
	Expect(s, s.store, Queue, none)
}

func answersInOrder(s *subject) {
	const count = 300
	var answered atomic.Int64
	last := make(chan error, 1)
	for n := range int64(count) {
		batch := []*persistence.Batch{Adds(Queue, n, n), {}, {Create: Queues[:1], Lazy: true}}[n%3]
		s.store.Apply(batch, func(err error) {
			if turn := answered.Add(1) - 1; turn != n || err != nil {
				s.Errorf("batch %d was answered in turn %d with %v", n, turn, err)
			}
			if n == count-1 {
				s.store.Apply(Adds(Queue, count, count), func(err error) { last <- err })
			}
		})
	}
	s.must(<-last)
}

// readsBesideWrites consumes each queue as a broker does, while all of them fill.
func readsBesideWrites(s *subject) {
	var group sync.WaitGroup
	for _, queue := range Queues {
		group.Go(func() {
			from := persistence.Cursor{Destination: queue, Priority: persistence.AnyPriority}
			for first := int64(0); first < 200; first += 10 {
				adds := Adds(queue, first, first+9)
				_, failure := Try(s.store, adds)
				got, err := ReadAll(s.store, from, smallPages)
				if err = errors.Join(failure, err); err != nil || len(got) != 10 || got[0].Message.ID.Sequence != first {
					s.Errorf("read %d messages from number %d of %v: %v", len(got), first, queue, err)
					return
				}
				from.After = got[9].Seq
				s.store.Apply(Removes(adds.Adds...), func(error) {})
			}
		})
	}
	group.Wait()
	s.apply(&persistence.Batch{})
	Expect(s, s.store, Queue, none)
}

func refusesAfterClose(s *subject) {
	store, answered := s.store, false
	store.Apply(Adds(Queue, 1, 1), func(error) { answered = true })
	if s.stop(); !answered {
		s.Error("Close returned before the last done")
	}
	if confirmed, err := Try(store, Adds(Queue, 2, 2), &persistence.Batch{}); confirmed != 0 || !errors.Is(err, persistence.ErrClosed) {
		s.Errorf("after Close, %d batches were confirmed and the error is %v", confirmed, err)
	}
}
