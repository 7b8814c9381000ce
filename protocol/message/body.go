package message

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// MaxInflated is the most that Baton inflates a compressed body to. A larger one still passes
// between OpenWire clients, which get it as it was sent.
const MaxInflated = 128 << 20

// The body of a Text message is
//
//	4-byte length (-1 for null) | modified UTF-8 | optionally: verbatimMark, the sender's own bytes
//
// The last part is Baton's, and only there when the sender's bytes were not UTF-8. Java stops
// reading before it, and sees U+FFFD for each bad byte; a STOMP consumer gets what was sent.
const verbatimMark = "\xffverbatim\xff"

// TextBody returns the body of a Text message that holds text.
func TextBody(text []byte) []byte {
	return AppendTextBody(make([]byte, 0, 4+len(text)), text)
}

// AppendTextBody is TextBody into the caller's buffer. ASCII text takes 4 bytes beside its own.
func AppendTextBody(dst, text []byte) []byte {
	start := len(dst) + 4
	dst = AppendModified(append(dst, 0, 0, 0, 0), text)
	size := len(dst) - start
	binary.BigEndian.PutUint32(dst[start-4:], uint32(size))
	if size != len(text) && !utf8.Valid(text) { // each bad byte has grown to three
		dst = append(append(dst, verbatimMark...), text...)
	}
	return dst
}

// Text returns the body of a Text message as UTF-8, as a rule without copying it; nil if it has none.
func (m *Message) Text() ([]byte, error) {
	content, err := m.Content()
	if err != nil || len(content) == 0 {
		return nil, err
	}
	if len(content) < 4 || count(content) > len(content)-4 {
		return nil, fmt.Errorf("malformed text body: %w", errTruncated)
	}
	if int32(binary.BigEndian.Uint32(content)) < 0 {
		return nil, nil
	}
	end := 4 + count(content)
	if verbatim, ok := bytes.CutPrefix(content[end:], []byte(verbatimMark)); ok {
		return verbatim, nil
	}
	return FromModified(content[4:end]), nil
}

// Content returns the body, inflated if it is compressed.
func (m *Message) Content() ([]byte, error) {
	if !m.Compressed || len(m.Body) == 0 {
		return m.Body, nil
	}
	content, err := m.inflate()
	if err != nil {
		return nil, fmt.Errorf("compressed body: %w", err)
	}
	return content, nil
}

var errInflatedSize = fmt.Errorf("it inflates to more than %d bytes", MaxInflated)

// inflate goes through the body twice, so that it allocates nothing for a body that it refuses.
func (m *Message) inflate() ([]byte, error) {
	deflated, stated := m.Body, -1
	if m.Kind == Bytes { // only this kind states its length, ahead of the zlib stream
		deflated, stated = m.Body[min(4, len(m.Body)):], count(m.Body)
	}
	reader, err := zlib.NewReader(bytes.NewReader(deflated))
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(reader, MaxInflated+1))
	switch {
	case err != nil:
		return nil, err
	case size > MaxInflated:
		return nil, errInflatedSize
	case stated >= 0 && int64(stated) != size:
		return nil, errors.New("it does not inflate to its stated length")
	}
	if err := reader.(zlib.Resetter).Reset(bytes.NewReader(deflated), nil); err != nil {
		return nil, err
	}
	content := make([]byte, size)
	_, err = io.ReadFull(reader, content)
	return content, err
}
