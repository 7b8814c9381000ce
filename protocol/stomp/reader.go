package stomp

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"baton/internal/inbuf"
)

// ActiveMQ's limits.
const (
	maxCommandLength = 1024
	maxHeaderLength  = 10 << 10
	maxHeaders       = 1000
	// DefaultMaxBody is the limit on a body unless a Reader is given another.
	DefaultMaxBody = 100 << 20
)

// ownedBodySize is the size from which a body that has yet to arrive is read into memory of its own.
const ownedBodySize = 16 << 10

// FrameError tells that the input is not a frame, or is beyond a limit. The stream cannot be read further.
type FrameError string

func (e FrameError) Error() string { return string(e) }

func frameErrorf(format string, args ...any) error { return FrameError(fmt.Sprintf(format, args...)) }

// Reader parses frames from a stream. Each byte is examined a bounded number of times, however the
// stream is cut into reads. Its exported fields may be changed between frames.
type Reader struct {
	Version Version
	// MaxBody and MaxFrame limit the size of a body and of a whole frame, in bytes.
	MaxBody, MaxFrame int

	input *inbuf.Reader
	frame Frame
}

// NewReader returns a Reader for version 1.0 with the default limits.
func NewReader(input *inbuf.Reader) *Reader {
	return &Reader{MaxBody: DefaultMaxBody, MaxFrame: math.MaxInt, input: input}
}

// Next skips heart-beats and returns the next frame. An error is a FrameError or comes from the stream.
func (r *Reader) Next() (*Frame, error) {
	f := &r.frame
	*f = Frame{version: r.Version, headers: f.headers[:0]}
	if err := r.skipPadding(); err != nil {
		return nil, err
	}
	bodyStart, err := r.readHead()
	if err != nil {
		return nil, err
	}
	f.head = r.input.Bytes()
	// Some clients copy a message's headers, content-length included, into their ACK.
	if f.Command == Send || f.Command == Message || f.Command == Error {
		if length := f.Get("content-length"); length != nil {
			return f, r.readSizedBody(bodyStart, length)
		}
	}
	return f, r.readDelimitedBody(bodyStart)
}

func (r *Reader) skipPadding() error {
	for {
		data := r.input.Bytes()
		for i, c := range data {
			if c > ' ' {
				r.input.Discard(i)
				return nil
			}
		}
		r.input.Discard(len(data))
		if err := r.input.Fill(); err != nil {
			return err
		}
	}
}

// readHead reads the command and the headers, and returns the offset of the body.
func (r *Reader) readHead() (int, error) {
	data := r.input.Bytes()
	for start, searched := 0, 0; ; {
		found := bytes.IndexByte(data[searched:], '\n')
		end := searched + found
		if found < 0 {
			end = len(data)
		}
		line := data[start:end]
		if len(line) > maxCommandLength || end > r.MaxFrame || len(line) > 0 && line[0] == 0 {
			if err := r.checkLine(line, start); err != nil {
				return 0, err
			}
		}
		var err error
		switch {
		case found < 0:
			err = r.input.Fill()
			data, searched = r.input.Bytes(), end
		case len(line) == 0 || len(line) == 1 && line[0] == '\r':
			return end + 1, nil
		case start == 0:
			err = r.setCommand(line)
			start, searched = end+1, end+1
		default:
			err = r.addHeader(line, start)
			start, searched = end+1, end+1
		}
		if err != nil {
			return 0, err
		}
	}
}

// checkLine examines a line of the head, whole or not, that lies at the given offset.
func (r *Reader) checkLine(line []byte, offset int) error {
	switch {
	case offset == 0 && len(line) > maxCommandLength:
		return frameErrorf("The maximum command length was exceeded (%d bytes)", maxCommandLength)
	case len(line) > maxHeaderLength:
		return frameErrorf("The maximum header length was exceeded (%d bytes)", maxHeaderLength)
	case len(line) > 0 && line[0] == 0:
		return FrameError("The frame ended without an empty line after its headers")
	}
	return r.checkSize(offset+len(line), 0)
}

func (r *Reader) checkSize(head, body int) error {
	switch {
	case body > r.MaxBody:
		return frameErrorf("The maximum data length was exceeded (%d bytes)", r.MaxBody)
	case head > r.MaxFrame-body:
		return frameErrorf("The maximum frame size was exceeded (%d bytes)", r.MaxFrame)
	}
	return nil
}

func (r *Reader) setCommand(line []byte) error {
	line = trimRight(line)
	for _, command := range &commands {
		if string(line) == command {
			r.frame.Command = command
			return nil
		}
	}
	// Only the first word is shown, in case a mangled CONNECT has a password on the same line.
	if end := bytes.IndexFunc(line, func(c rune) bool { return c <= ' ' }); end >= 0 {
		line = line[:end]
	}
	return frameErrorf("Unknown STOMP action: %.20q", line)
}

func (r *Reader) addHeader(line []byte, offset int) error {
	if len(r.frame.headers) == maxHeaders {
		return frameErrorf("The maximum number of headers was exceeded (%d)", maxHeaders)
	}
	if r.Version != V11 && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	colon := bytes.IndexByte(line, ':')
	if colon < 0 {
		colon = len(line)
	}
	r.frame.headers = append(r.frame.headers, header{
		name: int32(offset), nameEnd: int32(offset + colon),
		value: int32(offset + min(colon+1, len(line))), valueEnd: int32(offset + len(line)),
	})
	return nil
}

func (r *Reader) readSizedBody(start int, contentLength []byte) error {
	length, err := strconv.Atoi(string(bytes.TrimSpace(contentLength)))
	if err != nil || length < 0 {
		return frameErrorf("Specified content-length is not a valid length: %.20q", contentLength)
	}
	if err := r.checkSize(start, length); err != nil {
		return err
	}
	f := &r.frame
	f.Sized = true
	end := start + length + 1
	if f.Owned = length >= ownedBodySize && end > len(f.head); f.Owned {
		r.input.Discard(start)
		if f.Body, err = r.input.Take(length + 1); err != nil {
			return err
		}
	} else {
		if f.head, err = r.input.Peek(end); err != nil {
			return err
		}
		f.Body = f.head[start:]
		r.input.Discard(end)
	}
	if f.Body[length] != 0 {
		return frameErrorf("content-length bytes (%d) were read and there was no trailing null byte", length)
	}
	f.Body = f.Body[:length:length]
	return nil
}

func (r *Reader) readDelimitedBody(start int) error {
	for end := start; ; {
		data := r.input.Bytes()
		found := bytes.IndexByte(data[end:], 0)
		if end += found; found < 0 {
			end = len(data)
		}
		if err := r.checkSize(start, end-start); err != nil {
			return err
		}
		if found >= 0 {
			r.frame.head, r.frame.Body = data, data[start:end:end]
			r.input.Discard(end + 1)
			return nil
		}
		if err := r.input.Fill(); err != nil {
			return err
		}
	}
}
