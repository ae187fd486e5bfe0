package odata_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

type wireCase struct{ tool, args, want string }

func TestBusinessPartnerRequestsOnTheWire(t *testing.T) {
	w := listen(t, always(`{"d":{"results":[]}}`))
	g := serve(t, w.real(t, "s4-v2-business-partner.xml")+"query sap-client 010", mcp.Options{})
	for _, c := range []wireCase{
		{"A_BusinessPartner_list", `{}`, "/svc/A_BusinessPartner?$orderby=BusinessPartner&$top=26&sap-client=010"},
		{
			"A_BusinessPartner_list", `{"filter":"BusinessPartnerFullName eq 'a b+c&d'","top":"5","skip":10}`,
			"/svc/A_BusinessPartner?$filter=BusinessPartnerFullName%20eq%20'a%20b%2Bc%26d'&$orderby=BusinessPartner&$top=6&$skip=10&sap-client=010",
		},
		{
			"A_BusinessPartner_list", `{"filter":"contains(LastName,'x') and CreationDate ge 2026-01-31","orderby":"LastName desc"}`,
			"/svc/A_BusinessPartner?$filter=substringof('x',LastName)%20and%20CreationDate%20ge%20datetime'2026-01-31T00:00:00'" +
				"&$orderby=LastName%20desc,BusinessPartner&$top=26&sap-client=010",
		},
		{"A_BusinessPartner_get", `{"key":{"BusinessPartner":"/ABC/X?1"}}`, "/svc/A_BusinessPartner('%2FABC%2FX%3F1')?sap-client=010"},
		{
			"A_BusinessPartner_get", `{"key":{"BusinessPartner":"000010"},"select":["LastName"],"expand":["to_Customer"]}`,
			"/svc/A_BusinessPartner('000010')?$select=LastName,to_Customer&$expand=to_Customer&sap-client=010",
		},
		{
			"A_BusinessPartnerAddress_get", `{"key":{"AddressID":"2","BusinessPartner":"O'N"}}`,
			"/svc/A_BusinessPartnerAddress(BusinessPartner='O''N',AddressID='2')?sap-client=010",
		},
		{
			"A_BusinessPartner_to_Bank_list", `{"key":{"BusinessPartner":"1"}}`,
			"/svc/A_BusinessPartner('1')/to_BusinessPartnerBank?$orderby=BusinessPartner,BankIdentification&$top=26&sap-client=010",
		},
		{
			"A_Customer_to_CustomerCompany_list", `{"key":{"Customer":"1"}}`,
			"/svc/A_Customer('1')/to_CustomerCompany?$orderby=Customer,CompanyCode&$top=26&sap-client=010",
		},
	} {
		g.OK(c.tool, c.args)
		if got := w.sent(); !slices.Equal(got, []string{c.want}) {
			t.Errorf("%s %s\n got %q\nwant %q", c.tool, c.args, got, c.want)
		}
	}
}

