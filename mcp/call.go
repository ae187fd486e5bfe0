package mcp

import (
	"context"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/trace"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A Call is one authorized use of an operation.
type Call struct {
	// ID correlates the result, the audit line and backend requests.
	ID     string
	Caller *Caller
	// API names the operation's API. It is empty for one of [Offer.Tools].
	API string
	// Tool is the operation's final tool name.
	Tool      string
	Operation *Operation
	// Args conform to the operation's schema, defaults included, and lack the
	// arguments that the engine adds. A hook may replace them.
	Args Args
	// Rights are the caller's within API. The backend enforces their hidden
	// fields and row filters, and their grants on any other target it touches.
	Rights *policy.Rights
	// Position is the [Page.Next] that the caller's cursor stands for, or nil.
	Position []byte
	// Verbatim asks for one answer in the backend's own JSON shape, with no
	// default page size and no cut. Hidden fields and row filters still hold.
	Verbatim bool

	origin *origin
	// parent is the call that invoked this one, if any.
	parent *Call
	entry  *entry
	// request is what named the operation, with the caller's own arguments.
	request Request
	control control
	// prepared is true for a write that is only checked, as part of another.
	prepared bool
	// textAt is where the caller's cursor stands in a text, or nil.
	textAt []byte
	// limit is the most characters that the result's text may have.
	limit   int
	started time.Time
	// span is nil unless the request is being traced.
	span trace.Span

	// digested keeps the digest, which a write needs several times.
	digested struct {
		sync.Once
		sum string
	}

	mu      sync.Mutex
	trail   Trail
	writing writing
}

// Args are a call's arguments: a compact JSON object without duplicate keys.
type Args string

// Get returns the argument with exactly this name.
func (a Args) Get(name string) gjson.Result { return jsonx.Member(string(a), name) }

// A Request names an operation and its arguments, in one of three ways: by
// Tool; by API and Operation, with EntitySet and Navigation where they apply;
// or by API and Path, which holds the arguments too (see [API.Locate]).
type Request struct {
	Tool                                  string
	API, EntitySet, Operation, Navigation string
	Path                                  string
	Args                                  Args
	// Verbatim sets [Call.Verbatim].
	Verbatim bool
	// Position continues a result from its [Page.Next].
	Position []byte

	readOnly bool
	// scanned is true if Args are made of what a [jsonx.Scanner] has passed.
	scanned bool
}

// A Trail is what the audit line says about a call's work in the backend. It
// holds no argument value but the key of a written entity.
type Trail struct {
	// Method and Path, a template, are those of the request that mattered.
	Method, Path string
	Status       int
	// User is the backend user that was logged on.
	User string
	// Key is the key of the entity that was written.
	Key string
}

// Note updates the call's audit trail. A nil call notes nothing.
func (c *Call) Note(update func(*Trail)) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	update(&c.trail)
}

// A Hook wraps calls that have been authorized and validated. It can refuse by
// returning an error, replace call.Args before it calls next (they are then
// validated again), or change the result. Hooks are Caddy modules in the
// namespace http.mcp.hooks. A hook that is also a [Backend] adds its tools.
type Hook interface {
	Around(ctx context.Context, call *Call, next Next) (*Result, error)
}

// Next runs the rest of a call.
type Next func(ctx context.Context, call *Call) (*Result, error)
