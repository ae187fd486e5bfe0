package bearer

import (
	"fmt"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/fetch"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
)

const (
	requestTimeout = 20 * time.Second
	maxSources     = 64
)

// states outlives reloads. Its keys hold every setting that bears on whether a
// token is admitted, so a changed block starts afresh.
var states = caddy.NewUsagePool()

// state is what an auth block has learnt: keys, and the tokens they verified.
type state struct {
	transport *http.Transport
	client    *http.Client
	tokens    *tokenCache
	sources   *cache.Cache[*source]
}

func loadState(key string, options *transport.Options) (*state, error) {
	loaded, _, err := states.LoadOrNew(key, func() (caddy.Destructor, error) {
		through, err := options.New()
		if err != nil {
			return nil, err
		}
		return &state{
			transport: through,
			client:    fetch.Client(through, requestTimeout),
			tokens:    newTokenCache(),
			sources:   cache.New(cache.Options[*source]{Size: maxSources}),
		}, nil
	})
	if err != nil {
		return nil, err
	}
	return loaded.(*state), nil
}

// source returns the source for a location, made on first use.
func (s *state) source(at location) *source {
	return s.sources.Obtain(at.key(), func() *source { return newSource(at, s.client) })
}

func (at location) key() string { return fmt.Sprintf("%q %q %q", at.base, at.keysURL, at.header) }

// Destruct leaves the state usable, for requests that are still in flight.
func (s *state) Destruct() error {
	s.transport.CloseIdleConnections()
	return nil
}
