package ariba

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/destinationtest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

func provision(t *testing.T, config string) (*Backend, error) {
	t.Helper()
	b := &Backend{}
	if err := b.UnmarshalCaddyfile(caddyfile.NewTestDispenser("ariba api {\n" + config + "\n}")); err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		if err := b.Cleanup(); err != nil {
			t.Error(err)
		}
	})
	return b, b.Provision(destinationtest.Context(t))
}

func try(t *testing.T, config string, options mcp.Options) (*mcptest.Gateway, error) {
	t.Helper()
	b, err := provision(t, config)
	if err != nil {
		return nil, err
	}
	options.Backends = []mcp.Backend{b}
	return mcptest.Try(t, options)
}

func start(t *testing.T, config string, options mcp.Options) *mcptest.Gateway {
	t.Helper()
	g, err := try(t, config, options)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func (m *mock) config(api, grantType string) string {
	return fmt.Sprintf(`url %s/%s
		api_key application-key
		realm acme-T
		credentials oauth2 {
			token_url %[1]s/v2/oauth/token
			client_id client
			client_secret secret
			grant_type %[3]s
		}
		`, m.URL, api, grantType)
}

const (
	reporting = "spec testdata/reporting.yaml\noperations *\n"
	anyView   = `{"view":"Requisitions"}`
)

func equal(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestFiftyCallersShareOneTokenAndOneQuota(t *testing.T) {
	for _, grantType := range []string{"client_credentials", "openapi_2lo"} {
		t.Run(grantType, func(t *testing.T) {
			t.Parallel()
			m := newMock(t)
			m.limits["details"] = map[time.Duration]int{time.Second: 30, time.Minute: 200}
			g := start(t, m.config("details", grantType)+reporting+"rate_limit 30/s 200/m", mcp.Options{})
			crowd := func() {
				var callers sync.WaitGroup
				for i := range 50 {
					callers.Go(func() {
						result := g.As(mcptest.User(fmt.Sprint(i), nil)).Call("readView", anyView)
						equal(t, result.Get("error").Raw+result.Get("data.Records.#").Raw, pageSize)
					})
				}
				callers.Wait()
			}
			crowd()
			m.with(func() {
				equal(t, m.grants, []string{grantType})
				m.skew = tokenLifetime
			})
			crowd()
			m.with(func() {
				equal(t, len(m.grants), 2)
				equal(t, m.refused, 0)
			})
		})
	}
}

func TestASpentQuotaIsNotTried(t *testing.T) {
	m := newMock(t)
	m.limits["details"] = map[time.Duration]int{24 * time.Hour: 2}
	g := start(t, m.config("details", "client_credentials")+reporting, mcp.Options{})
	g.OK("readView", anyView)
	g.OK("readView", anyView)
	if failure := g.Fail("readView", anyView, mcp.RateLimited); !failure.Get("retryable").Bool() || !failure.Get("details.retry_after*").Exists() {
		t.Errorf("the error does not say when to retry: %s", failure.Raw)
	}
	m.with(func() { equal(t, len(m.calls["details"]), 2) })
}

func wantEachRecordOnce(t *testing.T, pages []gjson.Result, path string) {
	t.Helper()
	var got, want []int64
	for _, page := range pages {
		for _, n := range page.Get(path).Array() {
			got = append(got, n.Int())
		}
	}
	for n := range int64(viewRecords) {
		want = append(want, n)
	}
	equal(t, got, want)
}

func TestThreePageReport(t *testing.T) {
	for _, budget := range []int{30000, 2000} {
		m := newMock(t)
		g := start(t, m.config("details", "client_credentials")+reporting, mcp.Options{MaxResult: budget})
		args := mcptest.With(anyView, "filters", `{"updatedDateFrom":"2026-01-01T00:00:00Z"}`)
		wantEachRecordOnce(t, g.Pages("readView", args), "Records.#.N")
		m.with(func() { equal(t, len(m.calls["details"]), 3) })
		g.Fail("readView", `{"view":"Requisitions","filters":"{}"}`, apiError)
	}
}

// record starts a server that notes the last request and gives a fixed answer.
func record(t *testing.T, answer string) (url string, last func() (*http.Request, string)) {
	var mu sync.Mutex
	var request *http.Request
	var body []byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		request = r
		body, _ = io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return "url " + server.URL + "\n", func() (*http.Request, string) {
		mu.Lock()
		defer mu.Unlock()
		return request, string(body)
	}
}

func toolsFile(t *testing.T, content string) string { return "tools " + tempFile(t, content) + "\n" }

func tempFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// TestProofOfConceptContract holds the tool and the envelope to what clients of
// the Ariba proof of concept expect. The gateway adds "fields" and "cursor".
func TestProofOfConceptContract(t *testing.T) {
	url, last := record(t, `{"items": [{"itemId": "I1", "description": "Laptop"}]}`)
	g := start(t, url+"spec testdata/catalog.yaml\n"+toolsFile(t, `
tools:
  - operation_id: searchCatalogItems
    tool_name: search_catalog_items
    enabled: true
    read_only: true
    description: >
      Search the catalog.
    allowed_parameters:
      - query
      - supplierId
      - commodityCode
      - limit
    defaults:
      limit: 10
    limits:
      limit:
        maximum: 25
`), mcp.Options{})
	text, err := jsonx.Marshal(g.Tools()[0])
	if err != nil {
		t.Fatal(err)
	}
	tool := gjson.ParseBytes(text)
	equal(t, tool.Get("[name,description,annotations.readOnlyHint]").Raw, `["search_catalog_items","Search the catalog.",true]`)
	equal(t, tool.Get("inputSchema.{type,additionalProperties,required}").Raw, `{"type":"object","additionalProperties":false,"required":["query"]}`)
	equal(t, tool.Get("inputSchema.properties.@keys").Raw, `["limit","query","supplierId","commodityCode","fields","cursor"]`)
	equal(t, tool.Get("inputSchema.properties.[limit,query,supplierId,commodityCode]").Raw, `[{"type":"integer","default":10,"minimum":1,"maximum":25},`+
		`{"type":"string","description":"Free-text search term.","minLength":2},{"type":"string"},{"type":"string"}]`)

	result := g.OK("search_catalog_items", `{"query":"laptop","limit":5}`)
	equal(t, result.Raw, `{"data":{"items":[{"itemId":"I1","description":"Laptop"}]},"pagination":{"has_more":false,"next_cursor":null},`+
		`"metadata":{"tool":"search_catalog_items","operation_id":"searchCatalogItems","http_status":200,"correlation_id":`+
		result.Get("metadata.correlation_id").Raw+`},"warnings":[]}`)

	g.OK("search_catalog_items", `{"query":"laptop"}`)
	r, _ := last()
	equal(t, r.RequestURI, "/catalog/items?limit=10&query=laptop")
}

func TestReservedValuesGoWhereTheSpecHasThem(t *testing.T) {
	url, last := record(t, "{}")
	g := start(t, url+"spec testdata/catalog.yaml\noperations *\nrealm acme\napi_key k1 X-Key\nquery passwordAdapter PA1", mcp.Options{})
	g.OK("readMasterData", `{"name":"users"}`)
	r, _ := last()
	equal(t, []string{r.RequestURI, r.Header.Get("X-Realm"), r.Header.Get("apikey"), r.Header.Get("X-Key")}, "[/entities/users?passwordadapter=PA1 acme k1 k1]")
	for _, name := range []string{"realm", "X-Realm", "apikey", "passwordadapter"} {
		g.Fail("readMasterData", `{"name":"users","`+name+`":"x"}`, mcp.InvalidArguments, "unknown")
	}
}

func TestTheActingUserIsPinned(t *testing.T) {
	url, last := record(t, "{}")
	approvals := url + "spec " + corpus.Path(t, "openapi/ariba-unofficial-sourcing-approval.yaml") + "\nconfirm off\nuser_claim name\n"
	for config, want := range map[string]string{
		"realm r\noperations listPendingApprovables":                  "add `query user {user.name}`",
		"realm r\nwrite submitApprovalAction\nquery user {user.name}": "add `body /userId {user.name}`",
		"operations listApprovalChanges":                              "add `realm NAME`",
	} {
		if _, err := try(t, approvals+config, mcp.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", config, err, want)
		}
	}

	g := start(t, approvals+"realm r\noperations *\nwrite *\nquery user {user.name}\nbody /userId {user.name}", mcp.Options{})
	ann := g.As(mcptest.User("1", map[string]any{"name": "ann"}))
	const approve = `{"body":{"taskId":"T1","action":"approve"}}`
	ann.OK("submitApprovalAction", approve)
	r, body := last()
	equal(t, r.RequestURI+" "+body, `/action?realm=r&user=ann {"taskId":"T1","action":"approve","userId":"ann"}`)
	ann.Fail("submitApprovalAction", mcptest.With(approve, "body.userId", "bob"), mcp.InvalidArguments)
	ann.Fail("listPendingApprovables", `{"user":"bob"}`, mcp.InvalidArguments)
	g.Fail("listPendingApprovables", `{}`, mcp.Forbidden)
}

func TestReservedNamesAreKnownInAnyStyle(t *testing.T) {
	url, _ := record(t, "{}")
	for _, operation := range []string{
		"{parameters: [{name: user_id, in: query}]}",
		"{parameters: [{name: X-On-Behalf-Of, in: header}]}",
		"{requestBody: {content: {application/json: {schema: {properties: {acting_user: {}}}}}}}",
		"{requestBody: {content: {application/xml: {schema: {properties: {userId: {}}}}}}}",
	} {
		file := tempFile(t, "{openapi: 3.0.0, paths: {/a: {post: "+operation+"}}}")
		_, err := try(t, url+"write \"POST /a\"\nspec "+file, mcp.Options{})
		if err == nil || !strings.Contains(err.Error(), "must not choose") && !strings.Contains(err.Error(), "cannot be pinned") {
			t.Errorf("%s: got %v", operation, err)
		}
	}
}

func TestARealmInTheToolsFileIsPinned(t *testing.T) {
	url, last := record(t, "{}")
	g := start(t, url+"spec testdata/reporting.yaml\n"+toolsFile(t,
		"tools: [{operation_id: readView, enabled: true, description: x, allowed_parameters: [realm], defaults: {realm: acme}}]"), mcp.Options{})
	g.Fail("readView", `{"view":"v","realm":"other"}`, mcp.InvalidArguments)
	g.OK("readView", `{"view":"v"}`)
	r, _ := last()
	equal(t, r.RequestURI, "/views/v?realm=acme")
}
