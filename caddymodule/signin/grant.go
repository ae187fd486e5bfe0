package signin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

const (
	// grantTTL ends a sign-in that is not used. The provider may end it sooner.
	grantTTL = 30 * 24 * time.Hour
	// reuseGrace lets a client repeat a refresh whose answer it lost.
	reuseGrace = time.Minute

	demandScope   = "interaction:"
	demandTimeout = 2 * time.Second
)

// A grant is what a refresh token seals.
type grant struct {
	ID string `json:"i"`
	// Generation counts the refreshes so far.
	Generation int `json:"g"`
	// Caller is the digest of the user's id, and Began is when they signed in,
	// in Unix milliseconds.
	Caller string `json:"u"`
	Began  int64  `json:"b"`
	// Token is the provider's refresh token.
	Token string `json:"t"`
}

// A rotation records a grant's newest generation: one record for each sign-in,
// however often it is refreshed.
type rotation struct {
	Generation int
	At         time.Time
}

func (g *grant) key() string { return "signin/1/grant/" + g.ID }

// checkRotation refuses a refresh token that has been replaced. Two parties
// then hold the grant and we cannot tell which is the thief, so it ends for both.
func (s *Server) checkRotation(ctx context.Context, g *grant) *refusal {
	var newest rotation
	if err := s.load(ctx, g.key(), &newest); err != nil {
		return s.storeFailed(err)
	}
	if g.Generation >= newest.Generation || g.Generation == newest.Generation-1 && time.Since(newest.At) < reuseGrace {
		return nil
	}
	s.logger.Warn("a replaced refresh token was presented, so its sign-in has ended")
	s.save(ctx, g.key(), rotation{Generation: math.MaxInt32}, grantTTL)
	return refuse("invalid_grant", "The refresh token has been replaced. Sign in again.")
}

// rotate advances g. A repeat within the grace period does not prolong it.
func (s *Server) rotate(ctx context.Context, g *grant) {
	g.Generation++
	var newest rotation
	if s.load(ctx, g.key(), &newest) == nil && newest.Generation < g.Generation {
		s.save(ctx, g.key(), rotation{g.Generation, time.Now()}, grantTTL)
	}
}

// Demand notes that the provider wants to see the caller again, and returns a
// scope for the challenge. MCP clients answer a 401 by refreshing, and know
// nothing of claims challenges. So we refuse the refresh, and the scope carries
// the claims through the client to the next authorization request.
func (s *Server) Demand(caller *mcp.Caller, claims string) (scope string) {
	ctx, cancel := context.WithTimeout(context.Background(), demandTimeout)
	defer cancel()
	s.save(ctx, demandKey(digest(caller.ID())), time.Now().UnixMilli(), stepTTL)
	if len(claims) > maxClaims {
		claims = ""
	}
	return demandScope + base64.RawURLEncoding.EncodeToString([]byte(claims))
}

func demandKey(caller string) string { return "signin/1/demand/" + caller }

// demandIn returns the claims in a scope that Demand made.
func demandIn(scope string) (claims string, ok bool) {
	encoded, ok := strings.CutPrefix(scope, demandScope)
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	return string(decoded), ok && err == nil
}

func (s *Server) checkDemand(ctx context.Context, g *grant) *refusal {
	var demanded int64
	if err := s.load(ctx, demandKey(g.Caller), &demanded); err != nil {
		return s.storeFailed(err)
	}
	if g.Began <= demanded {
		return refuse("invalid_grant", "The identity provider wants the user to sign in again.")
	}
	return nil
}

// load leaves record as it is if there is none.
func (s *Server) load(ctx context.Context, key string, record any) error {
	value, err := s.host.Store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(value, record)
}

// save only logs a failure: by now the answer stands either way.
func (s *Server) save(ctx context.Context, key string, record any, ttl time.Duration) {
	value, _ := json.Marshal(record) // numbers and a time
	if err := s.host.Store.Put(ctx, key, value, ttl); err != nil {
		s.logger.Error("the store failed", zap.Error(err))
	}
}
