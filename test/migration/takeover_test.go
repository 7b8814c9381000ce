package migration

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"baton/internal/testenv"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
	"baton/persistence/kahadb/takeover"
	"baton/protocol/message"
)

// ordinary has a bit of everything, in three files, with records behind the checkpoint.
const ordinary = `
	subscribe topic://t one; subscribe topic://t two; create queue://q
	send queue://q 1; send queue://q 2; send queue://q 3 7; send queue://q 4; commit 7; roll
	send topic://t 5; send topic://t 6; consume topic://t one 5; ack queue://q 1
	send queue://q 8 x1; ack queue://q 2 x1; prepare x1; send queue://q 9 8; roll
	send queue://q 10; checkpoint; send queue://q 11`

// fingerprint stands for the names and the contents of all files under a directory.
func fingerprint(t testing.TB, directory string) string {
	t.Helper()
	var all bytes.Buffer
	must(t, filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		fmt.Fprintf(&all, "%s %x\n", path, sha256.Sum256(data))
		return err
	}))
	return all.String()
}

func edit(t testing.TB, directory, name string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(directory, name))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(directory, name), change(data), 0o600))
}

// spoil changes one byte in the body of a message.
func spoil(t testing.TB, directory, name string, number int) {
	t.Helper()
	edit(t, directory, name, func(data []byte) []byte {
		data[bytes.Index(data, fmt.Appendf(nil, "message %d ", number))]++
		return data
	})
}

// setLayout changes the version in the first page of an index.
func setLayout(t testing.TB, directory string, layout byte) {
	t.Helper()
	edit(t, directory, "db.data", func(data []byte) []byte {
		at := 4096 + 21 + 12
		for range 3 { // optional positions
			at += 1 + 8*int(data[at])
		}
		data[at+3] = layout
		return data
	})
}

