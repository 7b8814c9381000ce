package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapFloor is how far the heap may grow between collections however little of it is live. A busy
// broker with no backlog keeps only a few megabytes, and Go's default would collect hundreds of
// times a second. Larger heaps are collected as usual, so this adds nothing to them.
const heapFloor = 40 << 20

// maxGCPercent gives heapFloor to an empty heap, since Go's least heap is 4 MiB for each 100 percent.
const maxGCPercent = 100 * heapFloor / (4 << 20)

// keepHeapFloor tunes the collector after each collection, unless the operator has set GOGC.
func keepHeapFloor() {
	if os.Getenv("GOGC") == "" {
		tuneAfterCollection(100)
	}
}

func tuneAfterCollection(current int) {
	runtime.AddCleanup(new(*byte), func(current int) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
		metrics.Read(samples)
		percent := gcPercent(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		if percent != current {
			debug.SetGCPercent(percent)
		}
		tuneAfterCollection(percent)
	}, current)
}

// gcPercent moves in steps of 100, because each change stops the world.
func gcPercent(live uint64) int {
	return min(max(int(heapFloor/max(live, 1))-1, 1)*100, maxGCPercent)
}
