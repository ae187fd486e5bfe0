package mcp

import "context"

// write confirms, records and sends a write.
func (e *Engine) write(ctx context.Context, call *Call) (*Result, error) {
	if call.Operation.Confirm != ConfirmOff || call.control.idempotencyKey != "" {
		return nil, Errorf(Forbidden, "This write cannot be confirmed or recorded. Nothing was changed.")
	}
	change, err := call.Operation.Write(ctx, call)
	if err != nil {
		return nil, err
	}
	e.audit(call, "sending", nil)
	return change.Commit(ctx, "")
}
