package kahadb

import (
	"slices"
	"testing"

	"baton/internal/testenv"
	"baton/persistence"
	"baton/persistence/kahadb/disk/disktest"
	"baton/persistence/storetest"
	"baton/protocol/message"
)

// sized returns a batch of one message with a body of that size.
func sized(d message.Destination, number int64, size int) *persistence.Batch {
	batch := storetest.Adds(d, number, number)
	batch.Adds[0].Message.Body = make([]byte, size)
	return batch
}

func tidy(t testing.TB, store *Store) {
	t.Helper()
	for range 2 {
		must(t, store.cleaner.round(true))
	}
}

func TestOldMessagesPinLittleMoreThanTheirSize(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ oldEvery, old, passing int }{
		"among their like":                {100, 1000, 1000},
		"large ones among small":          {100, 10_000, 100},
		"small ones among large":          {1, 10, 10_000},
		"many small ones among few large": {-20, 10, 30_000},
	} {
		t.Run(name, func(t *testing.T) {
			d := disktest.New()
			options := simulated(d)
			options.MaxFileLength = 64 << 10
			store := open(t, options)
			var old []int64
			var late []persistence.Add
			var number, ownSize int64
			for i := 0; d.Written() < 3<<20; i++ {
				// A negative oldEvery is that many old messages for each that passes.
				for range max(-c.oldEvery, 1) {
					if i%c.oldEvery == 0 || c.oldEvery < 0 {
						number++
						storetest.Apply(t, store, sized(storetest.Queue, number, c.old))
						old, ownSize = append(old, number), ownSize+int64(c.old+recordSize)
					}
				}
				number++
				passing := sized(storetest.Queue, number, c.passing)
				storetest.Apply(t, store, passing)
				// Half of them outlive a round of clean-up.
				if late = append(late, passing.Adds...); i%2 == 0 {
					storetest.Apply(t, store, storetest.Removes(passing.Adds...))
				}
				if i%40 == 39 {
					tidy(t, store)
					storetest.Apply(t, store, storetest.Removes(late...))
					late = nil
				}
			}
			storetest.Apply(t, store, storetest.Removes(late...))
			tidy(t, store)
			storetest.Expect(t, store, storetest.Queue, none, old...)
			must(t, store.Close())
			used := d.Used() - options.reserveSize()
			if t.Logf("%d messages of %d bytes pin %d", len(old), ownSize, used); used > 2*ownSize+options.MaxFileLength/8 {
				t.Fail()
			}
		})
	}
}

// recordSize is about what a message of storetest takes beside its body.
const recordSize = 170

func TestAnEmptiedStoreShrinksToNothingAndRests(t *testing.T) {
	t.Parallel()
	d := disktest.New()
	store := open(t, simulated(d))
	age(t, store, 2, 100)
	must(t, store.Close())
	store = open(t, simulated(d))
	state, err := store.Recover()
	must(t, err)
	for _, prepared := range state.Prepared {
		storetest.Apply(t, store, &persistence.Batch{Phase: persistence.Rollback, XID: prepared.XID})
	}
	storetest.Apply(t, store, &persistence.Batch{Drop: slices.Concat(storetest.Queues, storetest.Topics)})
	must(t, store.writer.do(store.writer.roll))
	tidy(t, store)
	if files := names(t, d, isJournal); len(files) != 1 || store.Size() > 4<<10 {
		t.Fatalf("%v are left, with %d bytes", files, store.Size())
	}
	d.Intercept(func(call disktest.Call) error {
		if call.Op == disktest.Create {
			t.Error("an idle store makes", call.Name)
		}
		return nil
	})
	tidy(t, store)
	d.Intercept(nil)
}

func TestABacklogTakesUnderAByteOfMemoryAMessage(t *testing.T) {
	options := testOptions(t)
	options.MaxFileLength, options.Sync = 1<<20, SyncNever
	store := open(t, options)
	fill := func(first, last int64) int64 {
		for ; first < last; first += 1000 {
			storetest.Apply(t, store, storetest.Adds(storetest.Queue, first, first+999))
		}
		must(t, store.writer.do(store.writer.roll))
		tidy(t, store)
		return testenv.LiveHeap()
	}
	const count = 200_000
	before := fill(0, 10_000)
	if grown := fill(10_000, 10_000+count) - before; grown > count {
		t.Fatalf("%d messages take %d bytes", count, grown)
	}
}
