package tests

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// TestOpenAPICorpusRequestsAreValid calls every operation with arguments made from its
// advertised schema alone. kin-openapi reads the same file by itself and judges
// the request that arrives. The docs must list exactly the operations that fail.
func TestOpenAPICorpusRequestsAreValid(t *testing.T) {
	docs, err := os.ReadFile("../docs/openapi.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range corpus.Manifest(t, "openapi") {
		t.Run(path.Base(row["file"]), func(t *testing.T) {
			file := corpus.Path(t, row["file"])
			backend := testkit.Record(t, testkit.Always("{}"))
			routes, lines := exposeAll(t, file)
			g := harness.Start(t, harness.Config{MCP: fmt.Sprintf(
				"auth none\ndiscovery off\nbackend openapi api {\nurl %s\nspec %s\nconfirm off\ncredentials bearer test\n%s}", backend.URL, file, lines)})
			judge := loadWithKin(t, file)
			operations := listOperations(t, g)
			wantSame(t, len(operations), row["operations"])
			for _, op := range operations {
				checkClientLimits(t, op)
				var problem string
				for _, optional := range []bool{false, true} {
					args, err := json.Marshal(argumentMaker{rand.New(rand.NewPCG(1, 1)), optional}.value(op.InputSchema, 0))
					if err != nil {
						t.Fatal(err)
					}
					result := g.Call(op.Tool, string(args))
					if seen := backend.Take(); len(seen) != 1 {
						problem = result.Get("error.message").Str
					} else if err := validateWithKin(t, judge, routes[op.Operation], seen[0]); err != nil {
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

// exposeAll returns the route of each operation, and the lines that name them all.
func exposeAll(t *testing.T, file string) (routes map[string]string, config string) {
	doc, err := spec.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	routes = map[string]string{}
	var reads, writes string
	for _, op := range doc.Operations {
		if routes[op.Name()] = op.Route(); op.Method == "GET" {
			reads = "operations *\n"
		} else {
			writes = "write *\n"
		}
	}
	return routes, reads + writes
}

type listedOperation struct {
	Operation, Tool string
	InputSchema     gjson.Result
}

func listOperations(t *testing.T, g *harness.Gateway) (operations []listedOperation) {
	out, err := g.Command("mcp", "tools", "--config", "Caddyfile", "--json").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, op := range gjson.ParseBytes(out).Array() {
		operations = append(operations, listedOperation{op.Get("operation").Str, op.Get("tool").Str, op.Get("input_schema|@ugly")})
	}
	return operations
}

var validArgumentName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

func checkClientLimits(t *testing.T, op listedOperation) {
	if size := len(op.InputSchema.Raw); size > 20_000 || len(op.Tool) > 40 {
		t.Errorf("%s has a schema of %d bytes", op.Tool, size)
	}
	for name := range op.InputSchema.Get("properties").ForEach {
		if !validArgumentName.MatchString(name.Str) {
			t.Errorf("%s has the argument %q", op.Tool, name.Str)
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

func validateWithKin(t *testing.T, doc *openapi3.T, route string, r testkit.Request) error {
	method, template, _ := strings.Cut(route, " ")
	pattern := regexp.MustCompile(`\\\{(.*?)\\\}`).ReplaceAllString(regexp.QuoteMeta(template), "([^/]+)")
	match := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(r.URL.EscapedPath())
	if match == nil || r.Method != method {
		t.Fatalf("%s was sent as %s", route, r)
	}
	values := map[string]string{}
	for i, name := range regexp.MustCompile(`\{(.*?)\}`).FindAllStringSubmatch(template, -1) {
		values[name[1]], _ = url.PathUnescape(match[i+1])
	}
	request := r.Clone(t.Context())
	request.Body = io.NopCloser(strings.NewReader(r.Content))
	item := doc.Paths.Value(template)
	item.GetOperation(method).Security = &openapi3.SecurityRequirements{} // credentials are the destination's
	return openapi3filter.ValidateRequest(t.Context(), &openapi3filter.RequestValidationInput{
		Request: request, PathParams: values,
		Route:   &routers.Route{Spec: doc, Path: template, PathItem: item, Method: method, Operation: item.GetOperation(method)},
		Options: &openapi3filter.Options{RegexCompiler: anyPattern, SkipSettingDefaults: true},
	})
}

// An argumentMaker makes arguments as a model would, from keywords and descriptions.
type argumentMaker struct {
	random *rand.Rand
	// optional also gives what is not required.
	optional bool
}

var (
	exampleHint   = regexp.MustCompile(`Example: (.*?) \.`)
	formatHint    = regexp.MustCompile(`.*Format: (\S+)\.`)
	valuesHint    = regexp.MustCompile(`Values: (.*?)(,|\.$|\. )`)
	formHint      = regexp.MustCompile(`One of: (.*?)(;| \()`)
	fieldsHint    = regexp.MustCompile(`At least (\d+) fields`)
	formatSamples = map[string]string{
		"date": "2026-01-31", "date-time": "2026-01-31T10:00:00Z", "byte": "AP8=", "email": "a@b.test",
		"uuid": "123e4567-e89b-42d3-a456-426614174000",
	}
)

func hintIn(pattern *regexp.Regexp, schema gjson.Result) string {
	if match := pattern.FindStringSubmatch(schema.Get("description").Str); match != nil {
		return match[1]
	}
	return ""
}

func (g argumentMaker) value(s gjson.Result, depth int) any {
	declared, description := s.Get("type").Str, s.Get("description").Str
	if listed := hintIn(valuesHint, s); declared != "string" && json.Valid([]byte(listed)) {
		return json.RawMessage(listed)
	}
	kind, needed, _ := strings.Cut(hintIn(formHint, s), " with ")
	switch cmp.Or(declared, kind) {
	case "object":
		return g.object(s, kind != "", strings.FieldsFunc(needed, func(r rune) bool { return r == ',' || r == ' ' }), depth)
	case "array":
		return []any{g.value(s.Get("items"), depth)}
	case "boolean":
		return g.random.IntN(2) == 0
	case "integer", "number":
		if strings.Contains(description, "Above the minimum") {
			return json.Number(s.Get("minimum").Raw + ".5")
		}
		return json.Number(cmp.Or(s.Get("maximum").Raw, s.Get("minimum").Raw, "1"))
	}
	if values := s.Get("enum").Array(); len(values) > 0 {
		return values[g.random.IntN(len(values))].Str
	}
	if strings.Contains(description, "in base64") {
		return formatSamples["byte"]
	}
	text := strings.Repeat("a", max(int(s.Get("minLength").Int()), 1))
	if !s.Get("maxLength").Exists() && !strings.Contains(description, "Pattern: ") {
		text += "/b"
	}
	return cmp.Or(formatSamples[hintIn(formatHint, s)], hintIn(exampleHint, s), text)
}

// object keeps to the first form, if there are several, which has the needed fields.
func (g argumentMaker) object(s gjson.Result, hasForms bool, needed []string, depth int) map[string]any {
	object := map[string]any{}
	least, _ := strconv.Atoi(hintIn(fieldsHint, s))
	for _, field := range needed {
		name, _, _ := strings.Cut(field, "=")
		object[name] = "a"
	}
	for key, schema := range s.Get("properties").ForEach {
		name := key.Str
		control := depth == 0 && (name == "cursor" || name == "idempotency_key")
		required := slices.ContainsFunc(s.Get("required").Array(), func(r gjson.Result) bool { return r.Str == name })
		if required || object[name] != nil || len(object) < least || g.optional && !control && !hasForms && depth < 4 {
			object[name] = g.value(schema, depth+1)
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