func TestTakeover(t *testing.T) {
	t.Parallel()
	activeMQ := startDriver(t, testenv.DebianActiveMQ(t))
	want, crashed, stopped := activeMQ.write(t, ordinary)

	t.Run("an ordinary store is not copied", func(t *testing.T) {
		state, _, large := activeMQ.write(t, ordinary+"; fill queue://large 1000 6000; ack queue://large 3000")
		store, err := replay.Open(large, large, nil)
		must(t, err)
		defer store.Close()
		plan, err := takeover.NewPlan(takeoverOptions(large), store)
		must(t, err)
		if len(plan.Restated) > 0 || plan.Bytes > 2000 {
			t.Fatalf("the plan writes %d destinations and %d bytes", len(plan.Restated), plan.Bytes)
		}
		rebuilt, err := replay.Rebuild(store.Journal, 100)
		must(t, err)
		for _, d := range store.Destinations() {
			if same, err := d.RebuiltAs(rebuilt.Find(d.Name)); err != nil || same != (d.Name.Name != "large") {
				t.Errorf("with room for 100 messages, %s compares as %v, %v", d.Name, same, err)
			}
		}
		checkTakeover(t, activeMQ, large, state, false)
	})

	t.Run("a patch of many files", func(t *testing.T) {
		state, image, _ := activeMQ.write(t, ordinary+"; fill queue://q 100 140; update queue://q 4; subscribe topic://t three retroactive")
		checkTakeover(t, activeMQ, image, state, long())
	})

	t.Run("a resent message is recognised, even if it was consumed", func(t *testing.T) {
		store := openBaton(t, clone(t, crashed), 1<<20)
		defer store.Close()
		state, err := store.Recover()
		must(t, err)
		producer := message.ProducerID{Connection: "ID:driver-1", Session: 1, Value: 1}
		for sequence, stored := range map[int64]bool{1: true, 3: true, 9: false, 11: true, 12: false} {
			if state.Audit.Seen(message.NewQueue("q"), message.ID{Producer: producer, Sequence: sequence}) != stored {
				t.Errorf("the audit is wrong about message %d", sequence)
			}
		}
	})

	t.Run("acknowledgements out of order", func(t *testing.T) {
		_, image, _ := activeMQ.write(t, `subscribe topic://t one; subscribe topic://t two; fill topic://t 1 4
			consume topic://t one 3; checkpoint; consume topic://t one 2; consume topic://t two 4`)
		expectSame(t, "Baton finds", dumpBaton(t, image), "topic://t one (name <> 'one'): 1 4\ntopic://t two (name <> 'two'): 1 2 3")
	})

	t.Run("pages that only the redo file has", func(t *testing.T) {
		image := clone(t, crashed)
		redo, err := os.ReadFile(filepath.Join(image, "db.redo"))
		must(t, err)
		edit(t, image, "db.data", func(data []byte) []byte {
			for i := range int(binary.BigEndian.Uint32(redo[16:])) {
				clear(data[4096+4096*binary.BigEndian.Uint64(redo[4096+i*4104:]):][:4096])
			}
			return data
		})
		checkTakeover(t, activeMQ, image, want, long())
	})

	t.Run("a torn redo file", func(t *testing.T) {
		image := clone(t, crashed)
		edit(t, image, "db.redo", func(data []byte) []byte { clear(data[4104:6000]); return data })
		checkTakeover(t, activeMQ, image, want, false)
	})

	t.Run("a torn last write that the index already has", func(t *testing.T) {
		_, image, _ := activeMQ.write(t, ordinary+"; send queue://q 12; flush")
		edit(t, image, "db-3.log", func(data []byte) []byte {
			clear(data[bytes.Index(data, []byte("message 12 ")):])
			return data
		})
		expectSame(t, "Baton finds", dumpBaton(t, image), want)
		expectSame(t, "ActiveMQ finds", activeMQ.dump(t, image), want)
	})

	t.Run("an index in another directory", func(t *testing.T) {
		options := takeoverOptions(withoutIndex(t, stopped))
		options.IndexDirectory = clone(t, stopped)
		must(t, takeover.Run(options))
		if takeover.Pending(options) {
			t.Fatal("the index is still in place")
		}
		expectSame(t, "ActiveMQ finds", activeMQ.dump(t, options.Directory), want)
	})

	t.Run("the drafts of a crashed attempt take up no space", func(t *testing.T) {
		options := takeoverOptions(clone(t, stopped))
		draft := filepath.Join(options.Directory, "takeover.1"+disk.TemporarySuffix)
		must(t, os.WriteFile(draft, nil, 0o600))
		options.MaxFileLength = 1 << 55
		expectContains(t, fmt.Sprint(takeover.Run(options)), "the takeover needs")
		if _, err := os.Stat(draft); err == nil {
			t.Fatal("the draft was still there when the space was measured")
		}
	})

	for name, c := range map[string]struct {
		change func(*takeover.Options)
		reason string
	}{
		"a damaged message": {func(o *takeover.Options) { spoil(t, o.Directory, "db-1.log", 2) }, "db-1.log is damaged"},
		"a damaged end of an earlier file": {func(o *takeover.Options) {
			edit(t, o.Directory, "db-1.log", func(data []byte) []byte { return data[:bytes.Index(data, []byte(journal.EndMark))-3] })
		}, "db-1.log is damaged"},
		"a missing file":      {func(o *takeover.Options) { must(t, os.Remove(filepath.Join(o.Directory, "db-1.log"))) }, "baton store salvage"},
		"a missing last file": {func(o *takeover.Options) { must(t, os.Remove(filepath.Join(o.Directory, "db-3.log"))) }, "the index was written at db-3.log"},
		"a damaged index": {func(o *takeover.Options) {
			edit(t, o.Directory, "db.data", func(data []byte) []byte { return data[:3*4096] })
		}, "the index is damaged"},
		"an index that names another message": {func(o *takeover.Options) {
			edit(t, o.Directory, "db.data", func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(":1:1:10"), []byte(":1:1:99")) })
		}, "baton store salvage"},
		"an index of an older layout": {func(o *takeover.Options) { setLayout(t, o.Directory, 5) }, "start ActiveMQ 5.17 or later"},
		"an index of a newer layout":  {func(o *takeover.Options) { setLayout(t, o.Directory, 8) }, "upgrade Baton"},
		"too little space":            {func(o *takeover.Options) { o.MaxFileLength = 1 << 55 }, "the takeover needs"},
		"a lost lock":                 {func(o *takeover.Options) { o.Check = func() error { return os.ErrClosed } }, os.ErrClosed.Error()},
	} {
		t.Run(name+" leaves the store untouched", func(t *testing.T) {
			options := takeoverOptions(clone(t, stopped))
			c.change(&options)
			before := fingerprint(t, options.Directory)
			expectContains(t, fmt.Sprint(takeover.Run(options)), c.reason)
			expectSame(t, "the directory", fingerprint(t, options.Directory), before)
		})
	}
}
