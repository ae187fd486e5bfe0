package odata

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// averagePlaces is how many more decimal places an average has than its values.
const averagePlaces = 6

// totals accumulates an aggregation exactly, in memory that grows with the
// groups and not with the rows.
type totals struct {
	*aggregation
	byKey map[string]*group
	// picker reads what is grouped by into its first columns. Each measure has a
	// column for a row's value, and one for the service's own total.
	picker           *jsonx.Picker
	sources, aliases []int
	key              []byte
	status           int
	warnings         []string
}

type group struct {
	values [][]byte // JSON, one for each property grouped by
	rows   int64
	cells  []cell
}

// A cell is the state of one measure in one group.
type cell struct {
	sum exactSum
	// n counts the values that are not null.
	n int64
	// best is the JSON of the least or greatest value.
	best []byte
}

func newTotals(a *aggregation) *totals {
	t := &totals{aggregation: a, byKey: map[string]*group{}, picker: jsonx.NewPicker(), status: http.StatusOK}
	for _, p := range a.groups {
		t.picker.Column(p.Name)
	}
	t.sources, t.aliases = make([]int, len(a.measures)), make([]int, len(a.measures))
	for i, m := range a.measures {
		if t.aliases[i] = t.picker.Column(alias(i)); m.property != nil {
			t.sources[i] = t.picker.Column(m.property.Name)
		}
	}
	if len(a.groups) == 0 {
		t.group(nil)
	}
	return t
}

// read returns a row's group and its values, with nil for null.
func (t *totals) read(row []byte) (*group, [][]byte) {
	s := jsonx.NewScanner(row)
	values := t.picker.Pick(&s)
	for i, value := range values {
		if string(value) == "null" {
			values[i] = nil
		}
	}
	return t.group(values[:len(t.groups)]), values
}

func (t *totals) group(values [][]byte) *group {
	t.key = t.key[:0]
	for i, value := range values {
		text := plain(value)
		if t.groups[i].Type.Kind == edm.Decimal && bytes.IndexByte(text, '.') >= 0 && !bytes.ContainsAny(text, "eE") {
			text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte(".")) // 1.50 and 1.5 are one group
		}
		t.key = append(binary.AppendUvarint(t.key, uint64(len(text)+min(len(value), 1))), text...)
	}
	g := t.byKey[string(t.key)]
	if g == nil {
		g = &group{cells: make([]cell, len(t.measures))}
		for _, value := range values {
			g.values = append(g.values, bytes.Clone(value))
		}
		t.byKey[string(t.key)] = g
	}
	return g
}

// plain returns the text of a JSON string, and any other value as it is written.
func plain(value []byte) []byte {
	if len(value) > 0 && value[0] == '"' {
		return jsonx.Unquote(value)
	}
	return value
}

// addRow takes one entity.
func (t *totals) addRow(row []byte) error {
	g, values := t.read(row)
	g.rows++
	for i, m := range t.measures {
		if m.method == count {
			continue
		}
		if err := g.cells[i].add(m, values[t.sources[i]]); err != nil {
			return err
		}
	}
	return nil
}

// addTotals takes one row of an answer to $apply, which is a whole group.
func (t *totals) addTotals(row []byte) (err error) {
	g, values := t.read(row)
	if g.rows > 0 || slices.ContainsFunc(g.cells, func(c cell) bool { return c.n > 0 }) || !bytes.Contains(row, []byte(`"`+alias(0)+`"`)) {
		return errIgnoresApply
	}
	for i, m := range t.measures {
		value, c := values[t.aliases[i]], &g.cells[i]
		if m.method == count {
			if g.rows, err = strconv.ParseInt(string(plain(value)), 10, 64); err != nil {
				return errIgnoresApply
			}
		} else if err := c.add(m, value); err != nil {
			return err
		} else if typ := m.property.Type; m.method == sum && typ.HasScale && typ.Kind == edm.Decimal {
			c.sum = exactSum{large: c.sum.total().Round(typ.Scale)} // some databases add in binary floating point
		}
	}
	return nil
}

var errIgnoresApply = errors.New("the service ignored $apply")

