package inbuf

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
)

func TestBufferShrinksAfterABurst(t *testing.T) {
	const burst = 1 << 20
	r := New(io.MultiReader(bytes.NewReader(make([]byte, burst)), strings.NewReader("a"), strings.NewReader("b")))
	for _, size := range []int{burst, 1, 1} {
		if _, err := r.Peek(size); err != nil {
			t.Fatal(err)
		}
		r.Discard(size)
	}
	if len(r.buffer) != idleSize {
		t.Errorf("an idle reader holds %d bytes", len(r.buffer))
	}
}

func TestTakeDoesNotTrustAnAnnouncedLength(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := New(strings.NewReader("little")).Take(1 << 30)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || allocated > 2*trustedSize {
		t.Errorf("got %v after allocating %d bytes", err, allocated)
	}
}
