package stomp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"baton/internal/inbuf"
)

// readAll describes each frame of a stream on a line, and returns the error that ended it.
func readAll(source io.Reader, version Version) (frames []string, err error) {
	reader := NewReader(inbuf.New(source))
	reader.Version, reader.MaxBody = version, 1<<20
	for {
		frame, err := reader.Next()
		if err != nil {
			return frames, err
		}
		text := frame.Command
		for i := range frame.Len() {
			text += fmt.Sprintf(" %s=%q", frame.Name(i), frame.Value(i))
		}
		frames = append(frames, fmt.Sprintf("%s %q", text, frame.Body))
	}
}

func TestReaderFollowsActiveMQ(t *testing.T) {
	for _, c := range []struct {
		version     Version
		input, want string
	}{
		{V10, "\n\r\n\x00 CONNECT \r\n\r\n\x00\n", `CONNECT ""`},
		{V10, "SEND\na: x\\cy \r\n\nbody\x00", `SEND a="x:y" "body"`},
		{V11, "SEND\r\na: x\\r\r\n\r\n\x00", `SEND a=" x\\r\r" ""`},
		{V12, "SEND\na\\c:\\r\\n\\\\c\\t:\\\r\nbare\n\n\x00", `SEND a\c="\r\n\\c\\t:\\" bare="" ""`},
		{V12, "SEND\ncontent-length: 3\ncontent-length:1\n\na\x00b\x00", `SEND content-length=" 3" content-length="1" "a\x00b"`},
		{V12, "ACK\ncontent-length:9\n\n\x00", `ACK content-length="9" ""`},
	} {
		got, err := readAll(strings.NewReader(c.input), c.version)
		if !errors.Is(err, io.EOF) || !slices.Equal(got, []string{c.want}) {
			t.Errorf("%q in %v: got %s, %v; want %s", c.input, c.version, got, err, c.want)
		}
	}
}

// endless repeats its text for ever, and counts the bytes read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestReaderNamesTheCauseEarly(t *testing.T) {
	for _, c := range []struct{ start, repeated, cause string }{
		{"", "X", "command length"},
		{"CONNECT passcode:secret\n", "x", `action: "CONNECT"`},
		{"SEND\n", "x", "header length"},
		{"SEND\n", "a:b\n", "number of headers"},
		{"SEND\na:b\n\x00", "x", "without an empty line"},
		{"SEND\n\n", "x", "data length"},
		{"SEND\ncontent-length:1048577\n\n", "x", "data length"},
		{"SEND\ncontent-length:9223372036854775807\n\n", "x", "data length"},
		{"SEND\ncontent-length:-1\n\n", "x", "not a valid length"},
		{"SEND\ncontent-length:\n\n", "x", "not a valid length"},
		{"SEND\ncontent-length:2\n\n", "x", "no trailing null"},
		{"SEND\ncontent-length:200000\n\n", "x", "no trailing null"},
	} {
		rest := &endless{text: c.repeated}
		_, err := readAll(io.MultiReader(strings.NewReader(c.start), rest), V12)
		if !errors.As(err, new(FrameError)) || !strings.Contains(err.Error(), c.cause) || rest.read > 2<<20 {
			t.Errorf("%q: got %v after %d bytes, want %q", c.start, err, rest.read, c.cause)
		}
	}
}

// pieces cuts a stream into reads of the given sizes, in turn.
type pieces struct {
	io.Reader
	sizes []int
	turn  int
}

func (p *pieces) Read(buffer []byte) (int, error) {
	p.turn++
	return p.Reader.Read(buffer[:min(len(buffer), p.sizes[p.turn%len(p.sizes)])])
}

func TestFramesSurviveAnyCutOfTheStream(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stream []byte
		var want []string
		for range rapid.IntRange(1, 8).Draw(t, "frames") {
			value := rapid.StringMatching(`[a-c:\\\r\n é]*`).Draw(t, "value")
			size := rapid.SampledFrom([]int{0, 5, 1000, 2040, 20_000, 65_500, 400_000}).Draw(t, "size")
			body := strings.Repeat("0123456789", size/10+1)[:size]
			stream = AppendHeader(AppendCommand(stream, Message), V12, "v", value)
			text := fmt.Sprintf("MESSAGE v=%q", value)
			if rapid.Bool().Draw(t, "sized") {
				stream = AppendNumber(stream, "content-length", int64(size))
				text += fmt.Sprintf(` content-length="%d"`, size)
			}
			stream, want = AppendBody(stream, body), append(want, text+` "`+body+`"`)
		}
		sizes := rapid.SliceOfN(rapid.IntRange(1, 100_000), 1, 5).Draw(t, "reads")
		got, err := readAll(&pieces{Reader: bytes.NewReader(stream), sizes: append(sizes, 999)}, V12)
		if !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
			t.Fatalf("got %.80s, %v; want %.80s", got, err, want)
		}
	})
}

func TestNoHeaderBreaksTheFraming(t *testing.T) {
	text := rapid.StringMatching(`[a:\\\r\n\x00]*`)
	rapid.Check(t, func(t *rapid.T) {
		version := Version(rapid.IntRange(0, 2).Draw(t, "version"))
		line := AppendValue(AppendName(nil, text.Draw(t, "name")), version, text.Draw(t, "value"))
		if bytes.ContainsAny(line, "\n\x00") {
			t.Fatalf("header line %q", line)
		}
	})
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("SEND\ndestination:/queue/a\\c\r\ncontent-length:2\n\na\x00\x00\nACK\nid:1\n\n\x00"), uint8(2))
	f.Fuzz(func(t *testing.T, stream []byte, number uint8) {
		whole, _ := readAll(bytes.NewReader(stream), Version(number%3))
		single, _ := readAll(iotest.OneByteReader(bytes.NewReader(stream)), Version(number%3))
		if !slices.Equal(whole, single) {
			t.Fatalf("read whole: %s\nread byte by byte: %s", whole, single)
		}
	})
}

func sendReader() *Reader {
	frame := "SEND\ndestination:/queue/orders\npersistent:false\ncontent-length:128\n\n" + strings.Repeat("x", 128) + End
	return NewReader(inbuf.New(&repeater{block: []byte(strings.Repeat(frame, 400))}))
}

type repeater struct{ block, rest []byte }

func (r *repeater) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		r.rest = r.block
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func TestReaderDoesNotAllocate(t *testing.T) {
	reader := sendReader()
	if allocations := testing.AllocsPerRun(5000, func() { _, _ = reader.Next() }); allocations > 0 {
		t.Errorf("%v allocations a frame", allocations)
	}
}

func BenchmarkReader(b *testing.B) {
	for reader := sendReader(); b.Loop(); {
		if _, err := reader.Next(); err != nil {
			b.Fatal(err)
		}
	}
}
