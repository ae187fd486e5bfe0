package destination_test

import (
	"net/http"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

func TestAWriteIsSentAgainOnlyAfterACertainLogonPage(t *testing.T) {
	for page, c := range map[string]struct {
		code mcp.Code
		sent int64
	}{
		`<html>User created. <input type="password" name="initial">`:   {mcp.OutcomeUnknown, 1},
		`<html><input name="sap-system-login"><input type="password">`: {mcp.BackendAuth, 2},
	} {
		s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Set-Cookie", "session=1")
			w.Header().Set("Content-Type", "text/html")
			say(w, page)
		})
		write := request{Method: http.MethodPost, Write: true, Header: http.Header{"Accept": {"application/json"}}}
		fail(t, open(t, "url "+s.URL, "credentials bearer x"), write, c.code, "")
		s.expect(t, c.sent)
	}
}
