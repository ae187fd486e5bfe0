package expr

import "fmt"

// Limits on one filter, orderby, select, expand or key.
const (
	MaxLength = 16 << 10 // bytes, as the caller wrote it
	MaxDepth  = 50       // levels of nesting

	// maxWritten bounds a filter after `in` and list claims have been spelt out.
	maxWritten = 256 << 10
)

// A Reason says which kind of refusal an Error is.
type Reason uint8

const (
	Invalid     Reason = iota // wrong syntax, name, type or value
	Unsupported               // valid OData that we or the service's version cannot send
	TooLarge                  // past a limit
	Forbidden                 // a row filter could not be kept on this route
)

// An Error explains a refusal to the caller. It may quote the caller's values,
// so it is not for logs.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

func refuse(reason Reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(Invalid, format, args...) }

// unsupported refuses a construct by name, with advice if there is any.
func unsupported(construct, advice string) error {
	if advice != "" {
		advice = "; " + advice
	}
	return refuse(Unsupported, "%s is not supported%s", construct, advice)
}
