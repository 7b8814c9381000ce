// Package drill_test runs `baton drill` on every supported pairing, with every fault that applies.
package drill_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"baton/failover/drill"
	"baton/internal/peer"
	"baton/internal/testenv"
)

var rounds = flag.Int("rounds", 1, "how many times to inflict each fault")

// options returns a drill that is light enough to run beside all the others.
func options(t testing.TB, pairing drill.Pairing, faults ...string) drill.Options {
	o := drill.Options{
		Program: testenv.BatonBinary(t), Progress: &strings.Builder{},
		Pairing: pairing, Faults: faults, Rounds: *rounds, Rate: 20,
		Interval: 200 * time.Millisecond, Resolution: 100 * time.Millisecond, LockTimeout: 2 * time.Second, Patience: testenv.Patience,
	}
	if pairing.Store != drill.JDBC {
		// Small files are rolled, compacted and deleted in the midst of the faults.
		o.StoreAttributes = map[string]string{"journalMaxFileLength": "256kb", "cleanupInterval": "2000"}
	}
	return o
}

func TestEveryPairingSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	// Drills mostly wait, so many run at once. t.Parallel would allow only one for each core.
	places := make(chan struct{}, 8*runtime.NumCPU())
	var running sync.WaitGroup
	defer running.Wait()
	start := func(name string, pairing drill.Pairing, faults ...string) {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			t.Run(name, func(t *testing.T) {
				report := expectToPass(t, options(t, pairing, faults...))
				t.Logf("%d rounds of %v, %d messages confirmed, findings %v", *rounds, faults, report.Confirmed, report.Counts)
			})
		})
	}
	for _, pairing := range slices.Backward(drill.Pairings) { // the longest first
		name, faults := pairing.Store+"-"+pairing.Locker, pairing.Faults()
		if *rounds == 1 {
			// This fault needs three Java processes, so the short form has it once.
			spared := func(fault string) bool { return fault == "restart-zookeeper" && pairing.Store != drill.Replicated }
			start(name, pairing, slices.DeleteFunc(faults, spared)...)
			continue
		}
		// Two groups share the faults, which halves the wait.
		var halves [2][]string
		for i, fault := range faults {
			halves[i%2] = append(halves[i%2], fault)
		}
		start(name+"-1", pairing, halves[0]...)
		start(name+"-2", pairing, halves[1]...)
	}
}

func expectToPass(t testing.TB, o drill.Options) *drill.Report {
	t.Helper()
	report, timeline, err := run(o)
	if report == nil {
		t.Fatalf("%v:\n%s", err, timeline)
	}
	if err != nil || !report.Passed || o.Soak == 0 && len(report.Rounds) != o.Rounds*len(o.Faults) {
		t.Fatalf("%s%s%s", timeline, report, logTails(report.Evidence))
	}
	return report
}

// run gives a drill a process of its own. In one process, the proxies of many would starve each other.
func run(o drill.Options) (report *drill.Report, timeline string, err error) {
	command := exec.Command(o.Program, "drill", "--json")
	for flag, value := range map[string]any{
		"store": o.Store, "locker": o.Locker, "fault": strings.Join(o.Faults, ","), "rounds": o.Rounds, "soak": o.Soak, "rate": o.Rate,
		"interval": o.Interval, "lock-timeout": o.LockTimeout, "resolution": o.Resolution, "patience": o.Patience,
	} {
		command.Args = append(command.Args, fmt.Sprintf("--%s=%v", flag, value))
	}
	for name, value := range o.StoreAttributes {
		command.Args = append(command.Args, "--store-attribute="+name+"="+value)
	}
	var output bytes.Buffer
	command.Stdout = &output
	process, err := peer.Start(command)
	if err != nil {
		return nil, "", err
	}
	err = process.Wait()
	err = errors.Join(err, json.Unmarshal(output.Bytes(), &report))
	return report, process.Log(), err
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
