package kahadb

import (
	"errors"
	"slices"
	"testing"
	"time"

	"baton/lock"
	"baton/persistence/kahadb/disk/disktest"
	"baton/persistence/storetest"
)

// watchedTerm is a lock that counts the looks at it, and whose loss only a look shows.
type watchedTerm struct {
	*lock.Tenure
	looks int
	lost  bool
}

func (w *watchedTerm) Check() error {
	if w.looks++; w.lost {
		return lock.ErrLost
	}
	return nil
}

func TestASendLooksAtTheLockOnceAndTwiceAfterAPause(t *testing.T) {
	onFakeClock(t, func(t *testing.T, d *disktest.Disk, options Options) {
		options.manual = true
		term := &watchedTerm{Tenure: newTerm()}
		store, err := Open(options, term, nil)
		must(t, err)
		defer store.Close()
		before := term.looks
		for number := range int64(10) {
			storetest.Apply(t, store, storetest.Adds(storetest.Queue, number, number))
		}
		if looks := term.looks - before; looks != 10 {
			t.Errorf("10 sends looked at the lock %d times", looks)
		}
		time.Sleep(freshCheck)
		term.lost = true
		written := d.Written()
		if _, err := storetest.Try(store, storetest.Adds(storetest.Queue, 10, 10)); !errors.Is(err, lock.ErrLost) || d.Written() != written {
			t.Errorf("a master that had lost the lock wrote %d bytes and answered %v", d.Written()-written, err)
		}
	})
}

func TestALoneSendCostsOneWriteAndOneSyncOfPreparedSpace(t *testing.T) {
	t.Parallel()
	d := disktest.New()
	options := simulated(d)
	options.MaxFileLength = 32 << 20
	store := open(t, options)
	must(t, store.writer.do(func() error { store.writer.resting = true; return nil })) // no stamps
	storetest.Apply(t, store, sized(storetest.Queue, 0, 100_000))
	size := d.Used()
	var calls []disktest.Op
	d.Intercept(func(call disktest.Call) error { calls = append(calls, call.Op); return nil })
	for number := range int64(100) {
		storetest.Apply(t, store, sized(storetest.Queue, number+1, 128))
	}
	d.Intercept(nil)
	if !slices.Equal(calls, slices.Repeat([]disktest.Op{disktest.Write, disktest.Sync}, 100)) || d.Used() != size {
		t.Fatalf("the file grew by %d bytes, in these calls: %v", d.Used()-size, calls)
	}
}

func TestLargeBodiesAreWrittenOnce(t *testing.T) {
	t.Parallel()
	d := disktest.New()
	options := simulated(d)
	options.MaxFileLength = 32 << 20
	store := open(t, options)
	send := func(first, last int64) {
		for number := first; number <= last; number++ {
			storetest.Apply(t, store, sized(storetest.Queue, number, 64<<10))
		}
	}
	send(1, 20)
	before := d.Written()
	if send(21, 40); d.Written()-before > 20*65<<10 {
		t.Fatalf("20 bodies of 64 KiB took %d bytes of writes", d.Written()-before)
	}
}
