package mcp_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// Records outlast an upgrade, so never regenerate these. A release that looked
// for them under other keys would post a retried write twice.
var version1Records = map[string]string{
	`write/0/"19:https://issuer.test0:ann"/pending`: `{"version":1,"digest":"+spPzncRDm8HwVozojI4LECdhFejk0btWFmBn4iW/U9wcm9k",` +
		`"process":"D6VDKNSSUB2EQK5UWRONJ4A5YB","deadline":"2000-01-01T00:01:00Z"}`,
	`write/0/"19:https://issuer.test0:ann"/paid`: `{"version":1,"digest":"+spPzncRDm8HwVozojI4LECdhFejk0btWFmBn4iW/U9wcm9k","outcome":{"answer":"` +
		`AQA4b-aA6ljqS56p95pZq652cKow-T3c3m_zSQ9rMs2JnsFjOUu7hfJPDBeSXtGhp8K1hvEq58LI2KHucbQ-gVqbAAbKNsQ1QjqDvKJ-mBXSH7010J2bhdQTjpteTgY6pH9zsWPccA1TxDTVwdEwFbqjE3UJRaK-7quXvrQHlnP4QqkrYfqW6M7JzYmxMaqGGHiuFmhsG-J9IIpgolPWBvXxR9rQV4Q8FVD79EQdTeBeAUzL1Q2jD2Iu-EgVoiUnE32ONySgCKI-jWTrdA_bSlI"}}`,
	`write/1/"19:https://issuer.test0:ann"/refused`: `{"version":1,"digest":"+spPzncRDm8HwVozojI4LECdhFejk0btWFmBn4iW/U9wcm9k","outcome":{"code":"BACKEND_ERROR","answer":"` +
		`AQA4b-aAuqwugKOkWCm1XnOIB8cdazmsO__W_xu6SREjK-lVRS6V5YRosmhjjawx8mvd1h65QjXFN5CS6e7UBvw6UFOHznTrxOvMsFHNT9SqOX7N2bBeoVYFotglPbzhn1MzEdlrUtltp-t6nuqY4UTOF8zOhj3ZfGb0kRT9DDMBocH4jCg-g4OWlafli-aLDJyjDXYZUxqIgRN6"}}`,
}

func TestRecordsOfVersion1StillAnswerARepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // whose clock starts when they were written
		s := store.NewMemory()
		for key, record := range version1Records {
			if err := s.Put(t.Context(), key, []byte(record), time.Hour); err != nil {
				t.Fatal(err)
			}
		}
		b := &bank{system: "prod"}
		g := b.open(t, mcp.Options{Store: s}).As(mcptest.User("ann", nil))
		wantReceipt(t, g, keyed(payment, "paid"), receipt)
		g.Fail("pay", mcptest.With(payment, "confirmation", "refused"), mcp.BackendError, "The account is blocked.")
		g.Fail("pay", keyed(payment, "pending"), mcp.OutcomeUnknown, "never recorded")
		b.want(t, 0, 0)
	})
}
