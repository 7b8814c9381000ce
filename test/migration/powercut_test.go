package migration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"baton/internal/testenv"
	"baton/lock"
	"baton/persistence/kahadb"
	"baton/persistence/kahadb/disk/disktest"
)

var cutCount = flag.Int("cuts", 100, "how many power cuts to simulate during takeovers")

// TestPowerCutsInATakeover gives Baton a turn on what ActiveMQ wrote, on a simulated disk. Whatever a
// power cut leaves must hold ActiveMQ's state, and so must what a cut in the next attempt leaves.
func TestPowerCutsInATakeover(t *testing.T) {
	t.Parallel()
	activeMQ, points, total := startDriver(t, testenv.DebianActiveMQ(t)), map[string]int{}, 0
	for seed := 0; total < *cutCount && !t.Failed(); seed++ {
		history := randomHistory(uint64(seed))
		if seed%2 == 0 {
			history = misleading[seed/2%len(misleading)].history
		}
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			want, crashed, _ := activeMQ.write(t, history)
			start, err := disktest.Load(crashed)
			must(t, err)
			random := rand.New(rand.NewPCG(uint64(seed), 2))
			for cuts := cutTurn(t, powerCut{"nothing", start}, want, random, 4); len(cuts) > 0; total++ {
				cut := cuts[0]
				if total%25 == 0 {
					handBack(t, activeMQ, cut, want)
				}
				cuts = append(cuts[1:], cutTurn(t, cut, want, random, 200)...)
				points[cut.point]++
			}
		})
	}
	t.Logf("%d cuts, before: %v", total, points)
}

type powerCut struct {
	point string
	disk  *disktest.Disk
}

// cutTurn checks what Baton finds on a disk, and returns cuts before one in so many of its changes.
func cutTurn(t *testing.T, from powerCut, want string, random *rand.Rand, odds int) (cuts []powerCut) {
	options := kahadb.DefaultOptions()
	options.Directory = t.TempDir()
	options.MaxFileLength = takeoverOptions(options.Directory).MaxFileLength
	var err error
	options.Disk, err = from.disk.Shadow(options.Directory)
	must(t, err)
	var mutex sync.Mutex
	from.disk.Intercept(func(call disktest.Call) error {
		mutex.Lock()
		defer mutex.Unlock()
		if call.Changes() && random.IntN(odds) == 0 {
			cuts = append(cuts, powerCut{call.Kind(), from.disk.PowerCut(random)})
		}
		return nil
	})
	store, err := kahadb.Open(options, lock.NewTenure(1, false, nil), nil)
	if err != nil {
		t.Fatalf("after a cut before %s: %v", from.point, err)
	}
	found := dumpStore(t, store)
	must(t, store.Close())
	expectSame(t, "after a cut before "+from.point+", Baton finds", found, want)
	return cuts
}

// handBack lets ActiveMQ open a cut disk, unless it would trust its old index: see checkCrashed.
func handBack(t *testing.T, activeMQ *driver, cut powerCut, want string) {
	if _, err := cut.disk.Open("db.data"); err == nil {
		return
	}
	directory := t.TempDir()
	_, err := cut.disk.Shadow(directory)
	must(t, err)
	expectSame(t, "after a cut before "+cut.point+", ActiveMQ finds", activeMQ.dump(t, directory), want)
}
