package gateway

import (
	"maps"
	"slices"
	"strings"
)

const (
	maxFilterDepth = 200
	maxLambdaDepth = 4 // each level multiplies the work
)

// bindings holds the row of each lambda variable, and under "" the row that is
// being filtered.
type bindings map[string]Row

// expression is a type-checked part of a filter.
type expression struct {
	typ      Type
	eval     func(bindings) any
	property *Property // set if the expression is just a property
	literal  any       // set if it is just a literal
}

func (e expression) holds(b bindings) bool { return e.eval(b) == true }

func condition(test func(bindings) bool) expression {
	return expression{typ: Boolean, eval: func(b bindings) any { return test(b) }}
}

var comparisons = map[string]func(order int) bool{
	"eq": func(c int) bool { return c == 0 },
	"ne": func(c int) bool { return c != 0 },
	"gt": func(c int) bool { return c > 0 },
	"ge": func(c int) bool { return c >= 0 },
	"lt": func(c int) bool { return c < 0 },
	"le": func(c int) bool { return c <= 0 },
}

type filterParser struct {
	version   Version
	tokens    []string
	variables map[string]*Set
	depth     int
}

// compileFilter checks a $filter against set and returns its test.
func (v Version) compileFilter(set *Set, text string) (func(Row) bool, error) {
	p := filterParser{version: v, tokens: tokenize(text), variables: map[string]*Set{"": set}}
	e, err := p.boolean(p.or)
	if err != nil {
		return nil, err
	}
	if len(p.tokens) > 0 {
		return nil, invalidToken(p.next())
	}
	return func(row Row) bool { return e.holds(bindings{"": row}) }, nil
}

// tokenize splits at spaces and punctuation. A plus sign is no space, and a
// colon belongs to a token that starts with a digit, such as a timestamp.
func tokenize(text string) []string {
	var tokens []string
	for {
		if text = strings.TrimLeft(text, " "); text == "" {
			return tokens
		}
		ends := " (),:"
		if text[0] >= '0' && text[0] <= '9' {
			ends = " (),"
		}
		n, quoted := 0, false
		for ; n < len(text) && (quoted || strings.IndexByte(ends, text[n]) < 0); n++ {
			quoted = quoted != (text[n] == '\'')
		}
		n = max(n, 1)
		tokens, text = append(tokens, text[:n]), text[n:]
	}
}

func invalidToken(token string) error {
	if token == "" {
		return syntaxError("Unexpected end of the filter expression")
	}
	return syntaxError("Invalid token detected: %s", token)
}

func (p *filterParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *filterParser) next() string {
	token := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *filterParser) accept(token string) bool {
	if p.peek() != token {
		return false
	}
	p.next()
	return true
}

func (p *filterParser) expect(token string) error {
	if !p.accept(token) {
		return invalidToken(p.peek())
	}
	return nil
}

func (p *filterParser) boolean(parse func() (expression, error)) (expression, error) {
	e, err := parse()
	if err == nil && e.typ != Boolean {
		err = syntaxError("Expected a Boolean expression, found type '%s'", p.version.edmType(e.typ))
	}
	return e, err
}

func (p *filterParser) or() (expression, error)  { return p.chain("or", true, p.and) }
func (p *filterParser) and() (expression, error) { return p.chain("and", false, p.comparison) }

// chain reads operands joined by word. One operand with the decisive value
// gives the whole chain that value.
func (p *filterParser) chain(word string, decisive bool, operand func() (expression, error)) (expression, error) {
	var operands []expression
	for len(operands) == 0 || p.accept(word) {
		e, err := p.boolean(operand)
		if err != nil {
			return e, err
		}
		operands = append(operands, e)
	}
	return condition(func(b bindings) bool {
		return decisive == slices.ContainsFunc(operands, func(e expression) bool { return e.holds(b) == decisive })
	}), nil
}

