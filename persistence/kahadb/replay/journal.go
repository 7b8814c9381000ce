package replay

import (
	"cmp"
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
	// End is where the last intact batch ends, and Broken says that a torn write follows it.
	End    int64
	Broken bool
	// Compacted is set if ActiveMQ made the file from the acknowledgements of another, and Skipped
	// if that one still exists, which makes a rebuild pass over this file.
	Compacted, Skipped bool
	// Governs is the oldest other file with a message that this one acknowledges, or 0.
	Governs uint32

	handle  disk.File
	scanned bool
	damage  []Damage
}

// Journal is the journal files of a directory, open for reading. Opening them all at once keeps
// them readable when a live master deletes one.
type Journal struct {
	Files []*File
	// Live says that a master may be writing, so that the end of the last file proves nothing.
	Live bool
	// Foreign is set once a scan has met a batch that ActiveMQ wrote, and Jobs a scheduler's record.
	Foreign, Jobs bool
	// Scanned, if set, is told the size of each file when it has been scanned for the first time.
	Scanned func(bytes int64)

	decoder journal.Decoder
	command journal.Command
	// buffer holds the bytes of window.
	buffer []byte
	window Location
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
		reader.Reset(file.handle, file.Size, 0)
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
	// Every scan sees the same records, even while a live master appends.
	end := file.Size + 1
	if file.scanned {
		file, end = new(*file), file.End
	}
	for file.End, file.damage = 0, nil; file.End < end; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, journal.ErrBroken) {
			batch, err = j.passGap(file, reader)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		file.End = batch.End()
		j.scanBatch(file, batch, visit)
	}
	return nil
}

// passGap judges the bytes at which a reader has stopped. It returns the next batch if they are
// damage in the middle of the file, and otherwise io.EOF.
func (j *Journal) passGap(file *File, reader *journal.Reader) (journal.Batch, error) {
	tail, err := j.judge(file)
	if err != nil || tail == journal.Clean {
		return journal.Batch{}, cmp.Or(err, io.EOF)
	}
	var batch journal.Batch
	for err == nil && batch.Data == nil {
		if err = reader.Resync(); err == nil {
			if batch, err = reader.Next(); errors.Is(err, journal.ErrBroken) || errors.Is(err, io.EOF) {
				err = nil
			}
		}
	}
	// A crash can leave later batches of Baton's last write, but none of ActiveMQ's.
	if _, stamped := batch.Stamp(); tail == journal.Torn && (err != nil || stamped) {
		file.Broken = true
		return journal.Batch{}, cmp.Or(err, io.EOF)
	}
	file.damage = append(file.damage, Damage{file.Number, file.End, cmp.Or(batch.Offset, file.Size)})
	return batch, err
}

// judge says what follows the last intact batch so far. Whether a crash can explain a torn end
// depends on the later files, so Damage decides that.
func (j *Journal) judge(file *File) (journal.Tail, error) {
	if j.Live && file.Number+1 == j.Next() {
		return journal.Clean, nil
	}
	end := journal.Position{File: file.Number, Offset: uint32(file.End)}
	if tail, err := journal.CheckTail(file.handle, file.Size, end, true); err != nil || tail == journal.Clean {
		return tail, err
	}
	tail, err := journal.CheckTail(file.handle, file.Size, end, false)
	return max(tail, journal.Torn), err
}

func (j *Journal) scanBatch(file *File, batch journal.Batch, visit Visitor) {
	if _, stamped := batch.Stamp(); !stamped {
		j.Foreign = true
	}
	for offset, record := range batch.Records() {
		at := Location{journal.Position{File: file.Number, Offset: uint32(offset)}, uint32(len(record))}
		if !record.IsCommand() {
			continue
		}
		if j.decoder.Decode(record, &j.command) != nil {
			file.damage = append(file.damage, Damage{file.Number, offset, at.end()})
			continue
		}
		j.Jobs = j.Jobs || j.command.Job != nil
		if j.command.Kind == journal.Rewritten {
			file.Compacted, file.Skipped = true, j.command.SkipIfSourceExists && j.file(j.command.Source) != nil
		}
		visit(file, at, &j.command)
	}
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

// Check fails unless a location lies in the intact part of a scanned file.
func (j *Journal) Check(at Location) error {
	file := j.file(at.File)
	overlaps := func(d Damage) bool { return d.From < at.end() && int64(at.Offset) < d.To }
	if file == nil || at.end() > file.End || slices.ContainsFunc(file.damage, overlaps) {
		return fmt.Errorf("%s: %w", at.Position, ErrUnreadable)
	}
	return nil
}

// Read decodes the record at a location in a scanned file. The command is valid until the next Read.
func (j *Journal) Read(at Location, command *journal.Command) error {
	if err := j.Check(at); err != nil {
		return err
	}
	if at.File != j.window.File || at.Offset < j.window.Offset || at.end() > j.window.end() {
		if err := j.fill(at); err != nil {
			return fmt.Errorf("%s: %w", at.Position, err)
		}
	}
	if j.decoder.Decode(j.buffer[at.Offset-j.window.Offset:][:at.Size], command) != nil {
		return fmt.Errorf("%s: %w", at.Position, ErrUnreadable)
	}
	return nil
}

// fill reads a record, and more if it lies close behind the last ones, as those of a backlog do.
func (j *Journal) fill(at Location) error {
	const near, readAhead = 4 << 10, 64 << 10
	file := j.file(at.File)
	if at.File == j.window.File && at.Offset >= j.window.Offset && int64(at.Offset) < j.window.end()+near {
		at.Size = uint32(min(at.end()+readAhead, file.End)) - at.Offset
	}
	j.window, j.buffer = Location{}, slices.Grow(j.buffer[:0], int(at.Size))[:at.Size]
	_, err := file.handle.ReadAt(j.buffer, int64(at.Offset))
	if err == nil {
		j.window = at
	}
	return err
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
