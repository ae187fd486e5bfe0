package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// An expandItem is one item of an expand as it was written: V2's A/B, or V4's
// A($expand=B) with its other options.
type expandItem struct {
	path    path
	selects []path
	expands []expandItem
	filter  node
	order   []orderTerm
	paging  []string // such as "$top=5"
}

func (p *parser) selects() ([]path, error) {
	return separated(p, ',', func(p *parser) (path, error) {
		segments, err := p.memberPath()
		if err == nil && p.peek() == '(' {
			err = unsupported("an option or function in select", "put it in expand, as in Items($select=Quantity)")
		}
		return segments, err
	})
}

// memberPath reads names with slashes between them. The last may be *.
func (p *parser) memberPath() (path, error) {
	var segments path
	for len(segments) < MaxDepth-p.depth {
		if p.accept('*') {
			return append(segments, "*"), nil
		}
		name, err := p.name("a property")
		if err != nil {
			return nil, p.notASegment("a property")
		}
		if segments = append(segments, name); !p.accept('/') {
			return segments, nil
		}
	}
	return nil, errTooDeep
}

func (p *parser) expands() ([]expandItem, error) { return separated(p, ',', (*parser).expandItem) }

func (p *parser) expandItem() (item expandItem, err error) {
	if item.path, err = p.memberPath(); err != nil {
		return item, err
	}
	if slices.Contains(item.path, "*") {
		return item, unsupported("* in expand", "name each navigation")
	}
	if !p.accept('(') {
		return item, nil
	}
	defer p.restoreDepth(p.depth)
	p.depth += len(item.path)
	var seen []string
	for more := true; more; more = p.accept(';') {
		if p.peek() == '@' {
			return item, p.notASegment("an option")
		}
		option := "$" + strings.TrimPrefix(strings.ToLower(p.word()), "$")
		if slices.Contains(seen, option) {
			return item, invalid("%s is given twice for %s", option, item.path)
		}
		if seen = append(seen, option); !p.accept('=') {
			return item, p.expected("an option, as in " + item.path.String() + "($select=A,B;$top=5),")
		}
		if err := p.expandOption(&item, option); err != nil {
			return item, err
		}
	}
	return item, p.expect(')')
}

func (p *parser) expandOption(item *expandItem, option string) (err error) {
	switch option {
	case "$select":
		item.selects, err = p.selects()
	case "$expand":
		item.expands, err = p.expands()
	case "$filter":
		item.filter, err = p.expression()
	case "$orderby":
		item.order, err = p.order()
	case "$top", "$skip":
		constant, _ := p.constant()
		l, _ := constant.(literal)
		n, err := strconv.ParseUint(l.raw, 10, 31)
		if err != nil {
			return invalid("%s takes a whole number", option)
		}
		item.paging = append(item.paging, option+"="+strconv.FormatUint(n, 10))
	default:
		err = unsupported(suggest.Clip(option)+" inside expand", "the options are $select, $expand, $filter, $orderby, $top and $skip")
	}
	return err
}
