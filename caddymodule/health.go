package caddymodule

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

type health struct {
	Status   string               `json:"status"`
	Backends map[string]mcp.State `json:"backends,omitempty"`
}

// serveHealth answers a probe and returns true, or returns false if r is none.
// Probes come with a pod's address as Host, so that is not checked.
func (h *Handler) serveHealth(w http.ResponseWriter, r *http.Request) bool {
	probe, ours := strings.CutPrefix(r.URL.Path, h.HealthPath)
	if !ours || probe != "" && probe != "/ready" || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	report, status := health{Status: "ok"}, http.StatusOK
	if probe == "/ready" {
		report, status = readiness(h.engine.Statuses(nil))
		if r.Header["Authorization"] != nil && !h.gate.Anonymous() {
			caller, ok := h.admit(w, r)
			if !ok {
				return true
			}
			report.Backends = map[string]mcp.State{}
			for _, s := range h.engine.Statuses(caller) {
				report.Backends[s.API] = s.State
			}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(report) // a prober that has gone cannot be told
	return true
}

// readiness fails only while no backend has ever loaded. A backend that fails
// later does so for every replica, and taking them all out would help nobody.
func readiness(statuses []mcp.Status) (health, int) {
	switch {
	case !slices.ContainsFunc(statuses, func(s mcp.Status) bool { return s.State != mcp.Ready }):
		return health{Status: "ready"}, http.StatusOK
	case slices.ContainsFunc(statuses, func(s mcp.Status) bool { return s.State != mcp.Unavailable }):
		return health{Status: "degraded"}, http.StatusOK
	}
	return health{Status: "unavailable"}, http.StatusServiceUnavailable
}
