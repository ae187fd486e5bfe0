package expr

import (
	"slices"
)

// A RowFilter is a role's filter, parsed but not yet bound to a caller.
type RowFilter struct {
	tree node
	// Placeholders are the names that it needs values for.
	Placeholders []string
}

// ParseRows parses a filter that may hold {claim.NAME} and {user.name}.
func ParseRows(text string) (RowFilter, error) {
	tree, err := parseAll(parser{src: text, placeholders: true}, (*parser).expression)
	rows := RowFilter{tree: tree}
	walk(tree, false, func(n node, _ bool) {
		if p, ok := n.(placeholder); ok {
			rows.Placeholders = append(rows.Placeholders, string(p))
		}
	})
	return rows, err
}

// Rows checks a row filter and binds its placeholders as literals of the types
// they are compared with. values returns those of "claim.NAME" or "user.name";
// with a nil function the filter is only checked, and has null in their place.
//
// A list means any of its values, and after `ne` none of them. If a placeholder
// has no value, the whole filter admits no row, even under `not` or `or`.
func (c Context) Rows(rows RowFilter, values func(placeholder string) []string) (Filter, error) {
	if c.Scope == nil {
		return None(), unsupported("a row filter on a service without $metadata", "")
	}
	check := checker{Context: c, values: values}
	f, err := check.filter(rows.tree)
	if err != nil || check.unusable {
		return None(), err
	}
	return f, nil
}

// claims binds the placeholders of a row filter.
type claims struct {
	values   func(placeholder string) []string
	unusable bool // a placeholder had no value that could be used
}

func (c *claims) lookup(p placeholder) []string {
	if c.values == nil {
		return nil
	}
	values := c.values(string(p))
	c.unusable = c.unusable || len(values) == 0
	return values
}

// compareClaim compares left with each value of a placeholder.
func (c *checker) compareClaim(op operator, left typed, p placeholder) node {
	if c.values == nil {
		return binary{op, left.node, Value{}}
	}
	var terms []node
	for _, text := range c.lookup(p) {
		// No row has a value that its type cannot hold, and a service that cut
		// the value to fit would grant somebody else's rows.
		switch v, err := ParseValue(text, left.Type); {
		case err == nil && v.Fits(left.Type) == nil:
			terms = append(terms, binary{op, left.node, v})
		case op != opEq:
			c.unusable = true
		}
	}
	c.unusable = c.unusable || len(terms) == 0
	if op == opNe {
		return combine(opAnd, terms)
	}
	return combine(opOr, terms)
}

// eachValue checks a Boolean function once for each value of its i-th argument.
func (c *checker) eachValue(n call, i int) (node, error) {
	values := c.lookup(n.args[i].(placeholder))
	if slices.ContainsFunc(n.args[i+1:], isPlaceholder) || n.name == "matchesPattern" {
		return nil, invalid("%s cannot take this placeholder; use startswith, endswith or contains with a property", n.name)
	}
	if len(values) == 0 {
		values = []string{""} // the other arguments must still be checked
	}
	terms := make([]node, len(values))
	for j, text := range values {
		bound := call{n.name, slices.Clone(n.args)}
		bound.args[i] = literal{formString, text, quote(text)}
		t, err := c.call(bound)
		if err != nil {
			return nil, err
		}
		terms[j] = t.node
	}
	return combine(opOr, terms), nil
}

func isPlaceholder(n node) bool {
	_, ok := n.(placeholder)
	return ok
}
