//go:build bench

package bench

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// onOperation returns a job for the only operation of a spec, under a kind of backend.
func (r rig) onOperation(b *testing.B, kind, spec, operation, args, options string) job {
	backend := fmt.Sprintf("backend %s catalog {\nurl %s/catalog\nspec %s\n%s\n}", kind, r.URL, harness.WriteFile(b, b.TempDir(), "spec.json", spec), options)
	return job{
		config: uncutWith("hybrid "+operation, backend), tool: operation, args: args, want: marker, count: 1,
		route: fmt.Sprintf(`"api":"catalog","operation":%q`, operation),
	}
}

func (r rig) readingREST(b *testing.B, n int) job { return r.readingItems(b, n, "openapi", "") }

func (r rig) readingAriba(b *testing.B, n int) job {
	return r.readingItems(b, n, "ariba", "api_key bench\nrealm acme-T\n"+r.grant("oauth2"))
}

func (r rig) readingItems(b *testing.B, n int, kind, options string) job {
	r.serve("/catalog/items", catalogItems(n))
	j := r.onOperation(b, kind, catalogSpec("items"), "items", `{"query":"laptop"}`, "operations *\n"+options)
	j.count, j.proxied = n, r.proxy.get("/catalog/items?query=laptop", marker, n)
	return j
}

// grant returns credentials that the upstream issues tokens for.
func (r rig) grant(kind string) string {
	return fmt.Sprintf("credentials %s {\ntoken_url %s/token\nclient_id bench\nclient_secret bench\n}", kind, r.URL)
}

func (r rig) readingAsNamedUser(_ *testing.B, n int) job {
	_, args, path := listOrders(n)
	j := onSet("sales", fmt.Sprint("Orders", n), "list", args, r.backend("sales", r.grant("token_exchange")+"\nmetadata sales.xml"))
	j.config.Files = map[string]string{"sales.xml": salesMetadata("Orders25", "Orders250")}
	j.count, j.proxied = n, r.proxy.get(path, marker, n)
	return j
}

func (r rig) readingAPIConfig(b *testing.B, n int) job {
	set := fmt.Sprint("Orders", n)
	tool, _, path := listOrders(n)
	j := job{
		config: harness.Config{MCP: "max_result 50000000\napi_config " + apiConfig(b, "sales", "list", set), Env: destinationEnv(r.upstream)},
		tool:   tool, args: fmt.Sprintf(`{"path":"?$filter=SalesOrganization eq '1710'&$top=%d"}`, n),
	}
	j.want, j.count, j.proxied = marker, n, r.proxy.get(path, marker, n)
	return j
}

func (r rig) uploadingForm(b *testing.B, megabytes int) job {
	return r.uploadingREST(b, megabytes, "multipart/form-data", "binary", `{"filename":"a.pdf","data":"%s"}`)
}

func (r rig) uploadingJSON(b *testing.B, megabytes int) job {
	return r.uploadingREST(b, megabytes, "application/json", "byte", `"%s"`)
}

// uploadingREST takes the format of the body's one field, and its value around the base64.
func (r rig) uploadingREST(b *testing.B, megabytes int, mediaType, format, value string) job {
	content := randomBytes(megabytes * 1e6)
	r.handle("/catalog/files", func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n >= int64(len(content)) {
			_, _ = io.WriteString(w, `{"id":"`+marker+`"}`)
		}
	})
	spec := fmt.Sprintf(`{"openapi":"3.0.3","info":{"title":"Files","version":"1"},"paths":{"/files":{"post":{"operationId":"attach",`+
		`"requestBody":{"content":{%q:{"schema":{"type":"object","properties":{"file":{"type":"string","format":%q}}}}}},`+
		`"responses":{"200":{"description":"The file"}}}}}}`, mediaType, format)
	args := `{"body":{"file":` + fmt.Sprintf(value, base64.StdEncoding.EncodeToString(content)) + "}}"
	j := r.onOperation(b, "openapi", spec, "attach", args, "write *")
	j.confirmed, j.proxied = true, r.proxy.send(http.MethodPost, "/catalog/files", string(content))
	return j
}
