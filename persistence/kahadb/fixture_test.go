package kahadb

import (
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/persistence/storetest"
)

var writeFixture = flag.Bool("write-fixture", false, "make the fixture of a new format version")

// inventory describes all that a store which was just opened holds.
func inventory(t *testing.T, store *Store) string {
	state, err := store.Recover()
	must(t, err)
	var lines []string
	note := func(where string, add persistence.Add) {
		m := add.Message
		lines = append(lines, fmt.Sprintf("%s: %s, priority %d, time %d, implied %t, audited %t, body %08x",
			where, m.ID, m.Priority, m.Timestamp, m.Implied, state.Audit.Seen(m.Destination, m.ID), crc32.ChecksumIEEE(m.Body)))
	}
	for _, d := range state.Destinations {
		if d.Destination.IsQueue() {
			d.Subscriptions = []persistence.SubscriptionState{{Count: d.Count}}
		}
		for _, s := range d.Subscriptions {
			from, where := cursorOf(d.Destination), strings.TrimSpace(d.Destination.String()+" "+keyOf(d.Destination, s.Key))
			from.Subscription = s.Key
			all, err := storetest.ReadAll(store, from, everything)
			must(t, err)
			lines = append(lines, fmt.Sprintf("%s has %v; to %q, selector %q, noLocal %t", where, s.Count, s.Subscribed.Name, s.Selector, s.NoLocal))
			for _, stored := range all {
				note(where, persistence.Add{Message: stored.Message})
			}
		}
	}
	slices.SortFunc(state.Prepared, func(a, b *persistence.Batch) int { return strings.Compare(a.XID.Branch, b.XID.Branch) })
	for _, batch := range state.Prepared {
		where := fmt.Sprintf("prepared %d %q %q", batch.XID.Format, batch.XID.Global, batch.XID.Branch)
		for _, add := range batch.Adds {
			note(where+" adds to "+add.Message.Destination.String(), add)
		}
		for _, remove := range batch.Removes {
			lines = append(lines, fmt.Sprintf("%s removes from %s %s: %s", where, remove.Destination, remove.Subscription, remove.ID))
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func fixture(version int) string { return filepath.Join("testdata", fmt.Sprint("format-", version)) }

// makeFixture leaves a store as a crash does, with a transaction in doubt. It never replaces one.
func makeFixture(t *testing.T) {
	must(t, errors.Join(os.MkdirAll("testdata", 0o777), os.Mkdir(fixture(journal.Version), 0o777)))
	options := simulated(nil)
	options.Directory = fixture(journal.Version)
	store := open(t, options)
	model := age(t, store, 3, 40)
	prepare := storetest.Adds(storetest.Queue, 1000, 1001)
	prepare.Phase, prepare.XID.XA, prepare.XID.Global, prepare.XID.Branch = persistence.Prepare, true, "fixture", "last"
	storetest.Apply(t, store, prepare)
	kill(t, store)
	must(t, store.dir.Remove(reserveName))
	_, err := storetest.Identify(openFixture(t, journal.Version, true), []*storetest.Model{model.After(prepare)})
	must(t, err)
	must(t, os.WriteFile(options.Directory+".txt", []byte(inventory(t, openFixture(t, journal.Version, true))), 0o666))
}

func openFixture(t *testing.T, version int, indexed bool) *Store {
	options := testOptions(t)
	if must(t, os.CopyFS(options.Directory, os.DirFS(fixture(version)))); !indexed {
		must(t, DiscardIndex(options))
	}
	return open(t, options)
}

// TestEveryFormatStillOpens holds each release to the stores of those before it. Never change a fixture.
func TestEveryFormatStillOpens(t *testing.T) {
	if *writeFixture {
		makeFixture(t)
	}
	for version := 1; version <= journal.Version; version++ {
		want, err := os.ReadFile(fixture(version) + ".txt")
		must(t, err)
		for _, indexed := range []bool{true, false} {
			store := openFixture(t, version, indexed)
			must(t, store.cleaner.round(true))
			if got := inventory(t, store); got != string(want) {
				t.Errorf("format %d, with its index %t, holds:\n%s\nwant:\n%s", version, indexed, got, want)
			}
		}
	}
}
