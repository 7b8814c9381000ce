package message

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Char is Java's char: one UTF-16 code unit.
type Char uint16

// A marshalled value is one of these tags and then, big-endian:
//
//	null                     nothing
//	bool to float            the value, in 1 to 8 bytes
//	string                   2-byte length, text
//	big string, byte array   4-byte length, content
//	list                     4-byte count, values
//	map                      4-byte count, and for each entry a 2-byte length, the name and a value
const (
	tagNull byte = iota
	tagBool
	tagByte
	tagChar
	tagShort
	tagInt
	tagLong
	tagDouble
	tagFloat
	tagString
	tagBytes
	tagMap
	tagList
	tagBigString
)

var fixedSizes = [...]int{tagNull: 0, tagBool: 1, tagByte: 1, tagChar: 2, tagShort: 2, tagInt: 4, tagLong: 8, tagDouble: 8, tagFloat: 4}

// maxDepth is how deep maps and lists may nest. It is ActiveMQ's limit.
const maxDepth = 127

var (
	errTruncated = errors.New("a length reaches past the end")
	errTooDeep   = fmt.Errorf("maps and lists nest deeper than %d", maxDepth)
)

// valueSize returns the length of the marshalled value at the start of data, having checked all of it.
func valueSize(data []byte, depth int) (int, error) {
	if len(data) == 0 {
		return 0, errTruncated
	}
	size := 1
	switch tag := data[0]; {
	case tag <= tagFloat:
		size += fixedSizes[tag]
	case tag > tagBigString:
		return 0, fmt.Errorf("unknown value type %d", tag)
	case tag == tagString && len(data) >= 3:
		size += 2 + int(binary.BigEndian.Uint16(data[1:]))
	case len(data) < 5:
		return 0, errTruncated
	case tag == tagMap || tag == tagList:
		inner, err := collectionSize(data[1:], tag == tagMap, depth+1)
		return size + inner, err
	case uint64(binary.BigEndian.Uint32(data[1:])) > uint64(len(data)):
		return 0, errTruncated
	default:
		size += 4 + int(binary.BigEndian.Uint32(data[1:]))
	}
	if size > len(data) {
		return 0, errTruncated
	}
	return size, nil
}

// collectionSize is valueSize for a map (named) or a list, without its tag.
func collectionSize(data []byte, named bool, depth int) (int, error) {
	if depth > maxDepth {
		return 0, errTooDeep
	}
	if len(data) < 4 {
		return 0, errTruncated
	}
	size := 4
	for range count(data) {
		if named {
			if size += 2; size > len(data) {
				return 0, errTruncated
			}
			size = min(size+int(binary.BigEndian.Uint16(data[size-2:])), len(data))
		}
		inner, err := valueSize(data[size:], depth)
		if err != nil {
			return 0, err
		}
		size += inner
	}
	return size, nil
}

// count reads the count at the start of a map or list. Java writes a null map as -1.
func count(data []byte) int {
	if len(data) < 4 {
		return 0
	}
	return max(0, int(int32(binary.BigEndian.Uint32(data))))
}

// decodeValue decodes a value that valueSize has checked, and returns what follows it.
func decodeValue(data []byte) (value any, rest []byte) {
	tag, content := data[0], data[1:]
	switch tag {
	case tagMap:
		return decodeMap(content)
	case tagList:
		list := make([]any, count(content))
		rest = content[4:]
		for i := range list {
			list[i], rest = decodeValue(rest)
		}
		return list, rest
	}
	size, _ := valueSize(data, 0)
	return decodeScalar(tag, data[1:size:size]), data[size:]
}

func decodeMap(data []byte) (values map[string]any, rest []byte) {
	values, rest = map[string]any{}, data[4:]
	for range count(data) {
		end := 2 + int(binary.BigEndian.Uint16(rest))
		name := string(FromModified(rest[2:end]))
		values[name], rest = decodeValue(rest[end:])
	}
	return values, rest
}

