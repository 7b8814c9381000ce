package selector

import (
	"cmp"
	"math"
	"strings"
)

// ordering is a set of outcomes of a comparison. Values of unlike types have none of them.
type ordering uint8

const (
	less ordering = 1 << iota
	equal
	greater
)

func orderingOf(sign int) ordering { return less << (sign + 1) }

// compare orders two values that are not NULL. With convertStrings, a string that meets a number
// or a boolean is read as that type.
func compare(left, right value, convertStrings bool) ordering {
	if convertStrings && left.kind != right.kind {
		if left.kind == kindString {
			left = convert(left.text, right.kind)
		} else if right.kind == kindString {
			right = convert(right.text, left.kind)
		}
	}
	switch {
	case left.isNumber() && right.isNumber():
		return orderingOf(compareNumbers(left, right))
	case left.kind != right.kind:
		return 0
	case left.kind == kindString:
		return orderingOf(strings.Compare(left.text, right.text))
	case left.kind == kindBoolean || left.kind == kindChar:
		return orderingOf(cmp.Compare(left.bits, right.bits))
	}
	return 0
}

func compareNumbers(left, right value) int {
	switch max(left.kind, right.kind) {
	case kindDouble:
		return cmp.Compare(rank(left.float()), rank(right.float()))
	case kindFloat:
		return cmp.Compare(rank(float64(float32(left.float()))), rank(float64(float32(right.float()))))
	}
	return cmp.Compare(left.bits, right.bits)
}

// rank maps floats to integers in the order of Java's Double.compareTo: -0 is below 0, and NaN
// is above everything.
func rank(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(f))
	if bits < 0 {
		return bits ^ math.MaxInt64
	}
	return bits
}

// relate applies <, <=, > or >=, given as the outcomes that make it true.
func relate(left, right value, wanted ordering, convertStrings bool) value {
	if left.isNull() || right.isNull() {
		return null
	}
	return boolean(compare(left, right, convertStrings)&wanted != 0)
}

// equals applies =. As in ActiveMQ, only a NULL on the left alone makes the result unknown.
func equals(left, right value, convertStrings bool) value {
	switch {
	case right.isNull():
		return boolean(left.isNull())
	case left.isNull():
		return null
	case left.kind == kindString && right.kind == kindString:
		return boolean(left.text == right.text)
	}
	return boolean(compare(left, right, convertStrings) == equal)
}

func not(v value) value {
	if v.isNull() {
		return null
	}
	return boolean(!v.isTrue())
}

// join combines two truth values under OR, whose decisive value is true, or AND, whose is false.
func join(left, right value, decisive bool) value {
	switch decided := boolean(decisive); {
	case left == decided || right == decided:
		return decided
	case left.isNull():
		return null
	}
	return right
}

// junction evaluates a chain of OR or AND, and stops at the first decisive term.
func junction(terms []evaluator, decisive bool) evaluator {
	return func(s subject) value {
		result := boolean(!decisive)
		for _, term := range terms {
			if v := term(s); v.isNull() {
				result = null
			} else if v.isTrue() == decisive {
				return v
			}
		}
		return result
	}
}

func negate(v value) value {
	switch {
	case v.isFloating():
		return floating(v.kind, -v.float())
	case v.kind == kindLong:
		return integer(kindLong, -v.bits)
	case v.isNumber():
		return integer(kindInt, int64(-int32(v.bits)))
	}
	return null
}

// calculate applies + - * / or %. As in ActiveMQ, / and % always work on doubles, and + joins
// anything to a string on its left.
func calculate(operator byte, left, right value) value {
	switch {
	case operator == '+' && left.kind == kindString && !right.isNull():
		if suffix := right.String(); len(left.text)+len(suffix) <= maxLength {
			return text(left.text + suffix)
		}
		return null
	case !left.isNumber() || !right.isNumber():
		return null
	case operator == '/':
		return floating(kindDouble, left.float()/right.float())
	case operator == '%':
		return floating(kindDouble, math.Mod(left.float(), right.float()))
	case left.isFloating() || right.isFloating():
		return floating(kindDouble, apply(operator, left.float(), right.float()))
	case left.kind == kindLong || right.kind == kindLong:
		return integer(kindLong, apply(operator, left.bits, right.bits))
	}
	return integer(kindInt, int64(apply(operator, int32(left.bits), int32(right.bits))))
}

func apply[N int32 | int64 | float64](operator byte, left, right N) N {
	switch operator {
	case '+':
		return left + right
	case '-':
		return left - right
	}
	return left * right
}
