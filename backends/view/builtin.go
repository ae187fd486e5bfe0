package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/views"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/specs"
)

// The built-in views.
const (
	FailedMessages = "failed-messages"
	SalesOrders    = "sales-orders"
)

var builtinNames = []string{FailedMessages, SalesOrders}

// Builtin is a built-in view over one backend.
type Builtin struct {
	// Name is "failed-messages" or "sales-orders".
	Name string `json:"name"`
	// API names the backend that the view reads.
	API string `json:"api"`
	// Tool replaces the view's own tool name.
	Tool string `json:"tool,omitempty"`
	// RequiredScope is a token scope that the caller needs.
	RequiredScope string `json:"required_scope,omitempty"`
}

func (b *Builtin) check() error {
	if !slices.Contains(builtinNames, b.Name) {
		return fmt.Errorf("there is no built-in view %q. %s", b.Name, suggest.Choices(b.Name, builtinNames))
	}
	return nil
}

// AddTo adds the view's tool and template to offer.
func (b *Builtin) AddTo(offer *mcp.Offer) error {
	if err := b.check(); err != nil {
		return err
	}
	read := func(name string) ([]byte, error) { return specs.Files.ReadFile("views/" + name) }
	declaration, err := read(b.Name + ".json")
	if err != nil {
		return err
	}
	var config views.Config
	if err := json.Unmarshal(declaration, &config); err != nil {
		return err
	}
	config.Tool, config.RequiredScope = cmp.Or(b.Tool, config.Tool), b.RequiredScope
	config.URI = uriFor(config.Tool)
	for name, source := range config.Data {
		source.API = b.API
		config.Data[name] = source
	}
	if err := views.Add(offer, &config, read); err != nil {
		return fmt.Errorf("view %s: %w", b.Name, err)
	}
	return nil
}

func uriFor(tool string) string { return "ui://caddy-sap-mcp/" + tool }
