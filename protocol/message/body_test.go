package message

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"runtime"
	"strings"
	"testing"
)

func TestTextIsModifiedUTF8ForJava(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "",
		"plain text, longer":  "plain text, longer",
		"12345678\x00é€😀 end": "12345678\xc0\x80é€\xed\xa0\xbd\xed\xb8\x80 end",
		"caf\xe9":             "caf\uFFFD",
	} {
		if body := TextBody([]byte(text)); string(body[4:4+count(body)]) != want {
			t.Errorf("%q: Java would read %q, want %q", text, body[4:4+count(body)], want)
		}
	}
}

// FuzzText checks that any bytes come back from a text body, and that any body can be read.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "plain", "nul\x00 😀", "caf\xe9", "\xc0\x80", "\xed\xa0\xbd\xed\xb8\x80", "\xff\xff\xff\xff", verbatimMark} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := (&Message{Kind: Text, Body: TextBody(data)}).Text(); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("got %q, %v", got, err)
		}
		for _, m := range []Message{{Kind: Text}, {Kind: Text, Compressed: true}, {Kind: Bytes, Compressed: true}} {
			m.Body = data
			_, _ = m.Text()
		}
	})
}

// deflate compresses so many copies of piece, after the prefix.
func deflate(prefix, piece []byte, copies int) []byte {
	body := bytes.NewBuffer(prefix)
	writer, _ := zlib.NewWriterLevel(body, zlib.BestSpeed)
	for range copies {
		_, _ = writer.Write(piece)
	}
	writer.Close()
	return body.Bytes()
}

func stating(size uint32) []byte { return binary.BigEndian.AppendUint32(nil, size) }

func TestCompressedBodies(t *testing.T) {
	text := &Message{Kind: Text, Compressed: true, Body: deflate(nil, TextBody([]byte("é")), 1)}
	if got, err := text.Text(); string(got) != "é" || err != nil {
		t.Errorf("text: got %q, %v", got, err)
	}
	padded := &Message{Kind: Bytes, Compressed: true, Body: deflate(stating(3), []byte("abc\x00\x00"), 1)}
	if got, err := padded.Content(); string(got) != "abc" || err != nil || padded.Validate() != nil {
		t.Errorf("bytes, with the rest of Java's buffer: got %q, %v", got, err)
	}
}

func TestBadCompressedBodiesAreRefusedCheaply(t *testing.T) {
	for _, test := range []struct {
		want string
		kind BodyKind
		body []byte
	}{
		{"more than", Text, deflate(nil, make([]byte, 1<<20), MaxInflated>>20+1)},
		{"more than", Bytes, deflate(stating(0xffffffff), []byte("abc"), 1)},
		{"but states", Bytes, deflate(stating(MaxInflated), []byte("abc"), 1)},
		{"damaged", Map, deflate(nil, []byte("abc"), 1)[:6]},
		{"damaged", Bytes, []byte{1}},
	} {
		m := &Message{Kind: test.kind, Compressed: true, Body: test.body}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := m.Content()
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), test.want) || after.TotalAlloc-before.TotalAlloc > 8<<20 {
			t.Errorf("got %v after allocating %d bytes, want %q", err, after.TotalAlloc-before.TotalAlloc, test.want)
		}
	}
}

func BenchmarkTextBody(b *testing.B) {
	text, buffer := bytes.Repeat([]byte("x"), 128), make([]byte, 0, 256)
	for b.Loop() {
		AppendTextBody(buffer, text)
	}
}
