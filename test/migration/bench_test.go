package migration

import (
	"os"
	"syscall"
	"testing"
	"time"

	"baton/internal/testenv"
)

// BenchmarkTakeover times Baton from finding ActiveMQ's store of 500,000 messages until it can serve
// them, and ActiveMQ's rebuild of the same store in a JVM that is already warm. In the worst case
// the journal misleads, and the takeover has to write every message again.
func BenchmarkTakeover(b *testing.B) {
	const messages, fileLength = 500_000, 32 << 20
	activeMQ := driverOf(b, java(b, testenv.DebianActiveMQ(b), []string{"-Xmx1g"}, "StoreDriver"))
	usual := b.TempDir()
	activeMQ.run(b, "open %s 11 %d; fill queue://q 1 %d; close", usual, fileLength, messages)
	worst := clone(b, usual)
	activeMQ.run(b, "open %s 11 %d; update queue://q 1; close", worst, fileLength)

	bare := withoutIndex(b, usual)
	syscall.Sync()
	started := time.Now()
	activeMQ.run(b, "open %s 11 %d", bare, fileLength)
	rebuild := time.Since(started)
	activeMQ.run(b, "close")

	for _, c := range [][2]string{{"usual", usual}, {"worst", worst}} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				directory := clone(b, c[1])
				syscall.Sync()
				b.StartTimer()
				store := openBaton(b, directory, fileLength)
				state, err := store.Recover()
				b.StopTimer()
				must(b, err)
				if found := state.Destinations[0].Count.Total(); found != messages {
					b.Fatalf("the store holds %d messages", found)
				}
				must(b, store.Close())
				must(b, os.RemoveAll(directory))
				b.StartTimer()
			}
			b.ReportMetric(rebuild.Seconds(), "s/activemq-rebuild")
			b.ReportMetric(rebuild.Seconds()*float64(b.N)/b.Elapsed().Seconds(), "times-faster")
		})
	}
}