func TestEachKindOfReadOnTheWire(t *testing.T) {
	for file, cases := range map[string][]wireCase{
		"": {
			{"Laureate_get", `{"select":["Home/City"]}`, "/svc/Laureate?$select=Home/City"},
			{"Laureate_Notes_list", `{}`, "/svc/Laureate/Notes?$orderby=No&$top=26"},
			{"Authors_Notes_list", `{"key":{"ID":1},"filter":"substringof('a',Text)"}`, "/svc/Authors(1)/Notes?$filter=contains(Text,'a')&$orderby=No&$top=26"},
			{"Authors_list", `{"search":"le OR \"guin 2\" a\\b"}`, `/svc/Authors?$search=le "OR" "guin 2" "a\\b"&$orderby=ID&$top=26`},
			{"Authors_download", `{"key":{"ID":1}}`, "/svc/Authors(1)/Photo"},
			{"Authors_Royalties", `{"key":{"ID":1},"parameters":{"year":2026}}`, "/svc/Authors(1)/lib.Royalties(year=2026)"},
			{"Overdue_Set_list", `{"key":{"Day":"2026-01-31"}}`, "/svc/Overdue(2026-01-31)/Set?$orderby=ID&$top=26"},
			{"Similar", `{"parameters":{"shelves":["a"]}}`, `/svc/Similar(title=null,shelves=@shelves)?@shelves=["a"]`},
		},
		"abap-v2-cds-parameters.xml": {{
			"Z_C_AItemPricingForKeyDate_Set_list", `{"key":{"keyDate":"2022-06-16"},"filter":"Item eq '30'"}`,
			"/svc/Z_C_AItemPricingForKeyDate(datetime'2022-06-16T00:00:00')/Set?$filter=Item eq '30'&$orderby=keyDate,ID&$top=26",
		}},
		"rap-v4-travel-draft.xml": {
			{"Travel_list", `{"filter":"Status eq 'N'"}`,
				"/svc/Travel?$filter=(IsActiveEntity eq false or SiblingEntity/IsActiveEntity eq null) and Status eq 'N'&$orderby=TravelUUID,IsActiveEntity&$top=26"},
			{"Travel_list", `{"filter":"IsActiveEntity eq true"}`, "/svc/Travel?$filter=IsActiveEntity eq true&$orderby=TravelUUID,IsActiveEntity&$top=26"},
		},
		"successfactors-v2-foundation-org.xml": {
			{"FODepartment_list", `{"top":10}`, "/svc/FODepartment?$orderby=externalCode,startDate&paging=snapshot&customPageSize=10"},
		},
		"s4-v2-journal-entry-item.xml": {
			{"A_JournalEntryItemBasic_list", `{"select":["CompanyCode","AmountInCompanyCodeCurrency"]}`,
				"/svc/A_JournalEntryItemBasic?$select=CompanyCode,AmountInCompanyCodeCurrency&$orderby=CompanyCode&$top=26"},
		},
		"gwsample-basic-v2.xml":          {{"ProductSet_list", `{"count":true,"top":0}`, "/svc/ProductSet/$count"}},
		"c4c-v2-odata-api.xml":           {{"AnswerAttachmentCollection_download", `{"key":{"ObjectID":"A"}}`, "/svc/AnswerAttachmentCollection('A')/Binary/$value"}},
		"odata-demo-v3.xml":              {{"GetProductsByRating", `{"parameters":{"rating":4}}`, "/svc/GetProductsByRating?rating=4"}},
		"cpi-v2-integration-content.xml": {{"IntegrationRuntimeArtifacts_download", `{"key":{"Id":"p"}}`, "/svc/IntegrationRuntimeArtifacts('p')/$value"}},
	} {
		t.Run(file, func(t *testing.T) {
			w := listen(t, func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "/$count") {
					always("7")(w, r)
				} else {
					always(`{"value":[]}`)(w, r)
				}
			})
			lines := w.library(t)
			if file != "" {
				lines = w.real(t, file)
			}
			g := serve(t, lines, mcp.Options{})
			for _, c := range cases {
				g.OK(c.tool, c.args)
				if got := w.asked(); !slices.Equal(got, []string{c.want}) {
					t.Errorf("%s %s\n got %q\nwant %q", c.tool, c.args, got, c.want)
				}
			}
		})
	}
}

func TestMistakesAreRefusedBeforeAnyRequest(t *testing.T) {
	w := listen(t, always(`{}`))
	partners := serve(t, w.describedBy(corpus.Path(t, "edmx/s4-v2-business-partner.xml"))+"entity_sets A_BusinessPartner A_CustomerText", mcp.Options{})
	for _, c := range []wireCase{
		{"A_BusinessPartner_list", `{"filter":"LastNme eq 'x'"}`, "LastName"},
		{"A_BusinessPartner_list", `{"select":["Frstname"]}`, "FirstName"},
		{"A_BusinessPartner_list", `{"orderby":"Nothing"}`, "not a property"},
		{"A_BusinessPartner_list", `{"expand":["to_Customer"]}`, "expand"},
		{"A_BusinessPartner_list", `{"filter":"to_Customer/Customer eq '1'"}`, "not a property"},
		{"A_BusinessPartner_list", `{"search":"x"}`, "search"},
		{"A_BusinessPartner_list", `{"top":5001}`, "5000"},
		{"A_BusinessPartner_list", `{"top":0}`, "count"},
		{"A_BusinessPartner_get", `{"key":{"Partner":"1"}}`, "BusinessPartner"},
		{"A_CustomerText_list", `{"filter":"LongText eq 'x'"}`, "LongText"},
		{"A_BusinessPartner_aggregate", `{"measures":["sum(LastName)"]}`, "needs a number"},
		{"A_BusinessPartner_aggregate", `{"measures":["median(LastName)"]}`, "avg(P)"},
		{"A_BusinessPartner_aggregate", `{"group_by":["LastNme"]}`, "LastName"},
	} {
		partners.Fail(c.tool, c.args, mcp.InvalidArguments, c.want)
	}
	serve(t, w.library(t), mcp.Options{}).Fail("Loans_list", `{"filter":"Fee gt 1"}`, mcp.InvalidArguments, "requires a condition on Branch")
	if sent := w.sent(); sent != nil {
		t.Errorf("sent %q", sent)
	}
}

