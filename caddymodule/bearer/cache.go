package bearer

import (
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	// cacheTTL bounds how long a token outlives the withdrawal of its key.
	cacheTTL = 5 * time.Minute
	// cacheBytes holds about 4,000 of Entra's tokens.
	cacheBytes = 32 << 20
)

// A tokenCache remembers the tokens that were admitted. Its key is the token
// itself: the caller holds that anyway, and a digest would be most of the cost.
// The nil cache remembers nothing.
type tokenCache struct {
	entries *cache.Cache[*admission]
}

type admission struct {
	caller *mcp.Caller
	until  time.Time
}

func newTokenCache() *tokenCache {
	return &tokenCache{cache.New(cache.Options[*admission]{
		Size: cacheBytes,
		// Decoded claims take about three times the token's length again.
		Weight: func(token string, _ *admission) int { return 4*len(token) + 512 },
		Life:   func(a *admission) time.Duration { return time.Until(a.until) },
	})}
}

func (c *tokenCache) get(token string) *mcp.Caller {
	if c == nil {
		return nil
	}
	if entry, ok := c.entries.Get(token); ok && time.Now().Before(entry.until) {
		return entry.caller
	}
	return nil
}

func (c *tokenCache) put(caller *mcp.Caller) {
	if c == nil {
		return
	}
	until := time.Now().Add(cacheTTL)
	if caller.Expires.Before(until) {
		until = caller.Expires
	}
	c.entries.Set(caller.Token, &admission{caller, until})
}
