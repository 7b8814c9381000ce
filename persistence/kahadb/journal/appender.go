package journal

import (
	"errors"

	"baton/persistence/kahadb/disk"
)

// Syncing a small write into blocks that exist is much faster than growing the file, so zeros are
// written ahead. A large write gains nothing that would pay for writing its bytes twice.
const (
	smallWrite = 48 << 10
	minPadding = 16 << 10
	maxPadding = 512 << 10
)

var zeros [maxPadding]byte

// Appender writes batches to the end of one journal file.
type Appender struct {
	file     disk.File
	end      int64 // of the last batch
	prepared int64 // how far the file has been written, zeros included
}

// Create makes an empty journal file, and fails with fs.ErrExist if someone else has. The name is
// durable on return. Seal the file before it first: only the highest file may have a torn tail.
func Create(dir disk.Dir, number uint32) (*Appender, error) {
	file, err := dir.Create(FileName(number))
	if err != nil {
		return nil, err
	}
	if err := dir.Sync(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Appender{file: file}, nil
}

// Resume continues a file after the batch that ends at end, and durably cuts off all that follows.
func Resume(dir disk.Dir, number uint32, end int64) (*Appender, error) {
	file, err := dir.Edit(FileName(number))
	if err != nil {
		return nil, err
	}
	a := &Appender{file: file, end: end}
	if err := a.trim(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return a, nil
}

// End returns the offset at which the next batch will start.
func (a *Appender) End() int64 { return a.end }

// Append writes whole batches and the end mark, for which it uses the slice's spare capacity.
func (a *Appender) Append(batches []byte) error {
	if _, err := a.file.WriteAt(append(batches, EndMark...), a.end); err != nil {
		return err
	}
	a.end += int64(len(batches))
	if written := a.end + int64(len(EndMark)); written > a.prepared {
		a.prepared = written
		if len(batches) <= smallWrite {
			// The zeros only save time, so a disk with no room for them is no failure yet.
			n, _ := a.file.WriteAt(zeros[:min(max(written, minPadding), maxPadding)], written)
			a.prepared += int64(n)
		}
	}
	return nil
}

// Sync makes all that was appended durable.
func (a *Appender) Sync() error { return a.file.Sync() }

func (a *Appender) trim() error {
	a.prepared = a.end + int64(len(EndMark))
	if _, err := a.file.WriteAt([]byte(EndMark), a.end); err != nil {
		return err
	}
	if err := a.file.Truncate(a.prepared); err != nil {
		return err
	}
	return a.file.Sync()
}

// Seal cuts off the zeros, syncs the file and closes it.
func (a *Appender) Seal() error { return errors.Join(a.trim(), a.file.Close()) }

// Close closes the file as it is.
func (a *Appender) Close() error { return a.file.Close() }
