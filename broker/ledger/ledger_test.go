package ledger

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"baton/protocol/message"
)

var orders = message.NewQueue("orders")

func id(producer, sequence int64) message.ID {
	return message.ID{Producer: message.ProducerID{Connection: "c", Value: producer}, Sequence: sequence}
}

func TestAgreesWithASet(t *testing.T) {
	sequences := rapid.OneOf(rapid.Int64Range(-3, 20), rapid.SampledFrom([]int64{math.MinInt64, math.MaxInt64}))
	rapid.Check(t, func(t *rapid.T) {
		var l Ledger
		model := map[message.ID]bool{}
		for range 100 {
			next := id(rapid.Int64Range(0, 1).Draw(t, "producer"), sequences.Draw(t, "sequence"))
			if has, added := l.Has(orders, next), l.Add(orders, next); has != model[next] || added == has {
				t.Fatalf("%v: Has is %v and Add %v, but the set says %v", next, has, added, model[next])
			}
			model[next] = true
		}
	})
}

func TestMemoryIsBounded(t *testing.T) {
	var l Ledger
	for n := range int64(3 * generation) {
		l.Add(orders, id(0, n))
		l.Add(orders, id(1+n/4096, 2*n))
	}
	runs := 0
	for _, streams := range []map[key]*stream{l.recent, l.older} {
		for _, s := range streams {
			runs += len(s.runs)
		}
	}
	if runs > 2*(generation+maxRuns) {
		t.Errorf("%d runs are kept", runs)
	}
	if !l.Has(orders, id(0, 0)) {
		t.Error("the first message of an active producer is forgotten")
	}
}
