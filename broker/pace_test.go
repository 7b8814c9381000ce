package broker

import (
	"slices"
	"testing"
	"time"

	"baton/protocol/message"
)

func TestPacingFollowsDeliveries(t *testing.T) {
	var q queue
	m := new(message.Message)
	run, each := slices.Repeat([]arrival{{message: m}}, 100), deliveryTime+time.Duration(m.Size())*byteTime
	for _, step := range []struct {
		name                     string
		waiting, delivered, want int64
	}{
		{"a backlog without deliveries", 1 << 20, 0, 0},
		{"a slow consumer", 1 << 20, 3, 3},
		{"the same consumer, stalled", 1 << 20, 0, 0},
		{"a fast consumer", 1 << 20, 150, 100},
		{"the rest of its burst", 1 << 20, 0, 50},
		{"no backlog", 100, 1000, 0},
	} {
		q.counts.Waiting = step.waiting
		q.counts.Dispatched += step.delivered
		if got := int64(q.lag(run) / each); got != step.want {
			t.Errorf("%s: %d of 100 arrivals are paced, want %d", step.name, got, step.want)
		}
	}
}
