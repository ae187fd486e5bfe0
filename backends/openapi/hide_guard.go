package openapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// searchWords mark a parameter that searches free text, hidden fields included.
var searchWords = []string{"search", "q", "query", "keyword", "keywords", "fulltext"}

// expressionWords mark a parameter whose value names fields.
var expressionWords = []string{
	"filter", "filters", "rsqlfilter", "where", "orderby", "order", "sort", "sortby", "by",
	"select", "expand", "fields", "include", "apply", "compute", "groupby", "facet", "facets",
	"field", "attribute", "attributes", "property", "properties", "column", "columns", "criteria", "condition", "expression", "sorting", "ordering",
}

// controlNames are parameters that choose a page, a format or a site, and no records.
var controlNames = slices.Concat(sizeNames, positionNames[byToken], positionNames[byOffset], positionNames[byPage],
	[]string{"$count", "$inlinecount", "needTotal", "$format", "$skiptoken", "language", "lang", "locale", "sap-language",
		"cursor", "pageCount", "entityCount", "api-version", "realm"})

// maxExpression is the longest filter that is read, as for OData.
const maxExpression = 16 << 10

// A guard keeps a caller from learning a hidden value by trying criteria. A spec
// does not say what a parameter filters by, so it admits only those that it can
// trace to visible fields, or that the administrator vouches for.
type guard struct {
	hidden []string
	safe   []string
	// The rest is worked out when it is first needed.
	fields func() fieldIndex
	mask   func() jsoncut.Mask
	// leaves returns the last names of the hidden paths, squeezed and sorted.
	leaves func() []string
}

func newGuard(hidden []string, fields func() fieldIndex, safe []string) guard {
	mask := sync.OnceValue(func() jsoncut.Mask { return jsoncut.NewMask(hidden...) })
	return guard{hidden, safe, fields, mask, sync.OnceValue(func() []string {
		leaves := make([]string, len(hidden))
		for i, path := range hidden {
			leaves[i] = squeeze(leaf(path))
		}
		slices.Sort(leaves)
		return leaves
	})}
}

// mentions reports whether text has the last name of a hidden path, in any case
// and as any run of its words: maxPrice and UNITPRICE mention price and unitPrice.
func (g guard) mentions(text string) bool {
	parts, leaves := words(text), g.leaves()
	for i := range parts {
		for run, j := "", i; ; run, j = run+parts[j], j+1 {
			at, found := slices.BinarySearch(leaves, run)
			if found {
				return true
			}
			if j == len(parts) || at == len(leaves) || !strings.HasPrefix(leaves[at], run) {
				break
			}
		}
	}
	return false
}

// suspects reports whether a name alone shows that it reaches hidden fields.
func (g guard) suspects(name string) bool {
	plain := strings.TrimPrefix(strings.ToLower(name), "x-")
	return !containsFold(g.safe, name) && (hasWord(name, searchWords) || g.mentions(name) || g.conceals(squeeze(plain)))
}

// suspectsSegment is suspects for a path parameter. priceListId names something
// other than a price, and queryId searches nothing.
func (g guard) suspectsSegment(name string) bool {
	owner, isID := strings.CutSuffix(squeeze(name), "id")
	return g.suspects(name) && (!isID || slices.ContainsFunc(g.leaves(), func(hidden string) bool {
		return strings.HasSuffix(owner, hidden) || strings.HasSuffix(owner+"id", hidden)
	}))
}

// knows reports whether a name is sure to leave hidden fields alone.
func (g guard) knows(name string) bool {
	key := squeeze(name)
	isControl := slices.ContainsFunc(controlNames, func(control string) bool { return squeeze(control) == key })
	if containsFold(g.safe, name) || isControl || g.shows(key) || g.shows(strings.TrimSuffix(key, "s")) {
		return true
	}
	return g.shows(stem(name)) && !slices.ContainsFunc(g.hidden, func(path string) bool { return stem(leaf(path)) == stem(name) })
}

func (g guard) shows(key string) bool {
	paths := g.fields()[key]
	return len(paths) > 0 && !slices.ContainsFunc(paths, g.mask().Hides)
}

// conceals reports whether the answer has a name only for what is hidden.
func (g guard) conceals(key string) bool {
	paths := g.fields()[key]
	return len(paths) > 0 && !slices.ContainsFunc(paths, func(path string) bool { return !g.mask().Hides(path) })
}

// namedIn reports whether an expression names a hidden field, or one within it.
func (g guard) namedIn(expression string) bool {
	return g.mentions(expression) ||
		slices.ContainsFunc(token.FindAllStringSubmatch(expression, -1), func(m []string) bool { return m[1] == "" && g.conceals(squeeze(m[0])) })
}

