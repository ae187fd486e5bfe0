package redis

import (
	"context"
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	redigo "github.com/gomodule/redigo/redis"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

func init() { caddy.RegisterModule(Store{}) }

// clients outlast a reload, so that a write in flight can record its outcome.
var clients = caddy.NewUsagePool()

// Store keeps write records, quotas, one-time codes and backend tokens in Redis
// or Valkey, where all replicas see them.
type Store struct {
	// URL is redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS. It
	// may be or hold {env.NAME} and {file.PATH}. A password in a file rotates
	// without a reload.
	URL string `json:"url"`
	// TLS adds private CAs and a client certificate to a rediss:// URL.
	TLS *transport.TLS `json:"tls,omitempty"`

	*client
	poolKey string
}

// CaddyModule returns the Caddy module information.
func (Store) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.stores.redis", New: func() caddy.Module { return new(Store) }}
}

// UnmarshalCaddyfile reads:
//
//	store redis URL {
//		tls { … }
//	}
func (s *Store) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if err := secret.Args(d, "store redis URL", &s.URL); err != nil {
		return err
	}
	var options transport.Options
	for d.NextBlock(0) {
		if d.Val() != "tls" {
			return caddyconf.Unknown(d, "tls")
		}
		if _, err := options.UnmarshalOption(d); err != nil {
			return err
		}
	}
	s.TLS = options.TLS
	return nil
}

// Provision checks the configuration. It does not connect: a store that is down
// must not keep reads from being served.
func (s *Store) Provision(caddy.Context) error {
	value, err := secret.New(s.URL)
	if err != nil {
		return err
	}
	current, err := secret.Derive(func(texts []string) (*server, error) { return parseURL(texts[0]) }, value)
	if err != nil {
		return err
	}
	first := current.Get()
	if s.TLS != nil && !first.secure {
		return errors.New("tls has no effect unless the URL starts with rediss://")
	}
	security := transport.Options{TLS: s.TLS}
	trust, err := s.TLS.Config()
	if err != nil {
		return fmt.Errorf("tls: %w", err)
	}
	s.poolKey = fmt.Sprintf("%q %q %d %t %s", s.URL, first.address, first.database, first.secure, security.Key())
	pooled, _, err := clients.LoadOrNew(s.poolKey, func() (caddy.Destructor, error) {
		return newClient(first.address, func(ctx context.Context) (redigo.Conn, error) { return first.dial(ctx, current.Get(), trust) }), nil
	})
	if err == nil {
		s.client = pooled.(*client)
	}
	return err
}

// Cleanup gives up the connections.
func (s *Store) Cleanup() error {
	if s.client == nil {
		return nil
	}
	_, err := clients.Delete(s.poolKey)
	return err
}

var (
	_ store.Store           = (*Store)(nil)
	_ mcp.Diagnoser         = (*Store)(nil)
	_ caddy.Provisioner     = (*Store)(nil)
	_ caddy.CleanerUpper    = (*Store)(nil)
	_ caddyfile.Unmarshaler = (*Store)(nil)
)
