package drill_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"baton/failover/drill"
)

// row is a lock with its default timeout, and the outages that Baton aims for with it.
type row struct {
	lock    string
	pairing drill.Pairing
	timeout time.Duration
	ended   time.Duration // the master is killed or stopped
	// silent is for a master that is frozen or cut off, by these faults. With shared files a frozen one keeps its lock.
	silent time.Duration
	faults []string
}

var rows = []row{
	{"Shared file", drill.Pairing{Store: drill.KahaDB, Locker: drill.File}, 4 * time.Second, 250 * time.Millisecond, 0, nil},
	{"PostgreSQL row", drill.Pairing{Store: drill.JDBC, Locker: drill.Row}, 10 * time.Second, 300 * time.Millisecond, 11 * time.Second, []string{"freeze", "cut-database"}},
	{"PostgreSQL lease of 10 s", drill.Pairing{Store: drill.JDBC, Locker: drill.Lease}, 10 * time.Second, 500 * time.Millisecond, 11 * time.Second, []string{"freeze", "cut-database"}},
	{"ZooKeeper, shared files", drill.Pairing{Store: drill.KahaDB, Locker: drill.ZooKeeper}, 4 * time.Second, 500 * time.Millisecond, 6500 * time.Millisecond, []string{"cut-zookeeper"}},
	{"ZooKeeper, replicated", drill.Pairing{Store: drill.Replicated, Locker: drill.ZooKeeper}, 4 * time.Second, 500 * time.Millisecond, 6500 * time.Millisecond, []string{"freeze", "cut-master"}},
	{"Lease of 4 s, replicated", drill.Pairing{Store: drill.Replicated, Locker: drill.Lease}, 4 * time.Second, 500 * time.Millisecond, 4500 * time.Millisecond, []string{"freeze", "cut-master"}},
}

// BenchmarkFailoverTable prints the outage for each lock and fault, with default settings.
func BenchmarkFailoverTable(b *testing.B) {
	lines := make([]sync.Map, len(rows))
	measure := func(i int, target time.Duration, rate, rounds int, faults ...string) {
		o := options(b, rows[i].pairing, faults...)
		o.LockTimeout, o.Rate, o.Rounds, o.StoreAttributes = rows[i].timeout, rate, rounds, nil
		o.Resolution = min(target/50, 50*time.Millisecond)
		report, timeline, err := run(o)
		if err != nil || !report.Passed {
			b.Errorf("%s: %v\n%s%s", rows[i].lock, err, timeline, report)
			return
		}
		for _, fault := range faults {
			outages := report.Outages(fault)
			longest := slices.Max(outages)
			lines[i].Store(fault, fmt.Sprintf("| %s | %s | %d | %d | %s | %s | %s | %s |", rows[i].lock, fault, rate, len(outages),
				drill.Brief(outages[len(outages)/2]), drill.Brief(longest), drill.Brief(target), map[bool]string{true: "met", false: "MISSED"}[longest <= target]))
		}
	}
	// The short outages are measured one group at a time. The long ones are waits, and go side by side.
	for i, r := range rows {
		measure(i, r.ended, 5000, *rounds, "kill", "stop")
	}
	var running sync.WaitGroup
	for i, r := range rows {
		for _, fault := range r.faults {
			running.Go(func() { measure(i, r.silent, 200, (*rounds+3)/4, fault) })
		}
	}
	running.Wait()
	fmt.Println("\n| Lock | Fault | Messages a second | Rounds | Median | Longest | Target | |\n|---|---|--:|--:|--:|--:|--:|---|")
	for i, r := range rows {
		for _, fault := range append([]string{"kill", "stop"}, r.faults...) {
			if line, ok := lines[i].Load(fault); ok {
				fmt.Println(line)
			}
		}
	}
}
