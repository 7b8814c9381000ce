package locktest

import (
	"context"
	"errors"
	"sync"
	"testing"

	"baton/lock"
)

func evict(t *testing.T, group Group) {
	first := Start(t, group.NewLocker()).Wins(t)
	elector := group.NewLocker().(lock.Elector)
	slave := Start(t, elector)
	must(t, elector.Evict(t.Context(), first.Epoch()+1))
	slave.Waits(t)

	must(t, elector.Evict(t.Context(), first.Epoch()))
	second := slave.Wins(t)
	follows(t, first, second)
	Ends(t, first)

	// Neither a late eviction nor the loser's release touches the next term.
	third := group.NewLocker().(lock.Elector)
	must(t, third.Evict(t.Context(), first.Epoch()))
	_ = first.Release()
	Start(t, third).Waits(t)
	must(t, second.Check())
}

func swapByVersion(t *testing.T, group Group) {
	writer, reader := group.NewLocker().(lock.Coordinator), group.NewLocker().(lock.Coordinator)
	expect := func(want string) int64 {
		t.Helper()
		record, version, err := reader.Load(t.Context())
		if err != nil || string(record) != want || (version == 0) != (want == "") {
			t.Fatalf("Load = %q, version %d, %v; want %q", record, version, err, want)
		}
		return version
	}
	conflict := func(version int64) {
		t.Helper()
		if err := writer.Swap(t.Context(), version, []byte("stale")); !errors.Is(err, lock.ErrConflict) {
			t.Fatalf("Swap at version %d = %v, want ErrConflict", version, err)
		}
	}
	expect("")
	conflict(1)
	must(t, writer.Swap(t.Context(), 0, []byte("one")))
	first := expect("one")
	conflict(0)
	must(t, Start(t, writer).Wins(t).Release())
	must(t, writer.Swap(t.Context(), first, []byte("two")))
	conflict(first)
	if second := expect("two"); second <= first {
		t.Fatalf("version %d follows version %d", second, first)
	}
}

func racingSwaps(t *testing.T, group Group) {
	const writers, each = 3, 10
	var nodes sync.WaitGroup
	for range writers {
		coordinator := group.NewLocker().(lock.Coordinator)
		nodes.Go(func() {
			for range each {
				if err := grow(t.Context(), coordinator); err != nil {
					t.Error(err)
				}
			}
		})
	}
	nodes.Wait()
	record, _, err := group.NewLocker().(lock.Coordinator).Load(t.Context())
	if err != nil || len(record) != writers*each {
		t.Fatalf("the record shows %d updates (%v), want %d", len(record), err, writers*each)
	}
}

// grow adds one byte to the record.
func grow(ctx context.Context, coordinator lock.Coordinator) error {
	for {
		record, version, err := coordinator.Load(ctx)
		if err == nil {
			err = coordinator.Swap(ctx, version, append(record, '+'))
		}
		if !errors.Is(err, lock.ErrConflict) {
			return err
		}
	}
}
