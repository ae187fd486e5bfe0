package odata

import (
	"bytes"
	"slices"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// A shaper validates a service's JSON and rewrites it for the model, in one
// pass: wrappers, control data and whatever the scope does not show go, and
// dates become ISO 8601. A nil scope stands for data of no declared type.
//
// Each method reads one value and appends it to dst.
type shaper struct {
	jsonx.Scanner
	// incomplete names the expansions that the service has cut short.
	incomplete []string
}

// shapeEntity appends the one entity or complex value of an answer to dst.
func shapeEntity(dst, body []byte, sc *scope) ([]byte, error) {
	sh := shaper{Scanner: jsonx.NewScanner(body)}
	dst = sh.answer(dst, asStructure, sc, "")
	return dst, sh.end()
}

func (sh *shaper) end() error {
	if err := sh.End(); err != nil {
		return unreadable(err)
	}
	return nil
}

// answer reads a whole answer that holds one value. V2 wraps that in "d", and
// perhaps in "results" or the name of the function; V4 wraps scalars in "value".
func (sh *shaper) answer(dst []byte, how treatment, sc *scope, function string) []byte {
	scalar := how != asStructure && how != byLook
	value := func(dst []byte) []byte { return sh.value(dst, how, sc) }
	if sh.firstName() == "d" && (sc == nil || sc.service.version != edm.V4) {
		return sh.unwrap(dst, func(dst []byte) []byte {
			if name := sh.firstName(); name != "" && (scalar || name == function && !sc.declares(name)) {
				return sh.unwrap(dst, value)
			}
			return value(dst)
		})
	}
	if scalar && sh.Peek() == '{' {
		return sh.unwrap(dst, value)
	}
	return value(dst)
}

// unwrap reads an object and keeps only its first member that is data.
func (sh *shaper) unwrap(dst []byte, read func([]byte) []byte) []byte {
	start := len(dst)
	for sh.Object(); sh.Next(); {
		if name, _ := sh.Name(); len(dst) == start && !isControl(string(name)) {
			dst = read(dst)
		} else {
			sh.Skip()
		}
	}
	return dst
}

// firstKey returns the first key of the object that comes next, without reading it.
func (sh *shaper) firstKey() []byte {
	if sh.Peek() != '{' {
		return nil
	}
	ahead := sh.Scanner
	if ahead.Object(); !ahead.Next() {
		return nil
	}
	return ahead.Key()
}

func (sh *shaper) atScalar() bool { return sh.Peek() != '{' && sh.Peek() != '[' }

func (sh *shaper) firstName() string { return string(jsonx.Unquote(sh.firstKey())) }

func (sh *shaper) value(dst []byte, how treatment, sc *scope) []byte {
	switch c := sh.Peek(); {
	case c == '"':
		return appendString(dst, sh.Skip(), how)
	case c == '[' && how != asIs:
		dst = append(dst, '[')
		for sh.Array(); sh.Next(); {
			dst = append(sh.value(dst, how, sc), ',')
		}
		return closeWith(dst, ']')
	case c == '{' && how != asIs:
		if key := sh.firstKey(); string(key) == `"__count"` || string(key) == `"results"` && !sc.declares("results") {
			if shaped, ok := sh.results(dst, how, sc); ok {
				return shaped
			}
		}
		return sh.object(dst, sc)
	}
	return sh.Copy(dst)
}

func appendString(dst, quoted []byte, how treatment) []byte {
	switch how {
	case asIs:
		return append(dst, quoted...)
	case asTimeOfDay:
		return appendTimeOfDay(dst, quoted)
	}
	return appendDate(dst, quoted, how == asDate)
}

// closeWith ends a list whose members were each followed by a comma.
func closeWith(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}

// results reads V2's {"results":…} as its content. It is not ok, and reads
// nothing, for an object that has data of its own beside "results".
func (sh *shaper) results(dst []byte, how treatment, sc *scope) (_ []byte, ok bool) {
	if sc == nil && !sh.onlyWraps() {
		return dst, false
	}
	start := len(dst)
	for sh.Object(); sh.Next(); {
		switch key := sh.Key(); {
		case string(key) == `"results"` && len(dst) == start:
			dst = sh.value(dst, how, sc)
		case string(key) == `"__next"` && sh.Peek() == '"':
			sh.Skip()
			sh.noteIncomplete(sc.reachedBy())
		default:
			sh.Skip()
		}
	}
	if len(dst) == start {
		dst = append(dst, "null"...)
	}
	return dst, true
}

func (sh *shaper) onlyWraps() bool {
	ahead := sh.Scanner
	for ahead.Object(); ahead.Next(); ahead.Skip() {
		if key := ahead.Key(); string(key) != `"results"` && !bytes.HasPrefix(key, []byte(`"__`)) {
			return false
		}
	}
	return true
}

func (sh *shaper) noteIncomplete(name string) {
	if !slices.Contains(sh.incomplete, name) {
		sh.incomplete = append(sh.incomplete, name)
	}
}

// control is the control data of one entity that the model gets.
type control struct{ etag, typeName []byte }

// A place is where the shaper stands among an object's members.
type place struct {
	// field is the last declared member, and declared says that it is the present
	// one. Otherwise that has this name and key.
	field     int
	declared  bool
	name, key []byte
}

func beforeMembers() *place { return &place{field: -1} }

func (at *place) nameIn(sc *scope) string {
	if at.declared {
		return sc.layout.fields[at.field].name
	}
	return jsonx.Freeze(at.name)
}

// member moves to an object's next member. A large answer spends its time here,
// so it expects them in the order of the row before, and looks a name up only
// when that fails.
func (sh *shaper) member(sc *scope, at *place) bool {
	if sc != nil {
		if next, fields := sc.gaps.After(at.field), sc.layout.fields; next < len(fields) && sh.NextIs(fields[next].key) {
			at.field, at.declared = next, true
			return true
		}
	}
	if !sh.Next() {
		return false
	}
	if at.name, at.key = sh.Name(); at.key == nil {
		return false
	}
	i, declared := sc.findAfter(at.field, at.name)
	if at.declared = declared; declared {
		at.field = i
	}
	return true
}

// object reads an entity or a complex value.
func (sh *shaper) object(dst []byte, sc *scope) []byte {
	var ctl control
	dst = append(dst, '{')
	if sh.Object(); sh.NextIs(`"__metadata":`) {
		sh.metadata(&ctl)
	}
	for at := beforeMembers(); ; {
		if sc != nil {
			dst, at.field = sh.CopyRun(dst, sc.order(sc.layout.unchangedKeys), at.field)
		}
		if !sh.member(sc, at) {
			break
		}
		if !at.declared {
			dst = sh.undeclared(dst, at, sc, &ctl)
			continue
		}
		i := at.field
		switch f := &sc.layout.fields[i]; {
		case sc.masked != nil && sc.masked[i]:
			sh.Skip()
		case f.treatment != asStructure:
			dst = append(sh.value(append(dst, f.key...), f.treatment, nil), ',')
		case sh.deferred():
		case sc.shows(i):
			dst = append(sh.value(append(dst, f.key...), asStructure, sc.child(i)), ',')
		default:
			sh.Skip()
		}
	}
	if ctl.typeName != nil && sc != nil && len(sc.typ.Derived) > 0 {
		dst = append(append(append(dst, `"@type":`...), ctl.typeName...), ',')
	}
	if ctl.etag != nil {
		dst = append(append(dst, `"@etag":`...), ctl.etag...)
	}
	return closeWith(dst, '}')
}

// deferred reads the next value if it is V2's link to what was not expanded.
func (sh *shaper) deferred() bool {
	if sh.Peek() != '{' {
		return false
	}
	before := sh.Scanner
	if sh.Object(); !sh.Next() || string(sh.Key()) != `"__deferred"` {
		sh.Scanner = before
		return false
	}
	for sh.Skip(); sh.Next(); sh.Skip() {
		sh.Key()
	}
	return true
}

func (sh *shaper) metadata(ctl *control) {
	if sh.Peek() != '{' {
		sh.Skip()
		return
	}
	for sh.Object(); sh.Next(); {
		switch string(sh.Key()) {
		case `"etag"`:
			ctl.etag = sh.text()
		case `"type"`:
			ctl.typeName = sh.text()
		default:
			sh.Skip()
		}
	}
}

// text reads any value, and returns it if it is a string.
func (sh *shaper) text() []byte {
	if sh.Peek() == '"' {
		return sh.String()
	}
	sh.Skip()
	return nil
}

// undeclared reads a member that is an annotation, or that the type does not have.
func (sh *shaper) undeclared(dst []byte, at *place, sc *scope, ctl *control) []byte {
	owner, term, annotation := splitAnnotation(at.name)
	switch {
	case string(at.name) == "__metadata":
		sh.metadata(ctl)
	case !annotation && sc.showsUndeclared(sh.atScalar()):
		if !sh.deferred() {
			dst = append(sh.value(append(append(dst, at.key...), ':'), byLook, nil), ',')
		}
	case len(owner) == 0 && string(term) == "etag":
		ctl.etag = sh.text()
	case len(owner) == 0 && string(term) == "type":
		ctl.typeName = sh.text()
	case len(owner) > 0 && string(term) == "count" && sc.showsName(owner):
		dst = append(sh.Copy(append(jsonx.AppendString(dst, string(owner)+"@count"), ':')), ',')
	case len(owner) > 0 && string(term) == "nextLink" && sc.showsName(owner):
		sh.Skip()
		sh.noteIncomplete(string(owner))
	default:
		sh.Skip()
	}
	return dst
}

// splitAnnotation takes apart "Items@odata.count", "@etag" (4.01), "odata.etag"
// (V3) and "#Namespace.Action".
func splitAnnotation(name []byte) (owner, term []byte, ok bool) {
	if owner, term, ok = bytes.Cut(name, []byte("@")); ok {
		return owner, bytes.TrimPrefix(term, []byte("odata.")), true
	}
	if term, ok = bytes.CutPrefix(name, []byte("odata.")); ok {
		return nil, term, true
	}
	return nil, nil, len(name) > 0 && name[0] == '#'
}

// isControl reports whether a member of an envelope is no data.
func isControl(name string) bool {
	_, _, annotation := splitAnnotation([]byte(name))
	return annotation || len(name) > 2 && name[:2] == "__"
}
