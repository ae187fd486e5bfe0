package expr

import (
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// expression reads a whole expression.
func (p *parser) expression() (node, error) { return p.operation(levelOr) }

// nested reads an expression one level deeper.
func (p *parser) nested() (node, error) {
	defer p.restoreDepth(p.depth)
	if err := p.descend(); err != nil {
		return nil, err
	}
	return p.expression()
}

func (p *parser) restoreDepth(depth int) { p.depth = depth }

// operation reads operands joined by operators of at least the given level.
func (p *parser) operation(least level) (node, error) {
	defer p.restoreDepth(p.depth)
	left, err := p.prefixed()
	for chained := false; err == nil; chained = true {
		start := p.pos
		op := operator(strings.ToLower(p.word()))
		level := op.level()
		if level < least || level == levelUnary {
			p.pos = start
			break
		}
		if level <= levelAnd {
			left, err = p.terms(op, left)
			continue
		}
		if chained { // `a add b add c` grows the tree without any parentheses
			if err := p.descend(); err != nil {
				return nil, err
			}
		}
		if op == opIn {
			left, err = p.membership(left)
			continue
		}
		var right node
		right, err = p.operation(level + 1)
		left = binary{op, left, right}
	}
	return left, err
}

// terms reads the rest of a run of `and` or of `or`.
func (p *parser) terms(op operator, first node) (node, error) {
	terms := []node{first}
	for more := true; more; more = p.keyword(string(op)) {
		term, err := p.operation(op.level() + 1)
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	return join(op, terms...), nil
}

func (p *parser) prefixed() (node, error) {
	var op operator
	switch {
	case p.keyword("not"):
		op = opNot
	case p.peek() == '-' && !p.atBareLiteral():
		op = opNegate
		p.pos++
	default:
		return p.primary()
	}
	defer p.restoreDepth(p.depth)
	if err := p.descend(); err != nil {
		return nil, err
	}
	operand, err := p.operation(levelPostfix)
	return unary{op, operand}, err
}

func (p *parser) primary() (node, error) {
	if constant, err := p.constant(); constant != nil || err != nil {
		return constant, err
	}
	switch p.peek() {
	case '(':
		p.pos++
		inner, err := p.nested()
		if err != nil {
			return nil, err
		}
		return inner, p.expect(')')
	case '[':
		return nil, unsupported("a JSON array outside `in`", "")
	case '{':
		if strings.HasPrefix(p.src[p.pos:], "{claim.") {
			return nil, invalid("{claim.…} is only for the row filters of the configuration")
		}
		return nil, unsupported("a JSON object", "compare its properties one by one")
	}
	return p.member()
}

// membership reads the list after `in`: (1,2), [1,2] or one placeholder.
func (p *parser) membership(item node) (node, error) {
	var closing byte
	switch {
	case p.accept('('):
		closing = ')'
	case p.accept('['):
		closing = ']'
	default:
		if constant, _ := p.constant(); constant != nil {
			if _, ok := constant.(placeholder); ok {
				return membership{item, []node{constant}}, nil
			}
		}
		return nil, unsupported("`in` without a list of literals", "write Property in ('A','B')")
	}
	if p.accept(closing) {
		return membership{item: item}, nil
	}
	list, err := separated(p, ',', func(p *parser) (node, error) {
		if p.peek() == '"' {
			return p.jsonString()
		}
		constant, err := p.constant()
		if constant == nil && err == nil {
			err = unsupported("`in` with anything but literals in its list", "write Property in ('A','B')")
		}
		return constant, err
	})
	if err != nil {
		return nil, err
	}
	return membership{item, list}, p.expect(closing)
}

// member reads a function call, a property path or a lambda.
func (p *parser) member() (node, error) {
	var segments path
	for {
		start := p.pos
		word := p.word()
		lower := strings.ToLower(word)
		if ahead := *p; ahead.peek() == '(' && (p.at('(') || isFunction(lower, segments)) {
			p.pos = ahead.pos + 1
			return p.invocation(segments, word, lower)
		}
		switch {
		case word == "$it" && segments == nil && p.at('/'), IsName(word):
			segments = append(segments, word)
		case word == "$count" && segments != nil:
			return append(segments, word), nil
		default:
			p.pos = start
			return nil, p.notASegment("a property, a function or a value")
		}
		if len(segments) > MaxDepth {
			return nil, errTooDeep
		}
		if !p.at('/') {
			return segments, nil
		}
		p.pos++
	}
}

// isFunction tells `contains (…)` and `any (…)` from a property before a parenthesis.
func isFunction(lower string, before path) bool {
	if before != nil {
		return lower == "any" || lower == "all"
	}
	return functions[lower] != nil
}

// notASegment names what stands where a path segment should.
func (p *parser) notASegment(what string) error {
	ahead := *p
	switch word := ahead.word(); {
	case p.peek() == '@':
		return unsupported("an annotation or parameter alias (@)", "")
	case word == "$it", word == "$this", word == "$root", word == "$ref", word == "$value", word == "$count":
		return unsupported(word+" in this place", "")
	case strings.Contains(word, "."):
		return unsupported("a type cast or qualified name ("+suggest.Clip(word)+")", "separate the parts of a path with /")
	}
	return p.expected(what)
}

// invocation reads what follows `name(`.
func (p *parser) invocation(before path, name, lower string) (node, error) {
	quantifier := lower == "any" || lower == "all"
	switch {
	case name == "":
		p.pos--
		return nil, p.expected("a property")
	case quantifier && before == nil:
		return nil, invalid("%s needs a collection before it, as in Items/%[1]s(i:i/Quantity gt 1)", lower)
	case quantifier:
		return p.lambda(before, lower)
	case before != nil:
		return nil, unsupported("a function, key or option in a path ("+suggest.Clip(name)+")", "")
	case functions[lower] == nil:
		return nil, unsupported("the function "+suggest.Clip(name), "the functions are "+functionNames())
	}
	result := call{name: functions[lower].name}
	if p.accept(')') {
		return result, nil
	}
	var err error
	if result.args, err = separated(p, ',', (*parser).nested); err != nil {
		return nil, err
	}
	return result, p.expect(')')
}

func (p *parser) lambda(collection path, quantifier string) (node, error) {
	result := lambda{collection: collection, quantifier: quantifier}
	if quantifier == "any" && p.accept(')') {
		return result, nil
	}
	var err error
	if result.variable, err = p.name("a variable, as in " + quantifier + "(i:i/Quantity gt 1),"); err != nil {
		return nil, err
	}
	if err := p.expect(':'); err != nil {
		return nil, err
	}
	if result.body, err = p.nested(); err != nil {
		return nil, err
	}
	return result, p.expect(')')
}
