package odata

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A format presents the first n of some rows, so that a page can end wherever
// the budget does.
type format interface {
	size(n int) int
	render(n int) []byte
}

// rows are shaped rows in the form of a JSON array that is not yet closed.
type rows struct {
	text []byte
	ends []int // of each row in text, after its comma
}

func newRows(buffer []byte, expected int) rows {
	return rows{text: append(buffer[:0], '['), ends: make([]int, 0, expected)}
}

// add takes text, to which one row has been appended.
func (r *rows) add(text []byte) {
	r.text = append(text, ',')
	r.ends = append(r.ends, len(r.text))
}

func (r *rows) len() int { return len(r.ends) }

func (r *rows) start(i int) int {
	if i == 0 {
		return 1
	}
	return r.ends[i-1]
}

func (r *rows) at(i int) []byte { return r.text[r.start(i) : r.ends[i]-1] }

func (r *rows) keep(n int) { r.text, r.ends = r.text[:r.start(n)], r.ends[:n] }

func (r *rows) size(n int) int { return max(r.start(n), len("[]")) }

func (r *rows) render(n int) []byte { return closeWith(r.text[:r.start(n)], ']') }

// A table is {"columns":[…],"rows":[[…]]}. A column is added when a row first
// has it, and is null in the rows that lack it.
type table struct {
	call    *mcp.Call
	columns rows // of names
	cells   rows // each row's values, without brackets or the nulls that end it
	// widths holds the number of columns up to each row, and filled their running sum.
	widths, filled []int
}

const tableFrame = `{"columns":,"rows":}`

func newTable(call *mcp.Call, objects *rows) *table {
	t := &table{
		call:   call,
		cells:  newRows(call.Buffer(len(objects.text)).B, objects.len()),
		widths: make([]int, 1, objects.len()+1),
		filled: make([]int, 1, objects.len()+1),
	}
	const usualMember = 32 // bytes
	p := jsonx.NewPickerOfAll(min(len(objects.text)/max(objects.len(), 1)/usualMember, 4096))
	for n := range objects.len() {
		row := jsonx.NewScanner(objects.at(n))
		t.addRow(p.Pick(&row))
	}
	t.columns = newRows(call.Buffer(objects.size(min(objects.len(), 1))).B, len(p.Keys()))
	for _, key := range p.Keys() {
		t.columns.add(append(t.columns.text, key[:len(key)-len(":")]...))
	}
	return t
}

func (t *table) addRow(values [][]byte) {
	text := t.cells.text
	for _, value := range values {
		if value == nil {
			value = []byte("null")
		}
		text = append(append(text, value...), ',')
	}
	t.cells.add(text)
	t.widths = append(t.widths, len(values))
	t.filled = append(t.filled, t.filled[len(t.filled)-1]+len(values))
}

// size may be a few bytes above the truth, never below.
func (t *table) size(n int) int {
	size := len(tableFrame) + t.columns.size(t.widths[n]) + t.cells.size(n) + n
	if t.widths[n] == 0 {
		size += n
	}
	return size + (n*t.widths[n]-t.filled[n])*len("null,")
}

func (t *table) render(n int) []byte {
	out := append(t.call.Buffer(t.size(n)).B, `{"columns":`...)
	out = append(append(out, t.columns.render(t.widths[n])...), `,"rows":[`...)
	for i := range n {
		out = append(append(out, '['), t.cells.at(i)...)
		for range t.widths[n] - t.widths[i+1] {
			out = append(out, "null,"...)
		}
		out = append(closeWith(out, ']'), ',')
	}
	return append(closeWith(out, ']'), '}')
}

// rowTooLarge is the error for a row that does not fit even alone.
func rowTooLarge(row []byte, room int) *mcp.Error {
	type fieldSize struct {
		name string
		size int
	}
	var fields []fieldSize
	s := jsonx.NewScanner(row)
	for s.Object(); s.Next(); {
		name, _ := s.Name()
		fields = append(fields, fieldSize{string(name), len(s.Skip())})
	}
	err := mcp.Errorf(mcp.TooLarge, "One row takes %d characters, and max_result leaves room for %d.", len(row), room)
	if len(fields) == 0 {
		return err
	}
	slices.SortStableFunc(fields, func(a, b fieldSize) int { return cmp.Compare(b.size, a.size) })
	var largest []string
	for _, f := range fields[:min(5, len(fields))] {
		largest = append(largest, fmt.Sprintf("%s (%d)", f.name, f.size))
	}
	err.Message += " Its largest fields are " + strings.Join(largest, ", ") +
		". Leave them out with select, or list a large expansion through its navigation."
	return err
}
