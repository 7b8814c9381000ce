package stomp

import "strconv"

// A frame is written as AppendCommand, any number of AppendHeader and AppendNumber, then AppendBody.

// End closes a frame. ActiveMQ adds the line end, and some clients wait for it.
const End = "\x00\n"

// Text is a header's name or value.
type Text interface{ ~string | ~[]byte }

// AppendCommand starts a frame.
func AppendCommand(dst []byte, command string) []byte { return append(append(dst, command...), '\n') }

// AppendHeader appends a header line. The name must need no escaping; see AppendName for others.
func AppendHeader[T Text](dst []byte, version Version, name string, value T) []byte {
	return append(AppendValue(append(append(dst, name...), ':'), version, value), '\n')
}

// AppendNumber appends a header line with a decimal value.
func AppendNumber(dst []byte, name string, value int64) []byte {
	return append(strconv.AppendInt(append(append(dst, name...), ':'), value, 10), '\n')
}

// AppendBody ends the headers and the frame. A body that may hold a NUL needs a content-length header.
func AppendBody[T Text](dst []byte, body T) []byte {
	return append(append(append(dst, '\n'), body...), End...)
}

// AppendName appends any text as a header's name, with the colon after it. Backslashes pass
// untouched, as they do on input, so an escaped name comes back as it was sent.
func AppendName[T Text](dst []byte, name T) []byte {
	return append(appendEscaped(dst, &nameEscapes, name), ':')
}

// AppendValue appends a header's value, or a part of one.
func AppendValue[T Text](dst []byte, version Version, value T) []byte {
	return appendEscaped(dst, &valueEscapes[version], value)
}

// escapes gives the letter that follows the backslash for each byte that needs one.
type escapes [256]byte

// replaced marks NUL, which has no escape and at which many clients cut the stream into frames.
const replaced = 1

var (
	nameEscapes  = escapes{0: replaced, '\n': 'n', '\r': 'r', ':': 'c'}
	valueEscapes = [...]escapes{
		// Version 1.0 has no escapes, but a raw line end would let a sender forge headers and frames.
		V10: {0: replaced, '\n': 'n'},
		V11: {0: replaced, '\n': 'n', ':': 'c', '\\': '\\'},
		V12: {0: replaced, '\n': 'n', ':': 'c', '\\': '\\', '\r': 'r'},
	}
)

func appendEscaped[T Text](dst []byte, table *escapes, text T) []byte {
	plain := 0
	for i := range len(text) {
		letter := table[text[i]]
		if letter == 0 {
			continue
		}
		dst = append(dst, text[plain:i]...)
		if plain = i + 1; letter == replaced {
			dst = append(dst, "\uFFFD"...)
		} else {
			dst = append(dst, '\\', letter)
		}
	}
	return append(dst, text[plain:]...)
}