func TestRealAnswersBecomeCleanRows(t *testing.T) {
	view := listen(t, always(string(corpus.Read(t, "payloads/v2-cds-parameters-count.json"))))
	page := serve(t, view.real(t, "abap-v2-cds-parameters.xml"), mcp.Options{}).
		OK("Z_C_AItemPricingForKeyDate_Set_list", `{"key":{"keyDate":"2022-06-16"},"select":["validTo"],"count":true}`)
	if row := page.Get("data.0"); row.Get("validTo").Str != "9999-12-31" || row.Get("__metadata").Exists() || page.Get("pagination.total").Raw != "1" {
		t.Errorf("page = %s", page)
	}

	travel := listen(t, always(string(corpus.Read(t, "payloads/v4-rap-travel.json"))))
	row := serve(t, travel.real(t, "rap-v4-travel-draft.xml"), mcp.Options{}).OK("Travel_list", `{}`).Get("data.0")
	if strings.Contains(row.Raw, "#com.sap") || !strings.HasPrefix(row.Get(`\@etag`).Str, `W/"SADL`) || row.Get("TotalPrice").Raw != "12003.5" {
		t.Errorf("row = %s", row)
	}
}

func TestBackendErrorsSayWhatSAPSaid(t *testing.T) {
	var status int
	var contentType, body string
	w := listen(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	g := serve(t, w.library(t), mcp.Options{})
	for _, c := range []struct {
		status            int
		contentType, body string
		code              mcp.Code
		want              []string
	}{
		{400, "application/json", `{"error":` + string(corpus.Read(t, "payloads/v2-gateway-error-inner.json")) + `}`, mcp.BackendError,
			[]string{"Test run indicated an error", "/UI5/UI5_REP_LOAD/006", "0F61D5F13A6D0060E00644D444B789F3", `"***** Upload of`}},
		{500, "application/xml", string(corpus.Read(t, "payloads/v2-gateway-error.xml")), mcp.BackendError,
			[]string{"not implemented in data provider", "/IWBEP/CM_MGW_RT/021", "AE181B240AA70000E006489348B6C463"}},
		{404, "application/json", `{"error":{"code":"404","message":"Gone","details":[{"message":"Archived","target":"ID"}]}}`, mcp.NotFound,
			[]string{"Gone", "Archived"}},
		{400, "application/json", `{"error":{"message":"No","innererror":{"ErrorDetails":{"@SAP__common.TransactionId":"T1"}}}}`, mcp.BackendError, []string{`"transaction_id":"T1"`}},
		{400, "application/json", `{"error":{"message":"No","@SAP__common.TransactionId":"T2"}}`, mcp.BackendError, []string{`"transaction_id":"T2"`}},
		{403, "text/plain", "No authorization", mcp.Forbidden, []string{"No authorization"}},
		{500, "text/html", "<html><p>dump", mcp.BackendError, []string{"HTTP 500"}},
		{200, "application/atom+xml", "<feed/>", mcp.BackendError, []string{"not OData JSON"}},
		{200, "application/json", `{"value":[{"ID":1},`, mcp.BackendError, []string{"ends too early"}},
		{200, "application/json", `{"ID":1}`, mcp.BackendError, []string{"no collection"}},
		{200, "text/html", "<html>Log on</html>", mcp.BackendAuth, nil},
	} {
		status, contentType, body = c.status, c.contentType, c.body
		failure := g.Fail("Books_list", `{}`, c.code).Raw
		for _, want := range c.want {
			if !strings.Contains(failure, want) {
				t.Errorf("%.30q: no %q in %s", c.body, want, failure)
			}
		}
	}
}

func TestMessagesBecomeWarnings(t *testing.T) {
	w := listen(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("sap-message", `{"code":"A/1","message":"One","severity":"warning","details":[{"code":"A/2","message":"Two","severity":"info"}]}`)
		w.Header().Set("sap-messages", `[{"code":"B/1","message":"Three","numericSeverity":3}]`)
		w.Header().Set("ETag", `W/"7"`)
		always(`{"ID":1,"Books":[],"Books@odata.nextLink":"x?y"}`)(w, r)
	})
	got := serve(t, w.library(t), mcp.Options{}).OK("Authors_get", `{"key":{"ID":1},"expand":["Books"]}`)
	want := `["warning: One (A/1)","info: Two (A/2)","warning: Three (B/1)","The service gave only part of the rows of Books.`
	if !strings.HasPrefix(got.Get("warnings").Raw, want) || got.Get("data").Raw != `{"ID":1,"Books":[],"@etag":"W/\"7\""}` {
		t.Errorf("got %s", got)
	}
}
