package testenv

import (
	"testing"

	"baton/internal/peer"
)

func TestPortsAreDistinctAndFree(t *testing.T) {
	seen := map[string]bool{}
	for range 500 {
		address := Address(t)
		if seen[address] {
			t.Fatalf("%s was given out twice", address)
		}
		seen[address] = true
	}
	if address := Address(t); peer.Listening(address) {
		t.Fatalf("%s is in use", address)
	}
}
