package message

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
)

// Properties is ActiveMQ's marshalled map of names to values, which is also the form of a Map
// body. Nil holds none.
//
// A value is nil, bool, int8, int16, int32, int64, float32, float64, Char, string, []byte, or a
// map[string]any or []any of those. Setting a value of any other type panics.
//
// Connectors call Validate on what clients send, so reading returns no errors: it stops at the
// first entry that is malformed.
type Properties []byte

// NewProperties marshals values in the order of their names.
func NewProperties(values map[string]any) Properties { return appendMap(nil, values, false) }

// Validate reports whether p is well formed.
func (p Properties) Validate() error {
	if len(p) == 0 {
		return nil
	}
	if _, err := collectionSize(p, true, 0); err != nil {
		return fmt.Errorf("malformed properties: %w", err)
	}
	return nil
}

// Entry is one property, not yet decoded. It shares the bytes of its Properties.
type Entry struct {
	Name  []byte
	value []byte
}

// Value decodes the value. A []byte in it shares the bytes of the Properties.
func (e Entry) Value() any {
	value, _ := decodeValue(e.value)
	return value
}

// Text returns the value as UTF-8 if it is a string, as a rule without copying it.
func (e Entry) Text() (text []byte, ok bool) {
	switch e.value[0] {
	case tagString:
		return FromModified(e.value[3:]), true
	case tagBigString:
		return FromModified(e.value[5:]), true
	}
	return nil, false
}

// Number returns the value if it is a number, without allocating: an integer for the kinds Int8 to
// Int64, or a floating one for Float32 and Float64. For anything else the kind is Invalid.
func (e Entry) Number() (kind reflect.Kind, integer int64, floating float64) {
	switch content := e.value[1:]; e.value[0] {
	case tagByte:
		return reflect.Int8, int64(int8(content[0])), 0
	case tagShort:
		return reflect.Int16, int64(int16(binary.BigEndian.Uint16(content))), 0
	case tagInt:
		return reflect.Int32, int64(int32(binary.BigEndian.Uint32(content))), 0
	case tagLong:
		return reflect.Int64, int64(binary.BigEndian.Uint64(content)), 0
	case tagFloat:
		return reflect.Float32, 0, float64(math.Float32frombits(binary.BigEndian.Uint32(content)))
	case tagDouble:
		return reflect.Float64, 0, math.Float64frombits(binary.BigEndian.Uint64(content))
	}
	return reflect.Invalid, 0, 0
}

// cutEntry splits the first entry from marshalled entries.
func cutEntry(data []byte) (entry Entry, rest []byte, ok bool) {
	if len(data) < 2 {
		return Entry{}, nil, false
	}
	start := min(2+int(binary.BigEndian.Uint16(data)), len(data))
	size, err := valueSize(data[start:], 0)
	if err != nil {
		return Entry{}, nil, false
	}
	return Entry{FromModified(data[2:start]), data[start : start+size]}, data[start+size:], true
}

// Entries visits the properties in their stored order without allocating.
func (p Properties) Entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		data := p[min(4, len(p)):]
		for range count(p) {
			entry, rest, ok := cutEntry(data)
			if !ok || !yield(entry) {
				return
			}
			data = rest
		}
	}
}

// All visits the names and decoded values in their stored order.
func (p Properties) All() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for entry := range p.Entries() {
			if !yield(string(entry.Name), entry.Value()) {
				return
			}
		}
	}
}

// Find returns the entry with that name, without allocating.
func (p Properties) Find(name string) (Entry, bool) {
	for entry := range p.Entries() {
		if string(entry.Name) == name {
			return entry, true
		}
	}
	return Entry{}, false
}

// Get returns the value with that name.
func (p Properties) Get(name string) (any, bool) {
	entry, ok := p.Find(name)
	if !ok {
		return nil, false
	}
	return entry.Value(), true
}

// Has reports whether there is a property with that name.
func (p Properties) Has(name string) bool {
	_, ok := p.Find(name)
	return ok
}

// HasPrefix reports whether any name starts with prefix.
func (p Properties) HasPrefix(prefix string) bool {
	for entry := range p.Entries() {
		if len(entry.Name) >= len(prefix) && string(entry.Name[:len(prefix)]) == prefix {
			return true
		}
	}
	return false
}

// With returns a copy of p in which name has that value.
func (p Properties) With(name string, value any) Properties {
	return p.Without(name).Append(name, value)
}

// Without returns a copy of p that lacks the given names; nil if nothing is left.
func (p Properties) Without(names ...string) Properties {
	var kept Properties
	for entry := range p.Entries() {
		if slices.ContainsFunc(names, func(name string) bool { return name == string(entry.Name) }) {
			continue
		}
		if kept == nil {
			kept = make(Properties, 0, len(p))
		}
		kept = append(appendName(kept, entry.Name), entry.value...)
	}
	return kept
}

// Append adds a property in place, like the built-in append, so p must be the caller's own: nil,
// an empty buffer, or the result of an earlier Append. The name must not be there already.
func (p Properties) Append(name string, value any) Properties {
	return appendValue(appendName(p, name), value, false)
}

// AppendString is Append for a string given as UTF-8 bytes. It allocates only to grow p, which
// takes 4 bytes, and at most 7 for each property beside an ASCII name and the value.
func (p Properties) AppendString(name, value []byte) Properties {
	return appendStringValue(appendName(p, name), value)
}

// appendName counts one more entry and starts it.
func appendName[T Chars](p Properties, name T) []byte {
	if len(p) == 0 {
		p = append(p, 0, 0, 0, 0)
	}
	binary.BigEndian.PutUint32(p, uint32(count(p)+1))
	return AppendShortString(p, name)
}
