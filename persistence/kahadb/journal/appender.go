package journal

import (
	"errors"

	"baton/persistence/kahadb/disk"
)

// Syncing a little into blocks that exist is much faster than growing the file, so zeros are written
// ahead while syncs are small. A large sync gains nothing that would pay for writing its bytes twice.
const (
	smallSync  = 48 << 10
	maxPadding = 512 << 10
)

// zeros is the size of one write of padding. Linux caches a larger write in larger pieces, and then
// walks a whole piece for each small write into it.
var zeros [16 << 10]byte

// Appender writes batches to the end of one journal file.
type Appender struct {
	file     disk.File
	end      int64 // of the last batch
	prepared int64 // how far the file has been written, zeros included
	unsynced int64
	meanSync int64 // follows the bytes in recent syncs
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
	a.unsynced += int64(len(batches))
	return nil
}

// Sync makes all that was appended durable.
func (a *Appender) Sync() error {
	a.meanSync, a.unsynced = a.meanSync+(a.unsynced-a.meanSync)/8, 0
	if written := a.end + int64(len(EndMark)); written > a.prepared {
		if a.prepared = written; a.meanSync <= smallSync {
			a.pad(min(written, maxPadding))
		}
	}
	return a.file.Sync()
}

// pad only saves time, so a disk with no room for it is no failure yet.
func (a *Appender) pad(bytes int64) {
	for end := a.prepared + bytes; a.prepared < end; {
		n, err := a.file.WriteAt(zeros[a.prepared%int64(len(zeros)):], a.prepared)
		if a.prepared += int64(n); err != nil {
			return
		}
	}
}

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
