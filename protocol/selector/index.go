package selector

import (
	"iter"
	"slices"

	"baton/protocol/message"
)

// requirement is a condition without which a selector cannot be true: that a property has one of
// some values. They are distinct, and all strings or all longs.
type requirement struct {
	field
	values []value
}

type field struct {
	name    string
	numeric bool
}

// requireEqual returns what `property = literal` requires, if the operands are of that form.
func requireEqual(left, right expression) *requirement {
	if right.name != "" {
		left, right = right, left
	}
	switch v := right.literal; {
	case left.name == "" || v == nil:
		return nil
	case v.kind == kindString:
		return &requirement{field{left.name, false}, []value{*v}}
	case v.isNumber() && !v.isFloating():
		return &requirement{field{left.name, true}, []value{integer(kindLong, v.bits)}}
	}
	return nil
}

// Index finds the members whose selectors may match a message, without trying each. It sorts them
// by a term such as `region = 'north'`, `shop = 7` or `region IN (...)`, alone or joined by AND.
// The zero Index is empty. It is safe for concurrent reading.
type Index[T comparable] struct {
	rest    []T
	shelves []*shelf[T]
}

// shelf holds the members that require values of one field.
type shelf[T comparable] struct {
	field
	read    evaluator
	all     []T
	byValue map[value][]T
}

func (x *Index[T]) shelfFor(f field) int {
	return slices.IndexFunc(x.shelves, func(s *shelf[T]) bool { return s.field == f })
}

// Add enters a member with its selector, which may be nil.
func (x *Index[T]) Add(s *Selector, member T) {
	if s == nil || s.required == nil {
		x.rest = append(x.rest, member)
		return
	}
	i := x.shelfFor(s.required.field)
	if i < 0 {
		i = len(x.shelves)
		x.shelves = append(x.shelves, &shelf[T]{field: s.required.field, read: identifier(s.required.name), byValue: map[value][]T{}})
	}
	shelf := x.shelves[i]
	shelf.all = append(shelf.all, member)
	for _, v := range s.required.values {
		shelf.byValue[v] = append(shelf.byValue[v], member)
	}
}

// Remove takes out a member that was added with the selector.
func (x *Index[T]) Remove(s *Selector, member T) {
	without := func(members []T) []T {
		return slices.DeleteFunc(members, func(other T) bool { return other == member })
	}
	if s == nil || s.required == nil {
		x.rest = without(x.rest)
		return
	}
	i := x.shelfFor(s.required.field)
	shelf := x.shelves[i]
	for _, v := range s.required.values {
		if shelf.byValue[v] = without(shelf.byValue[v]); len(shelf.byValue[v]) == 0 {
			delete(shelf.byValue, v)
		}
	}
	if shelf.all = without(shelf.all); len(shelf.all) == 0 {
		x.shelves = slices.Delete(x.shelves, i, i+1)
	}
}

// Rest returns the members that the index cannot sort, whose selectors may match any message.
func (x *Index[T]) Rest() []T { return x.rest }

// Candidates yields, once each, the other members whose selectors may match a message that has
// not been redelivered since it was sent.
func (x *Index[T]) Candidates(m *message.Message) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, shelf := range x.shelves {
			for _, member := range shelf.candidates(m) {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// candidates gives up on a value of another type than the shelf's, which conversions may make equal.
func (s *shelf[T]) candidates(m *message.Message) []T {
	v := s.read(subject{m, int(m.Redeliveries)})
	if v.isNull() {
		return nil
	}
	if s.numeric && v.kind == kindString {
		v = convert(v.text, kindLong)
	}
	switch {
	case !s.numeric && v.kind == kindString:
		return s.byValue[v]
	case s.numeric && v.isNumber() && !v.isFloating():
		return s.byValue[integer(kindLong, v.bits)]
	}
	return s.all
}
