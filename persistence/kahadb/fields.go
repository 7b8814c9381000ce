package kahadb

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// Index files and checkpoints are made of sections, which are made of varints and counted bytes:
//
//	section = magic (8 bytes) | uint32 length | fields | uint32 CRC-32C of all before it

const (
	magicSize         = 8
	sectionHeaderSize = magicSize + 4
)

// errMismatch says that an index file or a checkpoint is damaged or not that of the journal.
var errMismatch = errors.New("the index does not match the journal")

func beginSection(magic string, capacity int) []byte {
	return append(append(make([]byte, 0, capacity), magic...), 0, 0, 0, 0)
}

func finishSection(section []byte) []byte {
	binary.BigEndian.PutUint32(section[magicSize:], uint32(len(section)-sectionHeaderSize))
	return binary.BigEndian.AppendUint32(section, crc32.Checksum(section, castagnoli))
}

// sectionSize returns the size of the whole section that starts with header.
func sectionSize(header []byte) int64 {
	return sectionHeaderSize + int64(binary.BigEndian.Uint32(header[magicSize:])) + crc32.Size
}

func appendNumbers[T int | int64 | uint32](dst []byte, numbers ...T) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func appendCounted[T string | []byte](dst []byte, value T) []byte {
	return append(appendNumbers(dst, len(value)), value...)
}

// fieldReader reads the fields of a section. After a fault it is broken and returns zeros.
type fieldReader struct {
	rest   []byte
	broken bool
}

func openSection(section []byte, magic string) *fieldReader {
	end := len(section) - crc32.Size
	if end < sectionHeaderSize || string(section[:magicSize]) != magic || sectionSize(section) != int64(len(section)) ||
		binary.BigEndian.Uint32(section[end:]) != crc32.Checksum(section[:end], castagnoli) {
		return &fieldReader{broken: true}
	}
	return &fieldReader{rest: section[sectionHeaderSize:end]}
}

func (r *fieldReader) fail() { r.rest, r.broken = nil, true }

func (r *fieldReader) int64() int64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int64(n)
}

func (r *fieldReader) uint32() uint32 { return uint32(r.int64()) }

// count reads the number of things that follow, each of which takes a byte or more.
func (r *fieldReader) count() int {
	n := r.int64()
	if n < 0 || n > int64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *fieldReader) counted() []byte {
	n := r.count()
	value := r.rest[:n:n]
	r.rest = r.rest[n:]
	return value
}