// selectedBy reports whether all of a value is the name of a hidden field or of what
// holds one. A path such as /orders/1/{name} would give that under no name to hide it by.
func (g guard) selectedBy(value string) bool {
	first, _, _ := strings.Cut(strings.ReplaceAll(strings.TrimLeft(value, "$./"), "/", "."), ".")
	return slices.ContainsFunc(g.hidden, func(path string) bool {
		return slices.ContainsFunc(strings.Split(path, "."), func(name string) bool {
			return squeeze(name) == squeeze(first) || squeeze(name) == squeeze(leaf(strings.ReplaceAll(value, "/", ".")))
		})
	})
}

// askedBy returns the name of a member that makes data a condition on a hidden field,
// or "". The rest may be any text, so only the plainest names count.
func (g guard) askedBy(name string, data gjson.Result) string {
	if data.Type != gjson.JSON {
		key := squeeze(name)
		if g.bounds(key) || (slices.Contains(expressionWords, key) || slices.Contains(searchWords, key)) && (len(data.Str) > maxExpression || g.namedIn(data.Str)) {
			return name
		}
		return ""
	}
	for key, member := range jsonx.Each(data) {
		if found := g.askedBy(cmp.Or(key, name), member); found != "" {
			return found
		}
	}
	return ""
}

func (g guard) bounds(key string) bool {
	return !g.shows(key) && slices.ContainsFunc(g.leaves(), func(hidden string) bool {
		before, after, has := strings.Cut(key, hidden)
		return has && slices.Contains([]string{"min", "max", "from", "to"}, before+after)
	})
}

// probes reports whether the value of a parameter or a criterion could depend on
// a hidden field. If lenient, only what names one counts.
func (g guard) probes(name string, value gjson.Result, lenient bool) bool {
	expression, vouched := hasWord(name, expressionWords), containsFold(g.safe, name)
	known := lenient || g.knows(name)
	if expression && len(value.Str) > maxExpression {
		return true
	}
	if expression && gjson.Valid(value.Str) && gjson.Parse(value.Str).IsObject() {
		value = gjson.Parse(value.Str)
	}
	switch text := value.String(); {
	case g.suspects(name), !known && !expression:
		return true
	case value.IsObject():
		return g.probedBy(value, lenient || vouched) != ""
	case value.IsArray():
		return slices.ContainsFunc(value.Array(), func(item gjson.Result) bool { return g.probes(name, item, lenient) })
	case expression || vouched:
		// An escape could spell a name in a way that only the backend reads.
		return g.namedIn(text) || escape.MatchString(text) || !known && !g.reads(text)
	}
	return false
}

// probedBy returns the name of a member of criteria that probes, or "".
func (g guard) probedBy(criteria gjson.Result, lenient bool) string {
	for key, member := range criteria.ForEach {
		if criteria.IsArray() && member.Type == gjson.JSON {
			if name := g.probedBy(member, lenient); name != "" {
				return name
			}
		} else if g.mentions(member.Str) || g.probes(key.Str, member, lenient) {
			return cmp.Or(key.Str, "a criterion")
		}
	}
	return ""
}

var (
	escape = regexp.MustCompile(`\\|%[[:xdigit:]]{2}`)
	// token matches a literal as its first group, or else a word or a sign.
	token = regexp.MustCompile(`('(?:[^']|'')*'|"[^"']*"|[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){4}[[:xdigit:]]{8}|` +
		`-?\d[\d.:+TZ-]*[LMDFmdf]?|(?:true|false|null)\b)|[\pL_$@][\pL\pN_$@]*|\S`)

	// The words and signs of OData, RSQL and SCIM. A literal may follow a comparison.
	comparisons = strings.Fields("= < > : ~ eq ne gt ge lt le has co sw ew like datetime datetimeoffset guid time duration")
	functions   = strings.Fields("in out contains startswith endswith substringof tolower toupper trim length year month day")
	connectives = strings.Fields("and or not ; asc desc ascending descending $select $expand $orderby $filter")
	punctuation = strings.Fields("( ) , / . ! * + - pr")
)

// reads reports whether an expression is made of visible fields, and of literals
// that are compared with something. Any other could be searched for everywhere.
func (g guard) reads(expression string) bool {
	// Without a field, as in gt:500, it is the parameter that says what is compared.
	var compared, inList, hasLiteral, hasField bool
	for _, match := range token.FindAllStringSubmatch(expression, -1) {
		word := strings.ToLower(match[0])
		switch {
		case match[1] != "":
			if hasLiteral = true; !compared {
				return false
			}
		case slices.Contains(functions, word):
			inList = true
		case slices.Contains(connectives, word):
			inList = false
		case !slices.Contains(comparisons, word) && !slices.Contains(punctuation, word):
			if hasField = true; strings.ContainsAny(word, "$@") || !g.shows(squeeze(word)) {
				return false
			}
		}
		compared = slices.Contains(comparisons, word) || inList && (word == "(" || word == ",")
	}
	return hasField || !hasLiteral
}
