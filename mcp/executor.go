package mcp

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"time"
)

const (
	// maxNesting stops tools that invoke each other in a circle.
	maxNesting = 8
	// unlimited is the budget of a verbatim call.
	unlimited = math.MaxInt32
)

// answer runs a client's request and shapes its outcome.
func (o *origin) answer(ctx context.Context, req Request) (a answer) {
	ctx, cancel := context.WithTimeout(ctx, o.engine.opts.CallTimeout)
	defer cancel()
	_, err := o.execute(ctx, nil, req, func(ctx context.Context, call *Call) (*Result, error) {
		result, err := call.run(ctx)
		if err == nil {
			a, err = call.shape(result)
		}
		return result, err
	})
	if err != nil {
		return o.failure(AsError(err))
	}
	return a
}

// Invoke runs another operation for the same caller, authorized as if called
// alone. Only a write can invoke a write. The result is valid until c's answer
// has been sent.
func (c *Call) Invoke(ctx context.Context, req Request) (*Result, error) {
	req.readOnly = c.Operation == nil || c.Operation.Write == nil
	return c.origin.execute(ctx, c, req, func(ctx context.Context, call *Call) (*Result, error) {
		return call.run(ctx)
	})
}

// Prepare authorizes and validates a write as if it were called alone, hooks
// included, and returns it unsent, with the call that it was prepared for.
func (c *Call) Prepare(ctx context.Context, req Request) (change Change, member *Call, err error) {
	req.readOnly = c.Operation == nil || c.Operation.Write == nil
	prepare := func(ctx context.Context, call *Call) (_ *Result, err error) {
		if call.Operation.Write == nil || call.Operation.Composite {
			return nil, Errorf(InvalidArguments, "%s cannot be part of another write. Call it by itself.", call.Tool)
		}
		if err := c.join(call); err != nil {
			return nil, err
		}
		member = call
		change, err = call.Operation.Write(ctx, call)
		return &Result{}, err
	}
	_, err = c.origin.execute(ctx, c, req, func(ctx context.Context, call *Call) (*Result, error) {
		call.prepared = true
		return call.hooked(ctx, prepare)
	})
	if err == nil && change == nil {
		err = Errorf(Forbidden, "A hook answered in place of the write, so it cannot be part of another. Call it by itself.")
	}
	return change, member, err
}

// execute is the executor: the only way to an operation. It admits a request,
// hands the call to do, and audits the outcome.
func (o *origin) execute(ctx context.Context, parent *Call, req Request, do Next) (result *Result, err error) {
	call := &Call{
		ID: o.id, Caller: o.caller, origin: o, parent: parent,
		limit: o.engine.opts.MaxResult, started: time.Now(),
	}
	ctx = call.startSpan(ctx)
	defer func() { o.engine.finish(call, result, err) }()
	defer recoverTo(&err)
	if err := call.admit(ctx, req); err != nil {
		return nil, err
	}
	return do(ctx, call)
}

// admit finds the operation, authorizes the caller and validates the arguments.
func (c *Call) admit(ctx context.Context, req Request) error {
	if c.depth() > maxNesting {
		return fmt.Errorf("tools invoke each other more than %d deep", maxNesting)
	}
	outlook := c.origin.outlook
	en, args, err := outlook.find(req)
	if err != nil {
		return err
	}
	c.entry, c.Operation, c.Tool, c.API = en, en.op, en.tool, en.apiName()
	c.Rights = outlook.rights[c.API]
	if err := c.authorize(req.readOnly); err != nil {
		return err
	}
	if err := c.Hold(ctx, int64(len(args))); err != nil {
		return err
	}
	if c.Args, c.control, err = conformArgs(outlook.describe(en).Input, args, req.scanned); err != nil {
		return err
	}
	if en.forward != nil {
		named, err := en.forward(c.Args)
		if err != nil {
			return err
		}
		named.readOnly, named.Verbatim, named.scanned = named.readOnly || req.readOnly, req.Verbatim, true
		return c.admit(ctx, named)
	}
	c.request, c.Position, c.Verbatim = req, req.Position, req.Verbatim
	c.request.Args = c.Args
	if req.Verbatim {
		c.limit = unlimited
	}
	if err := c.openCursor(); err != nil {
		return err
	}
	return c.throttle(ctx)
}

func (c *Call) depth() (n int) {
	for ; c.parent != nil; c = c.parent {
		n++
	}
	return n
}

func (c *Call) authorize(readOnly bool) error {
	en := c.entry
	switch {
	case en.writes() && c.origin.engine.opts.ReadOnly:
		return Errorf(Forbidden, "This gateway is read-only. Nothing was changed.")
	case !c.origin.outlook.permits(en):
		return c.origin.outlook.denial(c.Caller, en)
	case en.writes() && readOnly:
		return Errorf(Forbidden, "%s changes data, and only reads are allowed here. Use %s or its own tool.", en.tool, executeOperation)
	case en.op.Scopes == nil || c.Caller.Anonymous() || slices.ContainsFunc(en.op.Scopes, c.Caller.HasScope):
		return nil
	case len(en.op.Scopes) == 0:
		return Errorf(Forbidden, "No scope grants %s. Ask the gateway's administrator.", en.tool)
	}
	return errNoScope(en, en.op.Scopes)
}

// throttle holds each caller to the limits for each API. Like every read, it
// goes on when the store is down.
func (c *Call) throttle(ctx context.Context) error {
	opts := &c.origin.engine.opts
	if len(opts.CallerLimits) == 0 || c.API == "" {
		return nil
	}
	wait, _ := opts.Store.Take(ctx, "caller/"+c.API+"/"+c.Caller.ID(), opts.CallerLimits)
	if wait <= 0 {
		return nil
	}
	seconds := int((wait + time.Second - 1) / time.Second)
	return Errorf(RateLimited, "You have made too many calls to %s. Nothing was sent. Try again in %d s.", c.API, seconds).
		With("retry_after_seconds", seconds)
}

// hooked runs last inside the hooks.
func (c *Call) hooked(ctx context.Context, last Next) (*Result, error) {
	hooks := c.origin.engine.opts.Hooks
	if len(hooks) == 0 {
		return last(ctx, c)
	}
	next := last
	for _, hook := range slices.Backward(hooks) {
		inner := next
		next = func(ctx context.Context, _ *Call) (*Result, error) {
			checked := c.Args
			result, err := hook.Around(ctx, c, func(ctx context.Context, _ *Call) (_ *Result, err error) {
				if c.Args != checked {
					if c.Args, _, err = conformArgs(c.origin.outlook.describe(c.entry).Input, c.Args, false); err != nil {
						return nil, err
					}
				}
				return inner(ctx, c)
			})
			if result == nil && err == nil {
				err = fmt.Errorf("the hook %T returned neither a result nor an error", hook)
			}
			return result, err
		}
	}
	return next(ctx, c)
}

// run sends an admitted call through the hooks to its backend.
func (c *Call) run(ctx context.Context) (*Result, error) {
	if c.entry.writes() {
		return c.hookedWrite(ctx)
	}
	return c.hooked(ctx, c.entry.op.Read)
}

// recoverTo turns a panic into an error, so that it ends only its own call.
func recoverTo(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}
