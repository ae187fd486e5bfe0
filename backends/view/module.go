// Package view lets a Caddy configuration declare views over its backends, and
// knows the views that are built in.
package view

import (
	"context"
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/views"
)

func init() { caddy.RegisterModule(new(Backend)) }

// Backend offers one interactive view. Set either Builtin or View.
type Backend struct {
	// Builtin selects a view that comes with the gateway.
	Builtin *Builtin `json:"builtin,omitempty"`
	// View declares a view, in the form of a "ui" entry of an api-config.json.
	View *views.Config `json:"view,omitempty"`

	offer mcp.Offer
}

// CaddyModule returns the Caddy module information.
func (*Backend) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.backends.view", New: func() caddy.Module { return new(Backend) }}
}

// Provision checks the view and reads its files.
func (b *Backend) Provision(caddy.Context) error {
	switch {
	case (b.Builtin == nil) == (b.View == nil):
		return errors.New("view: set either builtin or view")
	case b.Builtin != nil:
		return b.Builtin.AddTo(&b.offer)
	}
	if err := views.Add(&b.offer, b.View, textfile.ReadHTML); err != nil {
		return fmt.Errorf("view %s: %w", b.View.Tool, err)
	}
	return nil
}

// APINames implements [mcp.Backend]. A view has no API of its own.
func (*Backend) APINames() []string { return nil }

// Load implements [mcp.Backend].
func (b *Backend) Load(context.Context) (*mcp.Offer, error) { return &b.offer, nil }

var (
	_ caddy.Provisioner = (*Backend)(nil)
	_ mcp.Backend       = (*Backend)(nil)
)
