package mcp

import (
	"errors"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
)

const (
	cursorPurpose = "cursor"
	cursorTTL     = 24 * time.Hour
)

// A cursor's payload starts with whose position it holds.
const (
	backendPosition byte = 'b'
	textPosition    byte = 't'
)

func (c *Call) sealCursor(kind byte, position []byte) string {
	return c.origin.engine.opts.Sealer.Seal(cursorPurpose, cursorTTL, append([]byte{kind}, position...), c.cursorBinding()...)
}

// cursorBinding is what must be the same for a cursor to open. It includes the
// caller's rights, because a backend's next link remembers the row filter that
// it was made under.
func (c *Call) cursorBinding() []string {
	return c.origin.outlook.appendBasis([]string{c.Caller.ID(), c.digest()}, c.Caller)
}

func (c *Call) openCursor() error {
	if c.control.cursor == "" {
		return nil
	}
	payload, err := c.origin.engine.opts.Sealer.Open(cursorPurpose, c.control.cursor, c.cursorBinding()...)
	switch {
	case errors.Is(err, seal.ErrExpired):
		return Errorf(InvalidArguments, "The cursor has expired. Start again without it.")
	case err != nil:
		return Errorf(InvalidArguments, "The cursor does not belong to this call. Repeat the call that returned it with exactly the same arguments, and add the cursor unchanged.")
	case payload[0] == textPosition:
		c.textAt = payload[1:]
	default:
		c.Position = payload[1:]
	}
	return nil
}
