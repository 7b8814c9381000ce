package kahadb

import (
	"fmt"
	"time"
)

// These count seconds in which the writer is stuck in one step. They are counted rather than read
// from the clock, so that a process which was frozen does not blame its disk.
const (
	slowDisk = 5
	deadDisk = 30
)

// watch reports a disk that hangs, and in the end lets the clients go.
func (w *writer) watch() {
	var last uint64
	stuck := 0
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-w.stopped:
			return
		case <-ticks:
		}
		step := w.steps.Load()
		if step != last || step%2 == 0 {
			if stuck >= slowDisk {
				w.log.Info("the disk answers again", "directory", w.dir.Path(""))
			}
			last, stuck = step, 0
			continue
		}
		switch stuck++; stuck {
		case slowDisk:
			w.log.Warn("the disk does not answer: persistent sends and acknowledgements wait for it", "directory", w.dir.Path(""))
		case deadDisk:
			// The lock is kept until the call returns, since ActiveMQ as the successor would not be
			// safe from a write that lands late.
			w.term.Lose(fmt.Errorf("the disk of %s has not answered for %d s", w.dir.Path(""), deadDisk))
		}
	}
}
