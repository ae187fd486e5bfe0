package tests

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
)

// A landscape is the demo's look-alike systems on a loopback port.
type landscape struct {
	*demo.Landscape
	URL string
	// down makes every request fail.
	down atomic.Bool
	// writes and connections count what has reached the systems.
	writes, connections atomic.Int32
}

func startLandscape(t *testing.T) *landscape {
	l := &landscape{Landscape: demo.New()}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			l.writes.Add(1)
		}
		if l.down.Load() {
			http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
			return
		}
		l.ServeHTTP(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			l.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	l.URL = server.URL
	return l
}

func (l *landscape) salesURL() string { return l.URL + demo.SalesPath + "?sap-client=" + demo.Client }

// salesBackend returns a block that reads the sales orders, with further lines.
func (l *landscape) salesBackend(lines string) string {
	return fmt.Sprintf("\nbackend odata sales {\nurl %s\ncredentials basic %s %s\nentity_sets A_SalesOrder\n%s\n}\n",
		l.salesURL(), demo.User, demo.Password, lines)
}
