package tools

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"baton/persistence/kahadb/replay"
)

// ErrInUse says that a command did not get a store's lock.
var ErrInUse = errors.New("a broker is master of this store: stop it and its slaves first")

// guardDirectory reports whether a broker is master of a directory, or, if exclusive, keeps all
// brokers out until release is called. It takes a read lock, since a broker's way of locking
// writes to the file.
func guardDirectory(directory string, exclusive bool) (release func(), live bool, err error) {
	file, err := os.Open(filepath.Join(directory, "lock"))
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, false, nil
	} else if err != nil {
		return nil, false, err
	}
	request, operation := unix.Flock_t{Type: unix.F_RDLCK}, unix.F_OFD_GETLK
	if exclusive {
		operation = unix.F_OFD_SETLK
	}
	if err = unix.FcntlFlock(file.Fd(), operation, &request); errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		err = fmt.Errorf("%s: %w", directory, ErrInUse)
	}
	if err != nil {
		file.Close()
		return nil, false, err
	}
	return func() { file.Close() }, !exclusive && request.Type != unix.F_UNLCK, nil
}

// snapshotIndex copies the index of a live ActiveMQ to a temporary directory. ActiveMQ rewrites the
// header of the redo file before each change of pages, so while that header stands, the two copies
// are what a crash could have left.
func snapshotIndex(directory string) (string, error) {
	const attempts = 20
	snapshot, err := os.MkdirTemp("", "baton-index-")
	if err != nil {
		return "", err
	}
	redo, data := replay.IndexName+".redo", replay.IndexName+".data"
	for range attempts {
		before := redoHeader(filepath.Join(directory, redo))
		if err := errors.Join(copyFile(directory, snapshot, redo), copyFile(directory, snapshot, data)); err != nil {
			return "", errors.Join(err, os.RemoveAll(snapshot))
		}
		if redoHeader(filepath.Join(directory, redo)) == before {
			return snapshot, nil
		}
	}
	return "", errors.Join(errors.New("ActiveMQ changes its index faster than it can be read: try again at a quieter time"), os.RemoveAll(snapshot))
}

// redoHeader returns zeros if there is none.
func redoHeader(path string) (header [20]byte) {
	if file, err := os.Open(path); err == nil {
		_, _ = io.ReadFull(file, header[:])
		file.Close()
	}
	return header
}

// copyFile copies a file, if it exists, from one directory to another.
func copyFile(from, to, name string) error {
	source, err := os.Open(filepath.Join(from, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(filepath.Join(to, name))
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
