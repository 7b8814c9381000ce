package kahadb

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"baton/persistence/kahadb/disk/disktest"
	"baton/persistence/kahadb/journal"
	"baton/persistence/storetest"
)

var (
	cutCount  = flag.Int("cuts", 1000, "how many power cuts to simulate")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first workload to cut")
)

// TestPowerCuts runs seeded workloads through terms that end in a power cut, the death of the
// process, a failed call or a clean stop. All along it copies the disk as a power cut would leave
// it. Each copy must open, with its index and without, to the state after some batch from the last
// confirmed one on. A seed fixes the workload and the choices, but not how batches are grouped.
func TestPowerCuts(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	var mutex sync.Mutex
	points, total, seed := map[string]int{}, 0, *firstSeed
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			mutex.Lock()
			defer mutex.Unlock()
			for total < *cutCount && !t.Failed() {
				h := newHistory(seed)
				seed++
				mutex.Unlock()
				err := h.run()
				if mutex.Lock(); err != nil {
					t.Errorf("seed %d: %v", h.seed, err)
				}
				for point, count := range h.points {
					points[point] += count
					total += count
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d cuts in %d workloads", total, seed-*firstSeed)
	for _, point := range slices.Sorted(maps.Keys(points)) {
		t.Logf("%6d before: %s", points[point], point)
	}
	for _, point := range []string{
		"write db-N.log", "sync db-N.log", "create db-N.log", "truncate db-N.log", "edit db-N.log", "remove db-N.log", "sync directory",
		"write db-N.log draft", "sync db-N.log draft", "rename db-N.log", "sync baton.checkpoint draft", "rename baton.checkpoint", "rename baton-N.index", "remove baton-N.index",
	} {
		if points[point] == 0 && !t.Failed() {
			t.Errorf("no cut came before: %s", point)
		}
	}
}

// TestPowerCutsShowAMissingSync leaves out the syncs that one function asks for.
func TestPowerCutsShowAMissingSync(t *testing.T) {
	t.Parallel()
	omissions := []omission{
		{"sync db-N.log", "(*writer).commit"},
		{"sync db-N.log", "(*writer).seal"},
		{"sync db-N.log", "(*writer).settle"},
		{"sync db-N.log", "(*Follower).seal"},
		{"sync db-N.log draft", "(*cleaner).compact"},
		{"sync directory", "journal.Create"},
		{"sync directory", "(*cleaner).syncDirectory"},
	}
	if *cutCount >= 10_000 {
		omissions = append(omissions, omission{"sync db-N.log", "(*writer).testify"}) // it takes many seeds to show
	}
	for _, omitted := range omissions {
		t.Run(omitted.kind+" in "+omitted.caller, func(t *testing.T) {
			for seed := range uint64(1000) {
				h := newHistory(seed)
				if h.omitted = omitted; h.run() != nil {
					t.Log("seed", seed, "shows it")
					return
				}
			}
			t.Error("nothing failed")
		})
	}
}

// omission is the calls of a kind that come from one function.
type omission struct{ kind, caller string }

// cut is a disk that a fault has left, with the states that it may hold, oldest first.
type cut struct {
	point   string
	disk    *disktest.Disk
	allowed []*storetest.Model
}

// history is the terms of one store.
type history struct {
	seed     uint64
	random   *rand.Rand
	workload *storetest.Workload
	options  Options
	store    *Store
	cleaning atomic.Bool
	// slave follows the term's disk, and opens the next term if that is on the same one.
	slave   *Follower
	omitted omission

	// mutex guards the rest, which the writer's calls to the disk use too.
	mutex   sync.Mutex
	faults  *rand.Rand
	allowed []*storetest.Model
	cuts    []cut
	kills   []cut
	points  map[string]int
	// failIn counts down to a call that fails. Then failed is set.
	failIn int
	failed bool
}

func newHistory(seed uint64) *history {
	h := &history{
		seed: seed, random: rand.New(rand.NewPCG(seed, 2)), faults: rand.New(rand.NewPCG(seed, 3)),
		workload: storetest.NewWorkload(seed), points: map[string]int{},
	}
	h.options = simulated(nil)
	h.options.MaxFileLength = []int64{2 << 10, 8 << 10, 32 << 10}[seed%3]
	h.options.IndexCacheSize = int(seed % 2)
	if seed%7 == 6 {
		h.options.Sync = SyncNever
	}
	return h
}

func (h *history) run() error {
	from := cut{"the start", disktest.New(), []*storetest.Model{storetest.NewModel()}}
	for term := range 6 {
		if err := h.term(from); err != nil {
			return fmt.Errorf("term %d, after %s: %w", term, from.point, err)
		}
		for _, c := range h.cuts {
			if err := h.check(c); err != nil {
				return fmt.Errorf("term %d, after %s: power cut before %s: %w", term, from.point, c.point, err)
			}
			h.points[c.point]++
		}
		// The next term mostly follows a late fault, so that the store gets old.
		from = cut{"the end of a term", from.disk, h.allowed}
		if faults := [][]cut{nil, h.cuts, h.kills}[h.random.IntN(3)]; len(faults) > 0 && !h.failed {
			from = faults[len(faults)-1-h.random.IntN(1+len(faults)/4)]
		}
	}
	return nil
}

// observe comes before each call of a term.
func (h *history) observe(d *disktest.Disk, call disktest.Call) error {
	point := call.Kind()
	if point == "sync db-N.log draft" && h.cleaning.Load() && h.random.IntN(2) == 0 {
		_ = h.burst() // clients go on during a compaction; the next burst meets any error again
	}
	if (point == "rename db-N.log" || point == "remove db-N.log") && h.cleaning.Load() && h.random.IntN(4) == 0 {
		_ = h.slave.CatchUp() // it starts afresh after an error
	}
	if point == h.omitted.kind && bytes.Contains(debug.Stack(), []byte(h.omitted.caller+"(")) {
		return disktest.ErrSkip
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	odds := 60
	if point == "edit db-N.log" || point == "sync db-N.log" || strings.Contains(point, "checkpoint") {
		odds = 10 // these are rare, or have the most at stake
	}
	if call.Changes() && h.faults.IntN(odds) == 0 {
		h.cuts = append(h.cuts, cut{point, d.PowerCut(h.faults), h.allowed})
		if h.faults.IntN(3) == 0 {
			h.kills = append(h.kills, cut{"a kill before " + point, d.Clone(), h.allowed})
		}
	}
	if call.Changes() || h.faults.IntN(20) == 0 {
		if h.failIn--; h.failIn == 0 {
			h.failed = true
			return []error{syscall.EIO, syscall.EIO, syscall.ENOSPC}[h.faults.IntN(3)]
		}
	}
	return nil
}

// term returns an error only for what the injected failure does not excuse.
func (h *history) term(from cut) error {
	h.allowed, h.cuts, h.kills, h.failed, h.failIn = from.allowed, nil, nil, false, 0
	if h.random.IntN(3) == 0 {
		h.failIn = 1 + h.random.IntN([]int{15, 300}[h.random.IntN(2)])
	}
	from.disk.Intercept(func(call disktest.Call) error { return h.observe(from.disk, call) })
	defer from.disk.Intercept(nil)
	options := h.options
	options.Disk = from.disk
	var err error
	opener := h.slave
	if opener == nil || opener.dir != from.disk {
		opener = NewFollower(options)
	}
	h.slave = NewFollower(options)
	if h.store, err = opener.Open(newTerm(), nil); err == nil {
		if err = h.serve(); h.random.IntN(2) == 0 {
			err = errors.Join(err, h.store.term.Release())
		}
		err = errors.Join(err, h.store.Close())
	}
	if h.failed && !errors.Is(err, ErrDamaged) && (errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC)) {
		return nil
	}
	return err
}

func (h *history) serve() error {
	model, err := storetest.Identify(h.store, h.allowed)
	if err != nil {
		return err
	}
	h.workload.Reopened()
	h.mutex.Lock()
	h.allowed = []*storetest.Model{model} // the broker delivers from it now
	h.mutex.Unlock()
	for range 19 {
		switch roll := h.random.IntN(20); {
		case roll < 4:
			h.cleaning.Store(true)
			err = h.store.cleaner.round(roll < 3)
			h.cleaning.Store(false)
			if !errors.Is(err, ErrDamaged) && (errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC)) {
				err = nil // it is tried again, unless it has ended the term
			}
		case roll == 4:
			err = h.store.cleaner.locked(h.store.cleaner.checkpoint)
		case roll == 5:
			err = h.store.writer.do(h.store.writer.testify)
		case roll < 9:
			_ = h.slave.CatchUp()
		default:
			err = h.burst()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// burst applies a few batches at once, and narrows the allowed states as they are confirmed.
func (h *history) burst() error {
	if err := h.store.writer.do(noFence); err != nil {
		return err
	}
	h.mutex.Lock()
	batches, models := h.workload.Burst(h.allowed[len(h.allowed)-1])
	h.allowed = slices.Concat(h.allowed, models[1:])
	h.mutex.Unlock()
	results := make(chan error, len(batches))
	for i, batch := range batches {
		h.store.Apply(batch, func(err error) {
			if err == nil && !batch.Lazy && h.options.Sync == SyncAlways {
				h.mutex.Lock()
				h.allowed = h.allowed[slices.Index(h.allowed, models[i+1]):]
				h.mutex.Unlock()
			}
			results <- err
		})
	}
	var failure error
	for range batches {
		failure = errors.Join(failure, <-results)
	}
	return failure
}

// check opens copies of a cut disk, with the index and from the journal alone.
func (h *history) check(c cut) error {
	options := h.options
	options.Disk = c.disk.Clone()
	model, err := openAndIdentify(options, c.allowed)
	if err != nil {
		return err
	}
	options.Disk = c.disk.Clone()
	if err := DiscardIndex(options); err != nil {
		return err
	}
	if _, err := openAndIdentify(options, []*storetest.Model{model}); err != nil {
		files, _ := journal.List(c.disk)
		return fmt.Errorf("from the journal alone, files %v: %w", files, err)
	}
	return nil
}

func openAndIdentify(options Options, allowed []*storetest.Model) (*storetest.Model, error) {
	store, err := Open(options, newTerm(), nil)
	if err != nil {
		return nil, err
	}
	model, err := storetest.Identify(store, allowed)
	return model, errors.Join(err, store.term.Release(), store.Close())
}
