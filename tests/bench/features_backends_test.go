//go:build bench

package bench

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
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
	return r.attaching(b, fmt.Sprintf(`%q:{"schema":{"type":"object","properties":{"file":{"type":"string","format":%q}}}}`, mediaType, format),
		`{"file":`+fmt.Sprintf(value, base64.StdEncoding.EncodeToString(content))+"}", string(content))
}

// attaching takes the spec's content of a POST, the body as an argument, and what a plain client would send.
func (r rig) attaching(b *testing.B, declared, body, content string) job {
	r.handle("/catalog/files", func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n >= int64(len(content)) {
			_, _ = io.WriteString(w, `{"id":"`+marker+`"}`)
		}
	})
	spec := `{"openapi":"3.0.3","info":{"title":"Files","version":"1"},"paths":{"/files":{"post":{"operationId":"attach",` +
		`"requestBody":{"content":{` + declared + `}},"responses":{"200":{"description":"The file"}}}}}}`
	j := r.onOperation(b, "openapi", spec, "attach", `{"body":`+body+"}", "write *")
	j.confirmed, j.proxied = true, r.proxy.send(http.MethodPost, "/catalog/files", content)
	return j
}

// uploadingText sends a document in which much is escaped.
func (r rig) uploadingText(b *testing.B, megabytes int) job {
	const line = "<Item id=\"10\"><Text>Laptop, 14 inch, with a three-year warranty</Text></Item>\n"
	text := strings.Repeat(line, megabytes*1e6/len(line))
	return r.attaching(b, `"application/xml":{"schema":{"type":"string"}}`, strconv.Quote(text), text)
}

// uploadingProperty creates an entity that holds a file in a binary property.
func (r rig) uploadingProperty(_ *testing.B, megabytes int) job {
	body := `{"ID":"1","Content":"` + base64.StdEncoding.EncodeToString(randomBytes(megabytes*1e6)) + `"}`
	j := r.writing(v2, "create", `{"body":`+body+`}`, http.MethodPost, "", body)
	r.serve("/docs/$metadata", strings.Replace(v2.metadata("Documents"), `</Key>`, `</Key><Property Name="Content" Type="Edm.Binary"/>`, 1))
	return j
}

// uploadingArtifact does the same without $metadata or a preview, as for Cloud Integration.
func (r rig) uploadingArtifact(b *testing.B, megabytes int) job {
	j := r.uploadingProperty(b, megabytes)
	j.confirmed = false
	j.config = harness.Config{MCP: "api_config " + apiConfig(b, "docs", "create", "Documents"), Env: destinationEnv(r.upstream)}
	return j
}

func (r rig) downloadingREST(b *testing.B, megabytes int) job {
	j := r.downloading(b, megabytes)
	spec := `{"openapi":"3.0.3","info":{"title":"Files","version":"1"},"paths":{"/file":{"get":{"operationId":"fetch",` +
		`"responses":{"200":{"description":"The file","content":{"application/pdf":{"schema":{"type":"string","format":"binary"}}}}}}}}}`
	file, _ := r.upstream.answers.Load("/docs/Documents('1')/$value")
	r.upstream.answers.Store("/catalog/file", file)
	rest := r.onOperation(b, "openapi", spec, "fetch", "{}", "operations *")
	rest.want, rest.proxied = j.want, j.proxied
	return rest
}

func (r rig) readingWithWebhook(b *testing.B, n int) job {
	r.serve("/check", `{"allow":true}`)
	j := r.reading(b, read{service: v2, rows: n})
	j.config.MCP += "\nhook webhook " + r.URL + "/check"
	return j
}
