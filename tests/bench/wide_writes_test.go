//go:build bench

package bench

import (
	"bytes"
	"crypto/tls"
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
		b.Run(fmt.Sprint("OData ", n), func(b *testing.B) { r.writeOData(b, fmt.Sprintf("An OData create, %d fields", n), n) })
		b.Run(fmt.Sprint("REST ", n), func(b *testing.B) { r.writeREST(b, fmt.Sprintf("A REST write, %d fields", n), n) })
	}
}

// overTLS reaches the backend by HTTPS, where each write has a handshake.
func overTLS(b *testing.B) {
	printHeading()
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		name := tls.VersionName(version)
		b.Run(name, func(b *testing.B) {
			r := newRig(b, newTLSUpstream(b, version))
			ours, _ := startOurs(b, uncut(r.backend("sales", "")))
			tool, args, path := listOrders(25)
			compareBriefly(b, "V2, 25 rows, "+name, r.proxy.get(path, marker, 25), ours.call(tool, args, 25))
			r.writeOData(b, "An OData create, 16 fields, "+name, 16)
		})
	}
}

func (r rig) writeOData(b *testing.B, work string, fields int) {
	body := "{" + written(fields) + "}"
	j := r.writing(service{fields: fields}, "create", `{"body":`+body+`}`, http.MethodPost, "", body)
	other := startODataProxy(b, r.upstream, apiConfig(b, "docs", "create", "Documents"))
	compareWrites(b, work, j, uncut(r.backend("docs", "write Documents create\nconfirm off")), other.call(j.tool, j.args, j.count))
}

func (r rig) writeREST(b *testing.B, work string, fields int) {
	body := "{" + each(fields, `"f%d":"x"`, ",") + "}"
	j := r.callingREST(b, fields, "write", `{"body":`+body+"}", "")
	j.confirmed, j.proxied = true, r.proxy.send(http.MethodPost, "/wide/items", body)
	other := startFastMCP(b, r.URL+"/wide", wideSpec(fields))
	compareWrites(b, work, j, uncut(r.wideBackend(b, fields, "confirm off")), other.call(j.tool, body, j.count))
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
