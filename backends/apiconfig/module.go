// Package apiconfig serves the api-config.json files of odata-mcp-proxy, and the
// built-in catalog of SAP Cloud Integration. It reads and checks them; the
// requests are made by package odata.
package apiconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

func init() { caddy.RegisterModule(new(Backend)) }

// Backend serves the APIs and views of one file or built-in catalog.
type Backend struct {
	// File is the path of an api-config.json, or "cloud-integration".
	File string `json:"file"`
	// Categories keeps only the entity sets of these categories. Default: all.
	Categories []string `json:"categories,omitempty"`
	// Confirm says how writes are confirmed: "preview", "human" or "off".
	// Default: "off" for a file, and "preview" for a built-in catalog.
	Confirm mcp.Confirm `json:"confirm,omitempty"`
	// Destination holds for every API. Without a name or URL of its own, it
	// takes the name that the file gives. Its path defaults to pathPrefix.
	Destination destination.Config `json:"destination,omitzero"`
	// Writes and Actions enable those of a built-in catalog.
	Writes  []odata.Write `json:"write,omitempty"`
	Actions []string      `json:"actions,omitempty"`

	offer  *mcp.Offer
	opened []openService
}

type openService struct {
	*service
	dest *destination.Destination
}

// CaddyModule returns the Caddy module information.
func (*Backend) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.backends.api_config", New: func() caddy.Module { return new(Backend) }}
}

// Provision reads the file and opens its destinations. It sends nothing.
func (b *Backend) Provision(ctx caddy.Context) error {
	if err := b.provision(ctx); err != nil {
		return fmt.Errorf("api_config %s: %w", b.File, err)
	}
	return nil
}

func (b *Backend) provision(ctx caddy.Context) error {
	if err := b.check(); err != nil {
		return err
	}
	c, err := b.read()
	if err != nil {
		return err
	}
	if b.offer, err = c.offer(b.Categories, b.readBeside); err != nil {
		return err
	}
	if b.File == cloudIntegration {
		if err := c.addBuiltinViews(b.offer); err != nil {
			return err
		}
	}
	if b.Destination.Name+b.Destination.URL != "" && slices.ContainsFunc(c.services, func(s *service) bool { return s.destination != c.services[0].destination }) {
		return errors.New("the file names several destinations, so one url or destination cannot stand for them; declare each as `destination NAME { … }`")
	}
	for _, s := range c.services {
		// An API that the categories have emptied needs no credentials.
		if len(s.sets) == 0 && !c.viewed(s.Name) {
			continue
		}
		if err := b.open(ctx, s); err != nil {
			return fmt.Errorf("API %s: %w", s.Name, err)
		}
	}
	return nil
}

func (b *Backend) check() error {
	if b.File != cloudIntegration && len(b.Writes)+len(b.Actions) > 0 {
		return errors.New("write and actions are only for a built-in catalog; a file enables its own operations")
	}
	errs := []error{backends.CheckConfirm(b.Confirm)}
	for _, w := range b.Writes {
		errs = append(errs, w.Check())
	}
	return errors.Join(errs...)
}

func (b *Backend) read() (*catalog, error) {
	if b.File == cloudIntegration {
		return builtinCatalog(b.Writes, b.Actions)
	}
	text, err := textfile.Read(b.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no such file, and the only built-in catalog is %s", cloudIntegration)
	}
	if err != nil {
		return nil, err
	}
	return parseFile(text)
}

// readBeside reads a view's file, whose path is relative to the configuration's.
func (b *Backend) readBeside(name string) ([]byte, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(b.File), name)
	}
	return textfile.ReadHTML(name)
}

func (b *Backend) open(ctx caddy.Context, s *service) error {
	config := b.Destination
	if config.URL == "" {
		config.Name = cmp.Or(config.Name, s.destination)
	}
	// People give a service's URL with its prefix as often as without.
	if root, _, _ := strings.Cut(config.URL, "?"); !strings.HasSuffix(strings.TrimSuffix(root, "/"), "/"+strings.Trim(s.pathPrefix, "/")) {
		config.Path = cmp.Or(config.Path, s.pathPrefix)
	}
	dest, err := destination.Open(ctx, &config)
	if err != nil {
		return err
	}
	b.opened = append(b.opened, openService{s, dest})

	s.Confirm = cmp.Or(b.Confirm, s.Confirm)
	for _, set := range s.sets {
		s.Sets = append(s.Sets, set.DeclaredSet)
	}
	api, err := s.API(dest)
	b.offer.APIs = append(b.offer.APIs, api)
	return err
}

// APINames implements [mcp.Backend].
func (b *Backend) APINames() (names []string) {
	for _, api := range b.offer.APIs {
		names = append(names, api.Name)
	}
	return names
}

// Load implements [mcp.Backend]. The offer changes only with a reload.
func (b *Backend) Load(context.Context) (*mcp.Offer, error) { return b.offer, nil }

// Diagnose implements [mcp.Diagnoser].
func (b *Backend) Diagnose(ctx context.Context, report func(mcp.Finding)) {
	for _, s := range b.opened {
		s.Diagnose(ctx, s.dest, report)
	}
}

// Cleanup gives up the destinations, which outlive a reload that keeps them.
func (b *Backend) Cleanup() (err error) {
	for _, s := range b.opened {
		err = errors.Join(err, s.dest.Close())
	}
	return err
}

var (
	_ caddy.Provisioner  = (*Backend)(nil)
	_ caddy.CleanerUpper = (*Backend)(nil)
	_ mcp.Backend        = (*Backend)(nil)
	_ mcp.Diagnoser      = (*Backend)(nil)
)
