//go:build bench

package bench

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

func (r rig) uploading(_ *testing.B, megabytes int) job {
	content := randomBytes(megabytes * 1e6)
	args := `{"key":{"ID":"1"},"content_type":"application/pdf","base64":"` + base64.StdEncoding.EncodeToString(content) + `"}`
	return r.writing(v2, "upload", args, http.MethodPut, "('1')/$value", string(content))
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

func (r rig) downloading(_ *testing.B, megabytes int) job {
	const path = "/docs/Documents('1')/$value"
	content := randomBytes(megabytes * 1e6)
	r.acceptWrites(v2, 0)
	r.handle(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/pdf")
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content)
	})
	j := onSet("docs", "Documents", "download", `{"key":{"ID":"1"}}`, r.backend("docs", ""))
	j.want, j.proxied = base64.StdEncoding.EncodeToString(content), r.proxy.get(path, string(content), 1)
	return j
}

// downloadingByLink has the default max_result, which a file exceeds.
func (r rig) downloadingByLink(b *testing.B, megabytes int) job {
	j := r.downloading(b, megabytes)
	j.config, j.linked = harness.Config{MCP: "discovery hybrid Documents\n" + r.backend("docs", "")}, true
	return j
}

func randomBytes(n int) []byte {
	content := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it cannot fail
	return content
}
