package gateway

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var namePath = regexp.MustCompile(`^[A-Za-z_]\w*(/[A-Za-z_]\w*)*$`)

// resource is what the path of a request names.
type resource struct {
	set    *Set
	rows   []Row
	single bool
	count  bool // the path ends in /$count

	// inherited is the part of their key that the rows get from their parent.
	inherited Row

	operation  *Operation
	parameters Row // of the operation, as far as the URL gives them
}

func (s *Service) resolve(req *request) (*resource, error) {
	r := &resource{}
	for escaped := range strings.SplitSeq(strings.TrimSuffix(req.path, "/"), "/") {
		segment, err := url.PathUnescape(escaped)
		if err != nil {
			return nil, syntaxError("Malformed URI segment '%s'", escaped)
		}
		if err := s.step(r, segment, req.options); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// step moves r on by one segment of the path.
func (s *Service) step(r *resource, segment string, options map[string]string) error {
	name, inner, hasInner := cutParentheses(segment)
	op := first(s.Operations, func(op *Operation) bool { return op.Name == strings.TrimPrefix(name, s.Namespace+".") })
	switch {
	case r.count || r.operation != nil:
		return notFound(segment)
	case r.set == nil && s.set(name) != nil:
		r.set = s.set(name)
		r.rows = r.set.rows
	case r.set == nil && op != nil && name == op.Name && s.Version == V2 && !hasInner:
		return s.importV2(r, op, options)
	case r.set == nil && op != nil && name == op.Name && s.Version == V4 && hasInner && op.Find != nil:
		parameters, err := V4.parseArguments(op.Parameters, namedValues(inner))
		*r = resource{set: op.Set, operation: op, parameters: parameters}
		return err
	case r.single && op != nil && segment == s.qualified(op.Name) && s.Version == V4 && op.Act != nil && op.Set == r.set:
		r.operation = op
	case r.single && r.set.navigation(name) != nil:
		nav, from := r.set.navigation(name), r.rows[0]
		next := resource{set: nav.target, rows: r.set.follow(nav, from), single: !nav.many}
		if nav.many {
			next.inherited = r.set.keyValues(from)
		}
		*r = next
	case r.set != nil && !r.single && segment == "$count":
		r.count = true
	default:
		return notFound(name)
	}
	if !hasInner {
		return nil
	}
	values := namedValues(inner)
	if keys := r.set.keys(); len(keys) == 1 && len(values) == 1 && values[""] != "" {
		values = map[string]string{keys[0].Name: values[""]}
	}
	key, err := s.Version.parseArguments(r.set.keys(), values)
	if err != nil {
		return err
	}
	return r.pick(key)
}

// importV2 resolves a function import, whose parameters stand in the query.
func (s *Service) importV2(r *resource, op *Operation, options map[string]string) error {
	values := map[string]string{}
	for name, text := range options {
		if !strings.HasPrefix(name, "$") && !strings.HasPrefix(name, "sap-") && name != "saml2" {
			values[name] = text
		}
	}
	parameters, err := V2.parseArguments(op.v2Parameters(), values)
	*r = resource{set: op.Set, operation: op, parameters: parameters}
	if err != nil || op.Act == nil {
		return err
	}
	return r.pick(parameters)
}

// pick narrows r to the row with the given key.
func (r *resource) pick(key Row) error {
	rows := r.set.Rows(r.set.keyOf(key)...)
	for name, value := range r.inherited {
		if compare(key[name], value) != 0 {
			rows = nil
		}
	}
	if len(rows) == 0 || r.single {
		return notFound(r.set.typeName())
	}
	r.rows, r.single = rows, true
	return nil
}

// namedValues reads "A=1,B='x'". A value without a name gets the name "".
func namedValues(text string) map[string]string {
	values := map[string]string{}
	if text == "" {
		return values
	}
	for _, part := range split(text, ',') {
		if pair := split(part, '='); len(pair) == 2 {
			values[pair[0]] = pair[1]
		} else {
			values[""] += part
		}
	}
	return values
}

func (v Version) parseArguments(declared []Property, values map[string]string) (Row, error) {
	row := Row{}
	for name, text := range values {
		p := property(declared, name)
		if p == nil {
			return nil, syntaxError("Invalid key or parameter name '%s'", name)
		}
		value, err := v.parseArgument(p, text)
		if err != nil {
			return nil, err
		}
		row[name] = value
	}
	return row, requireAll(declared, Key|Required, row)
}

// requireAll checks that row has a value for each property with the trait.
func requireAll(declared []Property, t Trait, row Row) error {
	for _, p := range declared {
		if p.is(t) && (row[p.Name] == nil || row[p.Name] == "") {
			return Reject("/IWBEP/CM_MGW_RT/022", p.Name, "Enter a value for %s (%s)", p.Name, p.Label)
		}
	}
	return nil
}

func (s *Set) keyValues(row Row) Row {
	key := Row{}
	for _, p := range s.keys() {
		key[p.Name] = row[p.Name]
	}
	return key
}

// walk follows the to-one navigations before the last name of path. It returns
// the set that they end in, and a function that takes a row there.
func (s *Set) walk(path string) (end *Set, reach func(Row) Row, name string, err error) {
	head, rest, found := strings.Cut(path, "/")
	if !found {
		return s, func(row Row) Row { return row }, path, nil
	}
	nav := s.navigation(head)
	if nav == nil {
		return nil, nil, "", unknownProperty(s, head)
	}
	if nav.many {
		return nil, nil, "", syntaxError("Left hand expression of memberaccess operation has wrong cardinality (to many not allowed)")
	}
	end, onward, name, err := nav.target.walk(rest)
	return end, func(row Row) Row { return onward(s.follow(nav, row)[0]) }, name, err
}

func (op *Operation) method() string {
	if op.Act != nil {
		return http.MethodPost
	}
	return http.MethodGet
}
