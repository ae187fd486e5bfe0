package expr

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// comparison checks eq, ne, gt, ge, lt, le and has.
func (c *checker) comparison(n binary) (node, error) {
	if isConstant(n.left) && !isConstant(n.right) && n.op != opHas { // SAP Gateway wants the property first
		n = binary{n.op.mirror(), n.right, n.left}
	}
	if p, ok := n.left.(path); ok && isNull(n.right) && n.op.level() == levelEquality {
		if t, err := c.check(p); err == nil && t.Kind >= edm.Complex && !t.Collection {
			return binary{n.op, t.node, Value{}}, nil
		}
	}
	left, err := c.scalar(n.left)
	if err != nil {
		return nil, err
	}
	if n.op == opHas && (left.Kind != edm.Enum || c.Version == edm.V2) {
		return nil, invalid("has needs an enumeration on its left, and OData V4; for text use contains(Property,'text')")
	}
	if isConstant(n.right) {
		return c.compareConstant(n.op, left, n.right)
	}

	right, err := c.scalar(n.right)
	if err != nil {
		if p, ok := n.right.(path); ok && len(p) == 1 && left.Kind == edm.String {
			err = annotate(err, "", " If you meant text, put it in single quotes.")
		}
		return nil, err
	}
	if !Comparable(left.Kind, right.Kind) || left.Enum != right.Enum {
		return nil, invalid("%s is %s and cannot be compared with %s, which is %s", describe(n.left), left.Type, describe(n.right), right.Type)
	}
	return binary{n.op, left.node, right.node}, nil
}

// membership spells `in` out, since only OData 4.01 has it.
func (c *checker) membership(n membership) (node, error) {
	item, err := c.scalar(n.item)
	if err != nil {
		return nil, err
	}
	if _, isProperty := item.node.(path); item.Kind == edm.Boolean && !isProperty { // nested, it would double at each level
		return nil, unsupported("a condition before `in`", "")
	}
	terms := make([]node, len(n.list))
	for i, constant := range n.list {
		if terms[i], err = c.compareConstant(opEq, item, constant); err != nil {
			return nil, err
		}
	}
	return combine(opOr, terms), nil
}

// compareConstant gives a literal or placeholder the type of what it is compared with.
func (c *checker) compareConstant(op operator, left typed, constant node) (node, error) {
	l, ok := constant.(literal)
	if !ok {
		return c.compareClaim(op, left, constant.(placeholder)), nil
	}

	t := left.Type
	_, isProperty := left.node.(path)
	switch {
	case t.Kind == edm.Unknown:
		t = l.naturalType(c.Version)
	case t.Kind.IsInteger() && !isProperty && l.form == formNumber:
		t.Kind = numberKind(l.text)
	case t.Kind == edm.Date && op.level() == levelRelation:
		op, l = wholeDay(op, l)
	}
	v, err := l.as(t, c.Version)
	if err != nil {
		return nil, annotate(err, describe(left.node)+": ", "")
	}
	if left.Kind == edm.Boolean && !isProperty && v.present && op.level() == levelEquality {
		if (v == Bool(true)) == (op == opEq) { // V2's `substringof(…) eq true`
			return left.node, nil
		}
		return negate(left.node), nil
	}
	return binary{op, left.node, v}, nil
}

// wholeDay turns a bound within a day into the equivalent bound on dates.
func wholeDay(op operator, l literal) (operator, literal) {
	m, err := parseMoment(l.text)
	if err != nil || m.midnight() {
		return op, l
	}
	l.text = m.at.Format(dateLayout)
	if op == opLt || op == opLe {
		return opLe, l
	}
	return opGt, l
}

// as converts a literal to a declared type.
func (l literal) as(t edm.Type, version edm.Version) (Value, error) {
	switch {
	case l.form == formNull:
		return Value{}, nil
	case l.form == formHex && version == edm.V4:
		return Value{}, invalid("X'…' is not a literal of OData V4; write binary'…' in base64url")
	case l.form == formBoolean && t.Kind != edm.Boolean, (l.form == formBinary || l.form == formHex) && t.Kind != edm.Binary:
		return Value{}, mismatch(l.raw, t)
	case l.form == formHex, l.form == formBinary && version == edm.V2:
		bytes, err := hex.DecodeString(l.text)
		if err != nil {
			return Value{}, invalid("%s is not hexadecimal, as a binary literal is in OData V2", suggest.Clip(l.raw))
		}
		return Value{present: true, kind: edm.Binary, text: string(bytes)}, nil
	case l.form == formNumber && t.Kind == edm.String: // 100M is a material, not a decimal
		return ParseValue(l.raw, t)
	}
	return ParseValue(l.text, t)
}

// naturalType is the type of a literal that is not compared with anything declared.
func (l literal) naturalType(version edm.Version) edm.Type {
	kind := [...]edm.Kind{
		formNull: edm.Unknown, formBoolean: edm.Boolean, formString: edm.String, formGUID: edm.Guid,
		formDate: edm.Date, formDateTime: edm.DateTimeOffset, formTime: edm.TimeOfDay, formDuration: edm.Duration,
		formBinary: edm.Binary, formHex: edm.Binary, formEnum: edm.String,
	}[l.form]
	switch {
	case l.form == formNumber:
		kind = numberKind(l.text)
		if i := strings.IndexByte("lmdf", l.raw[len(l.raw)-1]|0x20); i >= 0 && l.raw != l.text {
			kind = [...]edm.Kind{edm.Int64, edm.Decimal, edm.Double, edm.Single}[i]
		}
	case version == edm.V2 && l.form == formTime:
		kind = edm.Time
	case version == edm.V2 && family(kind) == edm.DateTimeOffset:
		if m, _ := parseMoment(l.text); !m.hasZone {
			kind = edm.DateTime
		}
	}
	return edm.Type{Kind: kind}
}

// combine joins conditions and folds true and false away, which not every service takes.
func combine(op operator, terms []node) node {
	neutral := Bool(op == opAnd)
	terms = slices.DeleteFunc(terms, func(term node) bool { return is(term, neutral) })
	if decisive := Bool(op == opOr); slices.ContainsFunc(terms, func(term node) bool { return is(term, decisive) }) {
		return decisive
	}
	if len(terms) == 0 {
		return neutral
	}
	return join(op, terms...)
}

func negate(condition node) node {
	if v, ok := condition.(Value); ok {
		return Bool(v != Bool(true))
	}
	return unary{opNot, condition}
}

func is(n node, want Value) bool {
	v, ok := n.(Value)
	return ok && v == want
}

func isNull(n node) bool {
	l, ok := n.(literal)
	return ok && l.form == formNull || is(n, Value{})
}

func isConstant(n node) bool {
	_, ok := n.(literal)
	return ok || isPlaceholder(n)
}

// describe quotes a part of an expression in a message.
func describe(n node) string {
	text, _ := write(n, edm.V4) // one that is too long to write goes unnamed
	return suggest.Clip(text)
}

// annotate adds words around an Error's message.
func annotate(err error, before, after string) error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	return &Error{e.Reason, before + e.Message + after}
}
