//go:build bench

package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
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

// creatingInRedis keeps the record of writes in Valkey, whose own CPU is not counted.
func (r rig) creatingInRedis(b *testing.B, n int) job {
	port := strconv.Itoa(harness.FreePort(b))
	harness.Spawn(b, exec.Command("valkey-server", "--bind", "127.0.0.1", "--port", port, "--dir", b.TempDir(), "--appendonly", "yes")).
		AwaitLog("Ready to accept connections")
	j := r.creating(b, n)
	j.config.MCP += "\nsecret " + strings.Repeat("0123456789abcdef", 4) + "\nstore redis redis://127.0.0.1:" + port
	return j
}

// creatingDraft makes a draft with n fields and activates it. A plain client makes one request.
func (r rig) creatingDraft(_ *testing.B, n int) job {
	s, body := service{v4: true, fields: n}, `{"ID":"1","DocumentField0":"Plant 1710"}`
	r.serve("/docs/$metadata", strings.NewReplacer(
		`</Key>`, `<PropertyRef Name="IsActiveEntity"/></Key><Property Name="IsActiveEntity" Type="Edm.Boolean" Nullable="false" DefaultValue="true"/>`,
		`<EntityContainer `, `<Action Name="Activate" IsBound="true"><Parameter Name="in" Type="D.DocumentsType"/><ReturnType Type="D.DocumentsType"/></Action><EntityContainer `,
		`</EntitySet>`, `<Annotation Term="com.sap.vocabularies.Common.v1.DraftRoot"><Record><PropertyValue Property="ActivationAction" String="D.Activate"/></Record></Annotation></EntitySet>`,
	).Replace(s.metadata("Documents")))
	document := func(reference string, active bool) string {
		return fmt.Sprintf(`{"IsActiveEntity":%t,`, active) + s.document("Documents", 1, reference, nil, rand.New(rand.NewPCG(1, 1)))[1:]
	}
	const draft = "/docs/Documents(ID='1',IsActiveEntity=false)"
	r.serve("/docs/", "{}")
	r.serve("/docs/Documents", document("draft", false))
	r.serve(draft+"/D.Activate", document(marker, true))
	j := onSet("docs", "Documents", "create", `{"body":`+body+"}", r.backend("docs", "write Documents create"))
	j.confirmed, j.proxied = true, r.proxy.send(http.MethodPost, draft+"/D.Activate", body)
	return j
}

func (r rig) batching(_ *testing.B, n int) job {
	body := "{" + written(16) + "}"
	r.acceptWrites(v2, 0)
	answer := "--batch\r\nContent-Type: multipart/mixed; boundary=changes\r\n\r\n"
	for i := range n {
		answer += "--changes\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 201 Created\r\nContent-Type: application/json\r\n\r\n" +
			`{"d":` + v2.document("Documents", i, marker, nil, rand.New(rand.NewPCG(1, 1))) + "}\r\n"
	}
	r.handle("/docs/$batch", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "multipart/mixed; boundary=batch")
		_, _ = io.WriteString(w, answer+"--changes--\r\n--batch--\r\n")
	})
	changes := rows(n, func(int, *rand.Rand) string {
		return `{"entitySet":"Documents","operation":"create","arguments":{"body":` + body + "}}"
	})
	return job{
		config: uncut(r.backend("docs", "write Documents create")), tool: "docs_batch", args: `{"changes":[` + changes + "]}",
		confirmed: true, want: marker, count: n, proxied: r.proxy.send(http.MethodPost, "/docs/$batch", changes),
	}
}

// writingItems sends a REST body with a list, whose items are each checked against variants.
func (r rig) writingItems(b *testing.B, n int) job {
	const item = `{"type":"object","required":["itemId"],"properties":{"itemId":{"type":"string","pattern":"^[A-Z0-9-]+$"},"supplierId":{"type":"string","maxLength":20},` +
		`"price":{"oneOf":[{"type":"number"},{"type":"object","properties":{"amount":{"type":"number","minimum":0},"currency":{"enum":["EUR","USD"]}}}]},` +
		`"tags":{"type":"array","items":{"type":"string"}},"updatedAt":{"type":"string","format":"date-time"}},"additionalProperties":true}`
	body := catalogItems(n)
	return r.attaching(b, `"application/json":{"schema":{"type":"object","properties":{"items":{"type":"array","items":`+item+`}}}}`, body, body)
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
