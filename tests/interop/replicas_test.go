//go:build interop

package interop

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/redis"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store/storetest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// startValkey serves on a loopback port, and keeps its data in dir.
func startValkey(t *testing.T, port int, dir string, options ...string) *harness.Process {
	t.Helper()
	args := append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--appendonly", "yes"}, options...)
	server := harness.Spawn(t, exec.Command("valkey-server", args...))
	server.AwaitLog("Ready to accept connections")
	return server
}

func openStore(t *testing.T, url string) *redis.Store {
	t.Helper()
	s := &redis.Store{URL: url}
	if err := s.Provision(caddy.Context{}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Cleanup() })
	return s
}

func TestTheStoreOnValkey(t *testing.T) {
	port := harness.FreePort(t)
	startValkey(t, port, t.TempDir(), "--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru",
		"--user", "mcp", "on", ">password", "~sapmcp:1:*", "+@all")
	url := fmt.Sprintf("redis://mcp:password@127.0.0.1:%d", port)
	s := openStore(t, url)
	storetest.Run(t, s, openStore(t, url+"/0"), time.Sleep)

	var fixes []string
	s.Diagnose(t.Context(), func(f mcp.Finding) {
		if f.Fix != "" {
			fixes = append(fixes, f.Fix)
		}
	})
	if len(fixes) != 1 || !strings.Contains(fixes[0], "noeviction") {
		t.Errorf("the doctor says %q", fixes)
	}
}

func TestAPasswordWithoutAUserIsTheDefaultUsers(t *testing.T) {
	for _, options := range [][]string{{"--requirepass", "password"}, nil} {
		port := harness.FreePort(t)
		startValkey(t, port, t.TempDir(), options...)
		if err := openStore(t, fmt.Sprintf("redis://:password@127.0.0.1:%d", port)).Put(t.Context(), "key", nil, time.Second); err != nil {
			t.Errorf("%v: %v", options, err)
		}
	}
}

// startBalancer runs nginx on port, sending requests to the replicas in turn.
func startBalancer(t *testing.T, port int, a, b *harness.Gateway) {
	t.Helper()
	// The shipped snippet, pointed at both.
	snippet, err := os.ReadFile(filepath.Join(corpus.Root(t), "caddyfiles", "nginx.conf"))
	if err != nil {
		t.Fatal(err)
	}
	location := strings.Replace(string(snippet), "127.0.0.1:8080", "replicas", 1)
	dir := t.TempDir()
	config := harness.WriteFile(t, dir, "nginx.conf", fmt.Sprintf(`
		daemon off; master_process off; pid nginx.pid;
		events {}
		http {
			access_log off;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			upstream replicas { server %s; server %s; }
			server {
				listen 127.0.0.1:%d;
				%s
			}
		}`, strings.TrimPrefix(a.URL, "http://"), strings.TrimPrefix(b.URL, "http://"), port, location))
	nginx := harness.Spawn(t, exec.Command("nginx", "-p", dir, "-c", config, "-e", "stderr"))
	harness.Await(t, "nginx", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		return nginx.Exited() || err == nil && conn.Close() == nil
	})
}

