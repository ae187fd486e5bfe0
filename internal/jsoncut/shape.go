// Package jsoncut fits a REST backend's JSON answer to what a caller may see,
// asked for and has room for. It removes hidden paths, trims items to chosen
// fields, and cuts a long answer between items so that it can be continued.
//
// A path is member names joined by dots, such as "supplier.bank.iban". Arrays
// take no part in it, and a name that holds dots counts as several.
package jsoncut

import (
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// Root is the [Shape.List] of an answer that is itself the array of items.
const Root = "."

// fewPaths is how many are compared with a name sooner than it is looked up.
const fewPaths = 8

// A Shape says what to keep of an answer. The zero Shape keeps everything.
type Shape struct {
	// List is the path of the array that holds the items. If it is empty, or
	// the answer has no such array, the largest with a Usual path (in any case)
	// stands in, else the largest of all.
	List  string
	Usual []string
	// Hidden paths are removed wherever they occur, at any depth.
	Hidden []string
	// Fields, if any, are the only paths kept within each item. An answer that
	// is no list is one item.
	Fields []string
	// Envelope, if set, sees each string, number, boolean and null outside the
	// arrays, hidden or not, and says whether it stays. It must keep neither slice.
	Envelope func(path, value []byte) (keep bool)
}

// An Answer is a backend's JSON after shaping.
type Answer struct {
	// Text is the whole of it, compact.
	Text []byte
	// Unmatched lists the fields that no item has.
	Unmatched []string

	list array
}

// An array is one that no other array holds.
type array struct {
	path string
	// start and end are the offsets of "[" and of what follows "]". Both are 0
	// if there is no array.
	start, end int
	items      int
	last       int // the offset of the last item
	// named is true of the Shape's List, and usual of one of its Usual.
	named, usual bool
}

// beats reports whether a is more likely than b to hold the items.
func (a array) beats(b array) bool {
	switch {
	case a.named || b.named:
		return !b.named
	case a.usual != b.usual:
		return a.usual
	}
	return a.end-a.start > b.end-b.start
}

// Items returns the length of the answer's list, and whether it has one.
func (a *Answer) Items() (n int, ok bool) { return a.list.items, a.list.end > 0 }

// Last returns the list's last item, or nil.
func (a *Answer) Last() []byte {
	if a.list.items == 0 {
		return nil
	}
	return a.Text[a.list.last : a.list.end-1]
}

// Apply validates text and shapes it in one pass, before any Fields. Shaping only
// removes, so it is done in place: text is overwritten, even if it is refused.
func (s Shape) Apply(text []byte) (Answer, error) {
	w := walker{Shape: s, hidden: NewMask(s.Hidden...), in: jsonx.NewScanner(text), out: text[:0], path: append(make([]byte, 0, 64), '.')}
	w.envelope()
	if err := w.in.End(); err != nil {
		return Answer{}, err
	}
	answer := Answer{Text: w.out, list: w.list}
	if len(s.Fields) > 0 {
		return answer.Trim(s.Fields), nil
	}
	return answer, nil
}

// Hide returns a copy of text without the hidden paths.
func Hide(text []byte, hidden []string) ([]byte, error) {
	answer, err := Shape{Hidden: hidden}.Apply(slices.Clone(text))
	return answer.Text, err
}

type walker struct {
	Shape
	hidden Mask
	in     jsonx.Scanner
	out    []byte
	// path leads to the value being read, with a dot before and after each name.
	path []byte
	list array
}

// name returns the path in its public form.
func (w *walker) name() []byte {
	if len(w.path) == 1 {
		return w.path
	}
	return w.path[1 : len(w.path)-1]
}

// envelope copies a value that no array holds, and notes the list among them.
func (w *walker) envelope() (keep bool) {
	switch w.in.Peek() {
	case '{':
		w.object(w.envelope)
	case '[':
		found := w.array()
		found.named = string(w.name()) == w.List
		found.usual = slices.ContainsFunc(w.Usual, func(path string) bool { return strings.EqualFold(path, string(w.name())) })
		if found.beats(w.list) && !w.hidden.match(w.path, 1) {
			if found.path = w.List; !found.named {
				found.path = string(w.name())
			}
			w.list = found
		}
	default:
		start := len(w.out)
		w.out = append(w.out, w.in.Skip()...)
		return w.Envelope == nil || len(w.path) == 1 || w.in.Err() != nil || w.Envelope(w.name(), w.out[start:])
	}
	return true
}

// inner copies a value that an array holds.
func (w *walker) inner() (keep bool) {
	switch c := w.in.Peek(); {
	case len(w.Hidden) > 0 && c == '{':
		w.object(w.inner)
	case len(w.Hidden) > 0 && c == '[':
		w.array()
	default:
		w.out = w.in.Copy(w.out)
	}
	return true
}

func (w *walker) object(value func() (keep bool)) {
	w.out = append(w.out, '{')
	parent := len(w.path)
	for w.in.Object(); w.in.Next(); w.path = w.path[:parent] {
		name, key := w.in.Name()
		before := len(w.out)
		w.path = append(append(w.path, name...), '.')
		w.out = append(append(jsonx.AppendComma(w.out), key...), ':')
		if !value() || len(w.Hidden) > 0 && w.hidden.match(w.path, parent) {
			w.out = w.out[:before]
		}
	}
	w.out = append(w.out, '}')
}

func (w *walker) array() array {
	a := array{start: len(w.out)}
	w.out = append(w.out, '[')
	for w.in.Array(); w.in.Next(); a.items++ {
		w.out = jsonx.AppendComma(w.out)
		a.last = len(w.out)
		w.inner()
	}
	w.out = append(w.out, ']')
	a.end = len(w.out)
	return a
}
