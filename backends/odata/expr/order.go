package expr

import (
	"slices"
	"strings"
)

// An Order is a checked orderby. The zero Order leaves the order to the service.
type Order struct{ terms []orderTerm }

type orderTerm struct {
	tree       node
	text       string
	descending bool
}

// OrderBy parses and checks an orderby, which may be empty.
func (c Context) OrderBy(text string) (Order, error) {
	if len(text) <= MaxLength && strings.TrimSpace(text) == "" {
		return Order{}, nil
	}
	terms, err := parseAll(parser{src: text}, (*parser).order)
	if err != nil {
		return Order{}, annotate(err, "orderby: ", "")
	}
	order, err := (&checker{Context: c, sorting: true}).order(terms)
	return order, annotate(err, "orderby: ", "")
}

func (p *parser) order() ([]orderTerm, error) {
	return separated(p, ',', func(p *parser) (orderTerm, error) {
		tree, err := p.expression()
		return orderTerm{tree: tree, descending: !p.keyword("asc") && p.keyword("desc")}, err
	})
}

func (c *checker) order(terms []orderTerm) (Order, error) {
	for i, term := range terms {
		t, err := typed{node: term.tree}, error(nil)
		if c.Scope != nil {
			t, err = c.scalar(term.tree)
		}
		if _, folded := t.node.(Value); folded || isConstant(term.tree) {
			err = invalid("%s is a constant; name a property, without quotes", describe(term.tree))
		}
		if err != nil {
			return Order{}, err
		}
		if terms[i].text, err = write(t.node, c.Version); err != nil {
			return Order{}, err
		}
	}
	return Order{terms}, nil
}

// Then returns o followed by a declared property, unless o already has it.
// Ending with the key makes an order stable.
func (o Order) Then(property string) Order {
	if slices.ContainsFunc(o.terms, func(term orderTerm) bool { return term.text == property }) {
		return o
	}
	return Order{append(slices.Clip(o.terms), orderTerm{text: property})}
}

// String returns the value of $orderby, not yet percent-encoded.
func (o Order) String() string {
	var b strings.Builder
	for i, term := range o.terms {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(term.text)
		if term.descending {
			b.WriteString(" desc")
		}
	}
	return b.String()
}
