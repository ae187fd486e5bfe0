package usercert

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddypki"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
)

func init() { caddy.RegisterModule(new(Credentials)) }

// CaddyModule returns the Caddy module information.
func (*Credentials) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.credentials.user_certificate", New: func() caddy.Module { return new(Credentials) }}
}

// Provision finds the CA.
func (c *Credentials) Provision(ctx caddy.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	if c.PKI != "" {
		return c.usePKI(ctx)
	}
	pair, err := c.CA.Load()
	if err == nil {
		c.issuer, err = pair.Get, checkIssuer(pair.Get().Leaf)
	}
	if err != nil {
		return fmt.Errorf("ca: %w", err)
	}
	return nil
}

func (c *Credentials) check() error {
	switch lifetime := time.Duration(c.Lifetime); {
	case (c.PKI == "") == (c.CA == nil):
		return errors.New("give either pki CA_ID or ca FILE KEY_FILE")
	case c.PKI == caddypki.DefaultCAID:
		return errors.New("pki: the CA local also signs for Caddy's sites; declare one for users alone, with the global option pki { ca sap_users }")
	case lifetime != 0 && (lifetime < shortestLifetime || lifetime > longestLifetime):
		return errors.New("lifetime must be between 1m and 1h")
	}
	return nil
}

func (c *Credentials) usePKI(ctx caddy.Context) error {
	// The "caddy mcp" commands load no app, and have no caller to sign for.
	if !slices.ContainsFunc(ctx.Modules(), func(m caddy.Module) bool { _, ok := m.(caddy.App); return ok }) {
		return nil
	}
	app, err := ctx.AppIfConfigured("pki")
	if err != nil && !errors.Is(err, caddy.ErrNotConfigured) {
		return err
	}
	pki, _ := app.(*caddypki.PKI)
	if pki == nil || pki.CAs[c.PKI] == nil {
		return fmt.Errorf("pki: declare the CA with the global option pki { ca %s }", c.PKI)
	}
	ca := pki.CAs[c.PKI]
	if ca.InstallTrust == nil {
		ca.InstallTrust = new(false)
	}
	c.issuer = func() *tls.Certificate {
		chain := ca.IntermediateCertificateChain()
		issuer := &tls.Certificate{Leaf: chain[0], PrivateKey: ca.IntermediateKey()}
		for _, cert := range chain {
			issuer.Certificate = append(issuer.Certificate, cert.Raw)
		}
		return issuer
	}
	return nil
}

// Interface guards
var (
	_ logon.Credentials     = (*Credentials)(nil)
	_ caddy.Provisioner     = (*Credentials)(nil)
	_ caddyfile.Unmarshaler = (*Credentials)(nil)
)
