package openapi

import (
	"cmp"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"go.yaml.in/yaml/v3"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// TestCorpusRequestsAreValid calls every operation with arguments made from its
// advertised schema alone. kin-openapi reads the same file by itself and judges
// the request that arrives. The docs must list exactly the operations that fail.
func TestCorpusRequestsAreValid(t *testing.T) {
	docs, err := os.ReadFile("../../docs/openapi.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range corpus.Manifest(t, "openapi") {
		t.Run(path.Base(row["file"]), func(t *testing.T) {
			file := corpus.Path(t, row["file"])
			f := setup{
				config:  "spec " + file + "\nconfirm off\ncredentials bearer test\n" + exposeAll(t, file),
				options: mcp.Options{Discovery: &mcp.Discovery{Mode: mcp.DiscoveryOff}},
			}.start(t)
			judge, routes := loadWithKin(t, file), map[string]string{}
			for _, target := range f.api(t).Targets {
				routes[target.Name] = target.Alias
			}
			equal(t, strconv.Itoa(len(f.Operations())), row["operations"])
			for _, op := range f.Operations() {
				checkClientLimits(t, op)
				var problem string
				for _, optional := range []bool{false, true} {
					g := generator{rand.New(rand.NewPCG(1, 1)), optional}
					args := marshal(t, g.value(op.InputSchema, 0))
					result := f.Call(op.Tool, args)
					if seen := f.take(); len(seen) != 1 {
						problem = result.Get("error.message").Str
					} else if err := validate(t, judge, routes[op.Operation], seen[0]); err != nil {
						problem = "kin-openapi: " + err.Error()
					}
				}
				listed := regexp.MustCompile("(?m)^\\| `" + regexp.QuoteMeta(path.Base(file)) + "` \\|[^|]*`" + regexp.QuoteMeta(op.Operation) + "`")
				if listed.Match(docs) != (problem != "") {
					t.Errorf("%s: %.300s", op.Operation, cmp.Or(problem, "it passes, but the docs list it"))
				}
			}
		})
	}
}

func exposeAll(t *testing.T, file string) (config string) {
	doc, err := spec.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	lines := map[bool]string{}
	for _, op := range doc.Operations {
		if op.Method == "GET" {
			lines[true] = "operations *\n"
		} else {
			lines[false] = "write *\n"
		}
	}
	return lines[true] + lines[false]
}

func checkClientLimits(t *testing.T, op mcp.OperationInfo) {
	if size := len(marshal(t, op.InputSchema)); size > 20_000 || len(op.Tool) > 40 {
		t.Errorf("%s has a schema of %d bytes", op.Tool, size)
	}
	for _, p := range op.InputSchema.Properties {
		if !validArgumentName.MatchString(p.Name) {
			t.Errorf("%s has the argument %q", op.Tool, p.Name)
		}
	}
}

func loadWithKin(t *testing.T, file string) *openapi3.T {
	text, err := os.ReadFile(file)
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	if !json.Valid(text) {
		var root yaml.Node
		must(yaml.Unmarshal(text, &root))
		text, err = spec.FromYAML(&root)
		must(err)
	}
	var doc *openapi3.T
	if !regexp.MustCompile(`"swagger"\s*:`).Match(text) {
		doc, err = openapi3.NewLoader().LoadFromData(text)
	} else {
		var old openapi2.T
		must(json.Unmarshal(text, &old))
		doc, err = openapi2conv.ToV3(&old)
	}
	must(err)
	return doc
}

func validate(t *testing.T, doc *openapi3.T, route string, r *seenRequest) error {
	method, template, _ := strings.Cut(route, " ")
	pattern := regexp.MustCompile(`\\\{(.*?)\\\}`).ReplaceAllString(regexp.QuoteMeta(template), "([^/]+)")
	match := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(r.URL.EscapedPath())
	if match == nil || r.Method != method {
		t.Fatalf("%s was sent as %s", route, r)
	}
	values := map[string]string{}
	for i, name := range pathParameter.FindAllStringSubmatch(template, -1) {
		values[name[1]], _ = url.PathUnescape(match[i+1])
	}
	request := r.Clone(t.Context())
	request.Body = io.NopCloser(strings.NewReader(r.body))
	item := doc.Paths.Value(template)
	item.GetOperation(method).Security = &openapi3.SecurityRequirements{} // credentials are the destination's
	return openapi3filter.ValidateRequest(t.Context(), &openapi3filter.RequestValidationInput{
		Request: request, PathParams: values,
		Route:   &routers.Route{Spec: doc, Path: template, PathItem: item, Method: method, Operation: item.GetOperation(method)},
		Options: &openapi3filter.Options{RegexCompiler: anyPattern, SkipSettingDefaults: true},
	})
}

// A generator makes arguments as a model would, from keywords and descriptions.
type generator struct {
	random *rand.Rand
	// optional also gives what is not required.
	optional bool
}

var (
	exampleHint = regexp.MustCompile(`Example: (.*?) \.`)
	formatHint  = regexp.MustCompile(`.*Format: (\S+)\.`)
	valuesHint  = regexp.MustCompile(`Values: (.*?)(,|\.$|\. )`)
	formHint    = regexp.MustCompile(`One of: (.*?)(;| \()`)
	fieldsHint  = regexp.MustCompile(`At least (\d+) fields`)
	samples     = map[string]string{
		"date": "2026-01-31", "date-time": "2026-01-31T10:00:00Z", "byte": "AP8=", "email": "a@b.test",
		"uuid": "123e4567-e89b-42d3-a456-426614174000",
	}
)

func hint(pattern *regexp.Regexp, s *mcp.Schema) string {
	if match := pattern.FindStringSubmatch(s.Description); match != nil {
		return match[1]
	}
	return ""
}

func (g generator) value(s *mcp.Schema, depth int) any {
	s = cmp.Or(s, &mcp.Schema{})
	if listed := hint(valuesHint, s); s.Type != mcp.String && json.Valid([]byte(listed)) {
		return json.RawMessage(listed)
	}
	kind, needed, _ := strings.Cut(hint(formHint, s), " with ")
	switch cmp.Or(s.Type, mcp.Type(kind)) {
	case mcp.Object:
		return g.object(s, kind != "", strings.FieldsFunc(needed, func(r rune) bool { return r == ',' || r == ' ' }), depth)
	case mcp.Array:
		return []any{g.value(s.Items, depth)}
	case mcp.Boolean:
		return g.random.IntN(2) == 0
	case mcp.Integer, mcp.Number:
		if strings.Contains(s.Description, "Above the minimum") {
			return s.Minimum + ".5"
		}
		return cmp.Or(s.Maximum, s.Minimum, "1")
	}
	if len(s.Enum) > 0 {
		return s.Enum[g.random.IntN(len(s.Enum))]
	}
	if strings.Contains(s.Description, "in base64") {
		return samples["byte"]
	}
	text := strings.Repeat("a", max(s.MinLength, 1))
	if s.MaxLength == 0 && !strings.Contains(s.Description, "Pattern: ") {
		text += "/b"
	}
	return cmp.Or(samples[hint(formatHint, s)], hint(exampleHint, s), text)
}

// object keeps to the first form, if there are several, which has the needed fields.
func (g generator) object(s *mcp.Schema, hasForms bool, needed []string, depth int) map[string]any {
	object := map[string]any{}
	least, _ := strconv.Atoi(hint(fieldsHint, s))
	for _, field := range needed {
		name, _, _ := strings.Cut(field, "=")
		object[name] = "a"
	}
	for _, p := range s.Properties {
		control := depth == 0 && (p.Name == "cursor" || p.Name == "idempotency_key")
		if p.Required || object[p.Name] != nil || len(object) < least || g.optional && !control && !hasForms && depth < 4 {
			object[p.Name] = g.value(p.Schema, depth+1)
		}
	}
	for _, field := range needed {
		if name, values, ok := strings.Cut(field, "="); ok {
			object[name], _, _ = strings.Cut(values, "|")
		}
	}
	return object
}

// anyPattern stands in for a pattern that Go cannot compile.
func anyPattern(pattern string) (openapi3.RegexMatcher, error) {
	if compiled, err := regexp.Compile(pattern); err == nil {
		return compiled, nil
	}
	return regexp.Compile("")
}
