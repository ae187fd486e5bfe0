// Package webhook is the hook that asks an outside service to allow or deny
// each call.
package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"golang.org/x/net/http/httpguts"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/fetch"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/loopback"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

func init() { caddy.RegisterModule(Hook{}) }

const defaultTimeout = 5 * time.Second

// Hook posts each call to a service, and lets it run only if that answers
// 200 with {"allow":true}.
type Hook struct {
	// URL is the service's. It must be HTTPS, except on loopback.
	URL string `json:"url"`
	// Headers are sent with each request. Their values may hold {env.NAME} and
	// {file.PATH}.
	Headers map[string]string `json:"headers,omitempty"`
	// Claims names the claims of the caller's token that the service is told.
	// Default: none.
	Claims []string `json:"claims,omitempty"`
	// WritesOnly lets reads run without asking.
	WritesOnly bool `json:"writes_only,omitempty"`
	// Timeout bounds the wait for an answer. Default: 5s.
	Timeout caddy.Duration `json:"timeout,omitempty"`
	transport.Options

	url     *secret.Derived[string]
	headers map[string]*secret.Value
	client  *http.Client
}

// CaddyModule returns the Caddy module information.
func (Hook) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.hooks.webhook", New: func() caddy.Module { return new(Hook) }}
}

// UnmarshalCaddyfile reads:
//
//	hook webhook URL {
//		header  NAME VALUE
//		claims  NAME…
//		writes_only
//		timeout DURATION
//		tls     { … }
//		proxy   URL|off
//	}
func (h *Hook) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	err := secret.Args(d, "hook webhook URL", &h.URL)
	for err == nil && d.NextBlock(0) {
		err = h.unmarshalOption(d)
	}
	return err
}

func (h *Hook) unmarshalOption(d *caddyfile.Dispenser) error {
	switch d.Val() {
	case "header":
		var name, value string
		err := secret.Args(d, "header NAME VALUE", &name, &value)
		if h.Headers == nil {
			h.Headers = map[string]string{}
		}
		h.Headers[name] = value
		return err
	case "claims":
		return caddyconf.List(d, "claims NAME…", &h.Claims)
	case "writes_only":
		h.WritesOnly = true
		return caddyconf.Args(d, "writes_only")
	case "timeout":
		return caddyconf.Duration(d, &h.Timeout)
	}
	if known, err := h.UnmarshalOption(d); known {
		return err
	}
	return caddyconf.Unknown(d, append([]string{"header", "claims", "writes_only", "timeout"}, transport.OptionNames...)...)
}

// Provision checks the configuration. It does not contact the service.
func (h *Hook) Provision(caddy.Context) error {
	if h.Timeout <= 0 {
		h.Timeout = caddy.Duration(defaultTimeout)
	}
	value, err := secret.New(h.URL)
	if err != nil {
		return err
	}
	if h.url, err = secret.Derive(checkURL, value); err != nil {
		return err
	}
	h.headers = map[string]*secret.Value{}
	for name, text := range h.Headers {
		if h.headers[name], err = secret.New(text); err != nil {
			return fmt.Errorf("header %s: %w", name, err)
		}
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(h.headers[name].Get()) {
			return fmt.Errorf("header %q: its name or value has a character that HTTP does not allow", name)
		}
	}
	through, err := h.New()
	if err == nil {
		h.client = fetch.Client(through, time.Duration(h.Timeout))
	}
	return err
}

func checkURL(texts []string) (string, error) {
	if !loopback.OrHTTPS(texts[0]) {
		return "", errors.New("write a URL such as https://policy.example.com/check: it must be https except on loopback, and credentials go in the header option")
	}
	return texts[0], nil
}

// Cleanup closes the connections.
func (h *Hook) Cleanup() error {
	if h.client != nil {
		h.client.CloseIdleConnections()
	}
	return nil
}

var (
	_ mcp.Hook              = (*Hook)(nil)
	_ caddy.Provisioner     = (*Hook)(nil)
	_ caddy.CleanerUpper    = (*Hook)(nil)
	_ caddyfile.Unmarshaler = (*Hook)(nil)
)
