package gateway

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// maxExpandDepth bounds an answer that goes from parents to children and back.
const maxExpandDepth = 6

var (
	entityOptions     = []string{"$format", "$select", "$expand"}
	collectionOptions = map[Version][]string{
		V2: {"$filter", "$orderby", "$top", "$skip", "$skiptoken", "$inlinecount"},
		V4: {"$filter", "$orderby", "$top", "$skip", "$skiptoken", "$count", "$search"},
	}
)

// query is the checked options of a request or of one expanded navigation.
type query struct {
	set      *Set
	tests    []func(Row) bool
	order    []func(a, b Row) int
	top      int // negative if there is no limit
	skip     int
	served   int // the rows on earlier pages
	count    bool
	selected map[string]bool // nil selects everything
	expanded map[string]*query
}

func newQuery(set *Set) *query { return &query{set: set, top: -1, expanded: map[string]*query{}} }

// parseOptions splits a query string. As the OData grammar says, and unlike in
// a form, a plus sign stays a plus sign.
func parseOptions(raw string) (map[string]string, error) {
	options := map[string]string{}
	for pair := range strings.FieldsFuncSeq(raw, func(r rune) bool { return r == '&' }) {
		decoded, err := url.PathUnescape(pair)
		if err != nil {
			return nil, syntaxError("Malformed URI query option '%s'", pair)
		}
		name, value, _ := strings.Cut(decoded, "=")
		if _, repeated := options[name]; repeated {
			return nil, syntaxError("Query option '%s' is specified more than once", name)
		}
		options[name] = value
	}
	return options, nil
}

func (v Version) parseQuery(set *Set, single bool, options map[string]string) (*query, error) {
	q := newQuery(set)
	for name, value := range options {
		known := slices.Contains(entityOptions, name) || (!single && slices.Contains(collectionOptions[v], name))
		if strings.HasPrefix(name, "$") && !known {
			return nil, syntaxError("System query option '%s' is invalid or not allowed for this resource", name)
		}
		if err := v.parseOption(q, name, value); err != nil {
			return nil, err
		}
	}
	if q.depth() > maxExpandDepth {
		return nil, syntaxError("$expand is nested too deeply")
	}
	// V2 selects inside what it expands, so $select comes last.
	if list, given := options["$select"]; given {
		for path := range strings.SplitSeq(list, ",") {
			if err := v.addSelect(q, strings.TrimSpace(path)); err != nil {
				return nil, err
			}
		}
	}
	return q, nil
}

func (v Version) parseOption(q *query, name, value string) (err error) {
	switch name {
	case "$filter":
		test, err := v.compileFilter(q.set, value)
		q.tests = append(q.tests, test)
		return err
	case "$search", "search":
		if name == "$search" || v == V2 {
			return q.addSearch(value)
		}
	case "$orderby":
		return each(split(value, ','), q.addOrder)
	case "$expand":
		if v == V2 {
			return each(split(value, ','), q.addV2Expand)
		}
		return each(split(value, ','), q.addV4Expand)
	case "$top":
		q.top, err = parseCount(name, value)
	case "$skip":
		q.skip, err = parseCount(name, value)
	case "$skiptoken":
		q.served, err = parseCount(name, value)
	case "$inlinecount":
		q.count, err = parseSwitch(name, value, "allpages", "none")
	case "$count":
		q.count, err = parseSwitch(name, value, "true", "false")
	}
	return err
}

func each(items []string, add func(string) error) error {
	for _, item := range items {
		if err := add(strings.TrimSpace(item)); err != nil {
			return err
		}
	}
	return nil
}

func parseCount(name, value string) (int, error) {
	n, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return 0, invalidOption(name, value)
	}
	return int(n), nil
}

func parseSwitch(name, value, on, off string) (bool, error) {
	if value != on && value != off {
		return false, invalidOption(name, value)
	}
	return value == on, nil
}

func invalidOption(name, value string) error {
	return syntaxError("Invalid value '%s' for system query option '%s'", value, name)
}