func (p *filterParser) comparison() (expression, error) {
	left, err := p.operand()
	if err != nil || comparisons[p.peek()] == nil {
		return left, err
	}
	operator := p.next()
	right, err := p.operand()
	if err != nil {
		return right, err
	}
	if !left.typ.accepts(right.typ) && !right.typ.accepts(left.typ) {
		return right, syntaxError("Invalid parametertype used at function '%s': '%s' and '%s'",
			operator, p.version.edmType(left.typ), p.version.edmType(right.typ))
	}
	if left.property != nil && left.typ == String {
		if err := left.property.checkFacets(right.literal); err != nil {
			return right, err
		}
	}
	test, orders := comparisons[operator], operator != "eq" && operator != "ne"
	return condition(func(b bindings) bool {
		l, r := left.eval(b), right.eval(b)
		if orders && (l == nil || r == nil) {
			return false
		}
		return test(compare(l, r))
	}), nil
}

func (p *filterParser) operand() (expression, error) {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxFilterDepth {
		return expression{}, syntaxError("The filter expression is nested too deeply")
	}

	token := p.next()
	if typ, value, ok := p.version.parseLiteral(token); ok {
		return expression{typ: typ, literal: value, eval: func(bindings) any { return value }}, nil
	}
	switch {
	case token == "not": // binds more tightly than a comparison
		e, err := p.boolean(p.operand)
		return condition(func(b bindings) bool { return !e.holds(b) }), err
	case token == "(":
		e, err := p.or()
		if err != nil {
			return e, err
		}
		return e, p.expect(")")
	case !namePath.MatchString(token):
		return expression{}, invalidToken(token)
	case !p.accept("("):
		return p.member(token)
	case p.version == V4 && (strings.HasSuffix(token, "/any") || strings.HasSuffix(token, "/all")):
		return p.lambda(token)
	default:
		return p.call(token)
	}
}

// locate finds the row that holds the last name of path, which may start at a
// lambda variable.
func (p *filterParser) locate(path string) (set *Set, row func(bindings) Row, name string, err error) {
	variable, rest, found := strings.Cut(path, "/")
	if !found || p.variables[variable] == nil {
		variable, rest = "", path
	}
	set, reach, name, err := p.variables[variable].walk(rest)
	return set, func(b bindings) Row { return reach(b[variable]) }, name, err
}

func (p *filterParser) member(path string) (expression, error) {
	set, row, name, err := p.locate(path)
	if err != nil {
		return expression{}, err
	}
	prop := property(set.Properties, name)
	if prop == nil {
		return expression{}, unknownProperty(set, name)
	}
	if prop.is(NoFilter) {
		return expression{}, syntaxError("Property '%s' is not filterable", name)
	}
	return expression{typ: prop.Type, property: prop, eval: func(b bindings) any { return row(b)[name] }}, nil
}

func (p *filterParser) lambda(token string) (expression, error) {
	isAny := strings.HasSuffix(token, "/any")
	set, row, name, err := p.locate(token[:len(token)-len("/any")])
	if err != nil {
		return expression{}, err
	}
	nav := set.navigation(name)
	if nav == nil || !nav.many {
		return expression{}, syntaxError("'%s' is not a collection of type '%s'", name, set.typeName())
	}
	if isAny && p.accept(")") {
		return condition(func(b bindings) bool { return len(set.follow(nav, row(b))) > 0 }), nil
	}

	variable := p.next()
	if !namePath.MatchString(variable) || p.variables[variable] != nil || !p.accept(":") {
		return expression{}, invalidToken(variable)
	}
	if len(p.variables) > maxLambdaDepth {
		return expression{}, syntaxError("Lambda operators are nested too deeply")
	}
	p.variables[variable] = nav.target
	defer delete(p.variables, variable)
	body, err := p.or()
	if err != nil {
		return body, err
	}
	return condition(func(b bindings) bool {
		inner := maps.Clone(b)
		return isAny == slices.ContainsFunc(set.follow(nav, row(b)), func(child Row) bool {
			inner[variable] = child
			return body.holds(inner) == isAny
		})
	}), p.expect(")")
}
