package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/mistake"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// Defaults of [Options].
const (
	DefaultMaxResult   = 30000
	DefaultCallTimeout = 55 * time.Second
	DefaultRefresh     = 5 * time.Minute
	DefaultStartWait   = 10 * time.Second
)

// minMaxResult leaves room for data beside the envelope and a cursor.
const minMaxResult = 1000

// Options configure an Engine. Store and Sealer are required.
type Options struct {
	Backends []Backend
	// Hooks wrap each call, the first outermost.
	Hooks []Hook
	Roles []policy.Role
	// Discovery, if set, overrides what backends ask for.
	Discovery *Discovery
	// Lines gives the log the line of a mistake that a refresh finds.
	Lines mistake.Lines
	// Instructions are shown to the model when a client connects.
	Instructions string
	// ReadOnly removes every write.
	ReadOnly bool
	// MaxResult is the most characters in a result's text.
	MaxResult int
	// CallTimeout bounds a whole call.
	CallTimeout time.Duration
	// CallerLimits bound each caller's calls to each API.
	CallerLimits []store.Limit
	// Refresh is how often backends are asked whether they have changed.
	Refresh time.Duration
	// StartWait is how long New waits for a backend before starting without it.
	StartWait time.Duration

	Store  store.Store
	Sealer *seal.Sealer
	// Volatile says that the store or the sealer's key is lost at a restart.
	// Writes that need a record are then refused.
	Volatile bool
	// Metrics, if set, gets the metrics of calls.
	Metrics *prometheus.Registry
	// Version is the gateway's own.
	Version string
	// Audit gets one line for each call, and Logger everything else.
	Audit, Logger *zap.Logger
}

// An Engine serves the operations of its backends.
type Engine struct {
	opts    Options
	meters  meters
	sources []*source
	layout  *layout
	catalog atomic.Pointer[catalog]
	server  *sdk.Server
	// resultMeta is the _meta of results for a 2026 client.
	resultMeta []byte

	// swap serialises the building of catalogs.
	swap sync.Mutex
	stop context.CancelFunc
	done sync.WaitGroup
}

// New loads the backends and checks the configuration against what they offer.
// A backend that is down is left out and joins when it answers. Close the
// Engine to stop that.
func New(opts Options) (*Engine, error) {
	opts.MaxResult = cmp.Or(opts.MaxResult, DefaultMaxResult)
	opts.CallTimeout = cmp.Or(opts.CallTimeout, DefaultCallTimeout)
	opts.Refresh = cmp.Or(opts.Refresh, DefaultRefresh)
	opts.StartWait = cmp.Or(opts.StartWait, DefaultStartWait)
	opts.Audit = cmp.Or(opts.Audit, zap.NewNop())
	opts.Logger = cmp.Or(opts.Logger, zap.NewNop())
	opts.Backends = slices.Clone(opts.Backends)
	for _, hook := range opts.Hooks {
		if backend, ok := hook.(Backend); ok {
			opts.Backends = append(opts.Backends, backend)
		}
	}
	if err := opts.check(); err != nil {
		return nil, err
	}

	e := &Engine{opts: opts, meters: newMeters(opts.Metrics)}
	if err := e.start(); err != nil {
		e.Close()
		return nil, err
	}
	e.server, e.resultMeta = e.newServer()
	return e, nil
}

func (o *Options) check() error {
	if o.Store == nil || o.Sealer == nil {
		return errors.New("the engine needs a store and a sealer")
	}
	if o.MaxResult < minMaxResult {
		return fmt.Errorf("max_result must be at least %d", minMaxResult)
	}
	var apis []string
	for i, backend := range o.Backends {
		for _, name := range backend.APINames() {
			if slices.Contains(apis, name) {
				return mistake.In(fmt.Errorf("two backends are named %q; rename one", name), mistake.Backend(i))
			}
			apis = append(apis, name)
		}
	}
	return errors.Join(o.Discovery.Check(), policy.Check(o.Roles, apis))
}

// Close stops refreshing the catalog. Calls in flight run on.
func (e *Engine) Close() {
	e.stop()
	e.done.Wait()
}

// An OperationInfo describes an operation for "caddy mcp tools".
type OperationInfo struct {
	API         string  `json:"api"`
	EntitySet   string  `json:"entity_set"`
	Operation   string  `json:"operation"`
	Tool        string  `json:"tool"`
	ReadOnly    bool    `json:"read_only"`
	InputSchema *Schema `json:"input_schema"`
}

// Operations returns every operation, whatever the discovery mode and the roles.
func (e *Engine) Operations() []OperationInfo {
	c := e.catalog.Load()
	infos := []OperationInfo{}
	for _, en := range c.entries {
		if !en.builtin && c.unrestricted.permits(en) {
			infos = append(infos, OperationInfo{
				API: en.apiName(), EntitySet: en.entitySet(), Operation: en.op.Name, Tool: en.tool,
				ReadOnly: !en.writes(), InputSchema: c.unrestricted.describe(en).Input,
			})
		}
	}
	return infos
}

// Tools returns the tools that are listed for a caller whom no role restricts.
func (e *Engine) Tools() []*sdk.Tool { return e.catalog.Load().unrestricted.listing().tools }

// RequiresScopes reports whether any operation demands a scope, which is waived
// for callers without a token.
func (e *Engine) RequiresScopes() bool {
	return slices.ContainsFunc(e.catalog.Load().entries, func(en *entry) bool { return en.op.Scopes != nil })
}

// Call runs a tool as a client's tools/call would, and returns its structured
// result. The error is for a tool that does not exist.
func (e *Engine) Call(ctx context.Context, caller *Caller, tool string, args Args) (result []byte, failed bool, err error) {
	o := e.newOrigin(caller)
	defer o.release()
	a := o.answer(ctx, Request{Tool: tool, Args: args})
	if a.unknownTool() {
		return nil, true, a.failure
	}
	return a.structured.joined(), a.failure != nil, nil
}
