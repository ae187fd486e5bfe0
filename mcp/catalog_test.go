package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

func offerOf(api string, sets ...string) *mcp.Offer {
	offer := &mcp.Offer{APIs: []*mcp.API{{Name: api}}}
	for _, name := range sets {
		offer.APIs[0].Targets = append(offer.APIs[0].Targets, set(name, "", read("list", echo)))
	}
	return offer
}

func manySets(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("Set%d", i))
	}
	return names
}

func listed(t *testing.T, g *mcptest.Gateway, caller *mcp.Caller) string {
	t.Helper()
	names := rpc(t, g, caller, "tools/list", `{}`).Get("result.tools.#.name").Raw
	return strings.NewReplacer(`"`, "", "[", "", "]", "", ",", " ").Replace(names)
}

func TestNamesFitEveryClient(t *testing.T) {
	for name, want := range map[string]string{
		"A_SalesOrder_list": `^A_SalesOrder_list$`,
		"GET /files/{id}":   `^GET_files_id$`,
		"A_BusinessPartner_to_BusinessPartnerAddress_list": `^A_BusinessPa_\w*PartnerAddress_[0-9a-f]{4}_list$`,
		strings.Repeat("x", 70):                            `^[x_]+_[0-9a-f]{4}$`,
		"日本":                                               `^_[0-9a-f]{4}$`,
	} {
		if got := mcp.FitName(name); len(got) > 40 || !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s became %s, want %s", name, got, want)
		}
	}
}

func TestAClashStopsTheStartUntilThereIsAPrefix(t *testing.T) {
	second := offerOf("two", "Orders")
	opts := mcp.Options{Backends: []mcp.Backend{mcptest.Backend(offerOf("one", "Orders")), mcptest.Backend(second)}}
	if _, err := mcptest.Try(t, opts); err == nil || !strings.Contains(err.Error(), "prefix") {
		t.Errorf("got %v", err)
	}
	second.APIs[0].Prefix = "two"
	if got := listed(t, mcptest.New(t, opts), &mcp.Caller{}); got != "Orders_list two_Orders_list" {
		t.Errorf("got %s", got)
	}
}

func TestWhichToolsAreListed(t *testing.T) {
	const discovery = "search_operations execute_operation"
	for name, test := range map[string]struct {
		sets          int
		offered, ours *mcp.Discovery
		count         int
		start         string
	}{
		"40 tools":              {sets: 40, count: 40, start: "Set0_list"},
		"41 tools":              {sets: 41, count: 2, start: discovery},
		"off":                   {sets: 41, ours: &mcp.Discovery{Mode: "off"}, count: 41, start: "Set0_list"},
		"hybrid":                {sets: 9, ours: &mcp.Discovery{Mode: "hybrid", Pins: []string{"Set3", "api:Set5"}}, count: 4, start: discovery + " Set3_list Set5_list"},
		"the backend's setting": {sets: 41, offered: &mcp.Discovery{Mode: "off"}, count: 41, start: "Set0_list"},
		"ours wins":             {sets: 1, offered: &mcp.Discovery{Mode: "off"}, ours: &mcp.Discovery{Mode: "search"}, count: 2, start: discovery},
	} {
		offer := offerOf("api", manySets(test.sets)...)
		offer.Discovery = test.offered
		got := listed(t, mcptest.New(t, mcp.Options{Backends: []mcp.Backend{mcptest.Backend(offer)}, Discovery: test.ours}), &mcp.Caller{})
		if len(strings.Fields(got)) != test.count || !strings.HasPrefix(got, test.start) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

// changing is a backend whose offer a test replaces. Without one it is down.
type changing struct{ offer atomic.Pointer[mcp.Offer] }

func (*changing) APINames() []string { return []string{"late"} }

func (c *changing) Load(context.Context) (*mcp.Offer, error) {
	if offer := c.offer.Load(); offer != nil {
		return offer, nil
	}
	return nil, mcp.Errorf(mcp.BackendUnavailable, "It is down.")
}

func TestABackendJoinsLateAndKeepsItsLastGoodTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := new(changing)
		g := mcptest.New(t, mcp.Options{Backends: []mcp.Backend{library(), late}, Roles: []policy.Role{{
			Name: "all", Read: []policy.Grant{{Backend: "library", Targets: "*"}, {Backend: "late", Targets: "Orders"}},
		}}})
		const orders = `{"api":"late","entitySet":"Orders","operation":"list"}`
		become := func(offer *mcp.Offer, wait time.Duration, want mcp.State) {
			t.Helper()
			late.offer.Store(offer)
			synctest.Sleep(wait)
			if got := g.Statuses(nil)[1]; got.State != want {
				t.Errorf("the backend is %+v, want %s", got, want)
			}
		}
		before := listed(t, g, &mcp.Caller{})
		g.OK("Authors_list", `{}`)
		g.Fail("execute_operation", orders, mcp.BackendUnavailable)

		become(offerOf("late", "Other"), time.Minute, mcp.Unavailable) // the role names a set that it lacks
		become(offerOf("late", "Orders"), time.Minute, mcp.Ready)
		g.OK("execute_operation", orders)
		become(offerOf("late", "Other"), mcp.DefaultRefresh, mcp.Stale)
		g.OK("execute_operation", orders)
		if after := listed(t, g, &mcp.Caller{}); after != before {
			t.Errorf("the tool list changed from %s to %s", before, after)
		}
	})
}

