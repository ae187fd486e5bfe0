package caddymodule

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/certmagic"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/bearer"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/binding"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/envfile"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/mistake"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

const (
	defaultPath       = "/mcp"
	defaultHealthPath = "/health"
	modulePath        = "github.com/caddy-sap-mcp/caddy-sap-mcp"
)

// Use says what a handler is provisioned for. A command puts one in the context
// under [UseKey]; the zero Use serves HTTP.
type Use struct {
	// Local leaves out all that only HTTP needs, auth above all.
	Local bool
	// StartWait is how long to wait for a slow backend.
	StartWait time.Duration
}

// UseKey is the context key of the [Use].
type UseKey struct{}

// envFilesLoaded is decided at the start, since Caddy reads them only then.
var envFilesLoaded = sync.OnceValue(func() error { return envfile.CheckLoaded(os.Args) })

// Provision sets up the handler and loads its backends.
func (h *Handler) Provision(ctx caddy.Context) error { return h.Lines.Locate(h.provision(ctx)) }

func (h *Handler) provision(ctx caddy.Context) (err error) {
	if err := envFilesLoaded(); err != nil {
		return err
	}
	memory.HeedDataLimit()
	use, _ := ctx.Value(UseKey{}).(Use)
	h.Path, h.HealthPath = cmp.Or(h.Path, defaultPath), cmp.Or(h.HealthPath, defaultHealthPath)
	if !strings.HasPrefix(h.Path, "/") || h.HealthPath != "off" && !strings.HasPrefix(h.HealthPath, "/") {
		return errors.New("path and health_path must start with /")
	}
	h.host = &mcp.Host{Path: h.Path}
	ctx = ctx.WithValue(mcp.HostKey{}, h.host)
	if err := h.provisionState(ctx); err != nil {
		return err
	}
	if !use.Local {
		if err := h.provisionAccess(ctx); err != nil {
			return err
		}
	}
	if err := h.provisionEngine(ctx, use); err != nil {
		return err
	}
	if (use.Local || h.gate.Anonymous()) && h.engine.RequiresScopes() {
		ctx.Logger().Warn("callers have no token here, so requiredScope is not enforced")
	}
	if !use.Local {
		memory.Settle()
		h.server = mcp.NewHTTPServer(h.engine, h.gate.Challenge)
		h.handover, err = handoverOf(ctx)
	}
	return err
}

// provisionState sets up the store and the sealer.
func (h *Handler) provisionState(ctx caddy.Context) (err error) {
	if h.StoreRaw == nil {
		var files store.Files = ctx.Storage()
		if folder, ok := files.(*certmagic.FileStorage); ok {
			files = store.OnDisk(folder)
		}
		local := store.NewLocal(files)
		go local.Clean(ctx)
		h.host.Store = local
	} else {
		module, err := ctx.LoadModule(h, "StoreRaw")
		if err != nil {
			return err
		}
		if h.host.Store, err = as[store.Store](module); err != nil {
			return err
		}
	}
	if h.host.Store.Shared() && h.Secret == "" {
		return errors.New("a shared store requires `secret`, the same on every replica; make one with `openssl rand -base64 32`")
	}
	h.host.Sealer, err = openSealer(ctx, h.Secret)
	return err
}

// provisionAccess sets up the checks that an HTTP request must pass.
func (h *Handler) provisionAccess(ctx caddy.Context) (err error) {
	if h.host.PublicURL, err = origin(cmp.Or(expand(h.PublicURL), binding.Route())); err != nil {
		return fmt.Errorf("public_url: %w", err)
	}
	providers, err := loadAll[bearer.Provider](ctx, h, "AuthRaw")
	if err != nil {
		return err
	}
	if h.gate, err = bearer.NewGate(ctx, providers); err != nil {
		return err
	}
	h.host.Auths = h.gate.Names()
	for _, role := range h.Roles {
		switch {
		case role.Auth == "" && len(h.host.Auths) > 1:
			err = fmt.Errorf("with several auth blocks, say whose callers it is for with `auth NAME`. %s", suggest.Choices("", h.host.Auths))
		case role.Auth != "" && !slices.Contains(h.host.Auths, role.Auth):
			err = fmt.Errorf("unknown auth %q. %s", role.Auth, suggest.Choices(role.Auth, h.host.Auths))
		}
		if err != nil {
			return mistake.In(fmt.Errorf("role %s: %w", role.Name, err), "role", role.Name, "auth")
		}
	}
	h.sites, err = newSites(h, ctx.Logger())
	return err
}

