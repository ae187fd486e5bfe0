package tests

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

const (
	createOrder = "sales_A_SalesOrder_create"
	storeFolder = "data/caddy/mcp/store"
	longSecret  = "a secret of at least thirty-two characters"
)

// newOrder returns the arguments that create a sales order.
func (l *landscape) newOrder() string {
	return mcptest.With("{}", "body.SoldToParty", l.Rows("A_SalesOrder")[0].Text("SoldToParty"))
}

func (l *landscape) wantWrites(t *testing.T, want int32) {
	t.Helper()
	if got := l.writes.Load(); got != want {
		t.Errorf("SAP got %d writes, want %d", got, want)
	}
}

func confirmationOf(c *harness.Client, tool, args string) string {
	c.T.Helper()
	return c.Fail(tool, args, mcp.ConfirmationRequired, "Nothing was changed").Get("details.confirmation").Str
}

// Ten minutes are too long to wait, so the test dates a confirmation back, with the gateway's own secret.
func TestAConfirmationExpiresButItsResultDoesNot(t *testing.T) {
	sap := startLandscape(t)
	g := harness.Start(t, harness.Config{MCP: fmt.Sprintf("auth none\nsecret %q", longSecret) + writableSales("sales", sap.URL, "preview")})
	order := sap.newOrder()
	keyed, token := mcptest.With(order, "idempotency_key", "first"), confirmationOf(g.Client, createOrder, order)
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if left := time.Until(time.Unix(int64(binary.BigEndian.Uint64(raw)<<8>>24), 0)); err != nil || left > 10*time.Minute || left < 8*time.Minute {
		t.Errorf("the confirmation lasts %s: %v", left, err)
	}
	first := g.OK(createOrder, mcptest.With(keyed, "confirmation", token))

	// The write's record tells what a confirmation of it is bound to.
	var digest []byte
	files, _ := filepath.Glob(filepath.Join(g.Dir, storeFolder, "*"))
	for i := 0; i < len(files) && len(digest) == 0; i++ {
		record, err := os.ReadFile(files[i])
		testkit.NoError(t, err)
		_, value, _ := bytes.Cut(record, []byte(`"digest":`))
		digest, _ = base64.StdEncoding.DecodeString(gjson.ParseBytes(value).Str)
	}
	sealer, _ := seal.New([]byte(longSecret))
	payload, err := sealer.Open("token", token, new(mcp.Caller).ID(), string(digest))
	if err != nil {
		t.Fatal(err)
	}
	lasting := func(left time.Duration) string {
		return sealer.Seal("token", left, payload, new(mcp.Caller).ID(), string(digest))
	}

	g.Fail(createOrder, mcptest.With(order, "confirmation", lasting(-time.Second)), mcp.InvalidArguments, "expired", "Nothing was changed")
	if late := g.OK(createOrder, mcptest.With(keyed, "confirmation", lasting(-time.Second))); late.Get("data").Raw != first.Get("data").Raw {
		t.Errorf("a late retry got %s", late)
	}
	g.Fail(createOrder, mcptest.With(keyed, "body.PurchaseOrderByCustomer", "other"), mcp.Conflict, "different write")
	sap.wantWrites(t, 1)
	g.OK(createOrder, mcptest.With(order, "confirmation", lasting(time.Minute)))
	sap.wantWrites(t, 2)
}

func TestAConfirmationHoldsOnlyWhereItsRecordWouldBe(t *testing.T) {
	sap, redis := startLandscape(t), miniredis.RunT(t)
	config := fmt.Sprintf("auth none\nsecret %q", longSecret) + writableSales("sales", sap.URL, "preview")
	write := func(g *harness.Gateway) (confirmed string) {
		confirmed = mcptest.With(sap.newOrder(), "confirmation", confirmationOf(g.Client, createOrder, sap.newOrder()))
		g.OK(createOrder, confirmed)
		return confirmed
	}
	one, other := harness.Start(t, harness.Config{MCP: config}), harness.Start(t, harness.Config{MCP: config})
	confirmed := write(one)
	other.Fail(createOrder, confirmed, mcp.OutcomeUnknown, "Nothing was sent", "store redis")

	testkit.NoError(t, os.RemoveAll(filepath.Join(one.Dir, storeFolder)))
	one.Restart()
	one.Fail(createOrder, confirmed, mcp.OutcomeUnknown, "lost")

	shared := harness.Start(t, harness.Config{MCP: config + "\nstore redis redis://" + redis.Addr()})
	confirmed = write(shared)
	redis.FlushAll()
	shared.Fail(createOrder, confirmed, mcp.OutcomeUnknown, "lost")
	write(shared)
	sap.wantWrites(t, 3)
}

func TestOnCloudFoundryRecordedWritesNeedRedis(t *testing.T) {
	sap, issuer, redis := startLandscape(t), jwttest.New(t), miniredis.RunT(t)
	config := harness.Config{
		Env: []string{`VCAP_APPLICATION={"application_uris":["mcp.example.com"]}`},
		MCP: issuer.AuthBlock() + writableSales("sales", sap.URL, "preview") + writableSales("direct", sap.URL, "off"),
	}
	c, order := harness.Start(t, config).As(issuer.Token(nil)), sap.newOrder()
	c.Fail(createOrder, order, mcp.Forbidden, "Nothing was changed", "`secret` and `store redis`")
	c.Fail("direct_A_SalesOrder_create", mcptest.With(order, "idempotency_key", "1"), mcp.Forbidden, "store redis")
	sap.wantWrites(t, 0)
	c.OK("direct_A_SalesOrder_create", order)

	config.MCP += fmt.Sprintf("\nsecret %q\nstore redis redis://%s", longSecret, redis.Addr())
	c = harness.Start(t, config).As(issuer.Token(nil))
	c.OK(createOrder, mcptest.With(order, "confirmation", confirmationOf(c, createOrder, order)))

	// A write that cannot be recorded is refused.
	confirmed := mcptest.With(order, "confirmation", confirmationOf(c, createOrder, order))
	redis.Close()
	c.Fail(createOrder, confirmed, mcp.BackendUnavailable, "sent nothing")
	sap.wantWrites(t, 2)
}

