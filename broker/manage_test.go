package broker

import (
	"errors"
	"fmt"
	"testing"

	"baton/protocol/message"
	"baton/protocol/openwire"
)

func counted(t *testing.T, want int) func(int, error) {
	return func(got int, err error) {
		t.Helper()
		if err != nil || got != want {
			t.Fatalf("%d messages, not %d: %v", got, want, err)
		}
	}
}

func TestOperatorReachesMessagesThatDispatchHoldsBack(t *testing.T) {
	r := start(t, tinyWindows, inTemp(t))
	p, moved, copied := r.connect(), message.NewQueue("moved"), message.NewQueue("copied")
	owner := p.subscribe(orders, prefetch(1), func(i *openwire.ConsumerInfo) { i.Exclusive = true })
	for i := range 10_000 {
		m := p.message(orders, fmt.Sprint(i), "n", int32(i))
		m.Persistent, m.GroupID = i%2 == 0, "g"
		p.Send(m, nil, nil)
	}
	p.Drain()
	must(t, r.SetPaused(orders, true))

	counted(t, 3)(r.Copy(Selection{Queue: orders, Limit: 3}, copied))
	counted(t, 5000)(r.Move(Selection{Queue: orders, Selector: "n >= 5000"}, moved))
	counted(t, 2)(r.Delete(Selection{Queue: orders, Limit: 2}))
	counted(t, 4995)(r.Delete(Selection{Queue: orders, Selector: "n > 4"}))
	owner.ack(owner.expect("0")...)
	owner.expect()
	must(t, r.SetPaused(orders, false))
	p.SetPrefetch(owner.consumer, 10)
	if got := owner.expect("3", "4"); got[0].Redeliveries != 0 {
		t.Fatal("a message that was left counts as redelivered")
	}
	p.subscribe(copied).expect("0", "1", "2")
	p.subscribe(moved, prefetch(5000)).expect(numbers(5000, 10_000)...)
}

func TestRetryReturnsDeadLettersAndLeavesOthers(t *testing.T) {
	r := start(t)
	p := r.connect()
	p.sendTexts(dlq, "stranger")
	p.sendTexts(orders, "poison")
	box := p.subscribe(orders)
	first := box.expect("poison")[0]
	must(t, box.tryAck(Ack{Kind: Rejected, Tag: first.Tag, Cause: "bad"}, nil))
	counted(t, 1)(r.Retry(Selection{Queue: dlq}))
	if again := box.expect("poison")[0]; again.Message.ID != first.Message.ID || property(again, "dlqDeliveryFailureCause") != nil {
		t.Fatalf("the retry is %+v", again.Message)
	}
	p.subscribe(dlq).expect("stranger")
}

func TestRetriedTopicMessageThatDiesAgainIsKept(t *testing.T) {
	r := start(t)
	p, topic := r.connect(), message.NewTopic("retried")
	box := p.subscribe(topic)
	p.sendTexts(topic, "poison")
	must(t, box.tryAck(Ack{Kind: Rejected, Tag: box.expect("poison")[0].Tag}, nil))
	counted(t, 1)(r.Retry(Selection{Queue: dlq}))
	must(t, box.tryAck(Ack{Kind: Rejected, Tag: box.expect("poison")[0].Tag}, nil))
	p.subscribe(dlq).expect("poison")
}

func TestRefusedMoveLosesNothing(t *testing.T) {
	r := start(t)
	p := r.connect()
	p.sendTexts(orders, "a", "b")
	if _, err := r.Move(Selection{Queue: orders}, message.Destination{Kind: message.TempQueue, Name: "gone"}); !errors.Is(err, ErrInvalidDestination) {
		t.Fatalf("the move gave: %v", err)
	}
	p.subscribe(orders).expect("a", "b")
}
