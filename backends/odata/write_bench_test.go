package odata_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyserver/certmagic"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// answering returns the lines for the V2 test service, which gives every request this answer.
func answering(b *testing.B, answer string) string {
	w := listen(b, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Csrf-Token", "token")
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, answer)
	})
	return w.describedBy(filepath.Join(corpus.Root(b), "backends/odata/testdata/plant-v2.xml")) + everyWrite
}

func BenchmarkConfirmedWrite(b *testing.B) {
	upload := func(size int) string {
		return `"base64":"` + base64.StdEncoding.EncodeToString(make([]byte, size)) + `","key":{"File":"a"},"content_type":"application/pdf"}`
	}
	for _, c := range []struct{ name, tool, members string }{
		{"update", "Machines_update", `"key":{"ID":"M1"},"body":{"Name":"x","Cost":1.5}}`},
		{"create with 100 items", "Machines_create", `"body":{"Name":"x","Parts":[` + strings.Repeat(`{"Weight":1.5},`, 99) + `{"Weight":1}]}}`},
		{"upload of 30 KB", "Manuals_upload", upload(30e3)},
		{"upload of 30 MB", "Manuals_upload", upload(30e6)},
	} {
		b.Run(c.name, func(b *testing.B) {
			g := serve(b, answering(b, `{"d":`+machine+`}`), mcp.Options{Store: store.NewLocal(store.OnDisk(&certmagic.FileStorage{Path: b.TempDir()}))})
			for args := "{" + c.members; b.Loop(); {
				token := g.Fail(c.tool, args, mcp.ConfirmationRequired).Get("details.confirmation")
				b.StopTimer()
				confirmed := `{"confirmation":` + token.Raw + "," + c.members
				b.StartTimer()
				g.OK(c.tool, confirmed)
			}
		})
	}
}

func BenchmarkListUnderARowFilter(b *testing.B) {
	for _, rows := range []int{25, 250} {
		for _, values := range []int{0, 1, 500} {
			b.Run(fmt.Sprintf("%d rows, %d values", rows, values), func(b *testing.B) {
				opts, sites := mcp.Options{}, []any{}
				for i := range values {
					opts, sites = writer(nil, only("Machines", "Site eq {claim.site}")), append(sites, fmt.Sprint(1009+values-i))
				}
				opts.MaxResult = 1 << 20
				g := serve(b, answering(b, `{"d":{"results":[`+strings.Repeat(machine+",", rows-1)+machine+`]}}`), opts).As(mcptest.User("anna", map[string]any{"site": sites}))
				for args := fmt.Sprintf(`{"top":%d}`, rows); b.Loop(); {
					g.OK("Machines_list", args)
				}
			})
		}
	}
}
