package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Describe implements lock.Roll.
func (l *Locker) Describe() string {
	path, _ := filepath.Abs(l.path)
	return "file " + path
}

// rollDirectory holds a file for each entry. ActiveMQ does not look into it.
func (l *Locker) rollDirectory() string { return filepath.Join(l.options.Directory, "baton-nodes") }

// Enter implements lock.Roll. It writes in place, since ext4 flushes a file that is truncated or
// renamed over another, which would compete with the journal's syncs. A reader may see a mix of two
// entries for a moment.
func (l *Locker) Enter(_ context.Context, key string, entry []byte) error {
	path := filepath.Join(l.rollDirectory(), key)
	if entry == nil {
		err := os.Remove(path)
		_ = os.Remove(l.rollDirectory()) // which works for the last node to leave
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	// A missing parent is left missing: it may be a volume that is not mounted.
	if err := os.Mkdir(l.rollDirectory(), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(entry)
	return errors.Join(err, file.Truncate(int64(len(entry))), file.Close())
}

// Entries implements lock.Roll.
func (l *Locker) Entries(context.Context) (map[string][]byte, error) {
	files, err := os.ReadDir(l.rollDirectory())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries := map[string][]byte{}
	for _, file := range files {
		// One that cannot be read is that of a node which has just left, or no entry at all.
		if entry, err := os.ReadFile(filepath.Join(l.rollDirectory(), file.Name())); err == nil {
			entries[file.Name()] = entry
		}
	}
	return entries, nil
}
