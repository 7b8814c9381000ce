// Package selector parses and evaluates JMS message selectors.
//
// It follows ActiveMQ's evaluation, except where that contradicts the JMS specification in a way
// that nobody can rely on; docs/selectors.md lists those cases. A selector is compiled to a tree of
// closures that read the marshalled properties in place, so usual selectors allocate nothing.
package selector

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"baton/protocol/message"
)

// ConvertStrings, put before a selector, lets string properties compare with numbers and booleans.
// STOMP needs it, because all of its headers are strings.
const ConvertStrings = "convert_string_expressions:"

const (
	// maxLength bounds a selector's text, and any string that evaluating it builds.
	maxLength = 1 << 20
	// maxDepth bounds nesting, and with it the stack. A chain of AND or OR counts as one level.
	maxDepth = 1000
	// maxPattern bounds a LIKE pattern or a regular expression, and so the work per byte matched.
	maxPattern = 4096
)

// Selector decides which messages a consumer receives. It is safe for concurrent use.
type Selector struct {
	text string
	root evaluator
	// required is nil if an Index cannot sort the selector.
	required *requirement
}

// subject is the message that a selector is asked about.
type subject struct {
	*message.Message
	redeliveries int
}

// evaluator is a compiled expression.
type evaluator func(subject) value

// Parse compiles a selector. Blank text gives a nil Selector, which matches every message.
func Parse(text string) (*Selector, error) {
	source, convert := strings.CutPrefix(text, ConvertStrings)
	switch {
	case strings.TrimSpace(source) == "":
		return nil, nil
	case len(source) > maxLength:
		return nil, fmt.Errorf("the selector has %d bytes; the limit is %d", len(source), maxLength)
	case !utf8.ValidString(source):
		return nil, errors.New("the selector is not valid UTF-8")
	}
	s, err := parse(source, convert)
	if err != nil {
		return nil, err
	}
	s.text = text
	return s, nil
}

// Matches reports whether the selector is true of m, which has been redelivered that many times.
func (s *Selector) Matches(m *message.Message, redeliveries int) bool {
	return s == nil || s.root(subject{m, redeliveries}).isTrue()
}

// String returns the text that Parse was given, prefix included; it is empty for a nil Selector.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}
