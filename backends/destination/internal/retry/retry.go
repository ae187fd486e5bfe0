// Package retry reads, waits out and reports the time until another attempt.
package retry

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// longest bounds what a server can ask us to wait.
const longest = 24 * time.Hour

// After reads a header such as Retry-After, which holds seconds or a date. It
// returns 0 if the header asks for no wait.
func After(header http.Header, name string) time.Duration {
	text := header.Get(name)
	if text == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	if date, err := http.ParseTime(text); err == nil {
		return min(max(time.Until(date), 0), longest)
	}
	return 0
}

// Later returns an error that gives the reason and says when to try again.
func Later(code mcp.Code, wait time.Duration, reason string) *mcp.Error {
	seconds := int(math.Ceil(wait.Seconds()))
	return mcp.Errorf(code, "%s Try again in %s.", reason, time.Duration(seconds)*time.Second).
		With("retry_after_seconds", seconds)
}

// Sleep waits and reports whether it did. It does not begin a wait that ctx
// would cut short.
func Sleep(ctx context.Context, wait time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= wait {
		return false
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
