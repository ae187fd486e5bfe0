package tests

import (
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// An observed gateway has everything switched on that could tell on a call:
// debug and access logs, metrics, and spans, which go to its log.
type observed struct {
	*harness.Gateway
	issuer    *jwttest.Issuer
	landscape *demo.Landscape
	redis     *miniredis.Miniredis
	// secrets are the texts that must appear nowhere.
	secrets []string
	// headers holds each header of the last request that SAP got.
	headers    sync.Map
	aribaToken atomic.Value
}

func startObserved(t *testing.T) *observed {
	o := &observed{issuer: jwttest.New(t), landscape: demo.New(), redis: miniredis.RunT(t)}
	o.redis.RequireAuth("SECRETredis")
	sap := httptest.NewServer(http.HandlerFunc(o.serveBackend))
	t.Cleanup(sap.Close)
	o.secrets = []string{
		"SECRET", demo.Password, base64.StdEncoding.EncodeToString([]byte(demo.User + ":" + demo.Password)),
		demo.AribaCatalog.Key, demo.AribaCatalog.ClientSecret,
	}
	specs := filepath.Join(corpus.Root(t), "specs")
	o.Gateway = harness.Start(t, harness.Config{
		Global: "debug\n metrics",
		Site:   "log\n tracing",
		Files:  map[string]string{"password": demo.Password},
		Env: []string{
			"OTEL_TRACES_EXPORTER=console", "OTEL_BSP_SCHEDULE_DELAY=10", "SAP=" + sap.URL,
			"KEY=" + strings.Repeat("SECRETkey", 4), "REDIS=redis://:SECRETredis@" + o.redis.Addr(), "OTHER=SECRETother",
			"API_KEY=" + demo.AribaCatalog.Key, "CLIENT_KEY=" + demo.AribaCatalog.ClientSecret,
		},
		MCP: o.issuer.AuthBlock() + fmt.Sprintf(`
			secret {env.KEY}
			store redis {env.REDIS}
			discovery hybrid A_SalesOrder searchCatalogItems getCatalogItem
			hook webhook {$SAP}/policy?key={env.OTHER} {
				header Authorization {env.OTHER}
				writes_only
			}
			backend odata sales {
				url {$SAP}%[1]s
				credentials basic %[2]s {file../password}
				header X-Key {env.OTHER}
				rate_limit 1000/h
				entity_sets A_SalesOrder
				write A_SalesOrder create
			}
			backend ariba catalog {
				url {$SAP}%[3]s
				spec %[4]s/ariba-catalog.yaml
				tools %[4]s/ariba-catalog.tools.yaml
				api_key {env.API_KEY}
				realm %[5]s
				credentials oauth2 {
					token_url {$SAP}%[6]s
					client_id %[7]s
					client_secret {env.CLIENT_KEY}
				}
			}
			backend odata unreachable {
				url {$SAP}/HANGUP
				query key {env.OTHER}
				credentials bearer {env.OTHER}
				entity_sets *
			}
			backend odata refused {
				url {$SAP}%[8]s
				credentials oauth2 {
					token_url {$SAP}/echo-token
					client_id gateway
					client_secret {env.OTHER}
				}
				entity_sets *
			}`, demo.SalesPath, demo.User, demo.AribaCatalog.Path, specs, demo.AribaRealm, demo.AribaTokenPath, demo.AribaCatalog.ClientID, demo.PartnersPath),
	})
	return o
}

// serveBackend is the demo, a policy service, and faults that a request can ask for.
func (o *observed) serveBackend(w http.ResponseWriter, r *http.Request) {
	for name, values := range r.Header {
		o.headers.Store(name, values[0])
	}
	if strings.HasPrefix(r.URL.Path, demo.AribaCatalog.Path) {
		o.aribaToken.Store(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}
	switch {
	case r.URL.Path == "/policy":
		question, _ := io.ReadAll(r.Body)
		if strings.Contains(string(question), "HANGUP") {
			panic(http.ErrAbortHandler)
		}
		_, _ = fmt.Fprintf(w, `{"allow":%t,"reason":%q}`, !strings.Contains(string(question), "DENY"), question)
	case r.URL.Path == "/echo-token":
		_, password, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":"wrong secret %s%s"}`, password, r.FormValue("client_secret"))
	case strings.Contains(r.RequestURI, "HANGUP"):
		panic(http.ErrAbortHandler)
	case strings.Contains(r.RequestURI, "REDIRECT"):
		http.Redirect(w, r, "/logon?from="+r.RequestURI, http.StatusFound)
	case strings.Contains(r.RequestURI, "GARBAGE"):
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"d":{"results":[%s`, r.RequestURI)
	default:
		o.landscape.ServeHTTP(w, r)
	}
}

func (o *observed) metrics() string { return o.Get(o.Admin + "/metrics").Body }

func TestMarkedSecretsAndValuesReachNoLogMetricSpanOrConfig(t *testing.T) {
	o := startObserved(t)
	token, expired := o.issuer.Token(nil), o.issuer.Token(jwttest.Claims{"exp": 1})
	c, answers := o.As(token), ""
	call := func(tool, args string) (code string) {
		result := c.Call(tool, args)
		answers += result.Raw + "\n"
		return result.Get("error.code").Str
	}
	order := mcptest.With(`{"body":{"PurchaseOrderByCustomer":"VALUE"},"idempotency_key":"VALUE"}`,
		"body.SoldToParty", o.landscape.Rows("A_SalesOrder")[0].Text("SoldToParty"))
	confirm := func(args string) string {
		confirmation := c.Fail("A_SalesOrder_create", args, mcp.ConfirmationRequired).Get("details.confirmation").Str
		return mcptest.With(args, "confirmation", confirmation)
	}
	confirmed := confirm(order)
	for _, step := range []struct {
		tool, args string
		want       mcp.Code
	}{
		{"A_SalesOrder_list", `{"filter":"PurchaseOrderByCustomer eq 'VALUE'"}`, ""},
		{"A_SalesOrder_list", `{"filter":"VALUE eq 1"}`, mcp.InvalidArguments},
		{"A_SalesOrder_list", `{"VALUE":1,"cursor":"VALUE"}`, mcp.InvalidArguments},
		{"A_SalesOrder_list", `{"filter":"PurchaseOrderByCustomer eq 'VALUE HANGUP'"}`, mcp.BackendUnavailable},
		{"A_SalesOrder_get", `{"key":{"SalesOrder":"VALUE"}}`, mcp.NotFound},
		{"A_SalesOrder_list", `{"filter":"PurchaseOrderByCustomer eq 'VALUE GARBAGE'"}`, mcp.BackendError},
		{"A_SalesOrder_create", confirmed, ""},
		{"A_SalesOrder_create", confirmed, ""},
		{"A_SalesOrder_create", confirm(`{"body":{"SoldToParty":"VALUE"}}`), "any"},
		{"A_SalesOrder_create", `{"body":{"SoldToParty":"VALUE DENY"}}`, mcp.Forbidden},
		{"A_SalesOrder_create", `{"body":{"SoldToParty":"1","PurchaseOrderByCustomer":"VALUE HANGUP"}}`, mcp.BackendUnavailable},
		{"A_SalesOrder_list", `{"filter":"PurchaseOrderByCustomer eq 'VALUE REDIRECT'"}`, "any"},
		{"search_catalog_items", `{"query":"VALUE"}`, ""},
		{"search_catalog_items", `{"query":"VALUE HANGUP"}`, mcp.BackendUnavailable},
		{"search_operations", `{"query":"VALUE"}`, ""},
		{"execute_operation", `{"api":"VALUE","operation":"VALUE"}`, mcp.NotFound},
		{"execute_operation", `{"api":"sales","entitySet":"A_SalesOrder","operation":"VALUE"}`, mcp.NotFound},
		{"execute_operation", `{"api":"unreachable","entitySet":"VALUE","operation":"list"}`, mcp.BackendUnavailable},
		{"execute_operation", `{"api":"refused","entitySet":"VALUE","operation":"list"}`, mcp.BackendUnavailable},
		{"VALUE", `{}`, mcp.BackendUnavailable},
	} {
		if got := call(step.tool, step.args); got != string(step.want) && (step.want != "any" || got == "") {
			t.Errorf("%s %s: got %q, want %q", step.tool, step.args, got, step.want)
		}
	}
	o.redis.Close()
	call("A_SalesOrder_create", confirmed)
	for _, request := range [][2]string{
		{expired, `{}`}, {"SECRETtoken", `{}`}, {token, `{"VALUE`},
		{token, `{"jsonrpc":"2.0","id":"VALUE","method":"VALUE"}`},
		{token, `{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"odata://sales/VALUE"}}`},
	} {
		response, err := o.As(request[0]).Post(request[1])
		if err != nil {
			t.Fatal(err)
		}
		answers += fmt.Sprintln(response.Header, response.Body)
	}
	last := c.OK("search_operations", "{}").Get("metadata.correlation_id").Str
	o.AwaitLog(`"sap_mcp.correlation_id":"` + last) // its span

	secrets := append(o.secrets, o.aribaToken.Load().(string), token[strings.LastIndex(token, "."):], expired[strings.LastIndex(expired, "."):])
	wantAbsent(t, "an answer", answers, secrets...)
	secrets = append(secrets, "VALUE")
	wantAbsent(t, "the logs and spans", o.Log(), secrets...)
	wantAbsent(t, "the metrics", o.metrics(), secrets...)
	wantAbsent(t, "the admin API's config", o.Get(o.Admin+"/config/").Body, secrets...)
	wantAbsent(t, "Redis", o.redis.Dump(), secrets...)
	for _, folder := range []string{"data", "config"} {
		files := os.DirFS(filepath.Join(o.Dir, folder))
		if err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				var content []byte
				content, err = fs.ReadFile(files, path)
				wantAbsent(t, path, string(content), secrets...)
			}
			return err
		}); err != nil {
			t.Error(err)
		}
	}
	if !strings.Contains(answers, "VALUE") || len(o.Audit()) < 20 || !strings.Contains(o.Log(), "http.log.access") {
		t.Error("the markers did not travel, or nothing was logged")
	}
}

func wantAbsent(t *testing.T, where, text string, markers ...string) {
	t.Helper()
	for line := range strings.Lines(text) {
		for _, marker := range markers {
			if strings.Contains(line, marker) {
				t.Errorf("%q is in %s: %.1500s", marker, where, line)
			}
		}
	}
}

func TestMetricsAndTracesUnderCaddy(t *testing.T) {
	o := startObserved(t)
	c := o.As(o.issuer.Token(nil))
	// A member that it does not know sends a request past the direct entrance.
	for i, extra := range []string{"", `,"_meta":{"example.com/unusual":true},"unusual":true`} {
		trace := fmt.Sprintf("%032d", i+1)
		if _, err := c.Post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"A_SalesOrder_list"`+extra+`}}`,
			"Traceparent", "00-"+trace+"-00000000000000aa-01", "Baggage", "user=alice"); err != nil {
			t.Fatal(err)
		}
		sent, _ := o.headers.Load("Traceparent")
		parts := strings.Split(fmt.Sprint(sent), "-")
		if _, baggage := o.headers.Load("Baggage"); len(parts) != 4 || parts[1] != trace || baggage {
			t.Fatalf("SAP got the traceparent %v, and baggage: %v", sent, baggage)
		}
		id, _ := o.headers.Load("X-Correlation-Id")
		o.AwaitLog(fmt.Sprintf(`"correlation_id":%q`, id))
		o.AwaitLog(`{"Name":"tools/call A_SalesOrder_list","SpanContext":{"TraceID":"` + trace + `","SpanID":"` + parts[2])
	}
	for _, token := range []string{"", "not a token"} {
		if _, err := o.As(token).Post("{}"); err != nil {
			t.Fatal(err)
		}
	}

	metrics := o.metrics()
	for _, want := range []string{
		`caddy_mcp_calls_total{backend="sales",outcome="ok",tool="A_SalesOrder_list"} 2`,
		`caddy_mcp_call_duration_seconds_count{backend="sales",operation="list"} 2`,
		`reason="no_token"} 1`, `reason="invalid_token"} 1`,
		`caddy_mcp_destination_quota_remaining{`, `caddy_mcp_destination_breaker_state{`,
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
