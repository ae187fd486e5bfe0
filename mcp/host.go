package mcp

import (
	"context"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// A Host is what a gateway lends to its modules while they are provisioned.
type Host struct {
	// PublicURL is the gateway's origin, such as "https://mcp.example.com". It
	// is empty if none is configured.
	PublicURL string
	// Path is where MCP is served, such as "/mcp".
	Path string
	// Auths names the auth blocks. It is set once they are provisioned.
	Auths []string
	// Store keeps write records, one-time codes and quotas.
	Store store.Store
	// Sealer seals state with the key that all replicas share.
	Sealer *seal.Sealer
}

// Resource returns the gateway's identifier as a protected resource.
func (h *Host) Resource() string { return h.PublicURL + strings.TrimSuffix(h.Path, "/") }

// HostKey is the context key of the *Host.
type HostKey struct{}

// HostFrom returns the Host in the context that a module is provisioned with.
func HostFrom(ctx context.Context) *Host {
	host, _ := ctx.Value(HostKey{}).(*Host)
	return host
}
