//go:build bench

package bench

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/certtest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// marker is in every row once, so that counting it checks an answer.
const marker = "PO-REF-"

// An upstream answers each path with fixed bytes, whatever the query.
type upstream struct {
	*httptest.Server
	answers sync.Map
}

func newUpstream(b *testing.B) *upstream {
	u := unstartedUpstream(b)
	u.Start()
	return u
}

// newTLSUpstream is trusted by each program that b starts afterwards.
func newTLSUpstream(b *testing.B, version uint16) *upstream {
	u, ca := unstartedUpstream(b), certtest.NewCA()
	u.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue("upstream").Pair}, MaxVersion: version}
	u.Config.ErrorLog = log.New(io.Discard, "", 0) // a program that ends breaks off its handshakes
	u.StartTLS()
	root := harness.WriteFile(b, b.TempDir(), "ca.pem", ca.CertPEM)
	b.Setenv("SSL_CERT_FILE", root)
	b.Setenv("NODE_EXTRA_CA_CERTS", root)
	return u
}

func unstartedUpstream(b *testing.B) *upstream {
	u := new(upstream)
	u.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, ok := u.answers.Load(r.URL.Path)
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if handler, ok := answer.(http.HandlerFunc); ok {
			handler(w, r)
			return
		}
		if r.ContentLength != 0 { // closing with a body unread would reset the connection
			_, _ = io.Copy(io.Discard, r.Body)
		}
		if strings.HasSuffix(r.URL.Path, "$metadata") {
			w.Header().Set("Content-Type", "application/xml")
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(answer.([]byte))))
		_, _ = w.Write(answer.([]byte))
	}))
	b.Cleanup(u.Close)
	u.serve("/token", `{"access_token":"upstream-token","token_type":"bearer","expires_in":43200}`)
	return u
}

func (u *upstream) serve(path, answer string) { u.answers.Store(path, []byte(answer)) }

// handle is for a path whose answer depends on the request.
func (u *upstream) handle(path string, handler http.HandlerFunc) { u.answers.Store(path, handler) }

// rows joins n generated rows. They are the same in every run.
func rows(n int, row func(i int, random *rand.Rand) string) string {
	random, all := rand.New(rand.NewPCG(1, uint64(n))), make([]string, n)
	for i := range all {
		all[i] = row(i, random)
	}
	return strings.Join(all, ",")
}

// salesOrders returns a V2 answer whose rows have about 850 bytes, with
// __metadata, three deferred links and two dates.
func salesOrders(n int) string {
	return `{"d":{"results":[` + rows(n, func(i int, random *rand.Rand) string {
		uri := fmt.Sprintf("https://s4.example.com/sap/opu/odata/sap/SALES/Orders('%d')", 100000+i)
		return fmt.Sprintf(`{"__metadata":{"id":%[1]q,"uri":%[1]q,"type":"SALES.Order"},"SalesOrder":"%[2]d","SalesOrderType":"OR","SalesOrganization":"1710",`+
			`"SoldToParty":"%[3]d","CreationDate":"/Date(%[4]d)/","LastChangeDateTime":"/Date(%[5]d+0000)/","PurchaseOrderByCustomer":"`+marker+`%[6]d",`+
			`"TotalNetAmount":"%[7]d.%02[8]d","TransactionCurrency":"USD","DeliveryBlockReason":"","IsComplete":%[9]t,`+
			`"to_Item":{"__deferred":{"uri":"%[1]s/to_Item"}},"to_Partner":{"__deferred":{"uri":"%[1]s/to_Partner"}},"to_Text":{"__deferred":{"uri":"%[1]s/to_Text"}}}`,
			uri, 100000+i, 17100000+random.IntN(99), 86400000*(19700+random.Int64N(700)), 1700000000000+random.Int64N(6e10), random.IntN(99999),
			random.IntN(90000), random.IntN(100), random.IntN(2) == 0)
	}) + `]}}`
}

// salesMetadata describes sets of the rows that salesOrders makes.
func salesMetadata(sets ...string) string {
	var properties, container strings.Builder
	for p := range strings.FieldsSeq(`SalesOrder:String SalesOrderType:String SalesOrganization:String SoldToParty:String CreationDate:DateTime
		LastChangeDateTime:DateTimeOffset PurchaseOrderByCustomer:String TotalNetAmount:Decimal TransactionCurrency:String DeliveryBlockReason:String IsComplete:Boolean`) {
		name, kind, _ := strings.Cut(p, ":")
		fmt.Fprintf(&properties, `<Property Name="%s" Type="Edm.%s"%s/>`, name, kind, map[string]string{"DateTime": ` sap:display-format="Date"`}[kind])
	}
	for _, set := range sets {
		fmt.Fprintf(&container, `<EntitySet Name="%s" EntityType="SALES.Order"/>`, set)
	}
	return `<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx" xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata"` +
		` xmlns:sap="http://www.sap.com/Protocols/SAPData"><edmx:DataServices m:DataServiceVersion="2.0"><Schema Namespace="SALES" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">` +
		`<EntityType Name="Order"><Key><PropertyRef Name="SalesOrder"/></Key>` + properties.String() + `</EntityType>` +
		`<EntityContainer Name="Sales" m:IsDefaultEntityContainer="true">` + container.String() + `</EntityContainer></Schema></edmx:DataServices></edmx:Edmx>`
}

// catalogItems returns a REST answer whose items have about 450 bytes.
func catalogItems(n int) string {
	return `{"items":[` + rows(n, func(i int, random *rand.Rand) string {
		return fmt.Sprintf(`{"itemId":"`+marker+`%d","supplierId":"AN0100%07d","supplierName":"Contoso Office Supplies Ltd.","commodityCode":"4321%04d",`+
			`"description":"Business laptop with 14-inch display, 32 GB of memory, 1 TB solid-state drive and a three-year on-site warranty",`+
			`"price":{"amount":%d.%02d,"currency":"EUR"},"unitOfMeasure":"EA","leadTimeDays":%d,"inStock":true,"contract":null,`+
			`"tags":["hardware","preferred"],"updatedAt":"2026-03-%02dT09:30:00Z"}`,
			i, random.IntN(9999999), random.IntN(9999), random.IntN(3000), random.IntN(100), random.IntN(30), 1+random.IntN(28))
	}) + `]}`
}

// catalogSpec describes a GET for each name.
func catalogSpec(names ...string) string {
	var paths []string
	for _, name := range names {
		paths = append(paths, fmt.Sprintf(`"/%s":{"get":{"operationId":%[1]q,"summary":"Search items",`+
			`"parameters":[{"name":"query","in":"query","required":true,"schema":{"type":"string","minLength":2}}],`+
			`"responses":{"200":{"description":"Items","content":{"application/json":{"schema":{"type":"object"}}}}}}}`, name))
	}
	return `{"openapi":"3.0.3","info":{"title":"Catalog","version":"1"},"paths":{` + strings.Join(paths, ",") + `}}`
}
