package expr

import (
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
)

// write returns a tree as text, not yet percent-encoded.
func write(n node, version edm.Version) (string, error) {
	w := writer{version: version}
	w.Grow(128)
	w.node(n)
	if w.Len() > maxWritten {
		return "", refuse(TooLarge, "written out for the service it is longer than the limit of 256 KiB; use shorter lists")
	}
	return w.String(), nil
}

type writer struct {
	strings.Builder
	version edm.Version
}

func (w *writer) text(parts ...string) {
	for _, part := range parts {
		w.WriteString(part)
	}
}

func (w *writer) node(n node) {
	if w.Len() > maxWritten {
		return
	}
	switch n := n.(type) {
	case Value:
		w.text(n.Literal(w.version))
	case literal:
		w.text(n.raw)
	case path:
		w.text(n.String())
	case logical:
		for i, term := range n.terms {
			if i > 0 {
				w.text(" ", string(n.op), " ")
			}
			w.operand(term, levelEquality) // `and` inside `or` too: nothing rests on a service's precedence
		}
	case binary:
		left, right := n.op.level(), n.op.level()+1
		if left < levelSum {
			left, right = levelSum, levelSum
		}
		w.operand(n.left, left)
		w.text(" ", string(n.op), " ")
		w.operand(n.right, right)
	case unary:
		w.unary(n)
	case membership:
		w.operand(n.item, levelPrimary)
		w.text(" in ")
		w.list(n.list)
	case call:
		w.text(n.name)
		w.list(n.args)
	case lambda:
		w.text(n.collection.String(), "/", n.quantifier, "(")
		if n.body != nil {
			w.text(n.variable, ":")
			w.node(n.body)
		}
		w.text(")")
	}
}

func (w *writer) unary(n unary) {
	if n.op == opNot {
		w.text("not ")
		w.operand(n.operand, levelPrimary)
		return
	}
	w.text("-(") // -5 would read as a literal
	w.node(n.operand)
	w.text(")")
}

// operand writes n, in parentheses if it binds less tightly than least.
func (w *writer) operand(n node, least level) {
	if levelOf(n) >= least {
		w.node(n)
		return
	}
	w.text("(")
	w.node(n)
	w.text(")")
}

func (w *writer) list(items []node) {
	w.text("(")
	for i, item := range items {
		if i > 0 {
			w.text(",")
		}
		w.node(item)
	}
	w.text(")")
}

func levelOf(n node) level {
	switch n := n.(type) {
	case logical:
		return n.op.level()
	case binary:
		return n.op.level()
	case unary:
		return levelUnary
	case membership:
		return levelPostfix
	}
	return levelPrimary
}

func (p path) String() string { return strings.Join(p, "/") }
