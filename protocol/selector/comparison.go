package selector

import "unicode/utf8"

func (p *parser) equality() expression {
	result := p.comparison()
	for p.at("=", "<>", "IS") {
		operator := p.advance().text
		if operator == "IS" {
			result = p.isNull(result)
		} else {
			result = p.invertIf(operator == "<>", p.equal(result, p.comparison()))
		}
	}
	return result
}

func (p *parser) isNull(operand expression) expression {
	wanted := !p.accept("NOT")
	p.expect("NULL")
	evaluate := operand.evaluate
	return p.deriveCondition(func(s subject) value { return boolean(evaluate(s).isNull() == wanted) }, operand)
}

func (p *parser) equal(left, right expression) expression {
	for _, operand := range []expression{left, right} {
		if operand.literal != nil && operand.literal.isNull() {
			p.failAt(operand.offset, "nothing equals NULL; write IS NULL or IS NOT NULL")
		}
	}
	if left.literal != nil && right.literal != nil && left.condition && !right.condition {
		p.failAt(right.offset, "a boolean can only equal a boolean")
	}
	first, second, convertStrings := left.evaluate, right.evaluate, p.convertStrings
	result := p.deriveCondition(func(s subject) value { return equals(first(s), second(s), convertStrings) }, left, right)
	result.required = requireEqual(left, right)
	return result
}

var relations = map[string]ordering{"<": less, "<=": less | equal, ">": greater, ">=": greater | equal}

func (p *parser) comparison() expression {
	result := p.sum()
	for {
		negated := p.accept("NOT")
		switch {
		case p.accept("LIKE"):
			result = p.invertIf(negated, p.like(result))
		case p.accept("IN"):
			result = p.invertIf(negated, p.in(result))
		case p.accept("BETWEEN"):
			result = p.between(result, negated)
		case negated:
			p.unexpected("LIKE, IN or BETWEEN")
		case p.at("<", "<=", ">", ">="):
			wanted := relations[p.advance().text]
			result = p.relation(result, p.sum(), wanted)
		default:
			return result
		}
	}
}

// ordered admits an operand of <, <=, >, >= or BETWEEN.
func (p *parser) ordered(e expression) evaluator {
	if e.condition || e.isStringLiteral() {
		p.failAt(e.offset, "only numbers have an order; compare strings and booleans with = or <>")
	}
	return e.evaluate
}

func (p *parser) relation(left, right expression, wanted ordering) expression {
	first, second, convertStrings := p.ordered(left), p.ordered(right), p.convertStrings
	return p.deriveCondition(func(s subject) value { return relate(first(s), second(s), wanted, convertStrings) }, left, right)
}

// between does not treat NOT BETWEEN as an inverse, since both are false of a value of the wrong type.
func (p *parser) between(operand expression, negated bool) expression {
	lower := p.sum()
	p.expect("AND")
	upper := p.sum()
	middle, low, high, convertStrings := p.ordered(operand), p.ordered(lower), p.ordered(upper), p.convertStrings
	toLow, toHigh := greater|equal, less|equal
	if negated {
		toLow, toHigh = less, greater
	}
	return p.deriveCondition(func(s subject) value {
		v := middle(s)
		return join(relate(v, low(s), toLow, convertStrings), relate(v, high(s), toHigh, convertStrings), negated)
	}, operand, lower, upper)
}

func (p *parser) in(operand expression) expression {
	if operand.name == "" {
		p.failAt(operand.offset, "IN needs the name of a property on its left")
	}
	p.expect("(")
	members := map[string]bool{p.expectString(): true}
	for p.accept(",") {
		members[p.expectString()] = true
	}
	p.expect(")")
	evaluate := operand.evaluate
	result := p.deriveCondition(func(s subject) value {
		if v := evaluate(s); v.kind == kindString {
			return boolean(members[v.text])
		}
		return null
	}, operand)
	result.required = &requirement{field: field{name: operand.name}}
	for member := range members {
		result.required.values = append(result.required.values, text(member))
	}
	return result
}

func (p *parser) like(operand expression) expression {
	offset := p.current.offset
	pattern, escape := p.expectString(), noEscape
	if p.accept("ESCAPE") {
		character := p.expectString()
		if utf8.RuneCountInString(character) != 1 {
			p.failAt(offset, "ESCAPE takes exactly one character")
		}
		escape, _ = utf8.DecodeRuneInString(character)
	}
	if len(pattern) > maxPattern {
		p.failAt(offset, "the pattern has %d bytes; the limit is %d", len(pattern), maxPattern)
		return operand
	}
	evaluate, matches := operand.evaluate, compileLike(pattern, escape).matches
	return p.deriveCondition(func(s subject) value {
		if v := evaluate(s); !v.isNull() {
			return boolean(v.kind == kindString && matches(v.text))
		}
		return null
	}, operand)
}
