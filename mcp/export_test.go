package mcp

import "net/http"

// ServeThroughSDK is Serve with the direct entrance closed.
func (s *HTTPServer) ServeThroughSDK(w http.ResponseWriter, r *http.Request, caller *Caller) {
	s.serve(w, r, caller, false)
}

// FitName is fitName without a salt.
func FitName(name string) string { return fitName(name, "") }
