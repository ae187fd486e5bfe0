package tests

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// writableSales is a backend block whose tools start with its name.
func writableSales(name, url, confirm string) string {
	return fmt.Sprintf(`
		backend odata %s {
			url %s
			credentials basic %s %s
			prefix %[1]s_
			entity_sets A_SalesOrder
			write A_SalesOrder create update
			confirm %[5]s
		}`, name, url+demo.SalesPath, demo.User, demo.Password, confirm)
}

func TestAConfirmationFailsForAnotherCallerArgumentsSystemOrVersion(t *testing.T) {
	landscape, issuer := demo.New(), jwttest.New(t)
	sap, otherSAP := httptest.NewServer(landscape), httptest.NewServer(demo.New())
	defer sap.Close()
	defer otherSAP.Close()
	g := harness.Start(t, harness.Config{MCP: issuer.AuthBlock() + writableSales("sales", sap.URL, "preview")})
	alice, bob := g.As(issuer.Token(nil)), g.As(issuer.Token(jwttest.Claims{"sub": "bob"}))

	const tool, field = "sales_A_SalesOrder_update", "body.PurchaseOrderByCustomer"
	order := mcptest.With("{}", "key.SalesOrder", landscape.Rows("A_SalesOrder")[0].Text("SalesOrder"))
	confirmed := func(by *harness.Client, reference string) string {
		args := mcptest.With(order, field, reference)
		return mcptest.With(args, "confirmation", by.Fail(tool, args, mcp.ConfirmationRequired).Get("details.confirmation").Str)
	}
	pointAt := func(server *httptest.Server) {
		if err := g.Reload(func(c *harness.Config) { c.MCP = issuer.AuthBlock() + writableSales("sales", server.URL, "preview") }); err != nil {
			t.Fatal(err)
		}
		g.HTTP.CloseIdleConnections()
	}

	alices, bobs := confirmed(alice, "by alice"), confirmed(bob, "by bob")
	bob.Fail(tool, alices, mcp.InvalidArguments, "does not belong")
	alice.Fail(tool, mcptest.With(alices, field, "something else"), mcp.InvalidArguments, "does not belong")
	pointAt(otherSAP)
	alice.Fail(tool, alices, mcp.InvalidArguments, "does not belong")
	pointAt(sap)
	first := bob.OK(tool, bobs)
	alice.Fail(tool, alices, mcp.Conflict)

	g.Restart()
	g.HTTP.CloseIdleConnections()
	if again := bob.OK(tool, bobs); again.Get("data").Raw != first.Get("data").Raw {
		t.Errorf("after a kill: %s, want %s", again.Raw, first.Raw)
	}
	if got := landscape.Rows("A_SalesOrder")[0].Text("PurchaseOrderByCustomer"); got != "by bob" {
		t.Errorf("SAP holds %q", got)
	}
}

// A mishap befalls a write in the backend, before or after it is committed.
type mishap struct {
	what      string
	committed bool
}

// An unluckySAP gives each order's first arrival the mishap planned for it. A
// second arrival is committed, as SAP would.
type unluckySAP struct {
	*demo.Landscape
	// upset reloads or kills the gateway.
	upset func(what string)

	mu      sync.Mutex
	planned map[string]mishap
}

func (s *unluckySAP) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	reference := gjson.GetBytes(body, "PurchaseOrderByCustomer").Str
	s.mu.Lock()
	m := s.planned[reference]
	delete(s.planned, reference)
	s.mu.Unlock()

	answer := httptest.NewRecorder()
	if m.committed {
		s.Landscape.ServeHTTP(answer, r)
	}
	switch m.what {
	case "drop":
		panic(http.ErrAbortHandler)
	case "truncate":
		answer.Header().Set("Content-Length", strconv.Itoa(answer.Body.Len()))
		answer.Body.Truncate(answer.Body.Len() / 2)
	case "gateway timeout":
		answer = httptest.NewRecorder()
		answer.WriteHeader(http.StatusGatewayTimeout)
	case "reload", "kill":
		s.upset(m.what)
	}
	if !m.committed {
		s.Landscape.ServeHTTP(answer, r)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()) // the gateway may be dead
}

// insist repeats a call until it gets an answer that does not ask for a retry.
func insist(c *harness.Client, tool, args string) gjson.Result {
	for deadline, retry := time.Now().Add(2*time.Minute), time.Tick(20*time.Millisecond); time.Now().Before(deadline); <-retry {
		if result, err := c.Do(tool, args); err == nil && !result.Get("error.retryable").Bool() {
			return result
		}
	}
	return gjson.Result{}
}

