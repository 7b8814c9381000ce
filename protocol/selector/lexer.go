package selector

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenSymbol           // an operator, a bracket, or a keyword in upper case
	tokenName
	tokenNumber
	tokenString // text holds the string without its quotes
)

type token struct {
	kind   tokenKind
	text   string
	offset int
}

func (t token) String() string {
	if t.kind == tokenEnd {
		return "the end"
	}
	return fmt.Sprintf("%.40q", t.text)
}

var (
	keywords = []string{"NOT", "AND", "OR", "BETWEEN", "LIKE", "ESCAPE", "IN", "IS", "TRUE", "FALSE", "NULL", "XPATH", "XQUERY"}
	symbols  = []string{"<>", "<=", ">=", "=", "<", ">", "(", ")", ",", "+", "-", "*", "/", "%"}
	number   = regexp.MustCompile(`^(?i:0x[0-9a-f]+l?|[0-9]+l|([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?)`)
)

// lexer cuts a selector into tokens, and keeps the first error of the whole parse.
type lexer struct {
	source  string
	offset  int
	current token
	err     error
}

// failAt records an error and ends the input, so that the parser unwinds with no further checks.
func (l *lexer) failAt(offset int, format string, arguments ...any) {
	if l.err == nil {
		column := utf8.RuneCountInString(l.source[:offset]) + 1
		l.err = fmt.Errorf("at character %d of the selector: %s", column, fmt.Sprintf(format, arguments...))
	}
	l.offset = len(l.source)
	l.current = token{offset: l.offset}
}

// advance returns the current token and reads the next.
func (l *lexer) advance() token {
	previous := l.current
	l.skipBlanks()
	rest := l.source[l.offset:]
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		l.emit(tokenEnd, "", 0)
	case first == '\'':
		l.readString(rest)
	case isNameRune(first) && !unicode.IsDigit(first):
		l.readName(rest)
	default:
		l.readNumberOrSymbol(rest, first)
	}
	return previous
}

func (l *lexer) emit(kind tokenKind, text string, length int) {
	l.current = token{kind, text, l.offset}
	l.offset += length
}

// skipBlanks passes white space and comments. As in ActiveMQ, -- starts a comment only if a line
// end follows; otherwise it is two minus signs.
func (l *lexer) skipBlanks() {
	for {
		rest := strings.TrimLeft(l.source[l.offset:], " \t\n\r\f")
		l.offset = len(l.source) - len(rest)
		end := -1
		if strings.HasPrefix(rest, "--") {
			end = strings.IndexAny(rest, "\r\n")
		} else if strings.HasPrefix(rest, "/*") {
			if closing := strings.Index(rest[2:], "*/"); closing >= 0 {
				end = closing + len("/**/")
			}
		}
		if end < 0 {
			return
		}
		l.offset += end
	}
}

func isNameRune(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

func (l *lexer) readName(rest string) {
	name := rest[:len(rest)-len(strings.TrimLeftFunc(rest, isNameRune))]
	isKeyword := func(keyword string) bool { return len(keyword) == len(name) && strings.EqualFold(keyword, name) }
	if i := slices.IndexFunc(keywords, isKeyword); i >= 0 {
		l.emit(tokenSymbol, keywords[i], len(name))
	} else {
		l.emit(tokenName, name, len(name))
	}
}

func (l *lexer) readString(rest string) {
	for i := 1; i < len(rest); i++ {
		if strings.HasPrefix(rest[i:], "''") {
			i++
		} else if rest[i] == '\'' {
			l.emit(tokenString, strings.ReplaceAll(rest[1:i], "''", "'"), i+1)
			return
		}
	}
	l.failAt(l.offset, "the string has no closing quote")
}

var hints = map[rune]string{
	'"': "; strings take single quotes",
	'!': "; write <> or NOT",
	'&': "; write AND",
	'|': "; write OR",
	'.': "; a property whose name has a dot cannot be selected on",
}

func (l *lexer) readNumberOrSymbol(rest string, first rune) {
	for _, symbol := range symbols {
		if strings.HasPrefix(rest, symbol) {
			l.emit(tokenSymbol, symbol, len(symbol))
			return
		}
	}
	if digits := number.FindString(rest); digits != "" {
		l.emit(tokenNumber, digits, len(digits))
		return
	}
	l.failAt(l.offset, "unexpected %q%s", first, hints[first])
}

// at reports whether the current token is one of the symbols.
func (l *lexer) at(symbols ...string) bool {
	return l.current.kind == tokenSymbol && slices.Contains(symbols, l.current.text)
}

// accept passes the current token if it is that symbol.
func (l *lexer) accept(symbol string) bool {
	found := l.at(symbol)
	if found {
		l.advance()
	}
	return found
}

func (l *lexer) expect(symbol string) {
	if !l.accept(symbol) {
		l.unexpected(symbol)
	}
}

func (l *lexer) expectString() string {
	if l.current.kind != tokenString {
		l.unexpected("a string in single quotes")
	}
	return l.advance().text
}

func (l *lexer) unexpected(wanted string) {
	l.failAt(l.current.offset, "expected %s but found %s", wanted, l.current)
}
