package jaas

import (
	"errors"
	"fmt"
	"strings"
	"text/scanner"
	"unicode"

	"baton/broker/auth"
)

// entry is one login module of a realm:
//
//	realm { class flag name=value ... ; ... };
type entry struct {
	class   string
	flag    auth.Flag
	options map[string]string
	line    int
}

var flags = map[string]auth.Flag{
	"required": auth.Required, "requisite": auth.Requisite, "sufficient": auth.Sufficient, "optional": auth.Optional,
}

// parser reads a login.config. After an error, every token is the end of the file.
type parser struct {
	scanner scanner.Scanner
	token   rune
	err     error
}

// parse returns the realms of a login.config, or an error and its line. An error never quotes the
// file, which may hold passwords.
func parse(text string) (realms map[string][]entry, line int, err error) {
	p := &parser{}
	p.scanner.Init(strings.NewReader(text))
	p.scanner.Mode = scanner.ScanIdents | scanner.ScanStrings | scanner.ScanComments | scanner.SkipComments
	p.scanner.IsIdentRune = func(r rune, _ int) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-$", r)
	}
	// The scanner objects to escapes that Go lacks. An open string or comment fails in the grammar.
	p.scanner.Error = func(*scanner.Scanner, string) {}
	p.next()

	realms = map[string][]entry{}
	for p.token != scanner.EOF {
		name := p.word("the name of a realm")
		if _, repeated := realms[name]; repeated {
			p.fail(errors.New("a realm is defined twice; keep one of the two"))
		}
		p.expect('{')
		for p.token != '}' && p.token != scanner.EOF {
			realms[name] = append(realms[name], p.entry())
		}
		p.expect('}')
		p.expect(';')
	}
	return realms, p.scanner.Line, p.err
}

func (p *parser) entry() entry {
	e := entry{line: p.scanner.Line, options: map[string]string{}}
	e.class = p.word("the class of a login module")
	flag, ok := flags[strings.ToLower(p.scanner.TokenText())]
	if !ok {
		p.fail(errors.New("expected required, requisite, sufficient or optional"))
	}
	e.flag = flag
	p.next()
	for p.token != ';' && p.token != scanner.EOF {
		name := p.word("an option or ;")
		p.expect('=')
		e.options[strings.ToLower(name)] = p.word("a value in double quotes")
	}
	p.expect(';')
	return e
}

func (p *parser) word(expected string) string {
	text := p.scanner.TokenText()
	switch p.token {
	case scanner.Ident:
	case scanner.String:
		text = strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(strings.TrimSuffix(text[1:], `"`))
	default:
		p.fail(errors.New("expected " + expected))
	}
	p.next()
	return strings.TrimSpace(text)
}

func (p *parser) expect(token rune) {
	if p.token != token {
		p.fail(fmt.Errorf("expected %c", token))
	}
	p.next()
}

func (p *parser) next() {
	if p.err == nil {
		p.token = p.scanner.Scan()
	}
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err, p.token = err, scanner.EOF
	}
}
