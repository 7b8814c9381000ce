// Package journal reads and writes the bytes of KahaDB's journal files, db-N.log.
//
// A file is a run of batches followed by the end mark, which the next batch overwrites:
//
//	file    = batch* "-qMa4" stale-bytes
//	batch   = int32 28 | byte 2 | "WRITE BATCH" | int32 length | int64 Adler-32 | record*
//	record  = int32 size, counting itself | byte type | body
//	body    = byte command | varint length | protobuf      for type 1
//	body    = any bytes, which ActiveMQ skips              for type 9
//
// Integers are big-endian. Length and checksum cover the records; a checksum of 0 means unchecked.
package journal

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
)

const (
	// BatchMagic starts every batch.
	BatchMagic = "\x00\x00\x00\x1c\x02WRITE BATCH"
	// BatchHeaderSize is the distance from the start of a batch to its first record.
	BatchHeaderSize = 28
	// EndMark follows the last batch of a file.
	EndMark = "-qMa4"
	// MaxFileLength is the most that ActiveMQ's 32-bit offsets can address.
	MaxFileLength = math.MaxInt32

	recordHeaderSize = 5
	typeCommand      = 1
	typePrivate      = 9
)

// Position is a place in the journal.
type Position struct {
	File   uint32
	Offset uint32
}

// Compare orders positions as the journal does.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Offset, other.Offset))
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", FileName(p.File), p.Offset) }

// FileName returns the name of a journal file.
func FileName(file uint32) string { return "db-" + strconv.FormatUint(uint64(file), 10) + ".log" }

// ParseFileName returns the number in the name of a journal file, or false for any other name.
func ParseFileName(name string) (uint32, bool) {
	file, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, "db-"), ".log"), 10, 31)
	return uint32(file), err == nil && name == FileName(uint32(file))
}

// BeginBatch appends the header of a batch. Append its records, then call FinishBatch.
func BeginBatch(dst []byte) []byte {
	return append(append(dst, BatchMagic...), make([]byte, BatchHeaderSize-len(BatchMagic))...)
}

// FinishBatch fills in the length and the checksum of the one batch that the slice holds.
func FinishBatch(batch []byte) {
	records := batch[BatchHeaderSize:]
	binary.BigEndian.PutUint32(batch[len(BatchMagic):], uint32(len(records)))
	binary.BigEndian.PutUint64(batch[len(BatchMagic)+4:], uint64(checksum(records)))
}

// AppendPrivate appends a record that ActiveMQ skips.
func AppendPrivate(dst, body []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(recordHeaderSize+len(body)))
	return append(append(dst, typePrivate), body...)
}

// Record is a whole record, from its size on.
type Record []byte

// IsCommand reports whether the record is for Decoder.Decode.
func (r Record) IsCommand() bool { return len(r) > recordHeaderSize && r[4] == typeCommand }

// Private returns the body of a record made by AppendPrivate, and nil for any other.
func (r Record) Private() []byte {
	if len(r) <= recordHeaderSize || r[4] != typePrivate {
		return nil
	}
	return r[recordHeaderSize:]
}

// Batch is a whole batch whose checksum holds and whose records fill it exactly.
type Batch struct {
	Offset int64  // in its file
	Data   []byte // from the header on
}

// End returns the offset of what follows the batch.
func (b Batch) End() int64 { return b.Offset + int64(len(b.Data)) }

// Records yields each record with its offset in the file.
func (b Batch) Records() iter.Seq2[int64, Record] {
	return func(yield func(int64, Record) bool) {
		for at := BatchHeaderSize; at < len(b.Data); {
			end := at + int(binary.BigEndian.Uint32(b.Data[at:]))
			if !yield(b.Offset+int64(at), b.Data[at:end:end]) {
				return
			}
			at = end
		}
	}
}

// batchSize returns the size of the batch that starts with header, or false if that is no header.
func batchSize(header []byte) (int64, bool) {
	if len(header) < BatchHeaderSize || string(header[:len(BatchMagic)]) != BatchMagic {
		return 0, false
	}
	return BatchHeaderSize + int64(binary.BigEndian.Uint32(header[len(BatchMagic):])), true
}

// intact checks the checksum of a batch and the sizes of its records.
func intact(batch []byte) bool {
	records := batch[BatchHeaderSize:]
	if sum := binary.BigEndian.Uint64(batch[len(BatchMagic)+4:]); sum != 0 && sum != uint64(checksum(records)) {
		return false
	}
	for len(records) >= recordHeaderSize {
		size := int64(binary.BigEndian.Uint32(records))
		if size < recordHeaderSize || size > int64(len(records)) {
			return false
		}
		records = records[size:]
	}
	return len(records) == 0
}
