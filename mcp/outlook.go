package mcp

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/search"
)

// An outlook is a catalog as callers with one combination of roles see it.
// What it shows is worked out when first needed, and kept.
type outlook struct {
	*catalog
	// rights has an entry for each API, or is nil if no role is declared.
	rights map[string]*policy.Rights
	held   []*policy.Role
	// fingerprint differs if the roles say anything different, and rowClaims
	// are the claims that their row filters use.
	fingerprint string
	rowClaims   []string

	descriptions []atomic.Pointer[Description]
	listing      func() *listing
	index        func() *search.Index
	mayWrite     func() bool
	// shown has [outlook.shows] for each target, since a search asks about all.
	shown func() []bool
}

// A listing is the answer to tools/list.
type listing struct {
	tools   []*sdk.Tool
	encoded []byte
}

func (c *catalog) outlookOf(caller *Caller) *outlook {
	if c.outlooks == nil {
		return c.unrestricted
	}
	return c.outlookFor(caller.Auth, caller.conditionValues)
}

// outlookFor needs at least one role to be declared.
func (c *catalog) outlookFor(auth string, claim func(name string) []string) *outlook {
	held := make([]byte, len(c.opts.Roles))
	for i := range held {
		if c.opts.Roles[i].Applies(auth, claim) {
			held[i] = 1
		}
	}
	return c.outlooks.Obtain(string(held), func() *outlook { return c.newOutlook(held) })
}

// newOutlook takes a flag for each declared role, or nil for no restriction.
func (c *catalog) newOutlook(held []byte) *outlook {
	o := &outlook{catalog: c, descriptions: make([]atomic.Pointer[Description], len(c.entries))}
	o.listing, o.index, o.mayWrite = sync.OnceValue(o.list), sync.OnceValue(o.newIndex), sync.OnceValue(o.anyWrite)
	o.shown = sync.OnceValue(o.showsEach)
	if held == nil {
		return o
	}
	byAPI := map[string][]*policy.Rights{}
	digest := sha256.New()
	for i, flag := range held {
		if flag == 0 {
			continue
		}
		role := &c.opts.Roles[i]
		o.held, o.rowClaims = append(o.held, role), append(o.rowClaims, role.RowClaims()...)
		_, _ = fmt.Fprintf(digest, "%q", *role)
		for api, rights := range c.roles {
			byAPI[api] = append(byAPI[api], rights[i])
		}
	}
	o.fingerprint = string(digest.Sum(nil))
	o.rights = map[string]*policy.Rights{}
	for api := range c.apis {
		o.rights[api] = policy.Merge(byAPI[api]...)
	}
	return o
}

// appendBasis appends what a caller's rights rest on: what their roles say, and
// the claims that row filters use.
func (o *outlook) appendBasis(basis []string, caller *Caller) []string {
	basis = append(basis, o.fingerprint)
	for _, name := range o.rowClaims {
		values := caller.Claim(name)
		basis = append(append(basis, strconv.Itoa(len(values))), values...)
	}
	return basis
}

// permits reports whether the caller may use an operation. It is the one rule
// behind lists, searches, suggestions and calls.
func (o *outlook) permits(en *entry) bool {
	switch {
	case en.writes() && o.opts.ReadOnly:
		return false
	case o.rights == nil || en.builtin:
		return true
	case en.api == nil:
		return len(o.held) > 0 && !slices.ContainsFunc(en.needs, func(need *entry) bool { return !o.permits(need) })
	}
	op, rights := en.op, o.rights[en.api.Name]
	if op.Composite {
		return op.Permits != nil && op.Permits(rights)
	}
	return rights.Allows(op.Target.Name, op.Access) && (op.Permits == nil || op.Permits(rights))
}

// onlyReads reports whether a tool exists and cannot write for this caller.
func (o *outlook) onlyReads(tool string) bool {
	en := o.tools[tool]
	return en != nil && !en.writes() && (!en.builtin || tool != executeOperation || !o.mayWrite())
}

// shows reports whether the caller may use any operation of a target.
func (o *outlook) shows(t *target) bool { return slices.ContainsFunc(t.entries, o.permits) }

func (o *outlook) showsEach() []bool {
	shown := make([]bool, len(o.targets))
	for i, t := range o.targets {
		shown[i] = o.shows(t)
	}
	return shown
}

// concerns reports whether the caller's roles name an API, loaded or not.
func (o *outlook) concerns(api string) bool {
	return o.rights == nil || slices.ContainsFunc(o.held, func(r *policy.Role) bool { return slices.Contains(r.Backends(), api) })
}

// anyWrite reports whether the caller may use any write of any API. One that
// was down at start counts as having some, so that its joining changes no tool.
func (o *outlook) anyWrite() bool {
	return slices.ContainsFunc(o.entries, func(en *entry) bool { return en.api != nil && en.writes() && o.permits(en) }) ||
		!o.opts.ReadOnly && slices.ContainsFunc(o.layout.late, o.concerns)
}

// describe returns an operation's description, with the engine's own arguments.
func (o *outlook) describe(en *entry) *Description {
	if en.index >= 0 {
		if d := o.descriptions[en.index].Load(); d != nil {
			return d
		}
	}
	d := en.op.Describe(o.rights[en.apiName()])
	input := Schema{}
	if d.Input != nil {
		input = *d.Input
	}
	input.Type, input.Properties = Object, slices.Concat(input.Properties, controlProperties(en.op))
	d.Input = &input
	if en.index >= 0 {
		o.descriptions[en.index].Store(&d)
	}
	return &d
}

func (o *outlook) list() *listing {
	l := &listing{tools: []*sdk.Tool{}}
	for _, en := range o.entries {
		if !en.listed || !o.permits(en) || en.tool == readOperation && en.builtin && !o.mayWrite() {
			continue
		}
		d := o.describe(en)
		annotations := annotate(en.op)
		if annotations.ReadOnlyHint && !o.onlyReads(en.tool) {
			annotations = &sdk.ToolAnnotations{DestructiveHint: new(true)}
		}
		l.tools = append(l.tools, &sdk.Tool{
			Name: en.tool, Description: excerpt.Of(d.Text, MaxDescription), InputSchema: d.Input,
			Annotations: annotations, Meta: en.op.Meta,
		})
	}
	l.encoded = mustMarshal(l.tools)
	return l
}

func annotate(op *Operation) *sdk.ToolAnnotations {
	if op.Write == nil {
		return &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}
	}
	return &sdk.ToolAnnotations{DestructiveHint: new(op.Access != policy.Create || op.Composite)}
}

// mustMarshal encodes what only a mistake in a program could make unencodable.
func mustMarshal(v any) []byte {
	encoded, err := jsonx.Marshal(v)
	if err != nil {
		panic(err)
	}
	return encoded
}
