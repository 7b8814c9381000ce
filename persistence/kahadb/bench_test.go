package kahadb

import (
	"fmt"
	"os"
	"testing"
	"time"

	"baton/persistence"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/storetest"
)

func realOptions(b *testing.B) Options {
	options := DefaultOptions()
	options.Directory = b.TempDir()
	return options
}

// BenchmarkSend has producers that each wait for their confirmation. In turns with them, it writes
// and syncs as many bytes to a bare file, and reports the store's share of that rate.
func BenchmarkSend(b *testing.B) {
	for _, c := range []struct{ producers, body int }{{1, 128}, {128, 128}, {8, 64 << 10}} {
		b.Run(fmt.Sprintf("%d producers of %d bytes", c.producers, c.body), func(b *testing.B) {
			const turn = 50
			store, bare := open(b, realOptions(b)), bareFile(b, c.producers*(c.body+recordSize), turn)
			batches := make([]*persistence.Batch, c.producers)
			for i := range batches {
				batches[i] = sized(storetest.Queue, int64(i), c.body)
			}
			var ours, theirs time.Duration
			for b.Loop() {
				start := time.Now()
				for range turn {
					storetest.Apply(b, store, batches...)
				}
				ours, theirs = ours+time.Since(start), theirs+bare()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*turn*c.producers)/ours.Seconds(), "messages/s")
			b.ReportMetric(100*theirs.Seconds()/ours.Seconds(), "%-of-disk")
		})
	}
}

// bareFile returns a function that times some writes with a sync each. Small ones go into prepared space.
func bareFile(b *testing.B, size, count int) func() time.Duration {
	file, err := disk.OS(b.TempDir()).Create("bare")
	must(b, err)
	b.Cleanup(func() { file.Close() })
	data, offset := make([]byte, size), int64(0)
	write := func() time.Duration {
		start := time.Now()
		for range count {
			_, err := file.WriteAt(data, offset)
			must(b, err)
			must(b, file.Sync())
			offset += int64(size)
		}
		if size < 48<<10 {
			offset = 0
		}
		return time.Since(start)
	}
	write()
	return write
}

// BenchmarkRestart opens a store of a million messages that was killed as they came in.
func BenchmarkRestart(b *testing.B) {
	const count = 1_000_000
	options := realOptions(b)
	store, body := open(b, options), make([]byte, 128)
	for first := int64(0); first < count; first += 1000 {
		batch := storetest.Adds(storetest.Queue, first, first+999)
		for _, add := range batch.Adds {
			add.Message.Body = body
		}
		storetest.Apply(b, store, batch)
	}
	kill(b, store)
	options.manual = true
	b.Run("after a crash", func(b *testing.B) {
		for b.Loop() {
			store := open(b, options)
			kill(b, store)
			must(b, os.Remove(store.dir.Path(journal.FileName(store.writer.at.File))))
		}
	})
	b.Run("without the index", func(b *testing.B) {
		for b.Loop() {
			must(b, DiscardIndex(options))
			kill(b, open(b, options))
		}
		b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "records/s")
	})
}
