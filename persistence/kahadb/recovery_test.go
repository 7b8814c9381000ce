package kahadb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"baton/lock"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/disk/disktest"
	"baton/persistence/kahadb/journal"
	"baton/persistence/storetest"
)

// age runs a workload with clean-up, then a little without, and returns what the store should hold.
func age(t testing.TB, store *Store, seed uint64, bursts int) *storetest.Model {
	t.Helper()
	workload, model := storetest.NewWorkload(seed), storetest.NewModel()
	for burst := range bursts + 5 {
		batches, models := workload.Burst(model)
		storetest.Apply(t, store, batches...)
		if model = models[len(batches)]; burst%10 == 9 && burst < bursts {
			must(t, store.cleaner.round(true))
		}
	}
	return model
}

// agedDisk returns a closed store with compacted and plain files.
func agedDisk(t testing.TB) (*disktest.Disk, []*storetest.Model) {
	t.Helper()
	d := disktest.New()
	store := open(t, simulated(d))
	model := age(t, store, 1, 30)
	must(t, store.Close())
	return d, []*storetest.Model{model}
}

func contents(t testing.TB, dir disk.Dir, name string) []byte {
	t.Helper()
	data, err := disk.ReadFile(dir, name)
	must(t, err)
	return data
}

// with returns a copy of a disk in which a file has other contents, or is gone for nil.
func with(t testing.TB, d *disktest.Disk, name string, data []byte) *disktest.Disk {
	t.Helper()
	d = d.Clone()
	if must(t, disk.Discard(d, name)); data != nil {
		file, err := d.Create(name)
		must(t, err)
		_, err = file.WriteAt(data, 0)
		must(t, errors.Join(err, file.Sync()))
	}
	return d
}

func flipped(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 1 << (at % 8)
	return data
}

func names(t testing.TB, dir disk.Dir, wanted func(string) bool) []string {
	t.Helper()
	all, err := dir.List()
	must(t, err)
	return slices.DeleteFunc(all, func(name string) bool { return !wanted(name) })
}

func isDerived(name string) bool { return name == checkpointName || isIndexName(name) }

func isJournal(name string) bool { return strings.HasSuffix(name, ".log") }

func expectDamage(t testing.TB, err error, name string) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "baton store salvage") {
		t.Fatalf("want an error that names %s and the remedy, got: %v", name, err)
	}
}

func TestATornTailIsCutOff(t *testing.T) {
	t.Parallel()
	d := disktest.New()
	store := open(t, simulated(d))
	storetest.Apply(t, store, storetest.Adds(storetest.Queue, 1, 2))
	var start, end int
	must(t, store.writer.do(func() error { start = int(store.writer.at.Offset); return nil }))
	storetest.Apply(t, store, storetest.Adds(storetest.Queue, 3, 5))
	kill(t, store)
	data := contents(t, d, "db-1.log")
	end = bytes.Index(data, []byte("message 5"))
	for cut := start; cut < end; cut++ {
		for _, padding := range []int{0, 4096} {
			options := simulated(with(t, d, "db-1.log", append(data[:cut:cut], make([]byte, padding)...)))
			store := open(t, options)
			storetest.Apply(t, store, storetest.Adds(storetest.Queue, 6, 6))
			kill(t, store)
			store = open(t, options)
			storetest.Expect(t, store, storetest.Queue, none, 1, 2, 6)
			kill(t, store)
		}
	}
}

func TestALostOrDamagedIndexRepairsItself(t *testing.T) {
	t.Parallel()
	d, want := agedDisk(t)
	derived := names(t, d, isDerived)
	for i, name := range derived {
		data := contents(t, d, name)
		variants := map[string][]byte{
			"is gone": nil, "is empty": {}, "is cut short": data[:len(data)-1], "is zeros": make([]byte, len(data)),
			"is another's": contents(t, d, derived[(i+1)%len(derived)]),
		}
		for at := i; at < len(data); at += 13 {
			variants[fmt.Sprint("has a flipped bit at ", at)] = flipped(data, at)
		}
		for what, variant := range variants {
			store := open(t, simulated(with(t, d, name, variant)))
			err := store.cleaner.round(true)
			if err == nil {
				_, err = storetest.Identify(store, want)
			}
			if kill(t, store); err != nil {
				t.Fatalf("%s %s: %v", name, what, err)
			}
		}
	}
}

func TestAnIndexThatIsDeletedInUseRepairsItself(t *testing.T) {
	t.Parallel()
	d, want := agedDisk(t)
	store := open(t, simulated(d))
	_, err := storetest.Identify(store, want)
	must(t, errors.Join(err, DiscardIndex(store.options)))
	must(t, errors.Join(store.cleaner.round(true), want[0].Check(store)))
}

