package jolokia

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Name is a JMX object name.
type Name struct {
	Domain string
	Keys   map[string]string
}

// With returns the name with further keys, given as key and value in turn.
func (n Name) With(pairs ...string) Name {
	keys := make(map[string]string, len(n.Keys)+len(pairs)/2)
	maps.Copy(keys, n.Keys)
	for pair := range slices.Chunk(pairs, 2) {
		keys[pair[0]] = pair[1]
	}
	return Name{n.Domain, keys}
}

// String returns the canonical form, whose keys are sorted.
func (n Name) String() string {
	keys := slices.Sorted(maps.Keys(n.Keys))
	for i, key := range keys {
		keys[i] = key + "=" + n.Keys[key]
	}
	return n.Domain + ":" + strings.Join(keys, ",")
}

// Link returns the form in which an attribute refers to the bean with this name.
func (n Name) Link() map[string]string { return map[string]string{"objectName": n.String()} }

// Pattern is an object name whose domain and values may have the wildcards * and ?.
type Pattern struct {
	domain glob
	keys   map[string]glob
	// open is set by a * in place of a key, which allows further keys.
	open bool
}

// glob has an expression only if its text has a wildcard.
type glob struct {
	text       string
	expression *regexp.Regexp
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func newGlob(text string) (g glob, err error) {
	if g.text = text; strings.ContainsAny(text, "*?") {
		g.expression, err = regexp.Compile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(text)) + "$")
	}
	return g, err
}

func (g glob) matches(text string) bool {
	return text == g.text || g.expression != nil && g.expression.MatchString(text)
}

// maxName bounds a pattern, in bytes.
const maxName = 64 << 10

// ParsePattern reads a name or a pattern.
func ParsePattern(text string) (*Pattern, error) {
	if len(text) > maxName {
		return nil, fmt.Errorf("an object name may have at most %d bytes", maxName)
	}
	malformed := fmt.Errorf("%q is not of the form domain:key=value,key=value", text)
	domain, list, _ := strings.Cut(text, ":")
	p := &Pattern{keys: map[string]glob{}}
	var err error
	if p.domain, err = newGlob(domain); err != nil {
		return nil, malformed
	}
	for item := range strings.SplitSeq(list, ",") {
		if item == "*" {
			p.open = true
			continue
		}
		key, value, found := strings.Cut(item, "=")
		_, repeated := p.keys[key]
		if p.keys[key], err = newGlob(value); err != nil || !found || repeated || key == "" {
			return nil, malformed
		}
	}
	return p, nil
}

// Matches reports whether the pattern covers a name.
func (p *Pattern) Matches(name Name) bool {
	if !p.open && len(name.Keys) != len(p.keys) || !p.domain.matches(name.Domain) {
		return false
	}
	for key, g := range p.keys {
		if value, has := name.Keys[key]; !has || !g.matches(value) {
			return false
		}
	}
	return true
}

// Allows reports whether a name with this key could match.
func (p *Pattern) Allows(key string) bool {
	_, named := p.keys[key]
	return named || p.open
}

// Literal returns the one value that a key must have, if there is such a value.
func (p *Pattern) Literal(key string) (string, bool) {
	g, named := p.keys[key]
	return g.text, named && g.expression == nil
}

// exact reports whether the pattern has no wildcard.
func (p *Pattern) exact() bool {
	for _, g := range p.keys {
		if g.expression != nil {
			return false
		}
	}
	return !p.open && p.domain.expression == nil
}
