package storetest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"baton/persistence"
	"baton/protocol/message"
)

// Queue and Topic are destinations for tests that need only one.
var (
	Queue = message.NewQueue("orders")
	Topic = message.NewTopic("prices")
)

var producer = message.ProducerID{Connection: "ID:test-1-1:1", Session: 1, Value: 1}

// Message returns a persistent message whose id and body carry the number.
func Message(d message.Destination, number int64) *message.Message {
	return &message.Message{
		ID:             message.ID{Producer: producer, Sequence: number},
		BrokerSequence: number,
		Destination:    d,
		Kind:           message.Bytes,
		Priority:       message.DefaultPriority,
		Persistent:     true,
		Timestamp:      1_700_000_000_000 + number,
		Body:           fmt.Appendf(nil, "message %d", number),
	}
}

// Adds returns a batch of the messages numbered from first to last.
func Adds(d message.Destination, first, last int64, owed ...persistence.SubscriptionKey) *persistence.Batch {
	batch := new(persistence.Batch)
	for number := first; number <= last; number++ {
		batch.Adds = append(batch.Adds, persistence.Add{Message: Message(d, number), Subscriptions: owed})
	}
	return batch
}

// Removes returns the batch that undoes adds to queues.
func Removes(adds ...persistence.Add) *persistence.Batch {
	return Acks(persistence.SubscriptionKey{}, adds...)
}

// Acks returns the batch that takes adds out of one subscription's backlog.
func Acks(key persistence.SubscriptionKey, adds ...persistence.Add) *persistence.Batch {
	batch := new(persistence.Batch)
	for _, add := range adds {
		batch.Removes = append(batch.Removes, persistence.Remove{Destination: add.Message.Destination, Subscription: key, Seq: add.Seq, ID: add.Message.ID})
	}
	return batch
}

// Subscribe returns the batch that starts plain subscriptions on a topic.
func Subscribe(topic message.Destination, keys ...persistence.SubscriptionKey) *persistence.Batch {
	batch := new(persistence.Batch)
	for _, key := range keys {
		batch.Subscribe = append(batch.Subscribe, persistence.Subscription{Topic: topic, Key: key, Subscribed: topic})
	}
	return batch
}

// Try applies batches without a pause between them. It returns how many were confirmed, and the
// first error.
func Try(store persistence.Store, batches ...*persistence.Batch) (confirmed int, first error) {
	results := make(chan error, len(batches))
	for _, batch := range batches {
		store.Apply(batch, func(err error) { results <- err })
	}
	for range batches {
		switch err := <-results; {
		case err == nil && first != nil:
			panic(fmt.Sprint("a batch was confirmed after one had failed with: ", first))
		case err == nil:
			confirmed++
		case first == nil:
			first = err
		}
	}
	return confirmed, first
}

// Apply is Try for batches that must succeed.
func Apply(t testing.TB, store persistence.Store, batches ...*persistence.Batch) {
	t.Helper()
	if _, err := Try(store, batches...); err != nil {
		t.Fatal(err)
	}
}

var errUnreadable = errors.New("cannot read")

// ReadAll reads a backlog to its end in pages of the given limit.
func ReadAll(store persistence.Store, from persistence.Cursor, limit persistence.Limit) ([]persistence.Stored, error) {
	var all []persistence.Stored
	for {
		page, err := store.Read(from, limit)
		if err != nil {
			return nil, fmt.Errorf("%w %v: %w", errUnreadable, from.Destination, err)
		}
		if len(page.Messages) > limit.Messages || len(page.Messages) == 0 && !page.End {
			return nil, fmt.Errorf("a page of %d messages for %+v, with End %v", len(page.Messages), limit, page.End)
		}
		for _, stored := range page.Messages {
			if stored.Seq <= from.After {
				return nil, fmt.Errorf("seq %d follows %d", stored.Seq, from.After)
			}
			all, from.After = append(all, stored), stored.Seq
		}
		if page.End {
			return all, nil
		}
	}
}

// Expect checks the numbers of the messages in a backlog, and returns them as adds with their Seq.
func Expect(t testing.TB, store persistence.Store, d message.Destination, key persistence.SubscriptionKey, want ...int64) []persistence.Add {
	t.Helper()
	all, err := ReadAll(store, persistence.Cursor{Destination: d, Subscription: key, Priority: persistence.AnyPriority}, persistence.Limit{Messages: 100, Bytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	var got []int64
	var adds []persistence.Add
	for _, stored := range all {
		got = append(got, stored.Message.ID.Sequence)
		adds = append(adds, persistence.Add{Message: stored.Message, Seq: stored.Seq})
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%v %v holds %v, want %v", d, key, got, want)
	}
	return adds
}
