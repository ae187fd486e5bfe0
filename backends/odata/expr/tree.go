// Package expr parses the parts of an OData request that a caller writes
// (filter, orderby, select, expand, keys and values), checks them against what
// that caller may see, and writes them out for the service's version.
//
// Either dialect is accepted, and the declared type decides the literal that is
// sent. The checked types (Filter, Order, Projection, Key, Value) are written
// from a tree, so no text of a caller reaches a service unparsed.
package expr

// A node is a part of an expression. The parser and the checker produce the
// same kinds of node, except that checking turns each literal and placeholder
// into a Value.
type node interface{ isNode() }

type (
	// A literal is a constant as it was written, before it has a type.
	literal struct {
		form form
		text string // without quotes, prefix or suffix
		raw  string // as written, for services whose types we do not know
	}

	// A placeholder stands for the values of "claim.NAME" or "user.name".
	placeholder string

	// A path names a property. It may start with a lambda variable or $it, and
	// end with $count.
	path []string

	// A logical joins any number of terms, so that a long list is not deep.
	logical struct {
		op    operator
		terms []node
	}

	binary struct {
		op          operator
		left, right node
	}

	unary struct {
		op      operator
		operand node
	}

	membership struct {
		item node
		list []node
	}

	call struct {
		name string
		args []node
	}

	lambda struct {
		collection path
		quantifier string // any or all
		variable   string
		body       node // nil in any()
	}
)

func (literal) isNode()     {}
func (placeholder) isNode() {}
func (path) isNode()        {}
func (logical) isNode()     {}
func (binary) isNode()      {}
func (unary) isNode()       {}
func (membership) isNode()  {}
func (call) isNode()        {}
func (lambda) isNode()      {}
func (Value) isNode()       {}

// A form is what a literal looks like, which need not be its type.
type form uint8

const (
	formNull form = iota
	formBoolean
	formNumber
	formString
	formGUID
	formDate
	formDateTime
	formTime
	formDuration
	formBinary // binary'…': hexadecimal in V2, base64url in V4
	formHex    // X'…'
	formEnum
)

type operator string

const (
	opOr     operator = "or"
	opAnd    operator = "and"
	opEq     operator = "eq"
	opNe     operator = "ne"
	opGt     operator = "gt"
	opGe     operator = "ge"
	opLt     operator = "lt"
	opLe     operator = "le"
	opAdd    operator = "add"
	opSub    operator = "sub"
	opMul    operator = "mul"
	opDiv    operator = "div"
	opDivBy  operator = "divby"
	opMod    operator = "mod"
	opNot    operator = "not"
	opNegate operator = "-"
	opHas    operator = "has"
	opIn     operator = "in"
)

// A level is an operator's precedence (OData URL Conventions, 5.1.1.17).
type level uint8

const (
	levelNone level = iota
	levelOr
	levelAnd
	levelEquality
	levelRelation
	levelSum
	levelProduct
	levelUnary
	levelPostfix
	levelPrimary
)

func (op operator) level() level {
	switch op {
	case opOr:
		return levelOr
	case opAnd:
		return levelAnd
	case opEq, opNe:
		return levelEquality
	case opGt, opGe, opLt, opLe:
		return levelRelation
	case opAdd, opSub:
		return levelSum
	case opMul, opDiv, opDivBy, opMod:
		return levelProduct
	case opNot, opNegate:
		return levelUnary
	case opHas, opIn:
		return levelPostfix
	}
	return levelNone
}

// mirror returns the operator that means the same with its operands swapped.
func (op operator) mirror() operator {
	switch op {
	case opGt:
		return opLt
	case opGe:
		return opLe
	case opLt:
		return opGt
	case opLe:
		return opGe
	}
	return op
}

// join combines terms under op, merging those that already use it.
func join(op operator, terms ...node) node {
	if len(terms) == 1 {
		return terms[0]
	}
	flat := make([]node, 0, len(terms))
	for _, term := range terms {
		if inner, ok := term.(logical); ok && inner.op == op {
			flat = append(flat, inner.terms...)
		} else {
			flat = append(flat, term)
		}
	}
	return logical{op, flat}
}
