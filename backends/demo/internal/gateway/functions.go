package gateway

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shopspring/decimal"
)

// function is a built-in function of $filter.
type function struct {
	only   Version // zero if both versions have it
	arity  int
	takes  []Type
	result Type
	apply  func(args []any) any
}

var functions = map[string]function{
	"substringof": textTest(V2, func(part, s string) bool { return strings.Contains(s, part) }),
	"contains":    textTest(V4, strings.Contains),
	"startswith":  textTest(0, strings.HasPrefix),
	"endswith":    textTest(0, strings.HasSuffix),
	"tolower":     ofText(String, func(s string) any { return strings.ToLower(s) }),
	"toupper":     ofText(String, func(s string) any { return strings.ToUpper(s) }),
	"trim":        ofText(String, func(s string) any { return strings.TrimSpace(s) }),
	"length":      ofText(Integer, func(s string) any { return decimal.NewFromInt(int64(utf8.RuneCountInString(s))) }),
	"year":        datePart(time.Time.Year),
	"month":       datePart(func(t time.Time) int { return int(t.Month()) }),
	"day":         datePart(time.Time.Day),
}

func textTest(only Version, test func(a, b string) bool) function {
	return function{only, 2, []Type{String}, Boolean, func(args []any) any { return test(args[0].(string), args[1].(string)) }}
}

func ofText(result Type, f func(string) any) function {
	return function{0, 1, []Type{String}, result, func(args []any) any { return f(args[0].(string)) }}
}

func datePart(part func(time.Time) int) function {
	return function{0, 1, []Type{Date, Timestamp}, Integer, func(args []any) any {
		return decimal.NewFromInt(int64(part(args[0].(time.Time))))
	}}
}

// call reads the arguments of a function, from just after its parenthesis.
func (p *filterParser) call(name string) (expression, error) {
	f, known := functions[name]
	if !known || (f.only != 0 && f.only != p.version) {
		return expression{}, syntaxError("Function '%s' is not supported in a filter expression", name)
	}
	var args []expression
	for len(args) == 0 || p.accept(",") {
		arg, err := p.operand()
		if err != nil {
			return arg, err
		}
		if !slices.Contains(f.takes, arg.typ) {
			return arg, syntaxError("Invalid parametertype used at function '%s': '%s'", name, p.version.edmType(arg.typ))
		}
		args = append(args, arg)
	}
	if len(args) != f.arity {
		return expression{}, syntaxError("Function '%s' takes %d parameters", name, f.arity)
	}
	return expression{typ: f.result, eval: func(b bindings) any {
		values := make([]any, len(args))
		for i, arg := range args {
			if values[i] = arg.eval(b); values[i] == nil {
				return nil
			}
		}
		return f.apply(values)
	}}, p.expect(")")
}
