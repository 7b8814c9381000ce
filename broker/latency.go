package broker

import (
	"slices"
	"sync/atomic"
	"time"
)

// latencyBounds are the upper ends of the buckets of a Latency.
var latencyBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// histogram counts durations. Its last bucket has no upper end.
type histogram struct {
	buckets [len(latencyBounds) + 1]atomic.Uint64
	sum     atomic.Int64
}

func (h *histogram) observe(took time.Duration) {
	i, _ := slices.BinarySearch(latencyBounds[:], took)
	h.buckets[i].Add(1)
	h.sum.Add(int64(took))
}

// Latency is a distribution of durations. Within counts those up to each number of seconds.
type Latency struct {
	Count   uint64
	Seconds float64
	Within  map[float64]uint64
}

// SyncLatency says how long the store has taken to make a change durable, replication included.
func (b *Broker) SyncLatency() Latency {
	l := Latency{Seconds: time.Duration(b.syncs.sum.Load()).Seconds(), Within: map[float64]uint64{}}
	for i := range b.syncs.buckets {
		if l.Count += b.syncs.buckets[i].Load(); i < len(latencyBounds) {
			l.Within[latencyBounds[i].Seconds()] = l.Count
		}
	}
	return l
}
