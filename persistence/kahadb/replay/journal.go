package replay

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

// Location is the place and the length of a record.
type Location struct {
	journal.Position
	Size uint32
}

func (l Location) end() int64 { return int64(l.Offset) + int64(l.Size) }

// Damage is a run of bytes in a journal file that cannot be read.
type Damage struct {
	File     uint32
	From, To int64
}

func (d Damage) Error() string {
	return fmt.Sprintf("%s is damaged from byte %d to %d", journal.FileName(d.File), d.From, d.To)
}

// File is one journal file. All but its Number and Size is known once it has been scanned.
type File struct {
	Number uint32
	Size   int64
	// End is where the last intact batch ends, and Broken says that other bytes follow it.
	End    int64
	Broken bool
	// Compacted is set if ActiveMQ made the file from the acknowledgements of another, and Skipped
	// if that one still exists, which makes a rebuild pass over this file.
	Compacted, Skipped bool
	// Governs is the oldest other file with a message that this one acknowledges, or 0.
	Governs uint32

	handle  disk.File
	scanned bool
	damage  []Damage // before End
}

// Journal is the journal files of a directory, open for reading. Opening them all at once keeps
// them readable when a live master deletes one.
type Journal struct {
	Files []*File
	// Scanned, if set, is told the size of each file when it has been scanned for the first time.
	Scanned func(bytes int64)

	decoder journal.Decoder
	command journal.Command
	record  []byte
}

// OpenJournal opens the journal files in a directory.
func OpenJournal(directory string) (*Journal, error) {
	dir, j := disk.OS(directory), &Journal{}
	numbers, err := journal.List(dir)
	if err != nil {
		return nil, err
	}
	for _, number := range numbers {
		handle, size, err := disk.OpenSized(dir, journal.FileName(number))
		if err != nil {
			j.Close()
			return nil, err
		}
		j.Files = append(j.Files, &File{Number: number, Size: size, handle: handle})
	}
	return j, nil
}

// Close closes the files.
func (j *Journal) Close() {
	for _, file := range j.Files {
		file.handle.Close()
	}
}

// Size returns the length of all files.
func (j *Journal) Size() (size int64) {
	for _, file := range j.Files {
		size += file.Size
	}
	return size
}

// Next returns the number above that of every file.
func (j *Journal) Next() uint32 {
	if len(j.Files) == 0 {
		return 1
	}
	return j.Files[len(j.Files)-1].Number + 1
}

func (j *Journal) file(number uint32) *File {
	at, found := slices.BinarySearchFunc(j.Files, number, func(f *File, n uint32) int { return int(f.Number) - int(n) })
	if !found {
		return nil
	}
	return j.Files[at]
}

// Visitor receives a command, which is valid until it returns.
type Visitor func(file *File, at Location, command *journal.Command)

// Scan visits the commands in the files from a number on. It notes damage and carries on behind it.
func (j *Journal) Scan(from uint32, visit Visitor) error {
	var reader journal.Reader
	for _, file := range j.Files {
		if file.Number < from {
			continue
		}
		size := file.Size
		if file.scanned {
			// Every scan sees the same records, even while a live master appends.
			file, size = new(*file), file.End
		}
		reader.Reset(file.handle, size, 0)
		if err := j.scanFile(file, &reader, visit); err != nil {
			return fmt.Errorf("%s: %w", journal.FileName(file.Number), err)
		}
		if !file.scanned && j.Scanned != nil {
			j.Scanned(file.Size)
		}
		file.scanned = true
	}
	return nil
}

func (j *Journal) scanFile(file *File, reader *journal.Reader, visit Visitor) error {
	file.End, file.Broken, file.damage = 0, false, nil
	for {
		batch, err := reader.Next()
		broken := errors.Is(err, journal.ErrBroken)
		// Zeros with no end mark before them may be blocks that were lost in the middle of the file.
		if broken || errors.Is(err, io.EOF) && !file.endsAt(reader.Offset()) {
			file.Broken = file.Broken || broken
			if err = reader.Resync(); err == nil {
				continue
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if batch.Offset > file.End {
			file.damage = append(file.damage, Damage{file.Number, file.End, batch.Offset})
		}
		file.End, file.Broken = batch.End(), false
		j.scanBatch(file, batch, visit)
	}
}

func (j *Journal) scanBatch(file *File, batch journal.Batch, visit Visitor) {
	for offset, record := range batch.Records() {
		at := Location{journal.Position{File: file.Number, Offset: uint32(offset)}, uint32(len(record))}
		if !record.IsCommand() {
			continue
		}
		if j.decoder.Decode(record, &j.command) != nil {
			file.damage = append(file.damage, Damage{file.Number, offset, at.end()})
			continue
		}
		if j.command.Kind == journal.Rewritten {
			file.Compacted, file.Skipped = true, j.command.SkipIfSourceExists && j.file(j.command.Source) != nil
		}
		visit(file, at, &j.command)
	}
}

// endsAt reports whether the end mark stands at an offset.
func (f *File) endsAt(offset int64) bool {
	var mark [len(journal.EndMark)]byte
	_, err := f.handle.ReadAt(mark[:], offset)
	return err == nil && string(mark[:]) == journal.EndMark
}

// Damage lists what the scanned files have lost. A broken end is no damage where a crash explains
// it: in the last file that a broker wrote to, and in one that it was compacting.
func (j *Journal) Damage() []Damage {
	var all []Damage
	last := true
	for _, file := range slices.Backward(j.Files) {
		damage := file.damage
		if file.Broken && !last && !file.Skipped {
			damage = append(slices.Clip(damage), Damage{file.Number, file.End, file.Size})
		}
		all = slices.Concat(damage, all)
		last = last && (file.Compacted || file.End == 0)
	}
	return all
}

// beyondEnd reports whether a location lies behind all that its file holds.
func (j *Journal) beyondEnd(at Location) bool {
	file := j.file(at.File)
	return file == nil || int64(at.Offset) >= file.End
}

// ErrUnreadable is wrapped by the error for a record that is missing or damaged.
var ErrUnreadable = errors.New("the record is missing or damaged")

// Read decodes the record at a location in a scanned file. The command is valid until the next Read.
func (j *Journal) Read(at Location, command *journal.Command) error {
	file := j.file(at.File)
	overlaps := func(d Damage) bool { return d.From < at.end() && int64(at.Offset) < d.To }
	if file == nil || at.end() > file.End || slices.ContainsFunc(file.damage, overlaps) {
		return fmt.Errorf("%s: %w", at.Position, ErrUnreadable)
	}
	j.record = slices.Grow(j.record[:0], int(at.Size))[:at.Size]
	if _, err := file.handle.ReadAt(j.record, int64(at.Offset)); err != nil {
		return fmt.Errorf("%s: %w", at.Position, err)
	}
	if j.decoder.Decode(j.record, command) != nil {
		return fmt.Errorf("%s: %w", at.Position, ErrUnreadable)
	}
	return nil
}

// ReadMessage is Read for the record of an entry, which it checks to hold that message.
func (j *Journal) ReadMessage(entry *Entry, command *journal.Command) error {
	if err := j.Read(entry.Location, command); err != nil {
		return err
	}
	if command.Kind != journal.Add && command.Kind != journal.Update || keyOf(command.MessageID) != entry.key {
		return fmt.Errorf("%s: %w", entry.Position, ErrUnreadable)
	}
	return nil
}
