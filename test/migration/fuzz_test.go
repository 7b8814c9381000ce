package migration

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"baton/internal/testenv"
	"baton/persistence/kahadb/pagefile"
	"baton/persistence/kahadb/replay"
	"baton/persistence/kahadb/scheduler"
	"baton/persistence/tools"
)

// fuzzFiles overwrites a few bytes of one of the files that ActiveMQ wrote, and calls read with its
// directory. Most of such a file is padding, so the fuzzer chooses among the bytes near data.
func fuzzFiles(f *testing.F, paths []string, read func(t *testing.T, directory string)) {
	const blockSize = 32
	blocks := make([][]int64, len(paths))
	for target, path := range paths {
		data, err := os.ReadFile(path)
		must(f, err)
		for at := 0; at+blockSize <= len(data); at += blockSize {
			if bytes.Count(data[at:][:blockSize], []byte{0}) < blockSize {
				blocks[target] = append(blocks[target], int64(at))
			}
		}
		for seed := range 24 {
			f.Add(uint8(target), uint32(seed*seed*41), []byte{0, 0, 0, 0, 0, 0, 0, byte(seed)})
		}
	}
	f.Fuzz(func(t *testing.T, target uint8, place uint32, patch []byte) {
		path, near := paths[int(target)%len(paths)], blocks[int(target)%len(paths)]
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		must(t, err)
		defer file.Close()
		at, original := near[int(place/blockSize)%len(near)]+int64(place%blockSize), make([]byte, len(patch))
		length, _ := file.ReadAt(original, at)
		_, err = file.WriteAt(patch[:length], at)
		must(t, err)
		defer func() { _, err := file.WriteAt(original[:length], at); must(t, err) }()
		read(t, filepath.Dir(path))
	})
}

// FuzzIndex damages a store. Whatever happens to its index, salvage still reads it.
func FuzzIndex(f *testing.F) {
	_, crashed, stopped := startDriver(f, testenv.DebianActiveMQ(f)).write(f, ordinary+"; fill queue://priority 100 300")
	paths := []string{filepath.Join(stopped, "db.data"), filepath.Join(crashed, "db.redo"), filepath.Join(crashed, "db-3.log")}
	fuzzFiles(f, paths, func(t *testing.T, directory string) {
		contents, err := tools.KahaDB{Options: takeoverOptions(directory), Salvage: true, Progress: noProgress}.Read()
		if errors.Is(err, replay.ErrLayout) {
			return
		}
		must(t, err)
		defer contents.Close()
		intact, err := contents.Verify(t.Context(), noProgress)
		must(t, err)
		if len(contents.Problems) == 0 && intact != contents.Messages() {
			t.Fatalf("%d of %d messages are intact, and no problem is named", intact, contents.Messages())
		}
	})
}

// FuzzSchedulerStore damages a scheduler store. Reading it succeeds, or names the damage.
func FuzzSchedulerStore(f *testing.F) {
	jobs := f.TempDir()
	startDriver(f, testenv.DebianActiveMQ(f)).run(f, "open-jobs %s; schedule 1 900000; schedule 2 0 0 0 0_0_1_1_*; schedule 3 1 900000 3; fire; close-jobs", jobs)
	fuzzFiles(f, []string{filepath.Join(jobs, "scheduleDB.data"), filepath.Join(jobs, "db-1.log")}, func(t *testing.T, directory string) {
		count, err := scheduler.Count(directory)
		_, damaged := errors.AsType[replay.Damage](err)
		if count > 3 || err != nil && !damaged && !errors.Is(err, pagefile.ErrCorrupt) && !errors.Is(err, replay.ErrUnreadable) {
			t.Fatalf("%d jobs, %v", count, err)
		}
	})
}
