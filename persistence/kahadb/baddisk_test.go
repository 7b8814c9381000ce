package kahadb

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"baton/lock"
	"baton/lock/locktest"
	"baton/persistence"
	"baton/persistence/kahadb/disk/disktest"
	"baton/persistence/storetest"
	"baton/protocol/message"
)

// These tests run on a fake clock, with the cleaner on its own timers.
func onFakeClock(t *testing.T, test func(*testing.T, *disktest.Disk, Options)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := disktest.New()
		options := simulated(d)
		options.manual, options.MaxFileLength = false, 256<<10
		test(t, d, options)
	})
}

func isHeldBack(store persistence.Store) bool { return store.Size()&persistence.Full != 0 }

// TestConsumersDrainAFullDisk acknowledges more than the reserve has room for, in an order that
// leaves no file dead until the end.
func TestConsumersDrainAFullDisk(t *testing.T) {
	onFakeClock(t, func(t *testing.T, d *disktest.Disk, options Options) {
		d.SetCapacity(5 * options.reserveSize())
		store := open(t, options)
		queue := message.NewQueue(strings.Repeat("q", 2000))
		var adds []persistence.Add
		for number := int64(0); !isHeldBack(store); number += 20 {
			batch := storetest.Adds(queue, number, number+19)
			storetest.Apply(t, store, batch)
			adds = append(adds, batch.Adds...)
		}
		kill(t, store)
		if store = open(t, options); !isHeldBack(store) {
			t.Fatal("a new term does not know that the disk is full")
		}
		const passes = 10
		for pass := range passes {
			var some []persistence.Add
			for i := pass; i < len(adds); i += passes {
				some = append(some, adds[i])
			}
			storetest.Apply(t, store, storetest.Removes(some...))
			time.Sleep(2 * fullInterval)
		}
		if storetest.Expect(t, store, queue, none); isHeldBack(store) {
			t.Fatal("producers are still held back")
		}
	})
}

// TestAThinQueueDrainsOnAFullDisk has acknowledgements that each free only a twentieth of a file.
func TestAThinQueueDrainsOnAFullDisk(t *testing.T) {
	onFakeClock(t, func(t *testing.T, d *disktest.Disk, options Options) {
		store := open(t, options)
		thin := message.NewQueue(strings.Repeat("q", 1000))
		var adds []persistence.Add
		for number := range int64(100) {
			batch := storetest.Adds(thin, number, number)
			storetest.Apply(t, store, batch, sized(storetest.Queue, number, 40_000))
			adds = append(adds, batch.Adds...)
		}
		// Something else takes all but a little of the room that the reserve gives up.
		must(t, store.cleaner.locked(func() error { store.cleaner.spendReserve(); return nil }))
		d.SetCapacity(d.Used() + options.MaxFileLength + 64<<10)
		before := store.Size()
		for some := range slices.Chunk(adds, 10) {
			storetest.Apply(t, store, storetest.Removes(some...))
			time.Sleep(2 * fullInterval)
		}
		if storetest.Expect(t, store, thin, none); store.Size() >= before {
			t.Fatalf("draining took %d bytes more", store.Size()-before)
		}
	})
}

func TestATermStartsOnADiskWithNoRoomAtAll(t *testing.T) {
	onFakeClock(t, func(t *testing.T, d *disktest.Disk, options Options) {
		store := open(t, options)
		storetest.Apply(t, store, storetest.Adds(storetest.Queue, 1, 3))
		must(t, store.Close())
		d.SetCapacity(d.Used())
		store = open(t, options)
		storetest.Apply(t, store, storetest.Removes(storetest.Expect(t, store, storetest.Queue, none, 1, 2, 3)...))
		if time.Sleep(time.Minute); !isHeldBack(store) {
			t.Fatal("producers are not held back")
		}
		d.SetCapacity(0)
		if time.Sleep(2 * fullInterval); isHeldBack(store) {
			t.Fatal("producers are held back although there is room")
		}
	})
}

func TestServiceResumesAfterAReadOnlyDisk(t *testing.T) {
	onFakeClock(t, func(t *testing.T, d *disktest.Disk, options Options) {
		adapter := New(options, new(locktest.Memory))
		store, term, err := adapter.Acquire(t.Context())
		must(t, err)
		storetest.Apply(t, store, storetest.Adds(storetest.Queue, 1, 3))
		d.Intercept(func(call disktest.Call) error {
			if call.Changes() {
				return syscall.EROFS
			}
			return nil
		})
		if _, err := storetest.Try(store, storetest.Adds(storetest.Queue, 4, 4)); !errors.Is(err, syscall.EROFS) || !strings.Contains(err.Error(), "db-1.log") {
			t.Fatalf("a send to a read-only disk: %v", err)
		}
		must(t, errors.Join(store.Close(), term.Release()))
		time.AfterFunc(time.Minute, func() { d.Intercept(nil) })
		store, _, err = adapter.Acquire(t.Context())
		must(t, err)
		defer store.Close()
		storetest.Apply(t, store, storetest.Adds(storetest.Queue, 5, 5))
		storetest.Expect(t, store, storetest.Queue, none, 1, 2, 3, 5)
	})
}

func TestAHangingDiskHoldsSendsAndThenEndsTheTerm(t *testing.T) {
	onFakeClock(t, func(t *testing.T, d *disktest.Disk, options Options) {
		store := open(t, options)
		sendDuring := func(hang time.Duration, number int64) error {
			d.Intercept(func(disktest.Call) error { d.Intercept(nil); time.Sleep(hang); return nil })
			_, err := storetest.Try(store, storetest.Adds(storetest.Queue, number, number))
			return err
		}
		must(t, sendDuring((deadDisk-2)*time.Second, 1))
		time.AfterFunc(2*deadDisk*time.Second, func() {
			if store.term.Check() == nil {
				t.Error("the term outlasts a dead disk")
			}
		})
		if err := sendDuring(time.Hour, 2); !errors.Is(err, lock.ErrLost) || !strings.Contains(err.Error(), "has not answered") {
			t.Fatalf("a send to a dead disk: %v", err)
		}
	})
}
