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

// written returns the members that give a value to the first n fields of a document.
func written(n int) string {
	values := map[string]string{"String": `"Plant 1710"`, "Decimal": "12.25", "DateTime": `"2026-01-31"`, "Boolean": "true", "DateTimeOffset": `"2026-01-31T09:30:00Z"`, "Int32": "7"}
	return rows(n, func(field int, _ *rand.Rand) string {
		return fmt.Sprintf("%q:%s", fieldName(field), values[v2.kind(field)])
	})
}

func (r rig) updating(_ *testing.B, n int) job {
	body := "{" + written(n) + "}"
	return r.writing(service{fields: n}, "update", `{"key":{"ID":"1"},"body":`+body+`}`, http.MethodPatch, "('1')", body)
}

func (r rig) creating(_ *testing.B, n int) job {
	body := `{` + written(4) + `,"to_Child":[` + rows(n, func(int, *rand.Rand) string { return "{" + written(4) + "}" }) + `]}`
	return r.writing(service{fields: 16, children: []int{n}}, "create", `{"body":`+body+`}`, http.MethodPost, "", body)
}

func (r rig) uploading(_ *testing.B, megabytes int) job {
	content := randomBytes(megabytes * 1e6)
	args := `{"key":{"ID":"1"},"content_type":"application/pdf","base64":"` + base64.StdEncoding.EncodeToString(content) + `"}`
	return r.writing(v2, "upload", args, http.MethodPut, "('1')/$value", string(content))
}

// writing returns a job for a write that a plain client would make with this method, path and body.
func (r rig) writing(s service, operation, args, method, path, body string) job {
	r.acceptWrites(s, len(body))
	j := onSet("docs", "Documents", operation, args, r.backend("docs", "write Documents create update"))
	j.confirmed, j.proxied = true, r.proxy.send(method, "/docs/Documents"+path, body)
	return j
}

// acceptWrites serves a V2 service of media documents. It answers a request for
// one with that document, provided that a write has at least so many bytes.
func (r rig) acceptWrites(s service, least int) {
	r.serve("/docs/$metadata", strings.Replace(s.metadata("Documents"), `<EntityType `,
		`<EntityType xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata" m:HasStream="true" `, 1))
	document := `{"d":` + s.document("Documents", 1, marker, s.children, rand.New(rand.NewPCG(1, 1))) + `}`
	for _, path := range []string{"", "/", "/Documents", "/Documents('1')", "/Documents('1')/$value"} {
		r.handle("/docs"+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Csrf-Token", "token")
			if n, _ := io.Copy(io.Discard, r.Body); r.Method != http.MethodGet && r.Method != http.MethodHead && n < int64(least) {
				http.Error(w, "the body is too short", http.StatusBadRequest)
				return
			}
			_, _ = io.WriteString(w, document)
		})
	}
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
