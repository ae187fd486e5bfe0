package redis

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	resp "github.com/alicebob/miniredis/v2/server"
	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store/storetest"
)

func load(config string) (*Store, error) {
	s := new(Store)
	if err := s.UnmarshalCaddyfile(caddyfile.NewTestDispenser(config)); err != nil {
		return nil, err
	}
	return s, s.Provision(caddy.Context{})
}

func open(t *testing.T, config string) *Store {
	t.Helper()
	s, err := load(config)
	testkit.NoError(t, err)
	t.Cleanup(func() { testkit.NoError(t, s.Cleanup()) })
	return s
}

// eventually waits for what depends on the real clock.
func eventually(t *testing.T, attempt func() error) {
	t.Helper()
	deadline := time.Now().Add(20 * time.Second)
	for range time.Tick(50 * time.Millisecond) {
		if err := attempt(); err == nil || time.Now().After(deadline) {
			testkit.NoError(t, err)
			return
		}
	}
}

// fixes returns what the doctor would tell the administrator to change.
func fixes(t *testing.T, s *Store) (all string) {
	s.Diagnose(t.Context(), func(f mcp.Finding) {
		if f.Fix != "" {
			all += f.Detail + ": " + f.Fix
		}
	})
	return all
}

func TestConformance(t *testing.T) {
	server, now := miniredis.RunT(t), time.Now()
	server.SetTime(now)
	a, b := open(t, "redis redis://"+server.Addr()), open(t, "redis redis://"+server.Addr()+"/0")
	storetest.Run(t, a, b, func(d time.Duration) {
		now = now.Add(d)
		server.SetTime(now)
		server.FastForward(d)
	})
	for _, key := range server.Keys() {
		if !strings.HasPrefix(key, keyPrefix) || strings.Contains(key, "raced") || server.TTL(key) <= 0 {
			t.Errorf("key %q should be prefixed, hashed and expire", key)
		}
	}
}

func TestAReloadKeepsTheConnections(t *testing.T) {
	config := "redis redis://" + miniredis.RunT(t).Addr()
	old, err := load(config)
	testkit.NoError(t, err)
	open(t, config)
	testkit.NoError(t, old.Cleanup())
	testkit.NoError(t, old.Put(t.Context(), "still in flight", nil, time.Minute))
}

func TestAStoreThatIsDownIsNotAskedUntilItIsBack(t *testing.T) {
	t.Parallel()
	server := miniredis.RunT(t)
	address := server.Addr()
	server.Close()
	s := open(t, "redis redis://"+address)
	put := func() error { return s.Put(t.Context(), "k", nil, time.Minute) }
	for range failuresToPause {
		if err := put(); err == nil || errors.Is(err, errPaused) {
			t.Fatalf("got %v, want the connection's error", err)
		}
	}
	if err := put(); !errors.Is(err, errPaused) {
		t.Errorf("got %v, want a pause", err)
	}
	testkit.NoError(t, server.Restart())
	eventually(t, put)
}

func TestARestartBetweenCommandsFailsNone(t *testing.T) {
	t.Parallel()
	server := miniredis.RunT(t)
	s := open(t, "redis redis://"+server.Addr())
	testkit.NoError(t, s.Put(t.Context(), "k", nil, time.Minute))
	server.Close()
	testkit.NoError(t, server.Restart())
	<-time.After(rested) // the pool reads the real clock
	testkit.NoError(t, s.Put(t.Context(), "k", nil, time.Minute))
}

func TestAServerThatHangsIsGivenUpOn(t *testing.T) {
	t.Parallel()
	silent := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = silent.Close() })
	var all sync.WaitGroup
	for _, start := range []string{"redis://", "redis://:password@", "rediss://"} {
		s := open(t, "redis "+start+silent.Addr().String())
		all.Go(func() {
			if stored, err := s.PutIfAbsent(t.Context(), "k", nil, time.Minute); stored || err == nil {
				t.Errorf("%s: got %v, %v", start, stored, err)
			}
		})
	}
	all.Wait()
}