func (c *cell) add(m measure, value []byte) error {
	if value == nil {
		return nil
	}
	c.n++
	if m.method == sum || m.method == average {
		if !c.sum.add(value) {
			return errNotFinite(m.property)
		}
		return nil
	}
	kind := m.property.Type.Kind
	if kind.IsNumber() {
		if _, finite := parseNumber(value); !finite {
			return errNotFinite(m.property)
		}
	}
	if order := compareValues(value, c.best, kind); c.best == nil || m.method == minimum && order < 0 || m.method == maximum && order > 0 {
		c.best = append(c.best[:0], value...)
	}
	return nil
}

func errNotFinite(p *edm.Property) error {
	return mcp.Errorf(mcp.BackendError, "%s holds a value that is not a finite number, so there is no total. Filter such rows out.", p.Name)
}

// compareValues orders two JSON values of one kind, with null first.
func compareValues(a, b []byte, kind edm.Kind) int {
	switch {
	case a == nil || b == nil:
		return cmp.Compare(len(a), len(b))
	case kind.IsNumber():
		x, okX := parseNumber(a)
		if y, okY := parseNumber(b); okX && okY {
			return x.Cmp(y)
		}
	case kind == edm.DateTime || kind == edm.DateTimeOffset:
		x, errX := time.Parse(time.RFC3339, string(plain(a)))
		if y, errY := time.Parse(time.RFC3339, string(plain(b))); errX == nil && errY == nil {
			return x.Compare(y)
		}
	}
	return bytes.Compare(plain(a), plain(b))
}

// page returns the groups in order, from the call's position, cut to its budget.
func (t *totals) page(call *mcp.Call) (*mcp.Result, error) {
	groups := slices.SortedFunc(maps.Values(t.byKey), func(a, b *group) int {
		for i, p := range t.groups {
			if order := compareValues(a.values[i], b.values[i], p.Type.Kind); order != 0 {
				return order
			}
		}
		return 0
	})
	var at position
	query := t.filter.String()
	if call.Position != nil {
		var err error
		if at, err = decodePosition(call.Position, query); err != nil {
			return nil, err
		}
	}
	result := &mcp.Result{Status: t.status, Warnings: t.warnings, Page: &mcp.Page{}}
	if at.skip > 0 && at.seen != len(groups) {
		result.Warnings = append(result.Warnings, shiftedWarning)
	}
	if len(t.groups) > 0 {
		result.Page.Total, result.Page.Counted = int64(len(groups)), true
	}

	room := call.Room(position{skip: len(groups), seen: len(groups)}.encode(query), result.Warnings)
	page := newRows(call.Buffer(0).B, 0)
	for i := at.skip; i < len(groups); i++ {
		page.add(t.appendGroup(page.text, groups[i]))
		if n := page.len(); page.size(n) > room && !call.Verbatim {
			if n == 1 {
				return nil, rowTooLarge(page.at(0), room)
			}
			page.keep(n - 1)
			result.Page.Next = position{skip: i, seen: len(groups)}.encode(query)
			break
		}
	}
	result.Data = page.render(page.len())
	return result, nil
}

func (t *totals) appendGroup(dst []byte, g *group) []byte {
	orNull := func(value []byte) []byte {
		if value == nil {
			return []byte("null")
		}
		return value
	}
	dst = append(dst, '{')
	for i, p := range t.groups {
		dst = append(jsonx.AppendKey(dst, p.Name), orNull(g.values[i])...)
	}
	for i, m := range t.measures {
		dst = jsonx.AppendKey(dst, m.name)
		switch c := g.cells[i]; {
		case m.method == count:
			dst = strconv.AppendInt(dst, g.rows, 10)
		case c.n == 0 || m.method == minimum || m.method == maximum:
			dst = append(dst, orNull(c.best)...)
		default:
			dst = c.appendNumber(dst, m)
		}
	}
	return append(dst, '}')
}

// appendNumber appends a sum or an average. What a client could round is a string.
func (c cell) appendNumber(dst []byte, m measure) []byte {
	typ, total := m.property.Type, c.sum.total()
	if m.method == average {
		return jsonx.AppendString(dst, total.DivRound(decimal.NewFromInt(c.n), cmp.Or(typ.Scale, max(-total.Exponent(), 0))+averagePlaces).String())
	}
	if typ.Kind.IsInteger() && typ.Kind != edm.Int64 {
		return append(dst, total.String()...)
	}
	return jsonx.AppendString(dst, total.StringFixed(max(-total.Exponent(), 0)))
}
