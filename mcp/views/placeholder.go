package views

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// values are what placeholders stand for in one request.
type values struct {
	args             mcp.Args
	now              time.Time
	offset, pageSize int
}

// A pattern is a path or an argument with placeholders.
type pattern struct {
	holes []hole
	tail  string
	// inURL has values percent-encoded.
	inURL bool
	// pages reports that {$offset} occurs.
	pages bool
}

// A hole is a placeholder and the text before it.
type hole struct {
	before string
	value  func(values) (string, error)
}

// A setting is the syntax around a placeholder, which its value must not leave.
type setting struct {
	// quoted is an OData string, and doubleQuoted one of JSON or a SCIM filter.
	// The first may lie within the second.
	quoted, doubleQuoted bool
	// bare is anywhere else in a key or an expression.
	bare bool
}

var (
	placeholder = regexp.MustCompile(`\{(?:\$([A-Za-z_]\w*)(?:\(([^)]*)\))?(?::(\w+))?|([A-Za-z_]\w*))\}`)
	distance    = regexp.MustCompile(`^\s*(?:([A-Za-z_]\w*)|(\d{1,6}))\s*(?:([+-])\s*(\d{1,6}))?\s*$`)
	plainWord   = regexp.MustCompile(`^[\pL\pN_.:+@-]+$`)
	dateLayouts = map[string]string{"yyyymm": "200601", "date": time.DateOnly, "iso": "2006-01-02T15:04:05.000Z"}
)

// maxDistance is more days than lie between today and the year 1.
const maxDistance = 999_999

// parsePattern reads text for a view with these inputs. paged allows {$offset}
// and {$pageSize}.
func parsePattern(text string, inURL, paged bool, inputs map[string]Input) (*pattern, error) {
	p := &pattern{inURL: inURL}
	done := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		match := placeholder.FindStringSubmatch(text[at[0]:at[1]])
		builtin, argument, format, input := match[1], match[2], match[3], match[4]
		h := hole{before: text[done:at[0]]}
		var err error
		switch builtin {
		case "":
			h.value, err = inputValue(input, settingOf(text[:at[0]], text[at[1]:], inURL), inputs)
		case "offset", "pageSize":
			if !paged {
				err = errors.New("it needs paginate")
			}
			p.pages = p.pages || builtin == "offset"
			h.value = pageValue(builtin)
		default:
			h.value, err = dateValue(builtin, argument, cmp.Or(format, "iso"), inputs)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", match[0], err)
		}
		p.holes, done = append(p.holes, h), at[1]
	}
	p.tail = text[done:]
	return p, nil
}

func settingOf(before, after string, inURL bool) setting {
	open := func(quote, escaped string) bool {
		return (strings.Count(before, quote)+strings.Count(before, escaped))%2 == 1
	}
	s := setting{quoted: open("'", "%27"), doubleQuoted: open(`"`, "%22")}
	path, query, inQuery := strings.Cut(before, "?")
	switch {
	case s.quoted || s.doubleQuoted:
	case !inURL:
		s.bare = before != "" || after != ""
	case !inQuery:
		s.bare = strings.Count(path, "(") > strings.Count(path, ")")
	default:
		_, start, _ := strings.Cut(query[strings.LastIndexByte(query, '&')+1:], "=")
		s.bare = start != "" || after != "" && after[0] != '&'
	}
	return s
}

func (p *pattern) fill(v values) (string, error) {
	var out strings.Builder
	for _, h := range p.holes {
		text, err := h.value(v)
		if err != nil {
			return "", err
		}
		if p.inURL {
			text = strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
		}
		out.WriteString(h.before)
		out.WriteString(text)
	}
	return out.String() + p.tail, nil
}

func declared(name string, inputs map[string]Input) error {
	if _, ok := inputs[name]; !ok {
		return fmt.Errorf("%q is not an input. %s", name, suggest.Choices(name, slices.Sorted(maps.Keys(inputs))))
	}
	return nil
}

func (v values) text(name string) (string, error) {
	value := v.args.Get(name)
	if !value.Exists() {
		return "", mcp.Errorf(mcp.InvalidArguments, "Give the argument %q.", name)
	}
	// A decimal keeps every digit, but 5.0 must do for $top.
	if value.Type == gjson.Number && strings.Contains(value.Raw, ".") && !strings.ContainsAny(value.Raw, "eE") {
		return strings.TrimSuffix(strings.TrimRight(value.Raw, "0"), "."), nil
	}
	return value.String(), nil
}

func inputValue(name string, around setting, inputs map[string]Input) (func(values) (string, error), error) {
	return func(v values) (string, error) {
		text, err := v.text(name)
		if err != nil {
			return "", err
		}
		if around.bare && !plainWord.MatchString(text) {
			return "", mcp.Errorf(mcp.InvalidArguments, "The argument %q must be one plain value, such as a number or a date.", name)
		}
		if around.quoted {
			text = strings.ReplaceAll(text, "'", "''")
		}
		if around.doubleQuoted {
			encoded := jsonx.AppendString(nil, text)
			text = string(encoded[1 : len(encoded)-1])
		}
		return text, nil
	}, declared(name, inputs)
}

func pageValue(name string) func(values) (string, error) {
	return func(v values) (string, error) {
		if name == "offset" {
			return strconv.Itoa(v.offset), nil
		}
		return strconv.Itoa(v.pageSize), nil
	}
}

func dateValue(name, argument, format string, inputs map[string]Input) (func(values) (string, error), error) {
	var back func(now time.Time, n int) time.Time
	switch name {
	case "now":
		back, argument = func(now time.Time, _ int) time.Time { return now }, "0"
	case "daysAgo":
		back = func(now time.Time, n int) time.Time { return now.AddDate(0, 0, -n) }
	case "monthsAgo":
		back = func(now time.Time, n int) time.Time {
			return time.Date(now.Year(), now.Month()-time.Month(n), 1, 0, 0, 0, 0, time.UTC)
		}
	default:
		return nil, errors.New("use $now, $daysAgo, $monthsAgo, $offset or $pageSize")
	}
	layout, ok := dateLayouts[format]
	if !ok {
		return nil, errors.New("the format must be yyyymm, date or iso")
	}
	count, err := parseDistance(argument, inputs)
	return func(v values) (string, error) {
		n, err := count(v)
		return back(v.now.UTC(), n).Format(layout), err
	}, err
}

// parseDistance reads the N of $daysAgo(N) and $monthsAgo(N).
func parseDistance(text string, inputs map[string]Input) (func(values) (int, error), error) {
	match := distance.FindStringSubmatch(text)
	if match == nil {
		return nil, errors.New("give a distance such as (6), (months) or (months-1)")
	}
	// Parts that are absent count as 0; the expression admits no other failure.
	name := match[1]
	fixed, _ := strconv.Atoi(match[2])
	shift, _ := strconv.Atoi(match[3] + match[4])
	if name == "" {
		return func(values) (int, error) { return fixed + shift, nil }, nil
	}
	return func(v values) (int, error) {
		text, err := v.text(name)
		if err != nil {
			return 0, err
		}
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || n != math.Trunc(n) || math.Abs(n) > maxDistance {
			return 0, mcp.Errorf(mcp.InvalidArguments, "The argument %q must be a whole number of days or months.", name)
		}
		return int(n) + shift, nil
	}, declared(name, inputs)
}
