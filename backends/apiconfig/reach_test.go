package apiconfig

import (
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

func roleFor(backend, targets string) mcp.Options {
	grants := []policy.Grant{{Backend: backend, Targets: targets}}
	return mcp.Options{Roles: []policy.Role{{Name: "r", Read: grants, Write: grants}}}
}

func (r *recorder) wantNone(t *testing.T) {
	t.Helper()
	if got := r.take(); got != "" {
		t.Errorf("the backend got %s", got)
	}
}

func TestOnlyAKeyCountsAsAKey(t *testing.T) {
	g, backend := serve(t, shopFile, mcp.Options{})
	for _, tt := range []struct{ tool, args string }{
		{"Products_delete", `{"path":"/$each"}`},
		{"Products_delete", `{"path":"/%24each"}`},
		{"Products_update", `{"path":"/$each","body":{"Price":0}}`},
		{"Products_get", `{"path":"/$filter(true)"}`},
		{"Products_delete", `{"key":{"Id":null}}`},
		{"Items_get", `{"key":{"Order":"1","Line":null}}`},
	} {
		t.Run(tt.tool+tt.args, func(t *testing.T) { g.In(t).Fail(tt.tool, tt.args, mcp.InvalidArguments, "This needs") })
	}
	backend.wantNone(t)
	g.OK("Products_list", `{"path":"/$count"}`)
}

func TestAPathCannotChooseTheLogon(t *testing.T) {
	g, backend := serve(t, shopFile, mcp.Options{}, "header sap-client 100")
	for _, query := range []string{"sap-client=200", "SAP-User=DDIC&sap-password=guess", "sap%2Dalias=x", "MYSAPSSO2=x", "access_token=x"} {
		t.Run(query, func(t *testing.T) {
			g.In(t).Fail("Products_list", `{"path":"?`+query+`"}`, mcp.InvalidArguments, "destination")
		})
	}
	backend.wantNone(t)
	g.OK("Products_list", `{"path":"?sap-language=DE"}`)
}

func TestASetBelowAnotherKeepsItsOwnRules(t *testing.T) {
	file := edited(t, "sets.3", `{"entitySet":"Costs","urlPath":"Products/costs","keys":[],"operations":{"list":{"enabled":true,"requiredScope":"costs"}}}`)
	g, backend := serve(t, file, mcp.Options{})
	withScopes(g, "other").Fail("Products_get", `{"path":"/costs"}`, mcp.Forbidden, "Costs")
	withScopes(g, "other").Fail("Products_get", `{"path":"/COSTS"}`, mcp.Forbidden, "Costs")
	withScopes(g, "costs").Fail("Products_delete", `{"path":"/costs"}`, mcp.Forbidden, "Costs")
	backend.wantNone(t)
	withScopes(g, "costs").OK("Products_get", `{"path":"/costs"}`)
	withScopes(g, "other").OK("Products_get", `{"path":"/costsaver"}`)

	confined, backend := serve(t, file, roleFor("shop", "Products"))
	confined.Fail("Products_list", `{"path":"/costs"}`, mcp.Forbidden, "Costs")
	backend.wantNone(t)
}

func TestAConfinedCreateCannotCallAnAction(t *testing.T) {
	g, backend := serve(t, shopFile, roleFor("shop", "Products"))
	g.Fail("Products_create", `{"path":"/Shop.DiscontinueAll"}`, mcp.Forbidden, "beyond")
	backend.wantNone(t)
}

func TestRolesHoldOnRoutes(t *testing.T) {
	g, backend := serve(t, cloudIntegration, roleFor("cpi", "MessageStoreEntries"))
	g.Fail("MessageStoreEntries_list", `{"key":{"MessageGuid":"G"},"expand":["Attachments"]}`, mcp.Forbidden, "beyond")
	g.Fail("MessageStoreEntries_list", `{"key":{"MessageGuid":"G"},"filter":"Log/Sender eq 'a'"}`, mcp.Forbidden, "beyond")
	backend.wantNone(t)
	g.OK("MessageStoreEntries_list", `{"key":{"MessageGuid":"G"},"top":1}`)
}

func TestAnActionsPreviewShowsOnlyWhatTheRoleMayRead(t *testing.T) {
	const args = `{"parameters":{"Id":"F","Version":"active"}}`
	for targets, want := range map[string]bool{"Deploy*": false, "*": true} {
		g, _ := serve(t, cloudIntegration, roleFor("cpi", targets), everyWrite...)
		preview := g.Fail("DeployIntegrationDesigntimeArtifact", args, mcp.ConfirmationRequired).Get("details.preview")
		if preview.Get("current").Exists() != want {
			t.Errorf("with a role for %s the preview is %s", targets, preview)
		}
	}
}

func TestRolesKeepPathsWithinTheirSets(t *testing.T) {
	some, backend := serve(t, shopFile, roleFor("shop", "Products"))
	all, _ := serve(t, shopFile, roleFor("shop", "*"))
	for _, tt := range []struct{ tool, args string }{
		{"Products_get", `{"path":"('1')/Items"}`},
		{"Products_get", `{"path":"('1')/Supplier"}`},
		{"Products_get", `{"path":"('1')/Texts('en')/Product"}`},
		{"Products_get", `{"path":"/Items"}`},
		{"Products_Items_list", `{"path":"('1')"}`},
		{"Products_Texts_list", `{"path":"('1')","expand":["Texts"]}`},
		{"Products_list", `{"expand":["Texts","Items"]}`},
		{"Products_list", `{"path":"?%24expand=Texts($expand=Product)"}`},
		{"Products_list", `{"path":"?EXPAND=*"}`},
		{"Products_list", `{"filter":"Items/any(i:i/Price gt 5)"}`},
		{"Products_list", `{"path":"?$filter=@f&@f=Supplier/Name eq 'x'"}`},
		{"Products_create", `{"body":{"Items":[{"Line":1}]}}`},
		{"Products_update", `{"path":"('1')","body":{"Supplier@odata.bind":"Suppliers('1')"}}`},
		{"Products_delete", `{"path":"('1')/Texts('en')"}`},
	} {
		some.Fail(tt.tool, tt.args, mcp.Forbidden)
		all.OK(tt.tool, tt.args)
	}
	backend.wantNone(t)
	for _, path := range []string{"/rest-key", "('1')/$value", "('1')/Texts('en')/$value", "?$expand=Texts", "?$filter=Address/City eq 'a/b'"} {
		some.OK("Products_list", `{"path":"`+path+`"}`)
	}
	some.OK("Products_update", `{"path":"/rest-key","body":{"Tags":["a"]}}`)
}
