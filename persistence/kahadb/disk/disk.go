// Package disk is the little that the KahaDB store needs from a file system. Package disktest
// simulates it, to cut the power and to fail calls.
package disk

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"strconv"
)

// Dir is one directory. Creating, renaming and removing are durable only after Sync.
type Dir interface {
	// Path returns the full name of a file, for messages.
	Path(name string) string
	List() ([]string, error)
	// Open opens a file for reading, and Edit for writing too.
	Open(name string) (File, error)
	Edit(name string) (File, error)
	// Create makes a file, and fails with fs.ErrExist if the name is taken.
	Create(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	Sync() error
	// Reserve makes sure of a file that takes up size bytes, to be removed when the disk is full.
	// It fails with syscall.ENOSPC unless as much again would stay free.
	Reserve(name string, size int64) error
}

// File is an open file. Writing and truncating are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// TemporarySuffix ends the name of every file that Draft makes.
const TemporarySuffix = ".baton-tmp"

// Draft writes and syncs a file that is to be renamed to name, and returns what it is called until
// then. That is unique, so a deposed master cannot write into its successor's draft.
func Draft(dir Dir, name string, write func(io.Writer) error) (string, error) {
	return DraftFile(dir, name, func(file File) error {
		out := bufio.NewWriter(io.NewOffsetWriter(file, 0))
		if err := write(out); err != nil {
			return err
		}
		return out.Flush()
	})
}

// DraftFile is Draft for a writer that needs the file itself.
func DraftFile(dir Dir, name string, write func(File) error) (string, error) {
	draft := name + "." + strconv.FormatUint(rand.Uint64(), 36) + TemporarySuffix
	file, err := dir.Create(draft)
	if err != nil {
		return "", err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, dir.Remove(draft))
	}
	return draft, nil
}

// ReadFile returns the contents of a file.
func ReadFile(dir Dir, name string) ([]byte, error) {
	file, size, err := OpenSized(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), data)
	return data, err
}

// OpenSized opens a file for reading and returns its size too.
func OpenSized(dir Dir, name string) (File, int64, error) {
	file, err := dir.Open(name)
	if err != nil {
		return nil, 0, err
	}
	size, err := file.Size()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

// Discard removes a file if it exists.
func Discard(dir Dir, name string) error {
	if err := dir.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
