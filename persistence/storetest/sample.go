package storetest

import (
	"testing"

	"baton/persistence"
	"baton/protocol/message"
)

// The sample is the content of the stores that are kept as fixtures. Those are never written again,
// so none of this may change.
var (
	sampleKeys  = []persistence.SubscriptionKey{{ClientID: "billing", Name: "all"}, {ClientID: "audit", Name: "größe"}}
	sampleEmpty = message.NewQueue("empty")
	sampleXID   = message.TransactionID{XA: true, Format: 7, Global: "global", Branch: "branch"}
)

// WriteSample gives an empty store one of each thing that it can hold.
func WriteSample(t testing.TB, store persistence.Store) {
	t.Helper()
	queued, published := Adds(Queue, 1, 4), Adds(Topic, 11, 13, sampleKeys...)
	for i := range queued.Adds {
		queued.Adds[i].Audited = true
	}
	Apply(t, store, &persistence.Batch{Create: []message.Destination{sampleEmpty}}, queued, Subscribe(Topic, sampleKeys...), published)
	prepare := Adds(Queue, 5, 5)
	prepare.Phase, prepare.XID, prepare.Removes = persistence.Prepare, sampleXID, Removes(queued.Adds[0]).Removes
	Apply(t, store, Removes(queued.Adds[3]), Acks(sampleKeys[0], published.Adds[1]), prepare)
}

// ExpectSample checks that a store which was just opened holds the sample, and carries on from there.
func ExpectSample(t testing.TB, store persistence.Store) {
	t.Helper()
	state, err := store.Recover()
	if err != nil {
		t.Fatal(err)
	}
	if len(state.Destinations) != 3 || len(state.Prepared) != 1 || state.Prepared[0].XID != sampleXID || !state.Audit.Seen(Queue, Message(Queue, 4).ID) {
		t.Fatalf("the store opens with %+v", state)
	}
	Expect(t, store, Topic, sampleKeys[0], 11, 13)
	Expect(t, store, Topic, sampleKeys[1], 11, 12, 13)
	prepared := state.Prepared[0]
	Apply(t, store, &persistence.Batch{Phase: persistence.Commit, XID: sampleXID, Adds: prepared.Adds, Removes: prepared.Removes}, Adds(Queue, 6, 6))
	for _, add := range Expect(t, store, Queue, persistence.SubscriptionKey{}, 2, 3, 5, 6) {
		if want := Message(Queue, add.Message.ID.Sequence); string(add.Message.Body) != string(want.Body) || add.Message.Timestamp != want.Timestamp {
			t.Errorf("read %+v, want %+v", add.Message, want)
		}
	}
}
