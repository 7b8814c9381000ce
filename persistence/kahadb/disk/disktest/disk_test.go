package disktest

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"baton/persistence/kahadb/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write fills one sector with each letter.
func write(file disk.File, letters string) error {
	var data []byte
	for _, letter := range []byte(letters) {
		data = append(data, bytes.Repeat([]byte{letter}, sectorSize)...)
	}
	_, err := file.WriteAt(data, 0)
	return err
}

// synced returns a disk with a durable file "f".
func synced(t *testing.T, letters string) (*Disk, disk.File) {
	d := New()
	file, err := d.Create("f")
	must(t, err)
	must(t, errors.Join(write(file, letters), file.Sync(), d.Sync()))
	return d, file
}

// expectOutcomes checks all that power cuts make of a disk, written as name=letters.
func expectOutcomes(t *testing.T, d *Disk, want ...string) {
	t.Helper()
	seen, random := map[string]bool{}, rand.New(rand.NewPCG(1, 1))
	for range 500 {
		after := d.PowerCut(random)
		names, err := after.List()
		must(t, err)
		for i, name := range names {
			data, err := disk.ReadFile(after, name)
			must(t, err)
			names[i] += "="
			for sector := range slices.Chunk(data, sectorSize) {
				names[i] += string(max(sector[0], '0'))
			}
		}
		seen[strings.Join(names, " ")] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Fatalf("power cuts leave %q, want %q", got, want)
	}
}

func TestUnsyncedWritesAreDroppedTornAndReordered(t *testing.T) {
	d, file := synced(t, "a")
	must(t, write(file, "bc"))
	for _, d := range []*Disk{d, d.Clone()} {
		expectOutcomes(t, d, "f=a", "f=a0", "f=ac", "f=b", "f=b0", "f=bc")
	}
	must(t, file.Sync())
	expectOutcomes(t, d, "f=bc")
}

func TestUnsyncedNamesAreKeptInAnyOrder(t *testing.T) {
	d, _ := synced(t, "a")
	must(t, d.Rename("f", "g"))
	_, err := d.Create("h")
	must(t, err)
	expectOutcomes(t, d, "f=a", "f=a h=", "g=a", "g=a h=")
	must(t, d.Sync())
	expectOutcomes(t, d, "g=a h=")
}

func TestSyncingAgainDoesNotSaveWhatAFailedSyncLost(t *testing.T) {
	d, file := synced(t, "a")
	must(t, write(file, "b"))
	d.Intercept(func(Call) error { return syscall.EIO })
	if err := file.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatal(err)
	}
	d.Intercept(nil)
	must(t, file.Sync())
	expectOutcomes(t, d, "f=a")
}

func TestAFullDiskTakesWhatFits(t *testing.T) {
	d, file := synced(t, "a")
	d.SetCapacity(2 * sectorSize)
	if err := write(file, "bcd"); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	must(t, file.Sync())
	expectOutcomes(t, d, "f=bc")
}
