package main

import "testing"

func TestAPasswordFollowsOnlyASafeLink(t *testing.T) {
	for link, want := range map[[2]string]bool{
		{"http://a:8161", "http://b:8161"}:                 true,
		{"https://a:8161", "https://b:8161"}:               true,
		{"http://127.0.0.1:8162", "http://localhost:8161"}: true,
		{"http://a:8161", ""}:                              false,
		{"https://a:8161", "http://b:8161"}:                false,
		{"http://a:8161", "http://127.0.0.1:8161"}:         false,
	} {
		if got := mayFollow(link[0], link[1]); got != want {
			t.Errorf("from %s to %q: got %t", link[0], link[1], got)
		}
	}
}
