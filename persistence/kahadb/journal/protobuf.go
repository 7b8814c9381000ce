package journal

import (
	"encoding/binary"
	"math/bits"
)

// KahaDB's schema gives two fields one number, which no protobuf library accepts. These few
// functions are all of the wire format that the commands need.

func appendVarint(dst []byte, number byte, value int64) []byte {
	return binary.AppendUvarint(append(dst, number<<3|wireVarint), uint64(value))
}

func appendBytes[T string | []byte](dst []byte, number byte, value T) []byte {
	return append(binary.AppendUvarint(append(dst, number<<3|wireBytes), uint64(len(value))), value...)
}

// span is the room left for a length that is not known yet.
type span struct{ start, end int }

func varintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// openLength leaves room for a length near guess. A wrong guess costs a move in closeLength.
func openLength(dst []byte, guess int) ([]byte, span) {
	room := span{len(dst), len(dst) + varintSize(guess)}
	return append(dst, "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"[:room.end-room.start]...), room
}

func openMessage(dst []byte, number byte, guess int) ([]byte, span) {
	return openLength(append(dst, number<<3|wireBytes), guess)
}

// closeLength fills room with the length of all that follows it.
func closeLength(dst []byte, room span) []byte {
	length := len(dst) - room.end
	if end := room.start + varintSize(length); end != room.end {
		dst = append(dst, make([]byte, max(end-room.end, 0))...)
		copy(dst[end:], dst[room.end:room.end+length])
		dst = dst[:end+length]
	}
	binary.PutUvarint(dst[room.start:], uint64(length))
	return dst
}

// fields walks the fields of one protobuf message.
type fields struct {
	rest   []byte
	broken bool

	number uint64
	varint bool
	value  int64  // of a varint
	bytes  []byte // of a length-delimited field
}

// next moves to the next field. It returns false at the end, and sets broken if that came too soon.
func (f *fields) next() bool {
	if len(f.rest) == 0 {
		return false
	}
	tag := f.rest[0] // no field has a number above 15
	value, size := binary.Uvarint(f.rest[1:])
	if size <= 0 || tag >= 0x80 {
		f.broken = true
		return false
	}
	f.rest = f.rest[1+size:]
	f.number, f.varint, f.value, f.bytes = uint64(tag>>3), tag&7 == wireVarint, int64(value), nil
	if f.varint {
		return true
	}
	if tag&7 != wireBytes || value > uint64(len(f.rest)) {
		f.broken = true
		return false
	}
	f.bytes, f.rest = f.rest[:value:value], f.rest[value:]
	return true
}
