package selector

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// function is one of ActiveMQ's extensions to the selector language.
type function struct {
	fewest, most int
	condition    bool
	// pattern is the place, from 1, of the argument that is a regular expression; 0 if none is.
	pattern int
	// apply gets a nil pattern if that argument is NULL or does not compile.
	apply func(pattern *regexp.Regexp, arguments []value) value
}

var functions = map[string]function{
	"REGEX":    {fewest: 2, most: 2, condition: true, pattern: 1, apply: matchRegex},
	"REPLACE":  {fewest: 3, most: 3, pattern: 2, apply: replace},
	"SPLIT":    {fewest: 2, most: 3, pattern: 2, apply: split},
	"MAKELIST": {fewest: 1, most: maxLength, apply: makeList},
	"INLIST":   {fewest: 2, most: 2, condition: true, apply: inList},
}

// call parses what follows a function's opening bracket.
func (p *parser) call(name token) expression {
	operands := []expression{p.nested(p.or)}
	for p.accept(",") {
		operands = append(operands, p.nested(p.or))
	}
	p.expect(")")
	f, known := functions[name.text]
	if !known {
		p.failAt(name.offset, "unknown function %s; there are REGEX, REPLACE, SPLIT, MAKELIST and INLIST", name)
	} else if len(operands) < f.fewest || len(operands) > f.most {
		p.failAt(name.offset, "%s cannot take %d arguments", name.text, len(operands))
	}
	if p.err != nil {
		return operands[0]
	}
	pattern := p.patternOf(f, operands)
	result := p.derive(func(s subject) value {
		arguments := make([]value, len(operands))
		for i, operand := range operands {
			arguments[i] = operand.evaluate(s)
		}
		return f.apply(pattern(arguments), arguments)
	}, operands...)
	result.condition = f.condition
	return result
}

// patternOf returns the way to get a call's regular expression, which is compiled once if it is a literal.
func (p *parser) patternOf(f function, operands []expression) func(arguments []value) *regexp.Regexp {
	if f.pattern == 0 {
		return func([]value) *regexp.Regexp { return nil }
	}
	operand := operands[f.pattern-1]
	if operand.literal == nil {
		return func(arguments []value) *regexp.Regexp {
			pattern, _ := compileRegex(arguments[f.pattern-1])
			return pattern
		}
	}
	pattern, err := compileRegex(*operand.literal)
	if err != nil {
		p.failAt(operand.offset, "%v", err)
	}
	return func([]value) *regexp.Regexp { return pattern }
}

func compileRegex(source value) (*regexp.Regexp, error) {
	if source.isNull() {
		return nil, nil
	}
	if len(source.text) > maxPattern {
		return nil, fmt.Errorf("the regular expression has %d bytes; the limit is %d", len(source.text), maxPattern)
	}
	return regexp.Compile(source.String())
}

func matchRegex(pattern *regexp.Regexp, arguments []value) value {
	return boolean(pattern != nil && !arguments[1].isNull() && pattern.MatchString(arguments[1].String()))
}

// javaReference finds the escapes and group references of a Java replacement string.
var javaReference = regexp.MustCompile(`(?s)\\.|\$[0-9]`)

func replace(pattern *regexp.Regexp, arguments []value) value {
	source, replacement := arguments[0], arguments[2]
	if pattern == nil || source.kind != kindString || replacement.kind != kindString {
		return null
	}
	// Each position can add the replacement once, and each reference in it the whole text in all.
	if (len(source.text)+1)*(len(replacement.text)+1) > maxLength {
		return null
	}
	template := javaReference.ReplaceAllStringFunc(replacement.text, func(reference string) string {
		if reference[0] == '$' {
			return "${" + reference[1:] + "}"
		}
		return strings.ReplaceAll(reference[1:], "$", "$$")
	})
	return text(pattern.ReplaceAllString(source.text, template))
}

// split follows Java's String.split: with no limit, or 0, trailing empty strings are dropped.
func split(pattern *regexp.Regexp, arguments []value) value {
	if pattern == nil || arguments[0].kind != kindString {
		return null
	}
	limit := 0
	if len(arguments) == 3 {
		if arguments[2].kind != kindInt {
			return null
		}
		limit = int(arguments[2].bits)
	}
	source, most := arguments[0].text, -1
	if limit > 0 {
		most = limit
	}
	var list []value
	for _, part := range pattern.Split(source, most) {
		list = append(list, text(part))
	}
	for limit == 0 && source != "" && len(list) > 0 && list[len(list)-1].text == "" {
		list = list[:len(list)-1]
	}
	return makeList(nil, list)
}

func makeList(_ *regexp.Regexp, arguments []value) value {
	return value{kind: kindList, list: &arguments}
}

// inList needs the type to be equal too, as Java's equals does.
func inList(_ *regexp.Regexp, arguments []value) value {
	if arguments[0].kind != kindList {
		return null
	}
	return boolean(!arguments[1].isNull() && slices.Contains(*arguments[0].list, arguments[1]))
}
