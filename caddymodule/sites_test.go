package caddymodule

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/zap"
)

func TestSites(t *testing.T) {
	s := &sites{hosts: []string{"mcp.test", "*.pods.test", "exact.test:8443"}, origins: []string{"https://app.test"}, logger: zap.NewNop()}
	for _, tt := range []struct {
		host    string
		origins []string
		status  int
	}{
		{"MCP.test:443", nil, 200},
		{"a.pods.test", []string{"https://app.test"}, 200},
		{"exact.test:8443", nil, 200},
		{"localhost:8080", []string{"http://localhost:8080"}, 200},
		{"exact.test:9", nil, 421},
		{"mcp.test.other.test", nil, 421},
		{"", nil, 421},
		{"localhost:8080", []string{"http://localhost:9"}, 403},
		{"a.pods.test", []string{"https://a.pods.test"}, 403},
		{"mcp.test", []string{"null"}, 403},
		{"mcp.test", []string{"https://app.test", "https://other.test"}, 403},
	} {
		r, w := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader("{}")), httptest.NewRecorder()
		r.Host, r.Header["Origin"] = tt.host, tt.origins
		admitted := s.admit(w, r)
		if w.Code != tt.status || admitted != (tt.status == http.StatusOK) {
			t.Errorf("%+v: got %d, admitted: %v", tt, w.Code, admitted)
		}
		// Or net/http would wait for the body before it answers.
		if closes := w.Header().Get("Connection") == "close"; closes == admitted {
			t.Errorf("%+v: closes the connection: %v", tt, closes)
		}
	}
}
