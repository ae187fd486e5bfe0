package redis

import (
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

func init() {
	caddy.RegisterModule(Store{})
	// go-redis would print to standard error what it also returns as errors.
	logging.Disable()
}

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
	current, err := secret.Derive(parseURL, value)
	if err != nil {
		return err
	}
	options := *current.Get()
	options.CredentialsProvider = func() (user, password string) {
		latest := current.Get()
		return latest.Username, latest.Password
	}

	security := transport.Options{TLS: s.TLS, Proxy: "off"}
	if s.TLS != nil {
		if options.TLSConfig == nil {
			return errors.New("tls has no effect unless the URL starts with rediss://")
		}
		t, err := security.New()
		if err != nil {
			return err
		}
		t.TLSClientConfig.ServerName = options.TLSConfig.ServerName
		options.TLSConfig = t.TLSClientConfig
	}

	s.poolKey = fmt.Sprintf("%q %q %d %t %s", s.URL, options.Addr, options.DB, options.TLSConfig != nil, security.Key())
	pooled, _, err := clients.LoadOrNew(s.poolKey, func() (caddy.Destructor, error) { return newClient(&options), nil })
	if err == nil {
		s.client = pooled.(*client)
	}
	return err
}

func parseURL(texts []string) (*goredis.Options, error) {
	options, err := goredis.ParseURL(texts[0])
	if err != nil {
		// The library's error quotes the URL, password and all.
		return nil, errors.New("write the URL as redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, and percent-encode any punctuation in the password")
	}
	return options, nil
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
