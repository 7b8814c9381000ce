package disk

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// OS is a directory of the operating system, by its path.
type OS string

// Path implements Dir.
func (d OS) Path(name string) string { return filepath.Join(string(d), name) }

// List implements Dir.
func (d OS) List() ([]string, error) {
	dir, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

// Open implements Dir.
func (d OS) Open(name string) (File, error) { return d.open(name, os.O_RDONLY) }

// Edit implements Dir.
func (d OS) Edit(name string) (File, error) { return d.open(name, os.O_RDWR) }

// Create implements Dir.
func (d OS) Create(name string) (File, error) { return d.open(name, os.O_RDWR|os.O_CREATE|os.O_EXCL) }

func (d OS) open(name string, flags int) (File, error) {
	// The umask decides, as for ActiveMQ, which may share the directory under another account.
	file, err := os.OpenFile(d.Path(name), flags, 0o666)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// Rename implements Dir.
func (d OS) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

// Remove implements Dir.
func (d OS) Remove(name string) error { return os.Remove(d.Path(name)) }

// Sync implements Dir.
func (d OS) Sync() error {
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Reserve implements Dir.
func (d OS) Reserve(name string, size int64) error {
	if info, err := os.Stat(d.Path(name)); err == nil && info.Size() == size {
		return nil
	}
	var space syscall.Statfs_t
	if err := syscall.Statfs(string(d), &space); err != nil {
		return err
	}
	if space.Blocks > 0 && float64(space.Bavail)*float64(space.Bsize) < float64(2*size) {
		return syscall.ENOSPC
	}
	file, err := os.Create(d.Path(name))
	if err != nil {
		return err
	}
	if err := errors.Join(osFile{file}.allocate(size), file.Close()); err != nil {
		return errors.Join(err, Discard(d, name)) // a quota, which Statfs does not show
	}
	return nil
}

// Make creates the directory and its parents, durably.
func (d OS) Make() error {
	path := filepath.Clean(string(d))
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	parent := OS(filepath.Dir(path))
	if err := parent.Make(); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return err
	}
	return parent.Sync()
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
