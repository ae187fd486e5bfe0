// Package caddymodule is the gateway's HTTP handler and its Caddyfile
// directive. It puts the engine, the backends and the token checks together.
package caddymodule

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/bearer"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/mistake"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

func init() { caddy.RegisterModule(Handler{}) }

// Handler serves MCP from SAP backends to callers with a valid bearer token.
// It also serves the health checks and the metadata that tells clients where to
// sign in. Every other request goes to the next handler untouched.
type Handler struct {
	// Path is where MCP is served, in any case and with or without a final
	// slash. Default: /mcp
	Path string `json:"path,omitempty"`

	// HealthPath answers liveness probes, and with /ready added readiness
	// probes. "off" leaves both to the next handler. Default: /health
	HealthPath string `json:"health_path,omitempty"`

	// PublicURL is the origin that clients use, such as https://mcp.example.com.
	// It is needed unless auth is none. Default on Cloud Foundry: the first route.
	PublicURL string `json:"public_url,omitempty"`

	// Hosts are the Host values that are served besides PublicURL's and
	// loopback names. A * matches any text, and a name without a port any port.
	Hosts []string `json:"hosts,omitempty"`

	// Origins are the web pages that may call, besides the gateway's own.
	Origins []string `json:"origins,omitempty"`

	// Instructions are shown to the model when a client connects.
	Instructions string `json:"instructions,omitempty"`

	// AuthRaw are the issuers whose tokens are accepted. One is required.
	AuthRaw []json.RawMessage `json:"auth,omitempty" caddy:"namespace=http.mcp.auth inline_key=provider"`

	// Destinations can be shared by backends, which then share their logon and limits.
	Destinations map[string]*destination.Config `json:"destinations,omitempty"`

	// BackendsRaw supply the operations.
	BackendsRaw []json.RawMessage `json:"backends,omitempty" caddy:"namespace=http.mcp.backends inline_key=backend"`

	// Discovery says whether operations are individual tools or are searched
	// for. Default: individual tools up to 40.
	Discovery *mcp.Discovery `json:"discovery,omitempty"`

	// ReadOnly removes every write.
	ReadOnly Switch `json:"read_only,omitempty"`

	// MaxResult is the most characters in a result. Default: 30000
	MaxResult int `json:"max_result,omitempty"`

	// CallTimeout bounds a whole call. Default: 55s
	CallTimeout caddy.Duration `json:"call_timeout,omitempty"`

	// Refresh is how often $metadata and specs given by URL are checked for
	// changes. Default: 5m
	Refresh caddy.Duration `json:"refresh,omitempty"`

	// RateLimits bound each caller's calls to each backend.
	RateLimits []store.Limit `json:"rate_limits,omitempty"`

	// Roles say who may do what. Without any, every caller may do everything
	// that the backends expose.
	Roles []policy.Role `json:"roles,omitempty"`

	// HooksRaw wrap each call, the first outermost.
	HooksRaw []json.RawMessage `json:"hooks,omitempty" caddy:"namespace=http.mcp.hooks inline_key=hook"`

	// StoreRaw is shared by replicas. Default: Caddy's storage, for one process.
	StoreRaw json.RawMessage `json:"store,omitempty" caddy:"namespace=http.mcp.stores inline_key=store"`

	// Secret seals cursors, confirmations and sign-in state. It needs at least
	// 32 characters. Default: one made at first start and kept in Caddy's storage.
	Secret string `json:"secret,omitempty"`

	// Lines lets an error that shows only at start-up name its line. The
	// Caddyfile adapter fills it in; leave it out of a JSON config.
	Lines mistake.Lines `json:"lines,omitempty"`

	ctx          caddy.Context
	host         *mcp.Host
	sites        *sites
	gate         *bearer.Gate
	destinations io.Closer
	backends     []mcp.Backend
	engine       *mcp.Engine
	server       *mcp.HTTPServer
	handover     *handover
}

// CaddyModule returns the Caddy module information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.mcp", New: func() caddy.Module { return new(Handler) }}
}

// Engine returns the provisioned handler's engine.
func (h *Handler) Engine() *mcp.Engine { return h.engine }

// OpenDestination returns one of the provisioned handler's destinations. Close it.
func (h *Handler) OpenDestination(name string) (*destination.Destination, error) {
	return destination.Open(h.ctx, &destination.Config{Name: name})
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if strings.EqualFold(strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(h.Path, "/")) {
		h.handover.serve(w, r, h.serveMCP)
	} else if public := h.gate.Public(r.URL.Path); public != nil {
		public.ServeHTTP(w, r)
	} else if !h.serveHealth(w, r) {
		return next.ServeHTTP(w, r)
	}
	return nil
}

func (h *Handler) serveMCP(w http.ResponseWriter, r *http.Request) {
	if caller, ok := h.admit(w, r); ok {
		h.server.Serve(w, r, caller)
	}
}

// admit checks Host, Origin and token, before any of the body is read. If it
// returns false the request has been answered.
func (h *Handler) admit(w http.ResponseWriter, r *http.Request) (*mcp.Caller, bool) {
	if !h.sites.admit(w, r) {
		return nil, false
	}
	return h.gate.Admit(w, r)
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddy.CleanerUpper          = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
