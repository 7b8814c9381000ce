package message

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// Java's modified UTF-8 differs from UTF-8 in two ways: NUL is the bytes C0 80, and a character
// beyond U+FFFF is its two UTF-16 surrogates, three bytes each.

// Chars is text held either way.
type Chars interface{ ~string | ~[]byte }

// MaxString is the longest encoded string that fits OpenWire's two-byte length. It bounds property
// names, destination names, ids and the string headers; property values and bodies may be longer.
const MaxString = 1<<16 - 1

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// PlainPrefix returns how many bytes at the start of text are ASCII other than NUL, which both
// encodings write alike.
func PlainPrefix[T Chars](text T) int {
	i := 0
	for ; i+8 <= len(text); i += 8 {
		c := text[i : i+8]
		word := uint64(c[0]) | uint64(c[1])<<8 | uint64(c[2])<<16 | uint64(c[3])<<24 |
			uint64(c[4])<<32 | uint64(c[5])<<40 | uint64(c[6])<<48 | uint64(c[7])<<56
		if (word|(word-lowBits))&highBits != 0 { // a zero byte borrows, which sets its high bit
			break
		}
	}
	for i < len(text) && text[i]-1 < 0x7f {
		i++
	}
	return i
}

// AppendModified appends UTF-8 text in modified UTF-8. A byte that is not valid UTF-8 becomes
// U+FFFD, as it does in Java.
func AppendModified[T Chars](dst []byte, text T) []byte {
	for {
		plain := PlainPrefix(text)
		dst, text = append(dst, text[:plain]...), text[plain:]
		if len(text) == 0 {
			return dst
		}
		var window [utf8.UTFMax]byte
		r, size := utf8.DecodeRune(window[:copy(window[:], text)])
		switch {
		case r == 0:
			dst = append(dst, 0xc0, 0x80)
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			dst = appendSurrogate(appendSurrogate(dst, high), low)
		default:
			dst = utf8.AppendRune(dst, r)
		}
		text = text[size:]
	}
}

func appendSurrogate(dst []byte, r rune) []byte {
	return append(dst, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
}

// AppendShortString appends text as Java's writeUTF does: a two-byte length, then modified UTF-8.
// Text that would pass MaxString is cut at the last whole character that fits.
func AppendShortString[T Chars](dst []byte, text T) []byte {
	start := len(dst) + 2
	dst = AppendModified(append(dst, 0, 0), text)
	if end := start + MaxString; len(dst) > end {
		for !utf8.RuneStart(dst[end]) {
			end--
		}
		dst = dst[:end]
	}
	binary.BigEndian.PutUint16(dst[start-2:], uint16(len(dst)-start))
	return dst
}

// FromModified returns modified UTF-8 as UTF-8: data itself if nothing has to change. It takes
// ordinary UTF-8 too. A surrogate without its partner becomes a question mark, as it does in Java.
func FromModified(data []byte) []byte {
	var text []byte
	copied := 0
	for i := PlainPrefix(data); i < len(data); {
		r, size := modifiedRune(data[i:])
		if size == 0 {
			i++
			continue
		}
		if text == nil {
			text = make([]byte, 0, len(data))
		}
		text = utf8.AppendRune(append(text, data[copied:i]...), r)
		i += size
		copied = i
	}
	if text == nil {
		return data
	}
	return append(text, data[copied:]...)
}

// modifiedRune decodes the character at the start of data if the two encodings disagree on it.
// Otherwise the size is zero.
func modifiedRune(data []byte) (r rune, size int) {
	if data[0] == 0xc0 && len(data) > 1 && data[1] == 0x80 {
		return 0, 2
	}
	high := surrogate(data)
	if high == 0 {
		return 0, 0
	}
	if r := utf16.DecodeRune(high, surrogate(data[3:])); r != utf8.RuneError {
		return r, 6
	}
	return '?', 3
}

// surrogate returns the UTF-16 surrogate at the start of data, or zero.
func surrogate(data []byte) rune {
	if len(data) < 3 || data[0] != 0xed || data[1]&0xe0 != 0xa0 || data[2]&0xc0 != 0x80 {
		return 0
	}
	return 0xd000 | rune(data[1]&0x3f)<<6 | rune(data[2]&0x3f)
}
