package admin

import (
	"net/url"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestAPageIsAPartOfTheSortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := rapid.SliceOfN(rapid.Int64Range(0, 30), 0, 200).Draw(t, "items")
		offset, limit := rapid.IntRange(0, 20).Draw(t, "offset"), rapid.IntRange(0, 20).Draw(t, "limit")
		q := &query{values: url.Values{"offset": {strconv.Itoa(offset)}, "limit": {strconv.Itoa(limit)}}}
		got := page(q, items, func(*int64) string { return "" }, orders[int64]{"": func(n *int64) int64 { return *n }})
		want := slices.Sorted(slices.Values(items))
		slices.Reverse(want)
		if want = want[min(offset, len(want)):min(offset+limit, len(want))]; got.Total != len(items) || !slices.Equal(got.Items, want) {
			t.Fatalf("got %v, want %v of %d", got, want, len(items))
		}
	})
}