func toolThatNeeds(tool string) mcp.Backend {
	op := read("show", echo)
	op.Tool, op.Needs = "Show", []mcp.Request{{Tool: tool}}
	return mcptest.Backend(&mcp.Offer{Tools: []*mcp.Operation{op}})
}

func TestAToolMayNeedOneOfABackendThatIsDown(t *testing.T) {
	mcptest.New(t, mcp.Options{Backends: []mcp.Backend{toolThatNeeds("Orders_list"), new(changing)}}).OK("Show", `{}`)
}

func TestAReadCannotNeedAWrite(t *testing.T) {
	write := &mcp.Operation{Name: "delete", Access: policy.Delete, Describe: takes(), Write: func(context.Context, *mcp.Call) (mcp.Change, error) {
		return nil, errors.ErrUnsupported
	}}
	_, err := mcptest.Try(t, mcp.Options{Backends: []mcp.Backend{toolThatNeeds("Orders_delete"), backendOf("shop", set("Orders", "", write))}})
	if err == nil || !strings.Contains(err.Error(), "Orders_delete changes data") {
		t.Errorf("got %v", err)
	}
}

func TestExecuteOperationSaysWhereArgumentsGo(t *testing.T) {
	opts := libraryOptions()
	opts.Discovery = &mcp.Discovery{Mode: mcp.DiscoverySearch}
	g := mcptest.New(t, opts)
	for _, name := range []string{"cursor", "filter", "confirmation"} {
		args := mcptest.With(`{"api":"library","entitySet":"Books","operation":"list"}`, name, "x")
		g.Fail("execute_operation", args, mcp.InvalidArguments, `Put it inside "arguments"`)
	}
}

type loader func(context.Context) (*mcp.Offer, error)

func (loader) APINames() []string                             { return []string{"slow"} }
func (l loader) Load(ctx context.Context) (*mcp.Offer, error) { return l(ctx) }

func TestASlowBackendDelaysTheStartOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, answer := time.Now(), make(chan struct{})
		g := mcptest.New(t, mcp.Options{Backends: []mcp.Backend{loader(func(context.Context) (*mcp.Offer, error) {
			<-answer
			return offerOf("slow", "Orders"), nil
		})}})
		if took := time.Since(start); took != mcp.DefaultStartWait {
			t.Errorf("the start took %v", took)
		}
		g.Fail("Orders_list", `{}`, mcp.BackendUnavailable, "slow")
		close(answer)
		synctest.Wait()
		g.OK("Orders_list", `{}`)
	})
}

func TestMistakesStopTheStart(t *testing.T) {
	role := func(r policy.Role) func(*mcp.Options) {
		r.Name, r.Read = "r", append(r.Read, policy.Grant{Backend: "library", Targets: "Books"})
		return func(o *mcp.Options) { o.Roles = []policy.Role{r} }
	}
	for want, edit := range map[string]func(*mcp.Options){
		"backend slow: bad spec": func(o *mcp.Options) {
			o.Backends = append(o.Backends, loader(func(context.Context) (*mcp.Offer, error) { return nil, errors.New("bad spec") }))
		},
		`two backends are named "library"`:       func(o *mcp.Options) { o.Backends = append(o.Backends, library()) },
		"at least 1000":                          func(o *mcp.Options) { o.MaxResult = 10 },
		`"Bocks" names nothing that is exposed`:  func(o *mcp.Options) { o.Discovery = &mcp.Discovery{Mode: "hybrid", Pins: []string{"Bocks"}} },
		`unknown backend "librar". Valid: libra`: role(policy.Role{Read: []policy.Grant{{Backend: "librar", Targets: "*"}}}),
		"Valid: Books, Authors":                  role(policy.Role{Read: []policy.Grant{{Backend: "library", Targets: "Bocks"}}}),
		"add `read library Authors`":             role(policy.Role{Write: []policy.Grant{{Backend: "library", Targets: "Authors"}}}),
		`unknown verb "post"`:                    role(policy.Role{Write: []policy.Grant{{Backend: "library", Targets: "Books", Verbs: []string{"post"}}}}),
		"no such field":                          role(policy.Role{Hide: []policy.Hide{{Backend: "library", Targets: "*", Fields: []string{"price"}}}}),
	} {
		opts := libraryOptions()
		edit(&opts)
		if _, err := mcptest.Try(t, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
