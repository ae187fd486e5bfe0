//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// writes compares each degree of protection with the other gateways, which
// neither preview a write nor record it.
func (r rig) writes(b *testing.B) {
	printHeading()
	for _, n := range []int{16, 160} {
		b.Run(fmt.Sprint("OData ", n), func(b *testing.B) {
			body := "{" + written(n) + "}"
			j := r.writing(service{fields: n}, "create", `{"body":`+body+`}`, http.MethodPost, "", body)
			other := startODataProxy(b, r.upstream, apiConfig(b, "docs", "create", "Documents"))
			unconfirmed := uncut(r.backend("docs", "write Documents create\nconfirm off"))
			compareWrites(b, fmt.Sprintf("An OData create, %d fields", n), j, unconfirmed, other.call(j.tool, j.args, j.count))
		})
		b.Run(fmt.Sprint("REST ", n), func(b *testing.B) {
			body := "{" + each(n, `"f%d":"x"`, ",") + "}"
			j := r.callingREST(b, n, "write", `{"body":`+body+"}", "")
			j.confirmed, j.proxied = true, r.proxy.send(http.MethodPost, "/wide/items", body)
			other := startFastMCP(b, r.URL+"/wide", wideSpec(n))
			unconfirmed := uncut(r.wideBackend(b, n, "confirm off"))
			compareWrites(b, fmt.Sprintf("A REST write, %d fields", n), j, unconfirmed, other.call(j.tool, body, j.count))
		})
	}
}

// compareWrites takes a confirmed job, and the config under which it needs no confirmation.
func compareWrites(b *testing.B, work string, j job, unconfirmed harness.Config, other *runner) {
	guarded, _ := j.start(b)
	plain, _ := startOurs(b, unconfirmed)
	once := j
	once.confirmed = false
	keyed := func(m message, answer *bytes.Buffer) error {
		m.args = fmt.Sprintf(`{"idempotency_key":"%d",%s`, m.n, m.args[1:])
		return plain.overHTTP()(m, answer)
	}
	compareBriefly(b, work, j.proxied, once.through(plain.as("`confirm off`"), plain.overHTTP()),
		once.through(plain.as("with an `idempotency_key`"), keyed), j.through(guarded.as("previewed and confirmed"), guarded.overHTTP()), other)
}
