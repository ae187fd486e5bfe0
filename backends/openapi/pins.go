package openapi

import (
	"fmt"
	"maps"
	"slices"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A Reserved value is one that a model must not choose, even if the
// configuration does not give it.
type Reserved struct {
	// Names are those of the parameters and body fields that take it, in any style.
	Names []string
	// Value is the configured one, if any. It may hold placeholders.
	Value string
	// In is where it goes, under the first name, if an operation does not
	// declare it. If In is empty, it is then not sent.
	In string
	// Actor marks the user that a call acts for. It must be pinned in each place
	// where it occurs, even if it is optional there.
	Actor bool
	// Option is the line of configuration that gives it, if there is one.
	Option string
}

type reservation struct {
	Reserved
	// value is nil if the configuration gives none.
	value valueFunc
	// elsewhere says that the value is sent in another place anyway.
	elsewhere bool
}

// A valueFunc returns a configured value for a call, which may be nil.
type valueFunc func(*mcp.Call) (string, error)

func expanding(t *destination.Template) valueFunc {
	return func(call *mcp.Call) (string, error) {
		if call == nil {
			return t.Expand(&mcp.Caller{})
		}
		return t.Expand(call.Caller)
	}
}

func (b *Backend) compilePins() error {
	for _, reserved := range b.dialect.Reserved {
		r := &reservation{Reserved: reserved}
		if r.Value != "" {
			t, err := b.dest.Template(r.Value)
			if err != nil {
				return fmt.Errorf("%s: %w", r.Names[0], err)
			}
			r.value = expanding(t)
		}
		b.reservations = append(b.reservations, r)
	}
	for _, pointer := range slices.Sorted(maps.Keys(b.Body)) {
		path, ok := parsePointer(pointer)
		if !ok {
			return fmt.Errorf("body: %q is not a JSON pointer such as /userId", pointer)
		}
		t, err := b.dest.Template(b.Body[pointer])
		if err != nil {
			return fmt.Errorf("body %s: %w", pointer, err)
		}
		b.bodyPins = append(b.bodyPins, bodyPin{path, expanding(t)})
	}
	return nil
}

func (b *Backend) reserved(name string) *reservation {
	for _, r := range b.reservations {
		if containsAlike(r.Names, name) {
			return r
		}
	}
	return nil
}

// reservation returns what keeps a parameter or form field of this name from the
// caller, or nil. Servers look for one name in the query, the headers and a
// form alike, so a pin in any of them holds for all.
func (op *operation) reservation(name string) *reservation {
	s := op.service
	if r := s.reserved(name); r != nil {
		return r
	}
	r := &reservation{Names: []string{name}, elsewhere: !s.isKey(name)}
	for _, pin := range s.bodyPins {
		if body := op.request.Body; body != nil && body.IsForm() && len(pin.path) == 1 && alike(pin.path[0], name) {
			r.value = pin.value
		}
	}
	if r.value == nil && !s.isKey(name) && s.dest.Pinned(name) == nil {
		return nil
	}
	return r
}

// undeclaredPins returns the reserved values that none of these parameters takes.
func (b *Backend) undeclaredPins(declared []*spec.Parameter) (pinned []pinnedParameter) {
	for _, r := range b.reservations {
		takes := func(p *spec.Parameter) bool { return containsAlike(r.Names, p.Name) }
		if r.value != nil && r.In != "" && !slices.ContainsFunc(declared, takes) {
			pinned = append(pinned, pinnedParameter{spec.NewParameter(r.In, r.Names[0]), r.value})
		}
	}
	return pinned
}

// keyNames are the usual names of an API key.
var keyNames = []string{"apikey", "api_key", "api-key", "x-api-key", "access_token"}

func (s *service) isKey(name string) bool {
	return containsFold(keyNames, name) || containsFold(s.doc.KeyNames, name)
}

// isPinned reports whether only the configuration may set a query parameter.
func (s *service) isPinned(name string) bool {
	return s.dest.PinsQuery(name) || s.isKey(name) || s.reserved(name) != nil
}

// pin settles a parameter that is not the caller's to give, and reports whether
// p is one.
func (op *operation) pin(p *spec.Parameter) (bool, error) {
	s := op.service
	reserved := op.reservation(p.Name)
	if p.In == spec.InPath {
		reserved = s.reserved(p.Name)
	}
	var value valueFunc
	switch {
	case p.In == spec.InHeader && s.dest.PinsHeader(p.Name):
		return true, nil
	case p.In == spec.InQuery && s.dest.PinsQuery(p.Name):
		// Sending it ourselves keeps the spec's spelling.
		value = expanding(s.dest.Pinned(p.Name))
	case reserved == nil || reserved.Actor && p.In == spec.InPath: // there, a user is a key
		return false, nil
	case reserved.elsewhere && !p.Required:
		return true, nil
	default:
		value = op.reservedValue(p.Name, reserved)
	}
	if value != nil {
		op.pinned = append(op.pinned, pinnedParameter{p, value})
	} else if p.Required || reserved.Actor {
		return true, reserved.unpinned("parameter "+p.Name, p.In+" "+p.Name)
	}
	return true, nil
}

// reservedValue finds what the configuration gives for a reserved name, or nil.
func (op *operation) reservedValue(name string, r *reservation) valueFunc {
	if r.value != nil {
		return r.value
	}
	for _, other := range r.Names {
		if t := op.service.dest.Pinned(other); t != nil && !r.Actor {
			return expanding(t)
		}
	}
	if node, ok := setting(op.tool, op.tool.Defaults, name); ok && node.Value != "" {
		return func(*mcp.Call) (string, error) { return node.Value, nil }
	}
	return nil
}

// unpinned returns the start-up error for a value that nobody gives. option
// would pin it in its place.
func (r *reservation) unpinned(what, option string) error {
	switch {
	case r.Actor:
		return fmt.Errorf("the %s names the user that the call acts for, which a model must not choose; add `%s {user.name}` and a user_map", what, option)
	case r.Option != "":
		option = r.Option
	default:
		option += " VALUE"
	}
	return fmt.Errorf("the %s is required, and a model must not choose it; add `%s`", what, option)
}
