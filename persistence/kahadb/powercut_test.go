package kahadb

import (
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

	"baton/persistence/kahadb/disk"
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
		"write journal", "sync journal", "create journal", "truncate journal", "edit journal", "remove journal", "sync directory",
		"write journal draft", "sync journal draft", "rename journal", "sync checkpoint draft", "rename checkpoint", "rename index", "remove index",
	} {
		if points[point] == 0 && !t.Failed() {
			t.Errorf("no cut came before: %s", point)
		}
	}
}

// pointOf names the kind of a call.
func pointOf(call disktest.Call) string {
	point := string(call.Op)
	switch {
	case strings.HasPrefix(call.Name, "db-"):
		point += " journal"
	case strings.HasPrefix(call.Name, checkpointName):
		point += " checkpoint"
	case strings.HasPrefix(call.Name, indexPrefix):
		point += " index"
	}
	if strings.HasSuffix(call.Name, disk.TemporarySuffix) {
		point += " draft"
	}
	return point
}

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
	point := pointOf(call)
	if point == "sync journal draft" && h.cleaning.Load() && h.random.IntN(2) == 0 {
		_ = h.burst() // clients go on during a compaction; the next burst meets any error again
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	odds := 60
	if point == "edit journal" || point == "sync journal" || strings.Contains(point, "checkpoint") {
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
	if h.store, err = Open(options, newTerm(), nil); err == nil {
		err = errors.Join(h.serve(), h.store.Close())
	}
	if h.failed && !errors.Is(err, ErrDamaged) && (errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC)) {
		return nil
	}
	return err
}

func (h *history) serve() error {
	model, err := identify(h.store, h.allowed)
	if err != nil {
		return err
	}
	h.workload.Reopened()
	h.mutex.Lock()
	h.allowed = []*storetest.Model{model} // the broker delivers from it now
	h.mutex.Unlock()
	for range 16 {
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
	model, err := identify(store, allowed)
	return model, errors.Join(err, store.term.Release(), store.Close())
}

// identify returns the latest of the states that a store which was just opened holds.
func identify(store *Store, allowed []*storetest.Model) (*storetest.Model, error) {
	state, err := store.Recover()
	if err != nil {
		return nil, err
	}
	for _, model := range slices.Backward(allowed) {
		mismatch := model.CheckOpened(store, state)
		if mismatch == nil {
			return model, nil
		}
		if _, unreadable := errors.AsType[syscall.Errno](mismatch); unreadable || errors.Is(mismatch, ErrDamaged) {
			return nil, mismatch
		}
		err = mismatch
	}
	return nil, fmt.Errorf("it holds none of %d states; against the oldest: %w", len(allowed), err)
}
