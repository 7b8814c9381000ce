package kahadb

import (
	"testing"

	"baton/lock"
	"baton/persistence"
	"baton/persistence/kahadb/disk"
	"baton/persistence/storetest"
	"baton/protocol/message"
)

var (
	none       persistence.SubscriptionKey
	everything = persistence.Limit{Messages: 1000, Bytes: 1 << 20}
)

func cursorOf(d message.Destination) persistence.Cursor {
	return persistence.Cursor{Destination: d, Priority: persistence.AnyPriority}
}

// simulated gives small files, and leaves the rounds of the cleaner to the test.
func simulated(dir disk.Dir) Options {
	options := DefaultOptions()
	options.Disk, options.MaxFileLength, options.manual = dir, 8<<10, true
	return options
}

// testOptions is simulated, but on a real disk.
func testOptions(t testing.TB) Options {
	options := simulated(nil)
	options.Directory = t.TempDir()
	return options
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTerm() *lock.Tenure { return lock.NewTenure(1, false, nil) }

func open(t testing.TB, options Options) *Store {
	t.Helper()
	store, err := Open(options, newTerm(), nil)
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

// kill leaves the directory as the death of the process would.
func kill(t testing.TB, store *Store) {
	t.Helper()
	must(t, store.term.Release())
	must(t, store.Close())
}

func TestContract(t *testing.T) {
	for name, beforeOpening := range map[string]func(Options) error{
		"from the checkpoint": func(Options) error { return nil },
		"from the journal":    DiscardIndex,
	} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) storetest.Opener {
				options := testOptions(t)
				options.manual = false
				return func() persistence.Store {
					must(t, beforeOpening(options))
					return open(t, options)
				}
			})
		})
	}
}
