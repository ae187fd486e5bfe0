package mcp

import (
	"context"
	"errors"
	"fmt"
)

// A Code classifies a failed call.
type Code string

// The codes that callers see.
const (
	InvalidArguments     Code = "INVALID_ARGUMENTS"
	Forbidden            Code = "FORBIDDEN"
	NotFound             Code = "NOT_FOUND"
	ConfirmationRequired Code = "CONFIRMATION_REQUIRED"
	Conflict             Code = "CONFLICT"
	RateLimited          Code = "RATE_LIMITED"
	TooLarge             Code = "TOO_LARGE"
	BackendAuth          Code = "BACKEND_AUTH"
	BackendUnavailable   Code = "BACKEND_UNAVAILABLE"
	BackendError         Code = "BACKEND_ERROR"
	OutcomeUnknown       Code = "OUTCOME_UNKNOWN"
)

// An Error is a failure that the caller is told about. The text of any other
// error goes only to the log.
type Error struct {
	Code Code
	// Message says what went wrong and what to do next. It is never logged, so
	// it may quote arguments.
	Message   string
	Retryable bool
	Details   map[string]any
	// Cause goes to the log and never to the caller. It holds no argument
	// value or secret.
	Cause error
	// Challenge is set if signing in again might help.
	Challenge *Challenge

	// question replaces the error for a client that can ask its user.
	question *question
}

// A Challenge asks the client for a better token.
type Challenge struct {
	// Scopes are scopes of which the caller needs one. If there are none, the
	// identity provider demands that the user interact.
	Scopes []string
	// Claims is the provider's claims challenge, as JSON.
	Claims string
}

// Errorf returns an Error that is retryable if its code usually is.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{
		Code:      code,
		Message:   fmt.Sprintf(format, args...),
		Retryable: code == RateLimited || code == BackendUnavailable,
	}
}

// With sets one of e's details and returns e.
func (e *Error) With(name string, value any) *Error {
	if e.Details == nil {
		e.Details = map[string]any{}
	}
	e.Details[name] = value
	return e
}

// Because sets e's cause and returns e.
func (e *Error) Because(cause error) *Error {
	e.Cause = cause
	return e
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Cause }

// AsError returns what a caller may be told about err, which is not nil.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Errorf(BackendUnavailable, "The call ran out of time. Ask for less, or try again.")
	case errors.Is(err, context.Canceled):
		return Errorf(BackendUnavailable, "The call was cancelled.")
	}
	return Errorf(BackendError, "The gateway failed. Give the correlation id to its administrator.").Because(err)
}
