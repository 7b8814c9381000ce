package selector

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// The grammar, from the loosest binding to the tightest:
//
//	or         = and {OR and}
//	and        = negation {AND negation}
//	negation   = NOT negation | equality
//	equality   = comparison {= comparison | <> comparison | IS [NOT] NULL}
//	comparison = sum {(< | <= | > | >=) sum | [NOT] (LIKE ... | BETWEEN sum AND sum | IN (...))}
//	sum        = product {(+ | -) product}
//	product    = unary {(* | / | %) unary}
//	unary      = (+ | - | NOT) unary | literal | name | name(or, ...) | (or)

// expression is a compiled part of a selector, with what the parser knows about it.
type expression struct {
	evaluate  evaluator
	offset    int
	depth     int
	condition bool   // it gives only TRUE, FALSE or NULL
	name      string // of the property that it is, if any
	literal   *value
	required  *requirement
}

type parser struct {
	lexer
	convertStrings bool
	nesting        int
}

func parse(source string, convertStrings bool) (*Selector, error) {
	p := &parser{lexer: lexer{source: source}, convertStrings: convertStrings}
	p.advance()
	root := p.or()
	if p.current.kind != tokenEnd {
		p.unexpected("an operator or the end")
	}
	return &Selector{root: p.asCondition(root), required: root.required}, p.err
}

// derive makes the expression that evaluate computes from its operands.
func (p *parser) derive(evaluate evaluator, operands ...expression) expression {
	result := expression{evaluate: evaluate, offset: operands[0].offset}
	for _, operand := range operands {
		result.depth = max(result.depth, operand.depth+1)
	}
	p.checkDepth(result.depth)
	return result
}

func (p *parser) deriveCondition(evaluate evaluator, operands ...expression) expression {
	result := p.derive(evaluate, operands...)
	result.condition = true
	return result
}

func (p *parser) checkDepth(depth int) {
	if depth > maxDepth {
		p.failAt(p.current.offset, "nested more than %d deep", maxDepth)
	}
}

// nested parses one level further in.
func (p *parser) nested(rule func() expression) expression {
	p.nesting++
	p.checkDepth(p.nesting)
	result := rule()
	p.nesting--
	return result
}

// asCondition admits a condition, or a property, which is false unless it holds a boolean.
func (p *parser) asCondition(e expression) evaluator {
	evaluate := e.evaluate
	if e.condition {
		return evaluate
	}
	if e.name == "" {
		p.failAt(e.offset, "expected a condition, such as colour = 'red', but found a value")
	}
	return func(s subject) value {
		if v := evaluate(s); !v.isNull() {
			return boolean(v.isTrue())
		}
		return null
	}
}

func (p *parser) or() expression  { return p.chain("OR", p.and) }
func (p *parser) and() expression { return p.chain("AND", p.negation) }

func (p *parser) chain(keyword string, rule func() expression) expression {
	first := rule()
	if !p.at(keyword) {
		return first
	}
	operands := []expression{first}
	for p.accept(keyword) {
		operands = append(operands, rule())
	}
	terms := make([]evaluator, len(operands))
	for i, operand := range operands {
		terms[i] = p.asCondition(operand)
	}
	result := p.deriveCondition(junction(terms, keyword == "OR"), operands...)
	if keyword == "AND" {
		for _, operand := range operands {
			result.required = cmp.Or(result.required, operand.required)
		}
	}
	return result
}

func (p *parser) negation() expression {
	if p.accept("NOT") {
		return p.invertIf(true, p.nested(p.negation))
	}
	return p.equality()
}

func (p *parser) invertIf(invert bool, e expression) expression {
	if !invert {
		return e
	}
	evaluate := p.asCondition(e)
	return p.deriveCondition(func(s subject) value { return not(evaluate(s)) }, e)
}

func (p *parser) sum() expression     { return p.arithmetic(p.product, "+", "-") }
func (p *parser) product() expression { return p.arithmetic(p.unary, "*", "/", "%") }

func (p *parser) arithmetic(rule func() expression, operators ...string) expression {
	result := rule()
	for p.at(operators...) {
		operator := p.advance().text[0]
		result = p.calculation(operator, result, rule())
	}
	return result
}

// calculation reads string properties as numbers where both operands allow it. ActiveMQ would
// instead join "9" + 1 into "91".
func (p *parser) calculation(operator byte, left, right expression) expression {
	convertStrings := p.convertStrings && !left.isStringLiteral() && !right.isStringLiteral()
	first, second := left.evaluate, right.evaluate
	return p.derive(func(s subject) value {
		a, b := first(s), second(s)
		if convertStrings {
			if x, y := a.asNumber(), b.asNumber(); x.isNumber() && y.isNumber() {
				a, b = x, y
			}
		}
		return calculate(operator, a, b)
	}, left, right)
}

func (e expression) isStringLiteral() bool { return e.literal != nil && e.literal.kind == kindString }

func (p *parser) unary() expression {
	switch {
	case p.accept("+"):
		return p.nested(p.unary)
	case p.accept("NOT"):
		return p.invertIf(true, p.nested(p.unary))
	case p.accept("-"):
		return p.minus()
	case p.accept("("):
		inner := p.nested(p.or)
		p.expect(")")
		return inner
	case p.current.kind == tokenName:
		name := p.advance()
		if p.accept("(") {
			return p.call(name)
		}
		return expression{evaluate: identifier(name.text), offset: name.offset, name: name.text}
	}
	return p.literal()
}

func (p *parser) minus() expression {
	// The smallest long is the one number whose digits alone are out of range.
	if p.current.kind == tokenNumber && strings.TrimRight(p.current.text, "lL") == "9223372036854775808" {
		return constant(integer(kindLong, math.MinInt64), p.advance().offset)
	}
	operand := p.nested(p.unary)
	evaluate := operand.evaluate
	if p.convertStrings {
		return p.derive(func(s subject) value { return negate(evaluate(s).asNumber()) }, operand)
	}
	return p.derive(func(s subject) value { return negate(evaluate(s)) }, operand)
}

func (p *parser) literal() expression {
	v := null
	switch {
	case p.current.kind == tokenString:
		v = text(p.current.text)
	case p.current.kind == tokenNumber:
		v = p.number(p.current)
	case p.at("TRUE", "FALSE"):
		v = boolean(p.at("TRUE"))
	case p.at("XPATH", "XQUERY"):
		p.failAt(p.current.offset, "%s selectors are not supported; copy the value into a property and select on that", p.current.text)
	case !p.at("NULL"):
		p.unexpected("a value")
	}
	return constant(v, p.advance().offset)
}

func (p *parser) number(t token) value {
	digits := strings.ToLower(t.text)
	if !strings.HasPrefix(digits, "0x") && strings.ContainsAny(digits, ".e") {
		return parseFloating(digits, kindDouble)
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(digits, "l"), 0, 64)
	if err != nil {
		p.failAt(t.offset, "%s is not a 64-bit integer (a leading 0 means octal)", t)
	}
	return smallestInteger(n)
}

func constant(v value, offset int) expression {
	return expression{
		evaluate:  func(subject) value { return v },
		offset:    offset,
		condition: v.kind == kindBoolean || v.isNull(),
		literal:   &v,
	}
}
