// Package openwire reads and writes OpenWire, the protocol of ActiveMQ's Java client and the form in
// which ActiveMQ stores messages. It serves both ends of a connection.
//
// Each command lists its fields once, in a method that hands a pointer to each field to a coder.
// The coder is set to read or to write, tightly or loosely, with or without the object cache, so
// that one list gives every encoding of every version. A writing coder never stores through those
// pointers: many goroutines write the same message at once.
//
// Go's empty string stands for Java's null string, but in a message's headers (see header). A zero
// id or destination stands for a null one.
package openwire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"

	"baton/protocol/message"
)

// A frame is
//
//	loose:  4-byte size | type | fields
//	tight:  4-byte size | type | length of flags | flags | fields
//
// Loose encoding writes each flag as a byte among the fields. Tight encoding packs them, low bit
// first, and spends further flags on the width of each long and on whether a string is ASCII.

// maxDepth bounds how deep commands and the causes of an exception may nest.
const maxDepth = 100

var errTruncated = errors.New("a field reaches past the end of the frame")

// coder moves the fields of one frame to or from bytes. After the first error in reading, every
// further field reads as zero, so that field lists need no error handling.
type coder struct {
	reading     bool
	tight       bool
	stackTraces bool
	// borrowed says that the bytes being read will be overwritten, so blocks must be copied.
	borrowed bool
	version  int32

	data   []byte // the frame being read, or all that has been written
	offset int    // of the next byte to read
	flags  []byte // tight encoding only
	flag   uint   // index of the next bit in flags
	depth  int
	err    error

	cache *cache   // nil unless the peers agreed on one
	names []string // see name
}

func (c *coder) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.offset, c.flags = len(c.data), nil
}

var zeros [8]byte

// take reads up to 8 bytes.
func (c *coder) take(n int) []byte {
	if n > len(c.data)-c.offset {
		c.fail(errTruncated)
		return zeros[:]
	}
	c.offset += n
	return c.data[c.offset-n:]
}

// span reads as many bytes as a length on the wire asks for.
func (c *coder) span(n int) []byte {
	if n < 0 || n > len(c.data)-c.offset {
		c.fail(errTruncated)
		return nil
	}
	c.offset += n
	return c.data[c.offset-n : c.offset : c.offset]
}

// is codes a flag: it writes and returns value, or returns the flag that it reads.
func (c *coder) is(value bool) bool {
	switch {
	case c.tight:
		return c.bit(value)
	case c.reading:
		return c.take(1)[0] != 0
	}
	var b byte
	if value {
		b = 1
	}
	c.data = append(c.data, b)
	return value
}

func (c *coder) bit(value bool) bool {
	index, mask := c.flag>>3, byte(1)<<(c.flag&7)
	c.flag++
	if c.reading {
		if index < uint(len(c.flags)) {
			return c.flags[index]&mask != 0
		}
		c.fail(errTruncated)
		return false
	}
	if mask == 1 {
		c.flags = append(c.flags, 0)
	}
	if value {
		c.flags[index] |= mask
	}
	return value
}

func (c *coder) bool(v *bool) {
	if value := c.is(*v); c.reading {
		*v = value
	}
}

func (c *coder) byte(v *byte) {
	if c.reading {
		*v = c.take(1)[0]
	} else {
		c.data = append(c.data, *v)
	}
}

func (c *coder) int8(v *int8) {
	b := byte(*v)
	if c.byte(&b); c.reading {
		*v = int8(b)
	}
}

// short codes a length, count or slot the way is codes a flag.
func (c *coder) short(value int) int {
	if c.reading {
		return int(binary.BigEndian.Uint16(c.take(2)))
	}
	c.data = binary.BigEndian.AppendUint16(c.data, uint16(value))
	return value
}

func (c *coder) int32(v *int32) {
	if c.reading {
		*v = int32(binary.BigEndian.Uint32(c.take(4)))
	} else {
		c.data = binary.BigEndian.AppendUint32(c.data, uint32(*v))
	}
}

func (c *coder) int64(v *int64) {
	switch {
	case c.tight && c.narrow(v):
	case c.reading:
		*v = int64(binary.BigEndian.Uint64(c.take(8)))
	default:
		c.data = binary.BigEndian.AppendUint64(c.data, uint64(*v))
	}
}

// narrow codes the width of a long, and the long itself if it fits 0, 2 or 4 unsigned bytes.
func (c *coder) narrow(v *int64) bool {
	value := uint64(*v)
	if c.bit(value > math.MaxUint16) {
		if c.bit(value > math.MaxUint32) {
			return false
		}
		low := int32(value)
		c.int32(&low)
		value = uint64(uint32(low))
	} else if c.bit(value != 0) {
		value = uint64(c.short(int(value)))
	}
	if c.reading {
		*v = int64(value)
	}
	return true
}