// addSearch keeps the rows that have every word in some searchable property.
func (q *query) addSearch(text string) error {
	fields := q.set.having(Searchable)
	if fields == nil {
		return refusal(http.StatusNotImplemented, "Entity set '%s' does not support search", q.set.Name)
	}
	for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(text, `"`, " "))) {
		q.tests = append(q.tests, func(row Row) bool {
			return slices.ContainsFunc(fields, func(f string) bool { return strings.Contains(strings.ToLower(row.Text(f)), word) })
		})
	}
	return nil
}

func (q *query) addOrder(item string) error {
	path, direction, _ := strings.Cut(item, " ")
	sign, known := map[string]int{"": 1, "asc": 1, "desc": -1}[direction]
	if !known || !namePath.MatchString(path) {
		return invalidOption("$orderby", item)
	}
	set, reach, name, err := q.set.walk(path)
	if err != nil {
		return err
	}
	if p := property(set.Properties, name); p == nil {
		return unknownProperty(set, name)
	} else if p.is(NoSort) {
		return syntaxError("Property '%s' is not sortable", name)
	}
	q.order = append(q.order, func(a, b Row) int { return sign * compare(reach(a)[name], reach(b)[name]) })
	return nil
}

// addV2Expand reads a path such as "to_Item/to_SalesOrder".
func (q *query) addV2Expand(path string) error {
	for name := range strings.SplitSeq(path, "/") {
		nav := q.set.navigation(name)
		if nav == nil {
			return unknownProperty(q.set, name)
		}
		if q.expanded[name] == nil {
			q.expanded[name] = newQuery(nav.target)
		}
		q = q.expanded[name]
	}
	return nil
}

// addV4Expand reads an item such as "_Item($select=Plant;$top=2)".
func (q *query) addV4Expand(item string) error {
	name, inner, nested := cutParentheses(item)
	nav := q.set.navigation(name)
	if nav == nil {
		return unknownProperty(q.set, name)
	}
	if q.expanded[name] != nil {
		return syntaxError("Navigation property '%s' is expanded more than once", name)
	}
	options := map[string]string{}
	if nested {
		for _, pair := range split(inner, ';') {
			option, value, _ := strings.Cut(pair, "=")
			if !strings.HasPrefix(option, "$") {
				return invalidOption("$expand", item)
			}
			options[option] = value
		}
	}
	var err error
	q.expanded[name], err = V4.parseQuery(nav.target, !nav.many, options)
	return err
}

func (v Version) addSelect(q *query, path string) error {
	name, rest, nested := strings.Cut(path, "/")
	nav := q.set.navigation(name)
	switch {
	case nested && (v == V4 || nav == nil):
		return invalidOption("$select", path)
	case name != "*" && nav == nil && property(q.set.Properties, name) == nil:
		return unknownProperty(q.set, name)
	case nested && q.expanded[name] == nil:
		return syntaxError("Navigation property '%s' is selected into but not expanded", name)
	}
	if q.selected == nil {
		q.selected = map[string]bool{}
	}
	q.selected[name] = true
	if nested {
		return v.addSelect(q.expanded[name], rest)
	}
	return nil
}

func (q *query) depth() (levels int) {
	for _, inner := range q.expanded {
		levels = max(levels, 1+inner.depth())
	}
	return levels
}

func (q *query) selects(name string) bool {
	return q.selected == nil || q.selected[name] || q.selected["*"]
}

// apply filters, orders and limits rows. The total counts all that match.
func (q *query) apply(rows []Row) (result []Row, total int) {
	result = slices.DeleteFunc(slices.Clone(rows), func(row Row) bool {
		return slices.ContainsFunc(q.tests, func(test func(Row) bool) bool { return !test(row) })
	})
	for _, order := range slices.Backward(q.order) {
		slices.SortStableFunc(result, order)
	}
	total = len(result)
	result = result[min(q.skip, total):]
	if q.top >= 0 {
		result = result[:min(q.top, len(result))]
	}
	return result, total
}