// atOnce makes the same call n times at the same moment.
func atOnce(t *testing.T, c *harness.Client, n int, tool, args string) []gjson.Result {
	results := make([]gjson.Result, n)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() {
			var err error
			if results[i], err = c.Do(tool, args); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	return results
}

func TestTwoReplicasBehindNginxActAsOne(t *testing.T) {
	const quota = 12
	shop, issuer := startCAP(t), jwttest.New(t)
	target, err := url.Parse(shop.V4)
	if err != nil {
		t.Fatal(err)
	}
	var posts, metered atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts.Add(1)
		} else if r.Header.Get("X-Metered") != "" {
			metered.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	defer counter.Close()

	valkeyPort, valkeyDir, port := harness.FreePort(t), t.TempDir(), harness.FreePort(t)
	valkey := startValkey(t, valkeyPort, valkeyDir)
	config := harness.Config{MCP: issuer.AuthBlock() + fmt.Sprintf(`
		public_url http://127.0.0.1:%d
		secret the-same-secret-on-both-of-the-replicas
		store redis redis://127.0.0.1:%d
		backend odata shop {
			url %[3]s
			rate_limit 10000/h
			entity_sets Orders
			write Orders create
		}
		backend odata metered {
			url %[3]s
			header X-Metered yes
			rate_limit %[4]d/h
			entity_sets Customers
		}`, port, valkeyPort, counter.URL+target.Path, quota)}
	a, b := harness.Start(t, config), harness.Start(t, config)
	startBalancer(t, port, a, b)
	c := harness.NewClient(t, fmt.Sprintf("http://127.0.0.1:%d/mcp", port), a.HTTP).As(issuer.Token(nil))

	// servedBy returns the replica that audited a result's call.
	servedBy := func(result gjson.Result) *harness.Gateway {
		id := result.Get("metadata.correlation_id").Str + result.Get("error.correlation_id").Str
		harness.Await(t, "an audit line", func() bool { return strings.Contains(a.Log()+b.Log(), id) })
		return map[bool]*harness.Gateway{true: a, false: b}[strings.Contains(a.Log(), id)]
	}
	previewed := func(id int) (preview gjson.Result, confirmed string) {
		args := fmt.Sprintf(`{"body":{"ID":%d}}`, id)
		preview = c.Call("Orders_create", args)
		return preview, mcptest.With(args, "confirmation", preview.Get("error.details.confirmation").Str)
	}

	// A cursor and a confirmation from one work on the other.
	const list = `{"select":["ID"],"top":3}`
	first := c.OK("Orders_list", list)
	second := c.OK("Orders_list", mcptest.With(list, "cursor", first.Get("pagination.next_cursor").Str))
	if got := second.Get("data.#.ID").Raw; got != "[4,5,6]" || servedBy(first) == servedBy(second) {
		t.Errorf("the other replica should give the second page: %s", second.Raw)
	}
	preview, confirmed := previewed(5000)
	if servedBy(preview) == servedBy(c.OK("Orders_create", confirmed)) {
		t.Error("one replica both previewed and wrote")
	}

	// A write raced at both posts once.
	const races = 10
	for id := 5001; id <= 5000+races; id++ {
		_, confirmed = previewed(id)
		replicas := map[*harness.Gateway]bool{}
		for _, result := range atOnce(t, c, 10, "Orders_create", confirmed) {
			if replicas[servedBy(result)] = true; result.Get("data.ID").Int() != int64(id) {
				t.Errorf("racing for order %d: %s", id, result.Raw)
			}
		}
		if len(replicas) != 2 {
			t.Error("the race reached one replica only")
		}
	}

	// A shared quota is used up, and never exceeded.
	refused := 0
	for _, result := range atOnce(t, c, 4*quota, "Customers_list", "{}") {
		if result.Get("error.code").Str == string(mcp.RateLimited) {
			refused++
		}
	}
	if sent := metered.Load(); sent != quota || refused < 3*quota {
		t.Errorf("under a quota of %d, %d requests were sent and %d calls refused", quota, sent, refused)
	}

	// Without the store, reads go on and writes are refused. Then it is back.
	_, waiting := previewed(6000)
	valkey.Signal(syscall.SIGTERM)
	for range 4 {
		c.OK("Orders_list", list)
		c.Fail("Orders_create", waiting, mcp.BackendUnavailable, "sent nothing")
	}
	startValkey(t, valkeyPort, valkeyDir)
	for _, args := range []string{confirmed, waiting} {
		harness.Await(t, "the store", func() bool { return c.Call("Orders_create", args).Get("data.ID").Exists() })
	}
	if _, orders := shop.direct(t, http.MethodGet, "Orders/$count", ""); posts.Load() != races+2 || orders.Int() != 1000+races+2 {
		t.Errorf("%d writes made %d posts, and CAP has %s orders", races+2, posts.Load(), orders.Raw)
	}
}