func (c *coder) string(v *string) { c.text(v, *v != "", unique) }

// name codes a string that tends to recur, such as a connection id.
func (c *coder) name(v *string) { c.text(v, *v != "", recurring) }

// header codes a string in which an application can tell empty from null.
func (c *coder) header(v *string, emptyButSet *bool, kind textKind) {
	if c.text(v, *v != "" || *emptyButSet, kind) && c.reading {
		*emptyButSet = *v == ""
	}
}

type textKind bool

const (
	unique    textKind = false
	recurring textKind = true
)

// text codes a string, and reports whether there is one.
func (c *coder) text(v *string, present bool, kind textKind) bool {
	switch {
	case !c.is(present):
		return false
	case !c.reading:
		c.writeText(*v)
	case kind == recurring:
		*v = c.readName()
	default:
		*v = string(message.FromModified(c.readRawText()))
	}
	return true
}

var nameSeed = maphash.MakeSeed()

// maxSharedName keeps the table of names small.
const maxSharedName = 256

// readName looks for a string in a small table first, so that a backlog of messages shares one copy
// and most reads allocate nothing.
func (c *coder) readName() string {
	text := c.readRawText()
	slot := &c.names[maphash.Bytes(nameSeed, text)&uint64(len(c.names)-1)]
	if *slot == string(text) {
		return *slot
	}
	name := string(message.FromModified(text))
	if len(text) <= maxSharedName {
		*slot = name
	}
	return name
}

func (c *coder) readRawText() []byte {
	if c.tight {
		c.bit(false) // ASCII needs no reading of its own
	}
	return c.span(c.short(0))
}

func (c *coder) writeText(text string) {
	if c.tight { // Java reads the length of an ASCII string as signed
		c.bit(len(text) <= math.MaxInt16 && message.PlainPrefix(text) == len(text))
	}
	c.data = message.AppendShortString(c.data, text)
}

// block codes an array of bytes, in which nil and empty differ.
func (c *coder) block(v *[]byte) {
	if !c.is(*v != nil) {
		return
	}
	size := int32(len(*v))
	c.int32(&size)
	switch {
	case !c.reading:
		c.data = append(c.data, *v...)
	case c.borrowed:
		*v = slices.Clone(c.span(int(size)))
	default:
		*v = c.span(int(size))
	}
}

// rawString codes a string that is an array of bytes in Java, and never null.
func (c *coder) rawString(v *string) {
	raw := append([]byte{}, *v...)
	if c.block(&raw); c.reading {
		*v = string(raw)
	}
}

// array codes an array that may be null.
func array[T any](c *coder, v *[]T, element func(*coder, *T)) {
	if c.is(*v != nil) {
		elements(c, v, element)
	}
}

// elements codes a count and that many elements. Reading grows the slice only as elements arrive.
func elements[T any](c *coder, v *[]T, element func(*coder, *T)) {
	count := c.short(min(len(*v), math.MaxInt16))
	if count > math.MaxInt16 {
		c.fail(errors.New("an array has a negative length"))
	}
	for i := 0; i < count && c.err == nil; i++ {
		if c.reading {
			*v = append(*v, *new(T))
		}
		element(c, &(*v)[i])
	}
}

// descend reports whether one more level of nesting is allowed. If so, the caller must ascend.
func (c *coder) descend() bool {
	if c.reading && c.depth == maxDepth {
		c.fail(fmt.Errorf("commands nest deeper than %d", maxDepth))
		return false
	}
	c.depth++
	return true
}

func (c *coder) ascend() { c.depth-- }

// open codes the start of a nested object and returns its type, which is typeNull for null.
func (c *coder) open(code byte) byte {
	if !c.is(code != typeNull) {
		return typeNull
	}
	c.byte(&code)
	if code == typeNull {
		c.fail(unknownType(code))
	}
	// This flag would announce a copy that was marshalled earlier. No peer sends one.
	if c.tight && (isMessage(code) || code == typeWireFormatInfo) && c.bit(false) {
		c.fail(errors.New("a nested command is marshalled on its own"))
	}
	return code
}

// expect fails unless the object that was read is null or of an allowed type.
func (c *coder) expect(code, first, last byte) bool {
	if code == typeNull {
		return false
	}
	if code < first || code > last {
		c.fail(fmt.Errorf("found type %d in place of type %d", code, first))
		return false
	}
	return true
}

func unknownType(code byte) error { return fmt.Errorf("unknown type %d", code) }