func TestReadOnlyRemovesEveryWriteAndAnnotationsTellTheTruth(t *testing.T) {
	sap := startLandscape(t)
	config := "auth none\ndiscovery hybrid A_SalesOrder" + writableSales("sales", sap.URL, "off")
	g := harness.Start(t, harness.Config{MCP: config})
	hints := func() (list []string) {
		for _, tool := range g.RPC("tools/list", "{}").Get("tools").Array() {
			if a := tool.Get("annotations"); !a.Get("readOnlyHint").Bool() {
				list = append(list, fmt.Sprint(tool.Get("name"), " destroys: ", a.Get("destructiveHint")))
			}
		}
		slices.Sort(list)
		return list
	}
	want := []string{"execute_operation destroys: true", createOrder + " destroys: false", "sales_A_SalesOrder_update destroys: true"}
	if got := hints(); !slices.Equal(got, want) {
		t.Errorf("the writes are %q", got)
	}
	routed := `{"api":"sales","entitySet":"A_SalesOrder","operation":"create","arguments":` + sap.newOrder() + `}`
	g.Fail("read_operation", routed, mcp.Forbidden, "only reads")

	g = harness.Start(t, harness.Config{MCP: config + "\nread_only"})
	g.Fail(createOrder, sap.newOrder(), mcp.Forbidden, "read-only")
	g.Fail("execute_operation", routed, mcp.Forbidden, "read-only")
	g.Fail("execute_operation", `{"api":"sales","operation":"batch","arguments":{"changes":[`+strings.Replace(routed, `"api":"sales",`, "", 1)+`]}}`, mcp.Forbidden)
	if out, _ := g.Command("mcp", "call", "--config", "Caddyfile", createOrder, sap.newOrder()).CombinedOutput(); !strings.Contains(string(out), "read-only") {
		t.Errorf("caddy mcp call: %s", out)
	}
	if found := g.OK("search_operations", `{"query":"sales order","detail":"full"}`).Raw; hints() != nil || strings.Contains(found, `"create"`) {
		t.Errorf("offered %q and found %s", hints(), found)
	}
	sap.wantWrites(t, 0)
}

func TestAuditLinesNameTheWriteItsKeyAndItsUser(t *testing.T) {
	sap, issuer := startLandscape(t), jwttest.New(t)
	g := harness.Start(t, harness.Config{MCP: issuer.AuthBlock() + writableSales("sales", sap.URL, "preview") + `
		role clerk {
			when sub alice
			read sales *
			write sales *
		}`})
	alice, bob := g.As(issuer.Token(nil)), g.As(issuer.Token(jwttest.Claims{"sub": "bob"}))
	const update = "sales_A_SalesOrder_update"
	order := sap.newOrder()
	bob.Fail(createOrder, order, mcp.Forbidden)
	order = mcptest.With(order, "confirmation", confirmationOf(alice, createOrder, order))
	number := alice.OK(createOrder, order).Get("data.SalesOrder").Str
	alice.OK(createOrder, order)
	change := mcptest.With(`{"body":{"PurchaseOrderByCustomer":"x"}}`, "key.SalesOrder", number)
	change = mcptest.With(change, "confirmation", confirmationOf(alice, update, change))
	id := alice.OK(update, change).Get("metadata.correlation_id").Str
	batch := `{"changes":[{"entitySet":"A_SalesOrder","operation":"create","arguments":` + sap.newOrder() + `}]}`
	second := alice.OK("sales_sales_batch", mcptest.With(batch, "confirmation", confirmationOf(alice, "sales_sales_batch", batch))).Get("data.0.data.SalesOrder").Str

	harness.Await(t, "the audit lines", func() bool { return len(g.Audit()) >= 13 })
	var got []string
	for _, line := range g.Audit() {
		got = append(got, strings.ReplaceAll(line.Get("[caller,method,key,confirmed_by,backend_user,outcome]").Raw, `"`, ""))
	}
	key := "A_SalesOrder('" + number + "')"
	want := []string{
		"[bob,FORBIDDEN]",
		"[alice,POST,CONFIRMATION_REQUIRED]",
		"[alice,POST,token,sending]",
		"[alice,POST," + key + ",token," + demo.User + ",ok]",
		"[alice,replayed]",
		"[alice,MERGE," + key + ",CONFIRMATION_REQUIRED]",
		"[alice,MERGE," + key + ",token,sending]",
		"[alice,MERGE," + key + ",token," + demo.User + ",ok]",
		"[alice,POST,prepared]", "[alice,POST,CONFIRMATION_REQUIRED]", "[alice,POST,prepared]", "[alice,POST,token,sending]",
		"[alice,POST,A_SalesOrder('" + second + "'),token," + demo.User + ",ok]",
	}
	if !slices.Equal(got, want) || g.Audit()[7].Get("correlation_id").Str != id {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
