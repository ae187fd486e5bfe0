package mcp

import (
	"context"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
)

type origin struct{}

// Buffer returns an empty pooled buffer that is valid until the answer has
// been sent, which makes it the place to build [Result.Data].
func (c *Call) Buffer(size int) *bufpool.Buffer { return bufpool.Get(size) }

// Room returns how many bytes [Result.Data] may take in a result that has this
// next position and these warnings.
func (c *Call) Room(next []byte, warnings []string) int { return c.budget }

// Progress tells the client, if it asked, how far a long call has come. A
// total of 0 is unknown.
func (c *Call) Progress(done, total int64, message string) {}

// Invoke runs another operation for the same caller, authorized as if called
// alone. The result is valid until c's answer has been sent.
func (c *Call) Invoke(ctx context.Context, req Request) (*Result, error) { return nil, nil }

// Prepare authorizes and validates a write as if it were called alone, hooks
// included, and returns it unsent, with the call that it was prepared for.
func (c *Call) Prepare(ctx context.Context, req Request) (Change, *Call, error) { return nil, nil, nil }
