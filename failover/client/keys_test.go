package client

import (
	"strconv"
	"testing"
)

func routerOver(names ...string) *Router {
	r := &Router{}
	for _, name := range names {
		r.shards = append(r.shards, &shard{name: name, seed: hash(name)})
	}
	return r
}

func TestANewGroupTakesItsShareOfKeysAndNoOthersMove(t *testing.T) {
	const keys = 40_000
	three, four := routerOver("a", "b", "c"), routerOver("a", "b", "c", "d")
	shares := map[string]int{}
	for i := range keys {
		before, after := three.GroupOf(strconv.Itoa(i)), four.GroupOf(strconv.Itoa(i))
		if shares[after]++; after != before && after != "d" {
			t.Fatalf("key %d moved from %s to %s", i, before, after)
		}
	}
	for group, share := range shares {
		if share < keys*24/100 || share > keys*26/100 {
			t.Errorf("%s has %d of %d keys", group, share, keys)
		}
	}
}

// Programs built at different times must agree on where a key goes.
func TestKeysStayWhereTheyAre(t *testing.T) {
	r, got := routerOver("a", "b", "c"), ""
	for i := range 24 {
		got += r.GroupOf("key" + strconv.Itoa(i))
	}
	if want := "cbaacccabcccaaababbbabaa"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
