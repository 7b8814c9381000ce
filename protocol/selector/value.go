package selector

import (
	"math"
	"strconv"
	"strings"
)

// kind is the Java type of a value. Numeric kinds are in the order of Java's widening conversions.
type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindString
	kindChar
	kindList
	kindOpaque // bytes, or a nested map or list: present, but comparable with nothing
	kindByte
	kindShort
	kindInt
	kindLong
	kindFloat
	kindDouble
)

// value is the result of an expression. The zero value is NULL, which logic reads as unknown.
type value struct {
	kind kind
	bits int64 // a boolean, a character, an integer, or the bits of a float64
	text string
	list *[]value
}

var null value

func boolean(truth bool) value {
	if truth {
		return value{kind: kindBoolean, bits: 1}
	}
	return value{kind: kindBoolean}
}

func text(s string) value { return value{kind: kindString, text: s} }

// optionalText reads a header in which the empty string stands for no value.
func optionalText(s string) value {
	if s == "" {
		return null
	}
	return text(s)
}

func integer(k kind, n int64) value { return value{kind: k, bits: n} }

// smallestInteger gives n the type that ActiveMQ gives an integer literal.
func smallestInteger(n int64) value {
	if n == int64(int32(n)) {
		return integer(kindInt, n)
	}
	return integer(kindLong, n)
}

func floating(k kind, f float64) value { return value{kind: k, bits: int64(math.Float64bits(f))} }

func (v value) isNull() bool     { return v.kind == kindNull }
func (v value) isTrue() bool     { return v.kind == kindBoolean && v.bits != 0 }
func (v value) isNumber() bool   { return v.kind >= kindByte }
func (v value) isFloating() bool { return v.kind >= kindFloat }

// float returns a number as a float64.
func (v value) float() float64 {
	if v.isFloating() {
		return math.Float64frombits(uint64(v.bits))
	}
	return float64(v.bits)
}

// width is the size in bits of each numeric kind.
var width = [...]int{kindByte: 8, kindShort: 16, kindInt: 32, kindLong: 64, kindFloat: 32, kindDouble: 64}

// convert reads a string as a boolean or a number of the given kind. It gives NULL if it cannot.
func convert(s string, k kind) value {
	switch {
	case k == kindBoolean:
		return boolean(strings.EqualFold(s, "true"))
	case k >= kindFloat:
		return parseFloating(s, k)
	case k >= kindByte && strings.Trim(s, "+-0123456789") == "": // spares ParseInt's error its allocation
		if n, err := strconv.ParseInt(s, 10, width[k]); err == nil {
			return integer(k, n)
		}
	}
	return null
}

// parseFloating accepts the decimal forms of Java's Double.valueOf.
func parseFloating(s string, k kind) value {
	s = strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
	if name := strings.TrimLeft(s, "+-"); name != "NaN" && name != "Infinity" {
		if last := len(s) - 1; last > 0 && strings.IndexByte("fFdD", s[last]) >= 0 {
			s = s[:last]
		}
		if strings.Trim(s, "+-.0123456789eE") != "" {
			return null
		}
	}
	f, err := strconv.ParseFloat(s, width[k])
	if err != nil && !math.IsInf(f, 0) {
		return null
	}
	return floating(k, f)
}

// asNumber reads a string as whichever kind of number it spells, and leaves other values alone.
func (v value) asNumber() value {
	if v.kind != kindString {
		return v
	}
	if n := convert(v.text, kindLong); !n.isNull() {
		return n
	}
	return convert(v.text, kindDouble)
}

// String formats v as Java's toString does.
func (v value) String() string {
	switch {
	case v.kind == kindBoolean:
		return strconv.FormatBool(v.isTrue())
	case v.kind == kindChar:
		return string(rune(v.bits))
	case v.isFloating():
		return formatFloating(v.float(), width[v.kind])
	case v.isNumber():
		return strconv.FormatInt(v.bits, 10)
	}
	return v.text
}

func formatFloating(f float64, bits int) string {
	size := math.Abs(f)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return strings.NewReplacer("+Inf", "Infinity", "Inf", "Infinity").Replace(strconv.FormatFloat(f, 'f', -1, bits))
	}
	format := byte('E')
	if size == 0 || size >= 1e-3 && size < 1e7 {
		format = 'f'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, bits), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if scientific {
		power, _ := strconv.Atoi(exponent)
		return digits + "E" + strconv.Itoa(power)
	}
	return digits
}
