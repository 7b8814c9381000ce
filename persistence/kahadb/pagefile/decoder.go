package pagefile

import (
	"encoding/binary"

	"baton/protocol/message"
)

// Decoder reads what Java's DataOutput wrote. After a read past the end it returns zeros, and the
// call that supplied it fails.
type Decoder struct {
	data   []byte
	failed bool
}

// Fail marks the value as malformed.
func (d *Decoder) Fail() { d.data, d.failed = nil, true }

// Bytes returns the next n bytes without copying them.
func (d *Decoder) Bytes(n int) []byte {
	if n < 0 || n > len(d.data) {
		d.Fail()
		return nil
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *Decoder) number(size int) (value uint64) {
	for _, b := range d.Bytes(size) {
		value = value<<8 | uint64(b)
	}
	return value
}

// Bool reads one byte.
func (d *Decoder) Bool() bool { return d.number(1) != 0 }

// Int32 reads four bytes.
func (d *Decoder) Int32() int32 { return int32(d.number(4)) }

// Int64 reads eight bytes.
func (d *Decoder) Int64() int64 { return int64(d.number(8)) }

// Count reads the length of a collection, a number of the given size in bytes, and checks that so
// many elements can follow.
func (d *Decoder) Count(size int) int {
	count := d.number(size)
	if count > uint64(len(d.data)) {
		d.Fail()
		return 0
	}
	return int(count)
}

// UTF reads a string and returns it as UTF-8, usually without copying it.
func (d *Decoder) UTF() []byte { return message.FromModified(d.Bytes(d.Count(2))) }

// Text reads a string and copies it.
func (d *Decoder) Text() string { return string(d.UTF()) }

// Framed reads bytes that follow their length as a varint, without copying them.
func (d *Decoder) Framed() []byte {
	length, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.Fail()
		return nil
	}
	d.data = d.data[size:]
	return d.Bytes(int(length))
}
