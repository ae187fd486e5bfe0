package caddymodule

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// Diagnose checks each link in turn for "caddy mcp doctor". token may be empty.
func (h *Handler) Diagnose(ctx context.Context, token string, report func(mcp.Finding)) {
	h.gate.Diagnose(ctx, token, report)
	for _, backend := range h.backends {
		if diagnoser, ok := backend.(mcp.Diagnoser); ok {
			diagnoser.Diagnose(ctx, report)
		}
	}
	for _, s := range h.engine.Statuses(nil) {
		if s.Problem != nil {
			report(mcp.Finding{Check: s.API + ": tools", Detail: s.Problem.Error(), Fix: "Its tools are missing until the checks above pass."})
		}
	}
	if diagnoser, ok := h.host.Store.(mcp.Diagnoser); ok {
		diagnoser.Diagnose(ctx, report)
	} else {
		report(h.checkStore(ctx))
	}
}

func (h *Handler) checkStore(ctx context.Context) mcp.Finding {
	key := "doctor/" + rand.Text()
	_, err := h.host.Store.PutIfAbsent(ctx, key, []byte("probe"), time.Minute)
	if err = errors.Join(err, h.host.Store.Delete(ctx, key)); err != nil {
		return mcp.Finding{Check: "store", Detail: err.Error(), Fix: "Make the store writable. Until then, confirmed and keyed writes are refused."}
	}
	return mcp.Finding{Check: "store", Detail: "it can keep write records"}
}
