package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Note is the first byte of one of Baton's private records. Big-endian uint32s follow it.
type Note byte

const (
	// NoteStamp opens every batch that Baton writes: see Stamp.
	NoteStamp Note = 'S'
	// NoteHeader is in the first batch of every file that Baton writes: see Header.
	NoteHeader Note = 'H'
	// NoteAudit is followed by the whole producer audit in place of numbers.
	NoteAudit Note = 'P'

	// The remaining notes speak of the next command.

	// NoteAudited says that an add belongs in the producer audit. For a message that has crossed
	// bridges it gives their number.
	NoteAudited Note = 'A'
	// NoteOrdinal gives the number that an add had among its destination's adds to this file,
	// before compaction took some of those away.
	NoteOrdinal Note = 'O'
	// NoteGoverns gives the first file with a record that the command cancels.
	NoteGoverns Note = 'G'
)

// AppendNote appends a private record.
func AppendNote(dst []byte, note Note, numbers ...uint32) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(recordHeaderSize+1+4*len(numbers)))
	dst = append(dst, typePrivate, byte(note))
	for _, n := range numbers {
		dst = binary.BigEndian.AppendUint32(dst, n)
	}
	return dst
}

// Note returns the kind of a private record and its first numbers, or zeros.
func (r Record) Note() (note Note, numbers [4]uint32) {
	body := r.Private()
	if body == nil {
		return 0, numbers
	}
	for i := range min(len(numbers), (len(body)-1)/4) {
		numbers[i] = binary.BigEndian.Uint32(body[1+4*i:])
	}
	return Note(body[0]), numbers
}

// Stamp ties a batch to its place, so that a copy inside a message is never taken for it, and lets
// it testify that what came before was on disk.
type Stamp struct {
	Salt   uint32 // of the file's Header
	Offset uint32 // of the batch
	Synced uint32 // how much of the file was durable when the batch was written
}

// StampSize is the size of a batch that holds only its stamp.
const StampSize = BatchHeaderSize + recordHeaderSize + 13

// BeginStamped is BeginBatch for a batch of Baton's.
func BeginStamped(dst []byte, s Stamp) []byte {
	return AppendNote(BeginBatch(dst), NoteStamp, s.Salt, s.Offset, s.Synced)
}

// Stamp returns false for a batch that Baton's store did not write there.
func (b Batch) Stamp() (Stamp, bool) {
	for _, first := range b.Records() {
		note, n := first.Note()
		return Stamp{n[0], n[1], n[2]}, note == NoteStamp && int64(n[1]) == b.Offset
	}
	return Stamp{}, false
}

// Header describes a file that Baton started.
type Header struct {
	// Salt is random and never 0. It tells the versions of a file apart.
	Salt uint32
	// Purged is 0 until the file is compacted. From then on the file holds nothing that was
	// cancelled by a record in a file up to that number.
	Purged uint32
	// PreviousEnd is where the file before this one ends, or 0. A deposed master may have written
	// beyond that, and none of it was confirmed.
	PreviousEnd uint32
}

// HeaderSize is the size of the batch that holds a Header.
const HeaderSize = StampSize + recordHeaderSize + 17

// Version is that of Baton's private records, and is in every Header. A later version must keep
// the header's layout, so that this one can refuse its files.
const Version = 1

// ErrVersion is wrapped by the error for a file of a later Version.
var ErrVersion = errors.New("a later release of Baton wrote the journal")

// AppendHeader appends the first batch of a file.
func AppendHeader(dst []byte, h Header) []byte {
	start := len(dst)
	dst = AppendNote(BeginStamped(dst, Stamp{Salt: h.Salt}), NoteHeader, Version, h.Salt, h.Purged, h.PreviousEnd)
	FinishBatch(dst[start:])
	return dst
}

// ReadHeader returns the zero Header for a file that does not start with an intact one.
func ReadHeader(file io.ReaderAt) (Header, error) {
	data := make([]byte, HeaderSize)
	n, err := file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return Header{}, err
	}
	if size, ok := batchSize(data[:n]); ok && size == int64(n) && n == HeaderSize && intact(data) {
		if note, numbers := Record(data[StampSize:]).Note(); note == NoteHeader && numbers[0] > Version {
			return Header{}, fmt.Errorf("%w: it has format version %d, and this release reads up to %d; upgrade Baton", ErrVersion, numbers[0], Version)
		} else if note == NoteHeader {
			return Header{numbers[1], numbers[2], numbers[3]}, nil
		}
	}
	return Header{}, nil
}
