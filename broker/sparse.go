package broker

import "slices"

// sparse is a sorted list that is appended to at the end and removed from anywhere, mostly at the
// front. Removal leaves a hole that still has its sort key, so that indexes stay valid and binary
// search works; tidy closes the holes, in amortised constant time.
type sparse[T any] struct {
	slots []slot[T]
	// The slots before head are all holes.
	head int
	live int
}

type slot[T any] struct {
	value T
	hole  bool
}

func (s *sparse[T]) push(value T) {
	s.slots = append(s.slots, slot[T]{value: value})
	s.live++
}

// remove makes a hole at index i. The caller clears whatever pointers the value has.
func (s *sparse[T]) remove(i int) {
	s.slots[i].hole = true
	s.live--
	for s.head < len(s.slots) && s.slots[s.head].hole {
		s.head++
	}
}

// tidy closes the holes once they outnumber the values. It invalidates indexes.
func (s *sparse[T]) tidy() {
	switch {
	case s.live == 0:
		s.slots, s.head = s.slots[:0], 0
	case len(s.slots) > 2*s.live+32:
		kept := s.slots[:0]
		for _, slot := range s.slots[s.head:] {
			if !slot.hole {
				kept = append(kept, slot)
			}
		}
		clear(s.slots[len(kept):])
		s.slots, s.head = kept, 0
	}
}

// shrink frees the space of an empty list.
func (s *sparse[T]) shrink() {
	if s.live == 0 {
		*s = sparse[T]{}
	}
}

// search returns the first index, hole or not, whose value is not before the one sought.
func (s *sparse[T]) search(before func(*T) bool) int {
	low, high := s.head, len(s.slots)
	if low == high || !before(&s.slots[low].value) {
		return low
	}
	for low < high {
		if middle := int(uint(low+high) >> 1); before(&s.slots[middle].value) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// merge inserts values, which are sorted, in their places. It invalidates indexes.
func (s *sparse[T]) merge(values []T, before func(a, b *T) bool) {
	if len(values) == 0 {
		return
	}
	at := s.search(func(v *T) bool { return before(v, &values[0]) })
	rest := slices.Clone(s.slots[at:])
	s.slots = s.slots[:at]
	for _, old := range rest {
		for len(values) > 0 && before(&values[0], &old.value) {
			s.push(values[0])
			values = values[1:]
		}
		if !old.hole {
			s.slots = append(s.slots, old)
		}
	}
	for _, value := range values {
		s.push(value)
	}
}
