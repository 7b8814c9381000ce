package disktest

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
)

// sectorSize is what the disk writes whole or not at all.
const sectorSize = 512

// inode is the contents of a file. The disk's mutex guards it.
type inode struct {
	data     []byte // as it reads
	durable  []byte // as of the last sync; replaced, never changed
	reserved int64
	// versions has the contents that each sector has had since, by its offset, and sizes the file's.
	versions map[int][][]byte
	sizes    []int
}

func (n *inode) clone() *inode {
	clone := &inode{bytes.Clone(n.data), n.durable, n.reserved, maps.Clone(n.versions), slices.Clone(n.sizes)}
	for at, versions := range clone.versions {
		clone.versions[at] = slices.Clip(versions)
	}
	return clone
}

func resized(data []byte, size int) []byte {
	return append(data[:min(len(data), size)], make([]byte, max(size-len(data), 0))...)
}

// changed notes new contents of the bytes from start to end, and the size that the file has now.
func (n *inode) changed(start, end int) {
	if n.versions == nil {
		n.versions = map[int][][]byte{}
	}
	for at := start - start%sectorSize; at < end; at += sectorSize {
		sector := make([]byte, sectorSize)
		copy(sector, n.data[min(at, len(n.data)):])
		n.versions[at] = append(n.versions[at], sector)
	}
	n.sizes = append(n.sizes, len(n.data))
}

// stored returns what is on the disk if choose(n) of the n changes to each sector, and to the size,
// have reached it.
func (n *inode) stored(choose func(n int) int) []byte {
	size := len(n.durable)
	if made := choose(len(n.sizes)); made > 0 {
		size = n.sizes[made-1]
	}
	data := resized(bytes.Clone(n.durable), size)
	for _, at := range slices.Sorted(maps.Keys(n.versions)) {
		if made := choose(len(n.versions[at])); made > 0 && at < size {
			copy(data[at:], n.versions[at][made-1])
		}
	}
	return data
}

// afterPowerCut varies how much is lost, since a write that is nearly whole is the hardest to tell.
func (n *inode) afterPowerCut(random *rand.Rand) *inode {
	kept := []float64{0, 0.5, 0.9, 1}[random.IntN(4)]
	data := n.stored(func(changes int) int {
		if changes == 0 || random.Float64() < kept {
			return changes
		}
		return random.IntN(changes)
	})
	return &inode{data: bytes.Clone(data), durable: data, reserved: n.reserved}
}

// file implements disk.File.
type file struct {
	disk     *Disk
	inode    *inode
	name     string
	writable bool
}

func (f *file) ReadAt(into []byte, offset int64) (n int, err error) {
	err = f.disk.call(Read, f.name, func() error {
		if offset < 0 {
			return syscall.EINVAL
		}
		n = copy(into, f.inode.data[min(offset, int64(len(f.inode.data))):])
		return nil
	})
	if err == nil && n < len(into) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	if !f.writable {
		return 0, f.disk.failure(Write, f.name, syscall.EBADF)
	}
	err := f.disk.ask(Write, f.name)
	if err != nil {
		data = data[:len(data)/2]
	}
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	n, start := f.inode, int(offset)
	growth := int64(max(start+len(data)-len(n.data), 0))
	if lacking := int(growth - f.disk.room(growth)); lacking > 0 {
		data, err = data[:max(len(data)-lacking, 0)], f.disk.failure(Write, f.name, syscall.ENOSPC)
	}
	if len(data) > 0 {
		n.data = resized(n.data, max(len(n.data), start+len(data)))
		copy(n.data[start:], data)
		n.changed(start, start+len(data))
		f.disk.written += int64(len(data))
	}
	return len(data), err
}

func (f *file) Truncate(size int64) error {
	return f.disk.call(Truncate, f.name, func() error {
		if !f.writable {
			return syscall.EBADF
		}
		n, was := f.inode, len(f.inode.data)
		n.data = resized(n.data, int(size))
		n.changed(min(was, len(n.data)), max(was, len(n.data)))
		return nil
	})
}

func (f *file) Sync() error {
	err := f.disk.ask(Sync, f.name)
	if errors.Is(err, ErrSkip) {
		return nil
	}
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	n := f.inode
	if err == nil {
		n.durable, n.sizes = n.stored(func(changes int) int { return changes }), nil
	}
	n.versions = nil
	return err
}

func (f *file) Size() (int64, error) {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	return int64(len(f.inode.data)), nil
}

func (f *file) Close() error { return nil }
