package selector

import (
	"strings"
	"unicode/utf8"
)

const noEscape rune = -1

// likePattern is a LIKE pattern cut at each %. Taking the leftmost match of each segment is always
// right, so nothing is retried: the work is at most the text's length times the pattern's.
type likePattern []likeSegment

// likeSegment is a stretch with no %, cut at each _. One character lies between its literals.
type likeSegment []string

// compileLike reads a pattern. As in ActiveMQ, the escape is an ordinary character unless %, _ or
// another escape follows it.
func compileLike(source string, escape rune) likePattern {
	var (
		pattern likePattern
		segment likeSegment
		literal []rune
	)
	runes := []rune(source)
	for i := 0; i < len(runes); i++ {
		switch r := runes[i]; {
		case r == escape && i+1 < len(runes) && (runes[i+1] == '%' || runes[i+1] == '_' || runes[i+1] == escape):
			i++
			literal = append(literal, runes[i])
		case r == '_':
			segment, literal = append(segment, string(literal)), nil
		case r == '%':
			pattern, segment, literal = append(pattern, append(segment, string(literal))), nil, nil
		default:
			literal = append(literal, r)
		}
	}
	return append(pattern, append(segment, string(literal)))
}

func (p likePattern) matches(s string) bool {
	s, ok := p[0].cutPrefix(s)
	if len(p) == 1 || !ok {
		return ok && s == ""
	}
	for _, segment := range p[1 : len(p)-1] {
		if s, ok = segment.cutFirst(s); !ok {
			return false
		}
	}
	return p[len(p)-1].ends(s)
}

// cutPrefix matches the segment at the start of s and returns what follows.
func (g likeSegment) cutPrefix(s string) (rest string, ok bool) {
	s, ok = strings.CutPrefix(s, g[0])
	for _, literal := range g[1:] {
		if !ok || s == "" {
			return "", false
		}
		_, size := utf8.DecodeRuneInString(s)
		s, ok = strings.CutPrefix(s[size:], literal)
	}
	return s, ok
}

// cutFirst finds the segment's leftmost match in s and returns what follows.
func (g likeSegment) cutFirst(s string) (rest string, ok bool) {
	for {
		start := strings.Index(s, g[0])
		if start < 0 {
			return "", false
		}
		if rest, ok = g.cutPrefix(s[start:]); ok || start == len(s) {
			return rest, ok
		}
		_, size := utf8.DecodeRuneInString(s[start:])
		s = s[start+size:]
	}
}

// ends reports whether the segment matches the end of s.
func (g likeSegment) ends(s string) bool {
	for i := len(g) - 1; i > 0; i-- {
		before, ok := strings.CutSuffix(s, g[i])
		if !ok || before == "" {
			return false
		}
		_, size := utf8.DecodeLastRuneInString(before)
		s = before[:len(before)-size]
	}
	return strings.HasSuffix(s, g[0])
}