func decodeScalar(tag byte, content []byte) any {
	switch tag {
	case tagBool:
		return content[0] != 0
	case tagByte:
		return int8(content[0])
	case tagChar:
		return Char(binary.BigEndian.Uint16(content))
	case tagShort:
		return int16(binary.BigEndian.Uint16(content))
	case tagInt:
		return int32(binary.BigEndian.Uint32(content))
	case tagLong:
		return int64(binary.BigEndian.Uint64(content))
	case tagDouble:
		return math.Float64frombits(binary.BigEndian.Uint64(content))
	case tagFloat:
		return math.Float32frombits(binary.BigEndian.Uint32(content))
	case tagString:
		return string(FromModified(content[2:]))
	case tagBigString:
		return string(FromModified(content[4:]))
	case tagBytes:
		return content[4:]
	}
	return nil
}

// appendValue marshals a value. Strings inside a map or list are nested; see appendStringValue.
func appendValue(dst []byte, value any, nested bool) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, tagNull)
	case bool:
		if v {
			return append(dst, tagBool, 1)
		}
		return append(dst, tagBool, 0)
	case int8:
		return append(dst, tagByte, byte(v))
	case Char:
		return binary.BigEndian.AppendUint16(append(dst, tagChar), uint16(v))
	case int16:
		return binary.BigEndian.AppendUint16(append(dst, tagShort), uint16(v))
	case int32:
		return binary.BigEndian.AppendUint32(append(dst, tagInt), uint32(v))
	case int64:
		return binary.BigEndian.AppendUint64(append(dst, tagLong), uint64(v))
	case float64:
		return binary.BigEndian.AppendUint64(append(dst, tagDouble), math.Float64bits(v))
	case float32:
		return binary.BigEndian.AppendUint32(append(dst, tagFloat), math.Float32bits(v))
	case string:
		if nested {
			return appendStringValue(dst, AppendModified(nil, v))
		}
		return appendStringValue(dst, v)
	case []byte:
		return append(binary.BigEndian.AppendUint32(append(dst, tagBytes), uint32(len(v))), v...)
	case []any:
		dst = binary.BigEndian.AppendUint32(append(dst, tagList), uint32(len(v)))
		for _, element := range v {
			dst = appendValue(dst, element, true)
		}
		return dst
	case map[string]any:
		return appendMap(append(dst, tagMap), v, true)
	}
	panic(fmt.Sprintf("message: a %T cannot be a property", value))
}

func appendMap(dst []byte, values map[string]any, nested bool) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(values)))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		dst = appendValue(AppendShortString(dst, name), values[name], nested)
	}
	return dst
}

// appendStringValue marshals text that is encoded already.
//
// The Java client writes every string in modified UTF-8, but reads those at the top level of a map
// as ordinary UTF-8 and only nested ones as modified. Baton writes what the client reads.
func appendStringValue[T Chars](dst []byte, text T) []byte {
	if len(text) < math.MaxInt16/4 {
		return append(binary.BigEndian.AppendUint16(append(dst, tagString), uint16(len(text))), text...)
	}
	return append(binary.BigEndian.AppendUint32(append(dst, tagBigString), uint32(len(text))), text...)
}

// AppendValueText appends a property's value as Java's toString writes it.
func AppendValueText(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...)
	case Char:
		return utf8.AppendRune(dst, rune(v))
	case float32:
		return appendFloat(dst, float64(v), 32)
	case float64:
		return appendFloat(dst, v, 64)
	case []any:
		dst = append(dst, '[')
		for i, element := range v {
			dst = AppendValueText(appendSeparator(dst, i), element)
		}
		return append(dst, ']')
	case map[string]any:
		dst = append(dst, '{')
		for i, name := range slices.Sorted(maps.Keys(v)) {
			dst = AppendValueText(append(append(appendSeparator(dst, i), name...), '='), v[name])
		}
		return append(dst, '}')
	}
	return fmt.Append(dst, value)
}

func appendSeparator(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ", "...)
}

// appendFloat follows Double.toString: 1.0, 0.001, 1.0E7, 1.0E-4, Infinity.
func appendFloat(dst []byte, f float64, bits int) []byte {
	format := byte('E')
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		format = 'f'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, bits), "E")
	dst = append(dst, digits...)
	if !strings.Contains(digits, ".") {
		dst = append(dst, ".0"...)
	}
	if scientific {
		power, _ := strconv.Atoi(exponent)
		dst = strconv.AppendInt(append(dst, 'E'), int64(power), 10)
	}
	return dst
}
