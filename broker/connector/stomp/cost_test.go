//go:build !race

// The race detector makes allocations of its own.

package stomp

import (
	"fmt"
	"strings"
	"testing"

	"baton/protocol/stomp"
)

// roundTrips returns a function that sends, receives and acknowledges count messages, without
// allocating on the client's side.
func roundTrips(t testing.TB, count int) func() {
	c := connect(t, DefaultOptions(), "")
	c.write("SUBSCRIBE\nid:1\ndestination:/queue/q\nack:client-individual\n\n\x00")
	send := fmt.Sprintf("SEND\ndestination:/queue/q\npersistent:false\na:1\nb:2\ntype:t\ncontent-length:128\n\n%0128d\x00", 0)
	sends, acks := []byte(strings.Repeat(send, count)), []byte(nil)
	return func() {
		_, _ = c.Write(sends)
		acks = acks[:0]
		for range count {
			id := c.expect(stomp.Message).Get("ack")
			acks = stomp.AppendBody(stomp.AppendHeader(stomp.AppendCommand(acks, stomp.Ack), stomp.V12, "id", id), "")
		}
		_, _ = c.Write(acks)
	}
}

func TestAMessageCostsTwoAllocations(t *testing.T) {
	const count = 500
	if perMessage := testing.AllocsPerRun(50, roundTrips(t, count)) / count; perMessage > 2.5 {
		t.Errorf("%.2f allocations for SEND, MESSAGE and ACK", perMessage)
	}
}

func BenchmarkFiveHundredRoundTrips(b *testing.B) {
	for run := roundTrips(b, 500); b.Loop(); {
		run()
	}
}
