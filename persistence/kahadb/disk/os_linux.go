package disk

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync skips the modification time, which would cost a second write for every batch.
func (f osFile) Sync() error {
	for {
		err := syscall.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}

// allocate does nothing where the file system cannot set blocks aside.
func (f osFile) allocate(size int64) error {
	if err := syscall.Fallocate(int(f.Fd()), 0, 0, size); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return f.Truncate(size)
}
