package mcp

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
)

// writing is how far a call has come with its write. The call's mutex guards it.
type writing struct {
	// needs is the most that the members of a composite write demand.
	needs consent
	// rewritten sums up what hooks made of its arguments and its members'.
	rewritten uint64
	// has is what was given. It is known once sending is true.
	has     consent
	sending bool
	// partly is true once a write that it invoked was made, or may have been.
	partly bool
	// made is the result once the write is made, and doubt the error once it may
	// have been. Either is final, whatever a hook does next.
	made  *Result
	doubt error
	// replayed is true if the answer came from a record.
	replayed bool
}

func (c *Call) noteWriting(update func(*writing)) writing {
	c.mu.Lock()
	defer c.mu.Unlock()
	update(&c.writing)
	return c.writing
}

func (c *Call) writeState() writing { return c.noteWriting(func(*writing) {}) }

// hookedWrite runs a write inside the hooks. One that fails afterwards cannot
// report the write as not made, since the caller would then make it again.
func (c *Call) hookedWrite(ctx context.Context) (result *Result, err error) {
	defer func() {
		switch w := c.writeState(); {
		case err == nil:
		case w.doubt != nil:
			err = w.doubt
		case w.made != nil:
			failure := AsError(err)
			c.origin.engine.opts.Logger.Warn("a hook failed after its write was made",
				zap.String("correlation_id", c.ID), zap.String("code", string(failure.Code)), zap.Error(failure.Cause))
			result, err = &Result{Status: w.made.Status, Warnings: []string{
				"The write was made; do not repeat it. Its answer is not shown, because a hook then failed with " + string(failure.Code) + ".",
			}}, nil
		}
	}()
	defer recoverTo(&err)
	return c.hooked(ctx, c.origin.engine.writeOnce)
}

// writeOnce is write for hooks, which may call it again after a failure.
func (e *Engine) writeOnce(ctx context.Context, call *Call) (*Result, error) {
	if w := call.writeState(); w.made != nil || w.doubt != nil {
		return w.made, w.doubt
	}
	result, err := e.write(ctx, call)
	w := call.noteWriting(func(w *writing) {
		if w.made = result; err != nil && (w.partly || AsError(err).Code == OutcomeUnknown) {
			w.doubt = err
		}
	})
	if call.parent != nil && (w.made != nil || w.doubt != nil) {
		call.parent.noteWriting(func(w *writing) { w.partly = true })
	}
	return result, err
}

// write confirms, records and sends an authorized write. The record is looked up
// first, so that a late retry gets its result even though the confirmation has
// expired and the entity has changed.
func (e *Engine) write(ctx context.Context, call *Call) (*Result, error) {
	l := newLedger(call)
	if e.opts.Volatile && (len(l.keys) > 0 || call.parent == nil && call.Operation.Confirm != ConfirmOff) {
		return nil, Errorf(Forbidden, "Nothing was changed. This gateway's disk is lost at a restart, so it could post a write twice. "+
			"Its administrator must set `secret` and `store redis`.")
	}
	for {
		if result, err := l.recall(ctx); result != nil || err != nil {
			return result, err
		}
		change, agreed, err := call.approve(ctx)
		if err != nil {
			// A twin of this call may be the reason, having just deleted the entity.
			if result, recalled := l.recall(ctx); result != nil || recalled != nil {
				return result, recalled
			}
			return nil, err
		}
		claimed, err := l.claim(ctx)
		if err != nil {
			return nil, err
		}
		if claimed {
			result, err := e.send(ctx, call, change, agreed)
			l.settle(ctx, result, err)
			return result, err
		}
	}
}

// send commits a change. A client that leaves does not interrupt it, since
// nobody would then know the outcome.
func (e *Engine) send(ctx context.Context, call *Call, change Change, agreed agreement) (result *Result, err error) {
	deadline := e.deadline(ctx)
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	call.noteWriting(func(w *writing) { w.has, w.sending = agreed.consent, true })
	e.audit(call, "sending", nil)

	defer func() {
		// Only an *Error vouches for what happened in the backend.
		switch failure, explained := errors.AsType[*Error](err); {
		case err == nil:
		case !explained:
			err = errOutcomeUnknown("The gateway failed while it was sending the write.").Because(err)
		case failure.Code != OutcomeUnknown && call.writeState().partly:
			err = errPartlyMade(failure)
		}
	}()
	defer recoverTo(&err)
	if result, err = change.Commit(ctx, agreed.version); err != nil {
		return nil, err
	}
	return cmp.Or(result, &Result{}), nil
}

func (e *Engine) deadline(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline
	}
	return time.Now().Add(e.opts.CallTimeout)
}

func errOutcomeUnknown(why string) *Error {
	return Errorf(OutcomeUnknown, "%s It may or may not have been applied. Read the data to find out before you write again.", why)
}

// errPartlyMade replaces the failure of a later step, which could invite a retry.
func errPartlyMade(step *Error) *Error {
	return &Error{
		Code: BackendError, Details: step.Details, Cause: step.Cause,
		Message: "A part of this write was made, or may have been, so read the data before you write again. Then a step failed: " + step.Message,
	}
}

// join makes member a part of c's write, which is confirmed and recorded as one.
func (c *Call) join(member *Call) error {
	if member.control != (control{}) {
		return Errorf(InvalidArguments, "Give confirmation and idempotency_key for the whole of %s, not for a part of it. Nothing was changed.", c.Tool)
	}
	needs := consentFor(member.Operation.Confirm)
	rewritten := member.rewriting()
	w := c.noteWriting(func(w *writing) { w.needs, w.rewritten = max(w.needs, needs), w.rewritten+rewritten })
	if w.sending && w.has < needs {
		return errTooLittleConsent(c, member.Tool)
	}
	return nil
}