// TestAFlippedBitIsReportedOrHarmless allows a flip to pass only where all messages are intact.
func TestAFlippedBitIsReportedOrHarmless(t *testing.T) {
	t.Parallel()
	d, want := agedDisk(t)
	reported := 0
	for _, name := range names(t, d, isJournal) {
		data := contents(t, d, name)
		for at := 0; at < len(data); at += 1 + min(at, len(data)-at)/8 {
			for _, prepare := range []func(Options) error{func(Options) error { return nil }, DiscardIndex} {
				options := simulated(with(t, d, name, flipped(data, at)))
				must(t, prepare(options))
				if _, err := openAndIdentify(options, want); err != nil {
					expectDamage(t, fmt.Errorf("with byte %d flipped: %w", at, err), name)
					reported++
				}
			}
		}
	}
	if reported == 0 {
		t.Fatal("no flip was reported")
	}
}

func TestCleanUpNeverHidesAFlippedBit(t *testing.T) {
	t.Parallel()
	d := disktest.New()
	store := open(t, simulated(d))
	adds := storetest.Adds(storetest.Queue, 1, 40)
	storetest.Apply(t, store, adds)
	storetest.Apply(t, store, storetest.Removes(adds.Adds[2:]...))
	must(t, store.Close())
	data := contents(t, d, "db-1.log")
	store = open(t, simulated(with(t, d, "db-1.log", flipped(data, bytes.Index(data, []byte("message 2"))))))
	expectDamage(t, store.cleaner.round(true), "db-1.log")
	page, err := store.Read(cursorOf(storetest.Queue), everything)
	if err != nil || len(page.Messages) != 1 || page.End {
		t.Fatalf("before the damage: %+v, %v", page, err)
	}
	from := cursorOf(storetest.Queue)
	from.After = page.Messages[0].Seq
	_, err = store.Read(from, everything)
	expectDamage(t, err, "db-1.log")
}

func TestAMissingFileStopsTheStart(t *testing.T) {
	t.Parallel()
	d := disktest.New()
	for number := range int64(3) {
		store := open(t, simulated(d))
		storetest.Apply(t, store, storetest.Adds(storetest.Queue, number, number))
		must(t, store.Close())
	}
	for lost, rest := range map[string][]int64{"db-1.log": {1, 2}, "db-2.log": {0, 2}, "db-3.log": {0, 1}} {
		options := simulated(with(t, d, lost, nil))
		for range 2 { // the first attempt must not destroy the evidence
			_, err := Open(options, newTerm(), nil)
			expectDamage(t, err, lost)
		}
		options.IgnoreMissingFiles = true
		storetest.Expect(t, open(t, options), storetest.Queue, none, rest...)
	}
}

func TestAFileThatIsCutShortIsReported(t *testing.T) {
	t.Parallel()
	d, want := agedDisk(t)
	for _, name := range names(t, d, isJournal) {
		data := contents(t, d, name)
		for _, length := range []int{0, journal.HeaderSize, len(data) / 2} {
			if _, err := openAndIdentify(simulated(with(t, d, name, data[:length])), want); err != nil {
				expectDamage(t, err, name)
			}
		}
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	t.Parallel()
	d := disktest.New()
	must(t, open(t, simulated(d)).Close())
	data := contents(t, d, "db-1.log")
	binary.BigEndian.PutUint32(data[journal.HeaderSize-16:], journal.Version+1)
	journal.FinishBatch(data[:journal.HeaderSize])
	d = with(t, d, "db-1.log", data)
	written := d.Written()
	if _, err := Open(simulated(d), newTerm(), nil); !errors.Is(err, journal.ErrVersion) || !Incurable(err) || d.Written() != written {
		t.Fatalf("Open wrote %d bytes and returned %v", d.Written()-written, err)
	}
}

// TestADeposedMastersLateWriteNeverCounts freezes a master between its look at the lock and its write.
func TestADeposedMastersLateWriteNeverCounts(t *testing.T) {
	t.Parallel()
	d := disktest.New()
	old := open(t, simulated(d))
	storetest.Apply(t, old, storetest.Adds(storetest.Queue, 1, 2))
	must(t, old.writer.do(func() error { old.writer.rest.Stop(); return nil }))
	frozen, thawed, outcome := make(chan struct{}), make(chan struct{}), make(chan error)
	d.Intercept(func(disktest.Call) error {
		d.Intercept(nil)
		close(frozen)
		<-thawed
		return nil
	})
	old.Apply(storetest.Adds(storetest.Queue, 3, 3), func(err error) { outcome <- err })
	<-frozen
	must(t, old.term.Release())
	successor := open(t, simulated(d))
	storetest.Apply(t, successor, storetest.Adds(storetest.Queue, 4, 4))
	close(thawed)
	if err := <-outcome; !errors.Is(err, lock.ErrLost) {
		t.Fatalf("the deposed master answered %v", err)
	}
	storetest.Expect(t, successor, storetest.Queue, none, 1, 2, 4)
	must(t, successor.Close())
	for _, prepare := range []func(Options) error{func(Options) error { return nil }, DiscardIndex} {
		options := simulated(d.Clone())
		must(t, prepare(options))
		store := open(t, options)
		must(t, store.cleaner.round(true))
		storetest.Expect(t, store, storetest.Queue, none, 1, 2, 4)
	}
}
