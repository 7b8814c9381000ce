package seqset

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func members(s *Set, from uint64) []uint64 {
	var all []uint64
	for c := s.From(from); ; c.Skip() {
		n, ok := c.Peek()
		if !ok {
			return all
		}
		all = append(all, n)
	}
}

func TestSetFollowsASortedSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s, other Set
		var model, others []uint64
		var last uint64
		near := func(t *rapid.T) uint64 {
			if len(model) == 0 {
				return last
			}
			return rapid.SampledFrom(model).Draw(t, "member") + rapid.Uint64Range(0, 2).Draw(t, "beside") - 1
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				step, shared := rapid.SampledFrom([]uint64{1, 7, 64, 1 << 32}).Draw(t, "step"), rapid.IntRange(0, 2).Draw(t, "shared")
				for range rapid.IntRange(1, 80).Draw(t, "count") {
					if last += step; shared < 2 {
						s.Append(last)
						model = append(model, last)
					}
					if shared > 0 {
						other.Append(last)
						others = append(others, last)
					}
				}
			},
			"remove": func(t *rapid.T) {
				n := near(t)
				at, found := slices.BinarySearch(model, n)
				if s.Has(n) != found || !found && s.Remove(n) {
					t.Fatalf("%d is a member: %v", n, found)
				}
				end := min(at+rapid.IntRange(1, 200).Draw(t, "count"), len(model))
				for _, n := range model[at:end] {
					if !s.Remove(n) {
						t.Fatalf("%d was no member", n)
					}
				}
				model = slices.Delete(model, at, end)
			},
			"seek": func(t *rapid.T) {
				n := near(t)
				at, found := slices.BinarySearch(model, n)
				if got := members(&s, n); !slices.Equal(got, model[at:]) {
					t.Fatalf("from %d: %v", n, got)
				}
				if rank := []uint64{n}; s.Ranks(rank) != found || found && rank[0] != uint64(at) {
					t.Fatalf("the rank of %d is %d, want %d", n, rank[0], at)
				}
			},
			"union": func(t *rapid.T) {
				a, b := near(t)&^63, near(t)&^63
				low, high := min(a, b), max(a, b)
				want := slices.Compact(slices.Sorted(slices.Values(slices.Concat(model, others))))
				want = slices.DeleteFunc(want, func(n uint64) bool { return n < low || n >= high })
				if got := Union([]*Set{&s, &other}, low, high); !slices.Equal(members(got, 0), want) || got.Len() != len(want) {
					t.Fatalf("the union from %d to %d is %v, want %v", low, high, members(got, 0), want)
				}
			},
			"": func(t *rapid.T) {
				data, counted := s.Encode(nil), 0
				for _, count := range s.Runs {
					counted += count
				}
				decoded, ok := Decode(data)
				if !ok || len(data) != s.EncodedSize() || !slices.Equal(members(&decoded, 0), model) || s.Len() != len(model) || counted != len(model) {
					t.Fatalf("%d members in %d bytes, want %v", s.Len(), len(data), model)
				}
			},
		})
	})
}

func FuzzDecode(f *testing.F) {
	var s Set
	s.Append(1)
	s.Append(1 << 40)
	f.Add(s.Encode(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, ok := Decode(data); ok {
			if all := members(&s, 0); !bytes.Equal(s.Encode(nil), data) || len(all) != s.Len() || !slices.IsSorted(all) {
				t.Fatalf("%x decodes to %v", data, all)
			}
		}
	})
}
