package drill_test

import (
	"flag"
	"sync"
	"testing"
	"time"

	"baton/failover/drill"
)

var soak = flag.Duration("soak", 0, "how long the soak lasts; by default, a few rounds")

func TestSoak(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	defer running.Wait()
	for _, pairing := range []drill.Pairing{
		{Store: drill.KahaDB, Locker: drill.File}, {Store: drill.JDBC, Locker: drill.Lease}, {Store: drill.Replicated, Locker: drill.ZooKeeper},
	} {
		running.Go(func() {
			t.Run(pairing.Store, func(t *testing.T) {
				o := options(t, pairing, "kill", "cut-clients")
				if o.Soak = 3 * time.Second; *soak > 0 {
					o.Soak, o.Faults, o.Rate, o.Interval = *soak, pairing.Faults(), 200, 8*time.Second
				}
				report := expectToPass(t, o)
				if len(report.Levels) == 0 {
					t.Error("no resource was measured")
				}
				if *soak > 0 {
					t.Log(report)
				}
			})
		})
	}
}
