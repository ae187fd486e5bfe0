//go:build bench

package bench

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// onOperation returns a job for the only operation of a spec, under a kind of backend.
func (r rig) onOperation(b *testing.B, kind, spec, operation, args, options string) job {
	backend := fmt.Sprintf("backend %s catalog {\nurl %s/catalog\nspec %s\n%s\n}", kind, r.URL, harness.WriteFile(b, b.TempDir(), "spec.json", spec), options)
	return job{
		config: uncutWith("hybrid "+operation, backend), tool: operation, args: args, want: marker, count: 1,
		route: fmt.Sprintf(`"api":"catalog","operation":%q`, operation),
	}
}

func (r rig) readingREST(b *testing.B, n int) job { return r.readingItems(b, n, "openapi", "") }

func (r rig) readingAriba(b *testing.B, n int) job {
	return r.readingItems(b, n, "ariba", r.aribaLogon())
}

func (r rig) aribaLogon() string { return "api_key bench\nrealm acme-T\n" + r.grant("oauth2") }

func (r rig) readingItems(b *testing.B, n int, kind, options string) job {
	r.serve("/catalog/items", catalogItems(n))
	j := r.onOperation(b, kind, catalogSpec("items"), "items", `{"query":"laptop"}`, "operations *\n"+options)
	j.count, j.proxied = n, r.proxy.get("/catalog/items?query=laptop", marker, n)
	return j
}

// grant returns credentials that the upstream issues tokens for.
func (r rig) grant(kind string) string {
	return fmt.Sprintf("credentials %s {\ntoken_url %s/token\nclient_id bench\nclient_secret bench\n}", kind, r.URL)
}

func (r rig) readingAsNamedUser(_ *testing.B, n int) job {
	_, args, path := listOrders(n)
	j := onSet("sales", fmt.Sprint("Orders", n), "list", args, r.backend("sales", r.grant("token_exchange")+"\nmetadata sales.xml"))
	j.config.Files = map[string]string{"sales.xml": salesMetadata("Orders25", "Orders250")}
	j.count, j.proxied = n, r.proxy.get(path, marker, n)
	return j
}

func (r rig) readingAPIConfig(b *testing.B, n int) job {
	set := fmt.Sprint("Orders", n)
	_, _, path := listOrders(n)
	j := onSet("sales", set, "list", fmt.Sprintf(`{"path":"?$filter=SalesOrganization eq '1710'&$top=%d"}`, n), "api_config "+apiConfig(b, "sales", "list", set))
	j.config.Env, j.count, j.proxied = destinationEnv(r.upstream), n, r.proxy.get(path, marker, n)
	return j
}

func (r rig) readingWithWebhook(b *testing.B, n int) job {
	r.serve("/check", `{"allow":true}`)
	j := r.reading(b, read{service: v2, rows: n})
	j.config.MCP += "\nhook webhook " + r.URL + "/check"
	return j
}

func (r rig) getting(_ *testing.B, fields int) job {
	r.acceptWrites(service{fields: fields}, 0)
	j := onSet("docs", "Documents", "get", `{"key":{"ID":"1"}}`, r.backend("docs", ""))
	j.proxied = r.proxy.get("/docs/Documents('1')", marker, 1)
	return j
}

func (r rig) callingFunction(_ *testing.B, n int) job {
	r.serve("/docs/$metadata", strings.Replace(v2.metadata("Documents"), `</EntityContainer>`,
		`<FunctionImport Name="Overdue" ReturnType="Collection(D.DocumentsType)" EntitySet="Documents" m:HttpMethod="GET" `+
			`xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata"><Parameter Name="Plant" Type="Edm.String" Mode="In"/></FunctionImport></EntityContainer>`, 1))
	r.serve("/docs/Overdue", v2.answer("Documents", n))
	return job{
		config: uncutWith("hybrid Overdue", r.backend("docs", "functions *")), tool: "Overdue", args: `{"parameters":{"Plant":"1710"}}`, route: `"api":"docs","operation":"Overdue"`,
		want: marker, count: n, proxied: r.proxy.get("/docs/Overdue?Plant='1710'", marker, n),
	}
}

// failing has the backend refuse a read with n messages. The proxy passes the same text as a success.
func (r rig) failing(b *testing.B, n int) job {
	j := r.reading(b, read{service: v2, rows: 1}).expecting("BACKEND_ERROR")
	refusal := `{"error":{"code":"V1/302","message":{"lang":"en","value":"` + marker + `"},"innererror":{"errordetails":[` + rows(n, func(i int, _ *rand.Rand) string {
		return fmt.Sprintf(`{"code":"V1/%d","message":"Item %[1]d is blocked in plant 1710","propertyref":"","severity":"error","target":""}`, i)
	}) + `]}}}`
	r.handle("/docs/Documents", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, refusal)
	})
	r.serve("/refusal", refusal)
	j.proxied = r.proxy.get("/refusal", marker, 1)
	return j
}

// reports reads all records of an Ariba reporting job. The proxy passes them zipped.
func (r rig) reports(b *testing.B) {
	printHeading()
	for _, n := range []int{500, 5000} {
		var archive bytes.Buffer
		zipper := zip.NewWriter(&archive)
		file, _ := zipper.Create("records.txt") // a buffer cannot fail
		_, _ = io.WriteString(file, strings.TrimSuffix(strings.TrimPrefix(catalogItems(n), `{"items":`), "}"))
		_ = zipper.Close()
		const status = `{"jobId":"1","status":"completed","files":["records.zip"]}`
		r.serve("/reports/jobs", status)
		r.serve("/reports/jobs/1", status)
		r.serve("/reports/jobs/1/files/records.zip", archive.String())
		ours, _ := startOurs(b, uncut(fmt.Sprintf("backend ariba reports {\nurl %s/reports\nresult_url %[1]s/reports\nreports Items\nconfirm off\n%s\n}", r.URL, r.aribaLogon())))
		var submitted bytes.Buffer
		if err := ours.overHTTP()(message{name: "submit_report", args: `{"view":"Items"}`}, &submitted); err != nil {
			b.Fatal(err)
		}
		compareBriefly(b, fmt.Sprintf("An Ariba report of %d records", n), r.proxy.get("/reports/jobs/1/files/records.zip", archive.String(), 1),
			ours.call("read_report", `{"jobId":`+valueOf("jobId", &submitted).Raw+"}", n))
	}
}
