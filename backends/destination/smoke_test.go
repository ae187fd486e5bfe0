package destination_test

import (
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	dt "github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/destinationtest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"net/http/httptest"
	"testing"
)

func TestSmoke(t *testing.T) {
	s := httptest.NewServer(demo.New())
	defer s.Close()
	ctx := dt.Context(t)
	if ctx.Storage() == nil {
		t.Fatal()
	}
	d := dt.Open(t, ctx, "url "+s.URL+demo.SalesPath+"?sap-client=100\ncredentials basic "+demo.User+" "+demo.Password)
	r, err := d.Do(t.Context(), &destination.Request{Path: "A_SalesOrder", Query: "$top=1&$format=json"})
	if err != nil {
		t.Fatal(err)
	}
	t.Log(r.Status, len(r.Body))
	r, err = d.Do(t.Context(), &destination.Request{Call: &mcp.Call{}, Method: "POST", Write: true, CSRF: true, Path: "A_SalesOrder", Body: []byte("{}")})
	if err != nil {
		t.Fatal(err)
	}
	t.Log(r.Status, string(r.Body))
	d.Diagnose(t.Context(), func(f mcp.Finding) { t.Log(f) })
	t.Log(d.DiagnoseCSRF(t.Context()))
}
