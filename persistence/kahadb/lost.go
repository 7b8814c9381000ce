package kahadb

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

// LostFiles returns the journal files that Baton's checkpoint counts on and that are missing or cut
// short, which the journal alone cannot tell. It changes nothing. Beside a master's clean-up, it may
// name a file that has just died.
func LostFiles(directory string) ([]uint32, error) {
	dir := disk.OS(directory)
	_, _, err := readCheckpoint(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errMismatch) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	f := NewFollower(Options{Directory: directory})
	if err := f.catchUp(); err != nil {
		if stale, ok := errors.AsType[*staleError](err); ok && stale.lost {
			return []uint32{stale.file}, nil
		}
		return nil, nil // any other fault shows in the journal itself
	}
	files, err := journal.List(dir)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.catalog.census())), func(file uint32) bool {
		_, found := slices.BinarySearch(files, file)
		return found
	}), nil
}
