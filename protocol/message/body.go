package message

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"
)

// MaxInflated is the most that a compressed body may inflate to.
const MaxInflated = 256 << 20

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
	// The first pass finds the size, so that nothing is allocated for a body that is refused.
	size, err := m.inflate(io.Discard)
	if err != nil {
		return nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = m.inflate(content)
	return content.Bytes(), err
}

// Validate reports whether the properties are well formed, and a compressed body inflates to no
// more than MaxInflated. It takes little memory, whatever the message claims.
func (m *Message) Validate() error {
	if m.Compressed && len(m.Body) > 0 {
		if _, err := m.inflate(io.Discard); err != nil {
			return err
		}
	}
	return m.Properties.Validate()
}

var errInflatedSize = fmt.Errorf("a compressed body inflates to more than %d bytes", MaxInflated)

// inflaters holds zlib readers, each of which takes 40 KB.
var inflaters sync.Pool

func (m *Message) inflate(to io.Writer) (size int64, err error) {
	deflated, limit := m.Body, int64(MaxInflated+1)
	// Only a Bytes body states its length, ahead of the zlib stream. The stream may hold more than
	// that, because the Java client compresses the whole of its buffer.
	stated := m.Kind == Bytes && len(deflated) >= 4
	if stated {
		if limit, deflated = int64(binary.BigEndian.Uint32(deflated)), deflated[4:]; limit > MaxInflated {
			return 0, errInflatedSize
		}
	}
	reader, reused := inflaters.Get().(io.ReadCloser)
	if reused {
		err = reader.(zlib.Resetter).Reset(bytes.NewReader(deflated), nil)
	} else {
		reader, err = zlib.NewReader(bytes.NewReader(deflated))
	}
	if err == nil {
		size, err = io.Copy(to, io.LimitReader(reader, limit))
		inflaters.Put(reader)
	}
	switch {
	case err != nil:
		// Not wrapped: an unexpected EOF here is no end of a connection.
		return 0, errors.New("a compressed body is damaged: " + err.Error())
	case size > MaxInflated:
		return 0, errInflatedSize
	case stated && size < limit:
		return 0, fmt.Errorf("a compressed body inflates to %d bytes but states %d", size, limit)
	}
	return size, nil
}
