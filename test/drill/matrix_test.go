// Package drill_test runs `baton drill` on every supported pairing, with every fault that applies.
package drill_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"baton/failover/drill"
	"baton/internal/testenv"
)

var rounds = flag.Int("rounds", 1, "how many times to inflict each fault")

// options returns a drill that is light enough to run beside all the others.
func options(t *testing.T, pairing drill.Pairing, faults ...string) drill.Options {
	o := drill.Options{
		Program: testenv.BatonBinary(t), Progress: &strings.Builder{}, Directory: t.TempDir(),
		Pairing: pairing, Faults: faults, Rounds: *rounds, Rate: 100,
		Interval: 200 * time.Millisecond, LockTimeout: 2 * time.Second, Patience: testenv.Patience,
	}
	if pairing.Store != drill.JDBC {
		// Small files are rolled, compacted and deleted in the midst of the faults.
		o.StoreAttributes = map[string]string{"journalMaxFileLength": "256kb", "cleanupInterval": "2000"}
	}
	return o
}

func TestEveryPairingSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	// Drills mostly wait, so all run at once. t.Parallel would allow only one for each core.
	var running sync.WaitGroup
	defer running.Wait()
	start := func(name string, pairing drill.Pairing, faults ...string) {
		running.Go(func() { t.Run(name, func(t *testing.T) { expectToPass(t, options(t, pairing, faults...)) }) })
	}
	for _, pairing := range drill.Pairings {
		name, faults := pairing.Store+"-"+pairing.Locker, pairing.Faults()
		// Only this fault needs three servers, and it is the slowest.
		if at := slices.Index(faults, "restart-zookeeper"); at >= 0 && *rounds > 1 {
			start(name+"-ensemble", pairing, faults[at])
			faults = slices.Delete(faults, at, at+1)
		}
		start(name, pairing, faults...)
	}
}

func expectToPass(t *testing.T, options drill.Options) *drill.Report {
	report, err := drill.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	if !report.Passed || options.Soak == 0 && len(report.Rounds) != options.Rounds*len(options.Faults) {
		t.Fatalf("%s%s%s", options.Progress, report, logTails(report.Evidence))
	}
	t.Logf("%d rounds, %d messages confirmed, findings %v", len(report.Rounds), report.Confirmed, report.Counts)
	return report
}

// logTails returns the end of each node's log.
func logTails(directory string) (text string) {
	paths, _ := filepath.Glob(filepath.Join(directory, "*.log"))
	for _, path := range paths {
		log, _ := os.ReadFile(path)
		text += fmt.Sprintf("\n%s:\n%s", filepath.Base(path), log[max(0, len(log)-6000):])
	}
	return text
}
