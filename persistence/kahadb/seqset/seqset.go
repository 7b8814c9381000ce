// Package seqset is a set of rising numbers that takes two bits for each where they are dense,
// which is what lets a backlog of millions fit in a few megabytes.
package seqset

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// word holds the members from 64*key to 64*key+63.
type word struct{ key, bits uint64 }

const wordSize = 16

// Set is a set of numbers. The zero value is empty.
type Set struct {
	words []word // by key
	count int
	empty int // words whose members have all been removed
}

// Len returns the number of members.
func (s *Set) Len() int { return s.count }

// Append adds n, which must be above every member there has been.
func (s *Set) Append(n uint64) {
	last := len(s.words) - 1
	if last < 0 || s.words[last].key != n/64 {
		s.words = append(s.words, word{key: n / 64})
		last++
	} else if s.words[last].bits == 0 {
		s.empty--
	}
	s.words[last].bits |= 1 << (n % 64)
	s.count++
}

// search returns the index of the first word whose key is at least that of n.
func (s *Set) search(n uint64) int {
	key, low, high := n/64, 0, len(s.words)
	if high == 0 || s.words[0].key >= key {
		return 0 // queues are consumed from the front
	}
	for low < high {
		if middle := (low + high) / 2; s.words[middle].key < key {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func (s *Set) find(n uint64) *word {
	if at := s.search(n); at < len(s.words) && s.words[at].key == n/64 && s.words[at].bits&(1<<(n%64)) != 0 {
		return &s.words[at]
	}
	return nil
}

// Has reports whether n is a member.
func (s *Set) Has(n uint64) bool { return s.count > 0 && s.find(n) != nil }

// Remove takes n out, and reports whether it was a member.
func (s *Set) Remove(n uint64) bool {
	w := s.find(n)
	if w == nil {
		return false
	}
	s.count--
	if w.bits &^= 1 << (n % 64); w.bits == 0 {
		s.empty++
		s.shrink()
	}
	return true
}

func (s *Set) shrink() {
	if s.count == 0 && cap(s.words) <= 64 {
		s.words, s.empty = s.words[:0], 0
		return
	}
	for ; len(s.words) > 0 && s.words[0].bits == 0; s.empty-- {
		s.words = s.words[1:]
	}
	if s.count == 0 {
		s.words = nil
	} else if s.empty > len(s.words)/2 {
		s.words, s.empty = slices.Clone(slices.DeleteFunc(s.words, func(w word) bool { return w.bits == 0 })), 0
	}
}

// Union returns the members that any of the sets has from low up to but not including high.
// Both bounds are multiples of 64.
func Union(sets []*Set, low, high uint64) *Set {
	union := new(Set)
	for _, s := range sets {
		union.merge(s.words[s.search(low):s.search(high)])
	}
	for _, w := range union.words {
		union.count += bits.OnesCount64(w.bits)
	}
	return union
}

func (s *Set) merge(more []word) {
	merged, old := make([]word, 0, max(len(s.words), len(more))), s.words
	for _, w := range more {
		for len(old) > 0 && old[0].key <= w.key {
			if old[0].key == w.key {
				w.bits |= old[0].bits
			} else {
				merged = append(merged, old[0])
			}
			old = old[1:]
		}
		if w.bits != 0 {
			merged = append(merged, w)
		}
	}
	s.words = append(merged, old...)
}

// Runs yields the first member of each group of 64 numbers that has any, and how many it has.
func (s *Set) Runs(yield func(first uint64, count int) bool) {
	for _, w := range s.words {
		if w.bits != 0 && !yield(w.key*64+uint64(bits.TrailingZeros64(w.bits)), bits.OnesCount64(w.bits)) {
			return
		}
	}
}

// Ranks replaces each of the rising numbers by how many members lie below it. It returns false if
// one of them is no member.
func (s *Set) Ranks(numbers []uint64) bool {
	words, below := s.words, 0
	for i, n := range numbers {
		for ; len(words) > 0 && words[0].key < n/64; words = words[1:] {
			below += bits.OnesCount64(words[0].bits)
		}
		bit := uint64(1) << (n % 64)
		if len(words) == 0 || words[0].key != n/64 || words[0].bits&bit == 0 {
			return false
		}
		numbers[i] = uint64(below + bits.OnesCount64(words[0].bits&(bit-1)))
	}
	return true
}

// Cursor walks a set upwards. Changing the set invalidates it.
type Cursor struct {
	current word
	rest    []word
}

// From returns a cursor at the first member that is at least n.
func (s *Set) From(n uint64) Cursor {
	c := Cursor{rest: s.words[s.search(n):]}
	if len(c.rest) > 0 && c.rest[0].key == n/64 {
		c.current, c.rest = c.rest[0], c.rest[1:]
		c.current.bits &^= 1<<(n%64) - 1
	}
	return c
}

// Peek returns the member at the cursor, or false at the end.
func (c *Cursor) Peek() (uint64, bool) {
	for c.current.bits == 0 {
		if len(c.rest) == 0 {
			return 0, false
		}
		c.current, c.rest = c.rest[0], c.rest[1:]
	}
	return c.current.key*64 + uint64(bits.TrailingZeros64(c.current.bits)), true
}

// Skip moves past the member that Peek returned.
func (c *Cursor) Skip() { c.current.bits &= c.current.bits - 1 }

// EncodedSize returns how many bytes Encode appends.
func (s *Set) EncodedSize() int { return wordSize * (len(s.words) - s.empty) }

// Encode appends the form that Decode reads.
func (s *Set) Encode(dst []byte) []byte {
	for _, w := range s.words {
		if w.bits != 0 {
			dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, w.key), w.bits)
		}
	}
	return dst
}

// Decode returns false if data is not what Encode writes.
func Decode(data []byte) (Set, bool) {
	s := Set{words: make([]word, len(data)/wordSize)}
	for i := range s.words {
		w := word{binary.BigEndian.Uint64(data[i*wordSize:]), binary.BigEndian.Uint64(data[i*wordSize+8:])}
		if w.bits == 0 || w.key >= 1<<58 || i > 0 && w.key <= s.words[i-1].key {
			return Set{}, false
		}
		s.words[i] = w
		s.count += bits.OnesCount64(w.bits)
	}
	return s, len(data)%wordSize == 0
}