// placeOrder makes one write as a nervous client would: twice at once, then
// once more. Even orders are confirmed, and odd ones keyed.
func placeOrder(c *harness.Client, n int, customer string) []gjson.Result {
	tool, args := "keyed_A_SalesOrder_create", fmt.Sprintf(`{"body":{"SoldToParty":%q,"PurchaseOrderByCustomer":"order %d"}}`, customer, n)
	if n%2 == 0 {
		tool = "confirmed_A_SalesOrder_create"
		args = mcptest.With(args, "confirmation", insist(c, tool, args).Get("error.details.confirmation").Str)
	} else {
		args = mcptest.With(args, "idempotency_key", strconv.Itoa(n))
	}
	twin := make(chan gjson.Result)
	go func() { twin <- insist(c, tool, args) }()
	return []gjson.Result{insist(c, tool, args), <-twin, insist(c, tool, args)}
}

func TestNoFaultPostsAWriteTwice(t *testing.T) {
	const writes, clients = 1000, 8
	sap := &unluckySAP{Landscape: demo.New(), planned: map[string]mishap{}}
	victims := rand.New(rand.NewPCG(5, 2)).Perm(writes)
	for _, plan := range []struct {
		mishap
		times int
	}{
		{mishap{"drop", false}, 40}, {mishap{"drop", true}, 40}, {mishap{"truncate", true}, 20}, {mishap{"gateway timeout", true}, 20},
		{mishap{"reload", false}, 5}, {mishap{"reload", true}, 5}, {mishap{"kill", false}, 4}, {mishap{"kill", true}, 4},
	} {
		for _, n := range victims[:plan.times] {
			sap.planned[fmt.Sprint("order ", n)] = plan.mishap
		}
		victims = victims[plan.times:]
	}
	upsets, calm := make(chan string), make(chan struct{})
	sap.upset = func(what string) { upsets <- what; <-calm }
	server := httptest.NewServer(sap)
	g := harness.Start(t, harness.Config{MCP: "auth none" + writableSales("confirmed", server.URL, "preview") + writableSales("keyed", server.URL, "off")})

	customer, answers := sap.Rows("A_SalesOrder")[0].Text("SoldToParty"), make([][]gjson.Result, writes)
	go func() {
		var group sync.WaitGroup
		for first := range clients {
			group.Go(func() {
				for n := first; n < writes; n += clients {
					answers[n] = placeOrder(g.Client, n, customer)
				}
			})
		}
		group.Wait()
		server.Close()
		close(upsets)
	}()
	survived := map[string]int{}
	for what := range upsets {
		if survived[what]++; what == "kill" {
			g.Restart()
		} else if err := g.Reload(); err != nil {
			t.Error(err)
		}
		calm <- struct{}{}
	}

	posted := map[string][]string{}
	for _, row := range sap.Rows("A_SalesOrder") {
		reference := row.Text("PurchaseOrderByCustomer")
		posted[reference] = append(posted[reference], row.Text("SalesOrder"))
	}
	outcomes := map[string]int{}
	for n, results := range answers {
		orders, outcome := posted[fmt.Sprint("order ", n)], "unknown"
		if len(orders) > 1 {
			t.Errorf("order %d was posted as %v", n, orders)
		}
		for i, result := range results {
			switch number := result.Get("data.SalesOrder"); {
			case result.Get("error.code").Str == string(mcp.OutcomeUnknown) && (i < 2 || outcome != "done"):
			case result.Get("metadata").Exists() && len(orders) == 1 && (number.Str == orders[0] || !number.Exists()):
				outcome = "done"
			default:
				t.Errorf("order %d was posted as %v, and answer %d is %s", n, orders, i, result.Raw)
			}
		}
		outcomes[fmt.Sprintf("%s, posted %d", outcome, len(orders))]++
	}
	t.Logf("%v after %v", outcomes, survived)
	// A kill takes the other clients' writes with it, but no more than that.
	if lost := writes - outcomes["done, posted 1"]; survived["kill"] == 0 || survived["reload"] == 0 || lost > 120+survived["kill"]*clients {
		t.Errorf("%d writes ended unknown, after %v", lost, survived)
	}
}
