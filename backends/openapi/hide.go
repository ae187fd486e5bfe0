package openapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// searchWords mark a parameter that searches free text, hidden fields included.
var searchWords = []string{"search", "q", "query", "keyword", "keywords", "fulltext"}

// expressionWords mark a parameter whose value names fields.
var expressionWords = []string{
	"filter", "filters", "rsqlfilter", "where", "orderby", "order", "sort", "sortby", "by",
	"select", "expand", "fields", "include", "apply", "compute", "groupby", "facet", "facets",
	"field", "attribute", "attributes", "property", "properties", "column", "columns", "criteria", "condition", "expression", "sorting", "ordering",
}

func (op *operation) hidden(rights *policy.Rights) []string {
	return rights.Hidden(op.offered.Target.Name)
}

// CheckPath reports why a role's field is not a path that can be hidden.
func CheckPath(path string) error {
	if slices.Contains(strings.Split(path, "."), "") || strings.ContainsAny(path, "*[]/") {
		return fmt.Errorf("write %q as names joined by dots, such as supplier.iban; arrays take no part", path)
	}
	return nil
}

// canHide reports whether a path can be hidden. Answers often hold more than
// their schema says, so a path that any operation has is hidden in all.
func (op *operation) canHide(path string) (bool, error) {
	if err := CheckPath(path); err != nil {
		return false, err
	}
	for _, a := range op.arguments {
		if a.In == spec.InPath && a.Name == path {
			return false, fmt.Errorf("%s is a key in the operation's path, and cannot be hidden", path)
		}
	}
	known, ok := op.service.declared.Load(path)
	if !ok {
		known = slices.ContainsFunc(op.service.operations, func(other *operation) bool { return other.declares(path) })
		op.service.declared.Store(path, known)
	}
	return known == true || op.mayHave(path), nil
}

// mayHave reports whether the answer or the body has the path, or parts that
// the spec does not describe.
func (op *operation) mayHave(path string) bool {
	if op.response == nil && op.offered.Read != nil || op.declares(path) {
		return true
	}
	return anySchema(op.response, func(s *spec.Schema) bool {
		flat := s.Flat()
		return flat.Open() && (flat.Type() == spec.Object || s == op.response && flat.Type() == "")
	})
}

func (op *operation) declares(path string) bool {
	return declares(op.response, path) || op.body != nil && declares(op.body.schema, path)
}

// declares reports whether root has the path at any depth.
func declares(root *spec.Schema, path string) bool {
	return anySchema(root, func(s *spec.Schema) bool { return startsPath(s.Properties, path) })
}

func startsPath(properties []spec.Property, path string) bool {
	return slices.ContainsFunc(properties, func(p spec.Property) bool {
		rest, within := strings.CutPrefix(path, p.Name+".")
		return jsoncut.Hides([]string{path}, p.Name) || within && startsPath(element(p.Schema).Properties, rest)
	})
}

func anySchema(root *spec.Schema, test func(*spec.Schema) bool) (found bool) {
	root.Walk(func(s *spec.Schema) { found = found || test(s) })
	return found
}

// words splits an identifier or an expression into lower-case words, with a
// space before and after each.
func words(text string) string {
	out := []rune{' '}
	var previous rune
	for _, r := range text {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r)
		if out[len(out)-1] != ' ' && (!inWord || unicode.IsUpper(r) && unicode.IsLower(previous)) {
			out = append(out, ' ')
		}
		if previous = r; inWord {
			out = append(out, unicode.ToLower(r))
		}
	}
	return strings.TrimRight(string(out), " ") + " "
}

func hasWord(name string, list []string) bool {
	return slices.ContainsFunc(strings.Fields(words(name)), func(word string) bool { return slices.Contains(list, word) })
}

// mentions reports whether text has the last name of a hidden path, in any case
// and as any run of its words: maxPrice and UNITPRICE mention price and unitPrice.
func mentions(text string, hidden []string) bool {
	parts := strings.Fields(words(text))
	for _, path := range hidden {
		name := strings.ReplaceAll(words(path[strings.LastIndexByte(path, '.')+1:]), " ", "")
		for i := range parts {
			rest, more := name, true
			for j := i; j < len(parts) && more && rest != ""; j++ {
				rest, more = strings.CutPrefix(rest, parts[j])
			}
			if rest == "" {
				return true
			}
		}
	}
	return false
}

// reveals reports whether a caller could learn a hidden value by trying values
// of this argument. Such an argument does not exist for that caller.
func (a *argument) reveals(hidden []string) bool {
	return len(hidden) > 0 && a.In != spec.InPath && !a.byCursor && (hasWord(a.Name, searchWords) || mentions(a.Name, hidden))
}

// Probes reports whether an object of criteria filters, sorts or searches by a
// hidden field.
func Probes(criteria gjson.Result, hidden []string) bool {
	return len(hidden) > 0 && probes("", criteria, hidden)
}

// probes is Probes for the value of a parameter or a member.
func probes(name string, value gjson.Result, hidden []string) bool {
	if hasWord(name, searchWords) {
		return true
	}
	if hasWord(name, expressionWords) {
		// An escape could spell a name in a way that only the backend reads.
		text := value.String()
		return mentions(text, hidden) || strings.Contains(text, `\`) || unescapes(text)
	}
	if value.Type != gjson.JSON {
		return false
	}
	for key, member := range value.ForEach {
		if mentions(key.Str+" "+member.Str, hidden) || probes(key.Str, member, hidden) {
			return true
		}
	}
	return false
}

func unescapes(text string) bool {
	isHex := func(c byte) bool { return unicode.Is(unicode.ASCII_Hex_Digit, rune(c)) }
	for i := range len(text) - 2 {
		if text[i] == '%' && isHex(text[i+1]) && isHex(text[i+2]) {
			return true
		}
	}
	return false
}

// guardHidden refuses a call that could reveal or overwrite a hidden field.
func (op *operation) guardHidden(values []gjson.Result, body gjson.Result, hidden []string) error {
	refuse := func(name string) error {
		return mcp.Errorf(mcp.Forbidden, "Your roles hide fields of this operation, and %s could reveal them. "+
			"Use only fields that the results show, without escapes or free-text search.", name)
	}
	for i, a := range op.arguments {
		probing := values[i].Exists() && probes(a.Name, values[i], hidden)
		if a.In == spec.InPath { // mostly an id, which may hold any character
			probing = hasWord(a.Name, expressionWords) && mentions(values[i].String(), hidden)
		}
		if probing || a.reveals(hidden) && a.Required {
			return refuse(a.name)
		}
	}
	if op.offered.Read != nil && Probes(body, hidden) {
		return refuse("this body")
	}
	if op.source.Method == http.MethodPut && op.body != nil &&
		slices.ContainsFunc(hidden, func(path string) bool { return declares(op.body.schema, path) }) {
		return mcp.Errorf(mcp.Forbidden, "This operation replaces a whole record, and would blank fields that your roles hide.")
	}
	if op.offered.Write != nil && op.overwrites(body, hidden) {
		return mcp.Errorf(mcp.Forbidden, "This body could change or copy fields that your roles hide. Change only single fields that the results show.")
	}
	return nil
}

// mask hides fields in a recorded result.
func (op *operation) mask(call *mcp.Call, data []byte) ([]byte, error) {
	hidden := op.hidden(call.Rights)
	if len(hidden) > 0 && gjson.ParseBytes(data).Type != gjson.JSON {
		return nil, nil // text, which may quote anything
	}
	return jsoncut.Hide(nil, data, hidden)
}
