package memory_test

import (
	"testing"

	"baton/persistence"
	"baton/persistence/memory"
	"baton/persistence/storetest"
)

func TestContract(t *testing.T) {
	storetest.RunVolatile(t, func() persistence.Store { return memory.NewStore() })
}

func TestSizeFollowsWhatIsHeld(t *testing.T) {
	store, term, err := memory.New().Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = term.Release() }()
	defer store.Close()
	adds := storetest.Adds(storetest.Queue, 1, 3)
	storetest.Apply(t, store, adds)
	if want := int64(3 * adds.Adds[0].Message.Size()); store.Size() != want {
		t.Errorf("size is %d, want %d", store.Size(), want)
	}
	storetest.Apply(t, store, storetest.Removes(adds.Adds...))
	if store.Size() != 0 {
		t.Errorf("size of an emptied store is %d", store.Size())
	}
}
