package jdbc

import (
	"sync"
	"sync/atomic"
	"testing"

	"baton/internal/testenv"
	"baton/persistence"
	"baton/persistence/storetest"
)

// BenchmarkProducers has 128 producers wait for each message, which is then removed.
func BenchmarkProducers(b *testing.B) {
	store := newSite(b, testenv.PrivateDatabase(b)).open()
	var sent atomic.Int64
	var producers sync.WaitGroup
	b.ResetTimer()
	for producer := range int64(128) {
		producers.Go(func() {
			confirmed := make(chan error, 1)
			for number := sent.Add(1); number <= int64(b.N); number = sent.Add(1) {
				batch := storetest.Adds(storetest.Queue, number, number)
				add := &batch.Adds[0]
				add.Message.ID.Producer.Value, add.Message.Body, add.Audited = producer, make([]byte, 128), true
				store.Apply(batch, func(err error) { confirmed <- err })
				if err := <-confirmed; err != nil {
					b.Error(err)
					return
				}
				store.Apply(storetest.Removes(*add), func(error) {})
			}
		})
	}
	producers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
}

// BenchmarkDrain reads and removes a backlog, page by page.
func BenchmarkDrain(b *testing.B) {
	store := newSite(b, testenv.PrivateDatabase(b)).open()
	for first := 0; first < b.N; first += 10_000 {
		storetest.Apply(b, store, storetest.Adds(storetest.Queue, int64(first), int64(min(first+10_000, b.N)-1)))
	}
	b.ResetTimer()
	from := persistence.Cursor{Destination: storetest.Queue, Priority: persistence.AnyPriority}
	for page := (persistence.Page{}); !page.End; {
		var err error
		page, err = store.Read(from, persistence.Limit{Messages: 1000, Bytes: 1 << 20})
		must(b, err)
		batch := new(persistence.Batch)
		for _, stored := range page.Messages {
			batch.Removes, from.After = append(batch.Removes, persistence.Remove{Destination: from.Destination, Seq: stored.Seq}), stored.Seq
		}
		storetest.Apply(b, store, batch)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
}
