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

var rounds = flag.Int("rounds", 0, "rounds of each fault, with the table of outages at stock timeouts; 0 is the short form")

// cell is one drill of the matrix.
type cell struct {
	drill.Options
	report *drill.Report
}

func newCell(t *testing.T, pairing drill.Pairing, faults []string, timeout time.Duration) *cell {
	return &cell{Options: drill.Options{
		Program: testenv.BatonBinary(t), Progress: &strings.Builder{}, Directory: t.TempDir(),
		Pairing: pairing, Faults: faults, Rounds: max(*rounds, 1), Rate: 400,
		Interval: 200 * time.Millisecond, LockTimeout: timeout, Patience: testenv.Patience,
	}}
}

// runAll runs drills side by side, since they mostly wait.
func runAll(t *testing.T, cells []*cell, atOnce int) {
	var running sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for _, c := range cells {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(c.Store+"-"+c.Locker+"-"+c.Faults[0], c.run)
		})
	}
	running.Wait()
}

func (c *cell) run(t *testing.T) {
	var err error
	if c.report, err = drill.Run(t.Context(), c.Options); err != nil {
		t.Fatal(err)
	}
	if !c.report.Passed || len(c.report.Rounds) != c.Rounds*len(c.Faults) {
		t.Fatalf("%s%s%s", c.Progress, c.report, logTails(c.report.Evidence))
	}
}

func TestEveryPairingSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	if *rounds > 0 {
		longForm(t)
		return
	}
	var cells []*cell
	for _, pairing := range drill.Pairings {
		cells = append(cells, newCell(t, pairing, pairing.Faults(), 2*time.Second))
	}
	runAll(t, cells, len(cells))
}

// longForm runs the faults of the table first, apart from the others, whose restarts of servers
// would take the cores.
func longForm(t *testing.T) {
	var quick, slow, others []*cell
	for _, pairing := range drill.Pairings {
		timeout := 4 * time.Second
		if pairing.Locker == drill.Lease {
			timeout = 10 * time.Second
		}
		var rest []string
		for _, fault := range pairing.Faults() {
			switch {
			case fault == "stop", fault == "kill" && pairing.Store != drill.Async:
				quick = append(quick, newCell(t, pairing, []string{fault}, timeout))
			case fault == "kill", fault == "freeze" && pairing.Store != drill.KahaDB, fault == lockCut(pairing):
				slow = append(slow, newCell(t, pairing, []string{fault}, timeout))
			default:
				rest = append(rest, fault)
			}
		}
		for faults := range slices.Chunk(rest, 4) {
			others = append(others, newCell(t, pairing, faults, 2*time.Second))
		}
	}
	runAll(t, quick, 2)
	runAll(t, slow, len(slow))
	printTable(slices.Concat(quick, slow))
	runAll(t, others, len(others))
}

// lockCut is the fault that parts a master from its lock.
func lockCut(pairing drill.Pairing) string {
	for _, fault := range []string{"cut-master", "cut-zookeeper", "cut-database"} {
		if slices.Contains(pairing.Faults(), fault) {
			return fault
		}
	}
	return ""
}

func printTable(cells []*cell) {
	fmt.Printf("\nFrom the fault to the first receipt from the new master: median / longest of %d rounds.\n\n", *rounds)
	fmt.Println("| Store and lock | Killed | Stopped | Frozen | Cut off |\n|---|--:|--:|--:|--:|")
	for _, pairing := range drill.Pairings {
		fmt.Printf("| %s |", pairing)
		for _, fault := range []string{"kill", "stop", "freeze", lockCut(pairing)} {
			figure := "–"
			for _, c := range cells {
				if c.Pairing == pairing && c.report != nil {
					if outages := c.report.Outages(fault); len(outages) > 0 {
						figure = drill.Brief(outages[len(outages)/2]) + " / " + drill.Brief(slices.Max(outages))
					}
				}
			}
			fmt.Printf(" %s |", figure)
		}
		fmt.Println()
	}
	fmt.Println("\nA lease lasts 10 s, and a ZooKeeper session 4 s with a tick of 2 s. A frozen master keeps its lock on shared files.")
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
