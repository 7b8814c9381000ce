package disktest

import (
	"errors"
	"os"

	"baton/persistence/kahadb/disk"
)

// Load returns a disk that holds the files of a real directory, durably.
func Load(directory string) (*Disk, error) {
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	d := New()
	for _, entry := range entries {
		data, err := disk.ReadFile(disk.OS(directory), entry.Name())
		if err != nil {
			return nil, err
		}
		n := &inode{data: append([]byte(nil), data...), durable: data}
		d.names[entry.Name()], d.durable[entry.Name()] = n, n
	}
	return d, nil
}

// Shadow writes the files of d to a real, empty directory. It returns d with every change repeated
// there, for code that reads by path.
func (d *Disk) Shadow(directory string) (disk.Dir, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	s := shadowed{d, disk.OS(directory)}
	for name, n := range d.names {
		if err := os.WriteFile(s.shadow.Path(name), n.data, 0o600); err != nil {
			return nil, err
		}
	}
	return s, nil
}

type shadowed struct {
	*Disk
	shadow disk.OS
}

func (s shadowed) Edit(name string) (disk.File, error) { return s.both(disk.Dir.Edit, name) }

func (s shadowed) Create(name string) (disk.File, error) { return s.both(disk.Dir.Create, name) }

func (s shadowed) both(open func(disk.Dir, string) (disk.File, error), name string) (disk.File, error) {
	simulated, err := open(s.Disk, name)
	if err != nil {
		return nil, err
	}
	shadow, err := open(s.shadow, name)
	return shadowedFile{simulated, shadow}, err
}

func (s shadowed) Rename(from, to string) error {
	if err := s.Disk.Rename(from, to); err != nil {
		return err
	}
	return s.shadow.Rename(from, to)
}

func (s shadowed) Remove(name string) error {
	if err := s.Disk.Remove(name); err != nil {
		return err
	}
	return disk.Discard(s.shadow, name)
}

type shadowedFile struct {
	disk.File
	shadow disk.File
}

func (f shadowedFile) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(data, offset)
	_, shadowErr := f.shadow.WriteAt(data[:n], offset)
	return n, errors.Join(err, shadowErr)
}

func (f shadowedFile) Truncate(size int64) error {
	if err := f.File.Truncate(size); err != nil {
		return err
	}
	return f.shadow.Truncate(size)
}

func (f shadowedFile) Close() error { return f.shadow.Close() }
