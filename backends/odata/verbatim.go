package odata

import (
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// appendVerbatim appends an answer in the service's own shape, less what the
// scope does not show. many says that it holds a collection, and function names
// the wrapper that V2 may put around a function's result.
func appendVerbatim(dst, body []byte, sc *scope, many bool, function string) ([]byte, error) {
	sh := shaper{Scanner: jsonx.NewScanner(body)}
	switch {
	case sc == nil:
		dst = sh.Copy(dst)
	case many || sc.service.version != edm.V4 && sh.firstName() == "d":
		dst = sh.maskEnvelope(dst, sc, many, function)
	default:
		dst = sh.mask(dst, sc)
	}
	return dst, sh.end()
}

// maskEnvelope reads the wrappers around entities.
func (sh *shaper) maskEnvelope(dst []byte, sc *scope, many bool, function string) []byte {
	if sh.Peek() != '{' {
		return sh.mask(dst, sc)
	}
	dst = append(dst, '{')
	for sh.Object(); sh.Next(); {
		text, key := sh.Name()
		switch name, keyed := string(text), append(append(dst, key...), ':'); {
		case isControl(name) && !sc.withholds(name):
			dst = sh.maskControl(keyed, name, sc)
		case name != "d" && name != "results" && name != "value" && name != function:
			sh.Skip()
		case many || name == "d" && function != "" && sh.firstName() == function && !sc.declares(function):
			dst = append(sh.maskEnvelope(keyed, sc, many, function), ',')
		default:
			dst = append(sh.mask(keyed, sc), ',')
		}
	}
	return closeWith(dst, '}')
}

// mask reads an entity, a complex value or an array of them.
func (sh *shaper) mask(dst []byte, sc *scope) []byte {
	switch sh.Peek() {
	case '[':
		dst = append(dst, '[')
		for sh.Array(); sh.Next(); {
			dst = append(sh.mask(dst, sc), ',')
		}
		return closeWith(dst, ']')
	case '{':
		dst = append(dst, '{')
		sh.Object()
		for at := beforeMembers(); ; {
			if dst, at.field = sh.CopyRun(dst, sc.order(sc.layout.scalarKeys), at.field); !sh.member(sc, at) {
				break
			}
			if at.declared {
				dst = sh.maskField(dst, at.field, sc)
			} else {
				dst = sh.maskUndeclared(dst, at, sc)
			}
		}
		return closeWith(dst, '}')
	}
	return sh.Copy(dst)
}

// withholds reports whether an annotation may quote a hidden field: messages
// can hold its value, and a context URL lists what the guard has selected.
func (sc *scope) withholds(name string) bool {
	return sc.rights.HidesAny() && (strings.HasSuffix(name, "essages") || name == "@odata.context" || name == "@context")
}

func (sh *shaper) maskField(dst []byte, i int, sc *scope) []byte {
	switch f, shown := &sc.layout.fields[i], sc.shows(i); {
	case shown && f.treatment == asStructure:
		return append(sh.mask(append(dst, f.key...), sc.child(i)), ',')
	case shown, f.navigation != nil && sc.reaches(i) && string(sh.firstKey()) == `"__deferred"`:
		return sh.maskControl(append(dst, f.key...), f.name, sc)
	}
	sh.Skip()
	return dst
}

func (sh *shaper) maskUndeclared(dst []byte, at *place, sc *scope) []byte {
	name, keyed := jsonx.Freeze(at.name), append(append(dst, at.key...), ':')
	switch owner, _, annotation := splitAnnotation(at.name); {
	case sc.withholds(name):
	case name == "results":
		return append(sh.mask(keyed, sc), ',')
	case annotation && len(owner) > 0 && !sc.showsName(owner), !isControl(name) && !sc.showsUndeclared(sh.atScalar()):
	default:
		return sh.maskControl(keyed, name, sc)
	}
	sh.Skip()
	return dst
}

// maskControl copies a member's value. A link that pages keeps only its presence:
// it repeats the row filter and the sort values, which may be of hidden fields.
func (sh *shaper) maskControl(dst []byte, name string, sc *scope) []byte {
	if !sc.rights.HidesAny() || !isPagingLink(name) || sh.Peek() != '"' {
		return append(sh.Copy(dst), ',')
	}
	sh.Skip()
	return append(dst, `"withheld",`...)
}

func isPagingLink(name string) bool {
	return (name == "__next" || name == "__delta" || strings.HasSuffix(name, "nextLink") || strings.HasSuffix(name, "deltaLink")) && isControl(name)
}
