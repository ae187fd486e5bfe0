package mcp

import (
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// finish records the end of a call.
func (e *Engine) finish(call *Call, result *Result, err error) {
	outcome := "ok"
	var failure *Error
	switch {
	case err != nil:
		failure = AsError(err)
		outcome = string(failure.Code)
	case call.prepared:
		outcome = "prepared"
	case call.writeState().replayed:
		outcome = "replayed"
	}
	if result != nil && result.Status != 0 {
		call.Note(func(t *Trail) { t.Status = result.Status })
	}
	e.measure(call, outcome, failure)
	if call.entry != nil && call.entry.api != nil {
		call.entry.api.source.observe(call, failure)
	}
	if failure != nil && failure.Cause != errUnknownTool {
		e.audit(call, outcome, failure.Cause)
	} else {
		e.audit(call, outcome, nil)
	}
}

// observe keeps track of whether calls reach the backend.
func (s *source) observe(call *Call, failure *Error) {
	switch {
	case failure == nil && s.failing.Load():
		s.failing.Store(false)
	case failure != nil && failure.Code == BackendUnavailable && call.trail.Method != "":
		s.failing.Store(true)
	}
}

// audit writes one line about a call. It holds nothing that the caller typed,
// except the key of a written entity.
func (e *Engine) audit(call *Call, outcome string, cause error) {
	if line := e.opts.Audit.Check(zap.InfoLevel, "call"); line != nil {
		line.Write(zap.Inline(&auditLine{call, outcome, cause}))
	}
}

type auditLine struct {
	call    *Call
	outcome string
	cause   error
}

func (l *auditLine) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	call, caller := l.call, l.call.Caller
	var trail Trail
	call.Note(func(t *Trail) { trail = *t })
	add := func(name, value string) {
		if value != "" {
			enc.AddString(name, value)
		}
	}
	add("correlation_id", call.ID)
	add("auth", caller.Auth)
	add("tenant", caller.Tenant)
	add("caller", caller.Subject)
	add("client", caller.Client)
	add("api", call.API)
	add("tool", call.Tool)
	add("method", trail.Method)
	add("path", trail.Path)
	add("key", trail.Key)
	add("confirmed_by", call.writeState().has.String())
	add("backend_user", trail.User)
	if trail.Status != 0 {
		enc.AddInt("backend_status", trail.Status)
	}
	enc.AddInt64("duration_ms", time.Since(call.started).Milliseconds())
	add("outcome", l.outcome)
	if l.cause != nil {
		add("cause", l.cause.Error())
	}
	return nil
}
