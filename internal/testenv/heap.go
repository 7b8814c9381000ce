package testenv

import "runtime"

// LiveHeap returns the bytes of this process's heap that are still in use.
func LiveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
