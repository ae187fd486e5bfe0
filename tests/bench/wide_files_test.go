//go:build bench

package bench

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"strconv"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

func (r rig) download(b *testing.B) {
	printHeading()
	for _, n := range []int{3e6, 30e6} {
		r.acceptWrites(v2, 0)
		content := randomBytes(n)
		r.handle("/docs/Documents('1')/$value", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/pdf")
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			_, _ = w.Write(content)
		})
		ours, _ := startOurs(b, harness.Config{MCP: r.backend("docs", "")})
		var link bytes.Buffer
		if err := ours.call("Documents_download", `{"key":{"ID":"1"}}`, 0).expecting("resource_link", 1).once(0, &link); err != nil {
			b.Fatal(err)
		}
		compareBriefly(b, "Read a file of "+size(n)+" from its link", r.proxy.get("/docs/Documents('1')/$value", string(content), 1).alone(),
			ours.rpc("resources/read", gjson.Get(link.String(), "result.structuredContent.data.{uri}").Raw, base64.StdEncoding.EncodeToString(content), 1).alone())
	}
}