func TestAHandshakeEndsWithItsCommand(t *testing.T) {
	silent := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = silent.Close() })
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		defer giveUp()
		if conn, err := silent.Accept(); err == nil {
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			_, _ = conn.Read(make([]byte, 1)) // the handshake has begun
		}
	}()
	s := &server{address: silent.Addr().String(), secure: true}
	if _, err := s.dial(ctx, s, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// After a failover the address leads to the new primary, but open connections do not.
func TestAPrimaryThatBecameAReplicaIsLeft(t *testing.T) {
	server := miniredis.RunT(t)
	var demoted atomic.Pointer[resp.Peer]
	server.Server().SetPreHook(func(peer *resp.Peer, command string, _ ...string) bool {
		if demoted.CompareAndSwap(nil, peer); demoted.Load() != peer || command != "SET" {
			return false
		}
		peer.WriteError("READONLY You can't write against a read only replica.")
		return true
	})
	s := open(t, "redis redis://"+server.Addr())
	if err := s.Put(t.Context(), "k", nil, time.Minute); !refused(err) {
		t.Errorf("got %v, want the replica's refusal", err)
	}
	testkit.NoError(t, s.Put(t.Context(), "k", nil, time.Minute))
}

func TestAServerWithoutAUTHIsNotQuotedWithThePassword(t *testing.T) {
	server := miniredis.RunT(t)
	server.Server().SetPreHook(func(peer *resp.Peer, command string, args ...string) bool {
		peer.WriteError("ERR unknown command '" + command + "', with args beginning with: '" + strings.Join(args, "' '") + "' ")
		return true
	})
	if got := fixes(t, open(t, "redis redis://:hunter2@"+server.Addr())); !strings.Contains(got, "unknown command 'AUTH'") || strings.Contains(got, "hunter2") {
		t.Errorf("the doctor says %q", got)
	}
}

func TestParseURL(t *testing.T) {
	for text, want := range map[string]server{
		"redis://cache":                  {address: "cache:6379"},
		"redis://cache/":                 {address: "cache:6379"},
		"redis://[::1]/2":                {address: "[::1]:6379", database: 2},
		"redis://:p%40ss@cache:7000":     {address: "cache:7000", password: "p@ss"},
		"rediss://mcp:pass@cache:6380/1": {address: "cache:6380", database: 1, secure: true, user: "mcp", password: "pass"},
	} {
		testkit.Equal(t, text, *testkit.Must(parseURL(text)), want)
	}
}

func TestThePasswordRotates(t *testing.T) {
	t.Parallel()
	server := miniredis.RunT(t)
	server.RequireAuth("new-password")
	file := testkit.WriteFile(t, filepath.Join(t.TempDir(), "password"), []byte("old-password"))
	s := open(t, "redis redis://:{file."+file+"}@"+server.Addr())
	if got := fixes(t, s); !strings.Contains(got, "Correct the user and password") || strings.Contains(got, "old-password") {
		t.Errorf("the doctor says %q", got)
	}
	testkit.WriteFile(t, file, []byte("new-password"))
	eventually(t, func() error { return s.Put(t.Context(), "k", nil, time.Minute) })
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	donor.Close()
	server, err := miniredis.RunTLS(&tls.Config{Certificates: donor.TLS.Certificates})
	testkit.NoError(t, err)
	t.Cleanup(server.Close)
	ca := testkit.WriteFile(t, filepath.Join(t.TempDir(), "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))

	config := "redis rediss://" + server.Addr()
	if got := fixes(t, open(t, config)); !strings.Contains(got, "Name the server's CA") {
		t.Errorf("without the CA, the doctor says %q", got)
	}
	if got := fixes(t, open(t, config+" {\n tls {\n ca "+ca+"\n }\n }")); got != "" {
		t.Errorf("with the CA, the doctor says %q", got)
	}
}

func TestMistakesAreNamedWithoutThePassword(t *testing.T) {
	for config, want := range map[string]string{
		"redis":                                                 "expected: store redis URL",
		"redis redis://localhost {\n db 1\n }":                  "Valid: tls",
		"redis {env.NO_SUCH_VARIABLE}":                          "NO_SUCH_VARIABLE is not set",
		"redis redis://localhost?db=1":                          "write the URL as",
		"redis redis://localhost/one":                           "write the URL as",
		"redis localhost:6379":                                  "write the URL as",
		"redis redis://:hunter2%zz@localhost":                   "percent-encode",
		"redis redis://localhost {\n tls {\n verify true\n}\n}": "rediss://",
	} {
		if _, err := load(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}