func (h *Handler) provisionEngine(ctx caddy.Context, use Use) (err error) {
	readOnly, err := h.ReadOnly.on()
	if err != nil {
		return fmt.Errorf("read_only: %w", err)
	}
	if ctx, h.destinations, err = destination.Declare(ctx, h.Destinations); err != nil {
		return err
	}
	h.ctx = ctx
	if err := h.loadBackends(ctx); err != nil {
		return err
	}
	hooks, err := loadAll[mcp.Hook](ctx, h, "HooksRaw")
	if err != nil {
		return err
	}
	h.engine, err = mcp.New(mcp.Options{
		Backends: h.backends, Hooks: hooks, Roles: h.Roles, Discovery: h.Discovery, Lines: h.Lines,
		Instructions: h.Instructions, ReadOnly: readOnly, MaxResult: h.MaxResult, CallerLimits: h.RateLimits,
		CallTimeout: time.Duration(h.CallTimeout), Refresh: time.Duration(h.Refresh), StartWait: use.StartWait,
		Store: h.host.Store, Sealer: h.host.Sealer, Version: version(), Metrics: ctx.GetMetricsRegistry(),
		Volatile: binding.OnCloudFoundry() && !h.host.Store.Shared(),
		Audit:    ctx.Logger(auditLog{}), Logger: ctx.Logger(),
	})
	return err
}

// Cleanup stops the handler's background work. Calls in flight run on.
func (h *Handler) Cleanup() error {
	if h.engine != nil {
		h.engine.Close()
	}
	if h.host != nil && h.host.Sealer != nil {
		closeSealer(h.Secret)
	}
	if h.destinations != nil {
		return h.destinations.Close()
	}
	return nil
}

// auditLog poses as a module, because only a logger that is named after a
// module can be routed with `log { include mcp.audit }`.
type auditLog struct{}

func (auditLog) CaddyModule() caddy.ModuleInfo { return caddy.ModuleInfo{ID: "mcp.audit"} }

// loadBackends loads one at a time, to know which of them has a mistake.
func (h *Handler) loadBackends(ctx caddy.Context) error {
	for i, raw := range h.BackendsRaw {
		backends, err := loadAll[mcp.Backend](ctx, &Handler{BackendsRaw: []json.RawMessage{raw}}, "BackendsRaw")
		if err != nil {
			return mistake.In(errors.New(strings.TrimPrefix(err.Error(), "position 0: ")), mistake.Backend(i))
		}
		h.backends = append(h.backends, backends...)
	}
	return nil
}

// loadAll loads the guest modules in one of h's fields.
func loadAll[T any](ctx caddy.Context, h *Handler, field string) ([]T, error) {
	loaded, err := ctx.LoadModule(h, field)
	if err != nil {
		return nil, err
	}
	modules, _ := loaded.([]any)
	all := make([]T, len(modules))
	for i, module := range modules {
		if all[i], err = as[T](module); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func as[T any](module any) (T, error) {
	typed, ok := module.(T)
	if !ok {
		return typed, fmt.Errorf("the module %s does not implement %s", caddy.GetModuleID(module), reflect.TypeFor[T]())
	}
	return typed, nil
}

// origin returns rawURL as a browser would send it in Origin, or "" for "".
func origin(rawURL string) (string, error) {
	if rawURL == "" {
		return "", nil
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(rawURL, "/")))
	if err != nil || u.Scheme == "" || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return "", errors.New("write only scheme, host and port, as in https://mcp.example.com")
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return strings.TrimSuffix(u.String(), defaultPort), nil
}

// Version is the gateway's version. A release build sets it.
var Version string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" {
		for _, module := range info.Deps {
			if module.Path == modulePath {
				return module.Version
			}
		}
	}
	return Version
}
