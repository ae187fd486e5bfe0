package expr

import (
	"slices"
	"strconv"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// A checker resolves a tree's names and types, and rewrites it into what the
// service's version understands.
type checker struct {
	Context
	sorting   bool // the expression is an orderby
	nested    bool // it stands inside an expansion, where $it is another entity
	variables []variable
	claims    // of a row filter
}

// A variable is that of an enclosing lambda.
type variable struct {
	name, sentAs string
	element      Member
}

// typed is a checked node with its type.
type typed struct {
	node node
	edm.Type
}

var boolean = edm.Type{Kind: edm.Boolean}

// condition checks a node that must be true or false.
func (c *checker) condition(n node) (node, error) {
	t, err := c.scalar(n)
	if err != nil {
		return nil, err
	}
	if !Comparable(t.Kind, edm.Boolean) || isNull(t.node) {
		return nil, invalid("%s is not a condition; compare it with eq, ne, gt, ge, lt or le, and put what follows `not` in parentheses", describe(n))
	}
	if p, ok := t.node.(path); ok { // SAP Gateway takes no bare Boolean property
		return binary{opEq, p, Bool(true)}, nil
	}
	return t.node, nil
}

// scalar checks a node that must have one primitive value.
func (c *checker) scalar(n node) (typed, error) {
	t, err := c.check(n)
	switch {
	case err != nil:
		return typed{}, err
	case t.Collection:
		return typed{}, c.needsLambda(n.(path))
	case t.Kind >= edm.Complex:
		return typed{}, invalid("%s is not a single value; name one of its properties, as in %[1]s/Name", describe(n))
	case t.Kind == edm.Stream, t.Kind == edm.Geo:
		return typed{}, unsupported("a property of "+t.String()+" in an expression", "")
	}
	return t, nil
}

func (c *checker) check(n node) (typed, error) {
	switch n := n.(type) {
	case literal:
		t := n.naturalType(c.Version)
		v, err := n.as(t, c.Version)
		return typed{v, t}, err
	case path:
		sent, member, err := c.resolve(n)
		return typed{sent, member.Type}, err
	case logical:
		terms := make([]node, len(n.terms))
		for i, term := range n.terms {
			var err error
			if terms[i], err = c.condition(term); err != nil {
				return typed{}, err
			}
		}
		return typed{combine(n.op, terms), boolean}, nil
	case binary:
		if n.op.level() >= levelSum && n.op != opHas {
			return c.arithmetic(n)
		}
		result, err := c.comparison(n)
		return typed{result, boolean}, err
	case membership:
		result, err := c.membership(n)
		return typed{result, boolean}, err
	case unary:
		return c.unary(n)
	case call:
		return c.call(n)
	case lambda:
		result, err := c.lambda(n)
		return typed{result, boolean}, err
	}
	return typed{}, invalid("a placeholder must be compared with a property, or be an argument of startswith, endswith or contains")
}

func (c *checker) unary(n unary) (typed, error) {
	if n.op == opNot {
		operand, err := c.condition(n.operand)
		return typed{negate(operand), boolean}, err
	}
	t, err := c.scalar(n.operand)
	if err == nil && !Comparable(t.Kind, edm.Decimal) && t.Kind != edm.Duration {
		err = invalid("%s is %s, which has no negative", describe(n.operand), t.Type)
	}
	return typed{unary{opNegate, t.node}, t.Type}, err
}

func (c *checker) arithmetic(n binary) (typed, error) {
	if n.op == opDivBy && c.Version == edm.V2 {
		return typed{}, c.unavailable("divby")
	}
	left, err := c.scalar(n.left)
	if err != nil {
		return typed{}, err
	}
	right, err := c.scalar(n.right)
	if err != nil {
		return typed{}, err
	}
	result := typed{node: binary{n.op, left.node, right.node}}
	temporal := family(left.Kind) == edm.DateTimeOffset
	switch sum := n.op.level() == levelSum; {
	case left.Kind == edm.Unknown || right.Kind == edm.Unknown:
	case left.Kind.IsNumber() && right.Kind.IsNumber():
		result.Kind = max(left.Kind, right.Kind, edm.Int32) // the kinds are in order of promotion
		if n.op == opDivBy {
			result.Kind = max(result.Kind, edm.Decimal)
		}
	case sum && right.Kind == edm.Duration && (temporal || left.Kind == edm.Duration):
		result.Type = left.Type
	case n.op == opSub && temporal && Comparable(left.Kind, right.Kind), !sum && left.Kind == edm.Duration && right.Kind.IsNumber():
		result.Kind = edm.Duration
	default:
		return typed{}, invalid("%s cannot be used on %s and %s", n.op, left.Type, right.Type)
	}
	return result, nil
}

func (c *checker) lambda(n lambda) (node, error) {
	if c.Version == edm.V2 {
		return nil, unsupported(n.quantifier+"() on this OData V2 service", "filter the entity set that "+n.collection.String()+" leads to")
	}
	collection, element, err := c.resolve(n.collection)
	if err != nil {
		return nil, err
	}
	if !element.Type.Collection {
		return nil, invalid("%s is not a collection, so it takes no %s()", n.collection, n.quantifier)
	}
	result := lambda{collection: collection, quantifier: n.quantifier}
	if n.body == nil {
		return result, nil
	}

	// A longer name could be that of a hidden property, which a service might
	// prefer to the variable.
	result.variable = n.variable
	if len(n.variable) > 1 {
		result.variable = "v" + strconv.Itoa(len(c.variables))
	}
	element.Type.Collection = false
	c.variables = append(c.variables, variable{n.variable, result.variable, element})
	result.body, err = c.condition(n.body)
	c.variables = c.variables[:len(c.variables)-1]
	return result, err
}

// resolve follows a path. It returns the path to send and its last member.
func (c *checker) resolve(p path) (path, Member, error) {
	sent, member, start, err := c.origin(p)
	if err != nil {
		return nil, Member{}, err
	}
	for i := start; i < len(p); i++ {
		owner, here := p[:i], p[:i+1]
		switch count := p[i] == "$count"; {
		case count && c.Version == edm.V2:
			return nil, Member{}, c.unavailable("$count in a path")
		case count && member.Type.Collection:
			return sent, Member{Type: edm.Type{Kind: edm.Int64}}, nil
		case member.Type.Collection:
			return nil, Member{}, c.needsLambda(owner)
		case count:
			return nil, Member{}, invalid("%s is not a collection, so it has no $count", owner)
		}
		scope := member.Scope
		if member, err = lookup(scope, owner, p[i]); err != nil {
			return nil, Member{}, err
		}
		if !member.Rows.IsAll() {
			return nil, Member{}, restricted(here, "a filter or an order")
		}
		if !c.permits(member) {
			return nil, Member{}, c.notPermitted(scope, here)
		}
	}
	return sent, member, nil
}

// origin says where a path starts: at a lambda's variable or at the entity.
// start is the index of the first segment that is still to be looked up.
func (c *checker) origin(p path) (sent path, member Member, start int, err error) {
	for _, v := range slices.Backward(c.variables) {
		if v.name == p[0] {
			return append(path{v.sentAs}, p[1:]...), v.element, 1, nil
		}
	}
	if p[0] == "$it" {
		start = 1
	}
	inLambda := len(c.variables) > 0
	if c.nested && (inLambda || start > 0) {
		return nil, Member{}, 0, unsupported("a path to an outer entity inside expand ("+p.String()+")", "")
	}
	if sent = p[start:]; inLambda { // services differ on what a bare name means in a lambda
		sent = append(path{"$it"}, sent...)
	}
	return sent, Member{Scope: c.Scope}, start, nil
}

func (c *checker) permits(m Member) bool {
	if c.sorting {
		return !m.NotSortable
	}
	return !m.NotFilterable
}

func (c *checker) notPermitted(scope Scope, p path) error {
	verb := "filter"
	if c.sorting {
		verb = "sort"
	}
	names := slices.DeleteFunc(slices.Clone(scope.Names()), func(name string) bool {
		member, _ := scope.Member(name)
		return !c.permits(member) || member.navigates()
	})
	if len(names) == 0 {
		return invalid("the service cannot %s by %s or by any property beside it", verb, p)
	}
	return invalid("the service cannot %s by %s. %s", verb, p, suggest.Choices(p[len(p)-1], names))
}

func (c *checker) needsLambda(collection path) error {
	if c.Version == edm.V2 {
		return unsupported("a path through the collection "+collection.String()+" on this OData V2 service", "filter the entity set that it leads to")
	}
	return invalid("%s is a collection; use %[1]s/any(x:x/Property eq 'value') or %[1]s/$count", collection)
}

func (c *checker) unavailable(construct string) error {
	return unsupported(construct+" on this OData V"+strconv.Itoa(int(c.Version))+" service", "")
}
