package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
)

// A function is one of OData's built-in functions.
type function struct {
	name     string
	params   []edm.Kind // each stands for its whole family
	optional int        // how many of the last params may be left out
	result   edm.Kind
	only     edm.Version // zero if both versions have it
}

// functions holds them by their names in lower case.
var functions = func() map[string]*function {
	var (
		text     = []edm.Kind{edm.String}
		twoTexts = []edm.Kind{edm.String, edm.String}
		number   = []edm.Kind{edm.Decimal}
		date     = []edm.Kind{edm.Date}
		clock    = []edm.Kind{edm.TimeOfDay}
		instant  = []edm.Kind{edm.DateTimeOffset}
	)
	byName := map[string]*function{}
	for _, f := range []*function{
		{name: "contains", params: twoTexts, result: edm.Boolean},
		{name: "substringof", params: twoTexts, result: edm.Boolean},
		{name: "startswith", params: twoTexts, result: edm.Boolean},
		{name: "endswith", params: twoTexts, result: edm.Boolean},
		{name: "matchesPattern", params: twoTexts, result: edm.Boolean, only: edm.V4},
		{name: "length", params: text, result: edm.Int32},
		{name: "indexof", params: twoTexts, result: edm.Int32},
		{name: "substring", params: []edm.Kind{edm.String, edm.Int32, edm.Int32}, optional: 1, result: edm.String},
		{name: "replace", params: []edm.Kind{edm.String, edm.String, edm.String}, result: edm.String, only: edm.V2},
		{name: "concat", params: twoTexts, result: edm.String},
		{name: "tolower", params: text, result: edm.String},
		{name: "toupper", params: text, result: edm.String},
		{name: "trim", params: text, result: edm.String},
		{name: "year", params: date, result: edm.Int32},
		{name: "month", params: date, result: edm.Int32},
		{name: "day", params: date, result: edm.Int32},
		{name: "hour", params: clock, result: edm.Int32},
		{name: "minute", params: clock, result: edm.Int32},
		{name: "second", params: clock, result: edm.Int32},
		{name: "fractionalseconds", params: clock, result: edm.Decimal, only: edm.V4},
		{name: "totalseconds", params: []edm.Kind{edm.Duration}, result: edm.Decimal, only: edm.V4},
		{name: "totaloffsetminutes", params: instant, result: edm.Int32, only: edm.V4},
		{name: "date", params: instant, result: edm.Date, only: edm.V4},
		{name: "time", params: instant, result: edm.TimeOfDay, only: edm.V4},
		{name: "now", result: edm.DateTimeOffset, only: edm.V4},
		{name: "mindatetime", result: edm.DateTimeOffset, only: edm.V4},
		{name: "maxdatetime", result: edm.DateTimeOffset, only: edm.V4},
		{name: "round", params: number, result: edm.Decimal},
		{name: "floor", params: number, result: edm.Decimal},
		{name: "ceiling", params: number, result: edm.Decimal},
	} {
		byName[strings.ToLower(f.name)] = f
	}
	return byName
}()

func functionNames() string { return strings.Join(slices.Sorted(maps.Keys(functions)), ", ") }

// family returns one kind for all those that can be compared with each other.
func family(kind edm.Kind) edm.Kind {
	switch {
	case kind.IsNumber():
		return edm.Decimal
	case kind == edm.Date, kind == edm.DateTime:
		return edm.DateTimeOffset
	case kind == edm.Time:
		return edm.TimeOfDay
	}
	return kind
}

// Comparable reports whether values of two kinds can be compared.
func Comparable(a, b edm.Kind) bool {
	return a == edm.Unknown || b == edm.Unknown || family(a) == family(b)
}

func (c *checker) call(n call) (typed, error) {
	f := functions[strings.ToLower(n.name)]
	if f.only != 0 && f.only != c.Version {
		return typed{}, c.unavailable("the function " + f.name)
	}
	if len(n.args) > len(f.params) || len(n.args) < len(f.params)-f.optional {
		return typed{}, invalid("%s takes %d arguments, not %d", f.name, len(f.params), len(n.args))
	}
	result := edm.Type{Kind: f.result}
	if i := slices.IndexFunc(n.args, isPlaceholder); i >= 0 && f.result == edm.Boolean {
		anyOf, err := c.eachValue(n, i)
		return typed{anyOf, result}, err
	}

	args := make([]node, len(n.args))
	for i, param := range f.params[:len(args)] {
		arg, err := c.argument(n.args[i], param)
		if err != nil {
			return typed{}, err
		}
		timestamp := param == edm.TimeOfDay && family(arg.Kind) == edm.DateTimeOffset
		if !Comparable(arg.Kind, param) && !timestamp {
			return typed{}, invalid("argument %d of %s must be like Edm.%s, but it is %s", i+1, f.name, param, arg.Type)
		}
		args[i] = arg.node
	}

	name := f.name
	switch {
	case name == "contains" && c.Version == edm.V2:
		name = "substringof"
		slices.Reverse(args)
	case name == "substringof" && c.Version == edm.V4:
		name = "contains"
		slices.Reverse(args)
	}
	return typed{call{name, args}, result}, nil
}

// argument checks a function's argument. A literal takes the parameter's type if that is exact.
func (c *checker) argument(n node, param edm.Kind) (typed, error) {
	if l, ok := n.(literal); ok && (param == edm.String || param == edm.Int32 || param == edm.Duration) {
		t := edm.Type{Kind: param}
		v, err := l.as(t, c.Version)
		return typed{v, t}, err
	}
	return c.scalar(n)
}
