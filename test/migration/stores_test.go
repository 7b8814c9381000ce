package migration

import (
	"testing"

	"baton/lock"
	"baton/persistence"
	"baton/persistence/kahadb"
	"baton/persistence/tools"
)

func noProgress(string, int64, bool) func(int64) { return func(int64) {} }

func batonOptions(directory string, fileLength int64) kahadb.Options {
	options := kahadb.DefaultOptions()
	options.Directory, options.MaxFileLength = directory, fileLength
	return options
}

// openBaton opens Baton's store on a directory, taking it over if need be.
func openBaton(t testing.TB, directory string, fileLength int64) persistence.Store {
	t.Helper()
	store, err := kahadb.Open(batonOptions(directory, fileLength), lock.NewTenure(1, false, nil), nil)
	must(t, err)
	return store
}

// dumpBaton gives Baton a turn on a directory, and returns what it finds.
func dumpBaton(t testing.TB, directory string) string {
	t.Helper()
	store := openBaton(t, directory, takeoverOptions(directory).MaxFileLength)
	defer func() { must(t, store.Close()) }()
	return dumpStore(t, store)
}

// dumpCopy returns what a copy of a directory holds.
func dumpCopy(t testing.TB, directory string) string {
	t.Helper()
	contents, err := tools.KahaDB{Options: takeoverOptions(directory), Progress: noProgress}.Read()
	must(t, err)
	defer contents.Close()
	copied := t.TempDir()
	target := openBaton(t, copied, 1<<20)
	_, err = contents.CopyTo(t.Context(), target, false, noProgress)
	must(t, err)
	must(t, target.Close())
	return dumpBaton(t, copied)
}
