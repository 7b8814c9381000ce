package kahadb

import (
	"bytes"
	"hash/crc32"
	"testing"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/persistence/storetest"
)

// FuzzFiles overwrites part of a journal file, an index file or the checkpoint, and puts the checksum
// right so that the parsers see the change. The store may refuse, but must neither panic nor hang.
func FuzzFiles(f *testing.F) {
	d, _ := agedDisk(f)
	targets := names(f, d, func(name string) bool { return isJournal(name) || isDerived(name) })
	for target := range uint8(len(targets)) {
		for _, offset := range []uint16{19, 100} {
			f.Add(target, offset, []byte{0xff, 0xff, 0x7f}, offset > 50)
		}
	}
	f.Fuzz(func(t *testing.T, target uint8, offset uint16, patch []byte, rebuild bool) {
		name := targets[int(target)%len(targets)]
		original := contents(t, d, name)
		data := bytes.Clone(original)
		copy(data[int(offset)%len(data):], patch)
		if isDerived(name) {
			finishSection(data[:sectionSize(original)-crc32.Size])
		} else {
			must(t, eachBatch(journal.NewReader(bytes.NewReader(original), int64(len(original)), 0), func(batch journal.Batch) error {
				journal.FinishBatch(data[batch.Offset:batch.End()])
				return nil
			}))
		}
		options := simulated(with(t, d, name, data))
		if rebuild && isJournal(name) {
			must(t, DiscardIndex(options))
		}
		if store, err := Open(options, newTerm(), nil); err == nil {
			defer store.Close()
			exercise(t, store)
		}
	})
}

func exercise(t *testing.T, store *Store) {
	state, err := store.Recover()
	must(t, err)
	for _, d := range state.Destinations {
		from := cursorOf(d.Destination)
		for _, s := range append(d.Subscriptions, persistence.SubscriptionState{}) {
			from.Subscription = s.Key
			_, _ = storetest.ReadAll(store, from, everything)
		}
	}
	_, _ = storetest.Try(store, storetest.Adds(storetest.Queue, 1, 2))
	_ = store.cleaner.round(true)
}
