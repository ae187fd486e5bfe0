package signin

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

const (
	// grantTTL ends a sign-in that is not used. The provider may end it sooner.
	grantTTL = 30 * 24 * time.Hour
	// reuseGrace lets a client repeat a refresh whose answer it lost.
	reuseGrace = time.Minute
)

// A grant is what a refresh token seals.
type grant struct {
	ID string `json:"i"`
	// Generation counts the refreshes so far.
	Generation int `json:"g"`
	// Access is the accessID of the token that was issued along with it.
	Access string `json:"a"`
	// RedirectURI is where the code was sent.
	RedirectURI string `json:"r"`
	// Token is the provider's refresh token, and Scope what to send with it.
	Token string `json:"t"`
	Scope string `json:"s,omitempty"`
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
	s.end(ctx, g)
	return refuse("invalid_grant", "The refresh token has been replaced, or its sign-in has ended. Sign in again.")
}

// end voids all of g's refresh tokens, even if whoever caused that hangs up.
func (s *Server) end(ctx context.Context, g *grant) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	s.save(ctx, g.key(), rotation{Generation: math.MaxInt32}, grantTTL)
}

// rotate advances g. A repeat within the grace period does not prolong it.
func (s *Server) rotate(ctx context.Context, g *grant) {
	g.Generation++
	var newest rotation
	if s.load(ctx, g.key(), &newest) == nil && newest.Generation < g.Generation {
		s.save(ctx, g.key(), rotation{g.Generation, time.Now()}, grantTTL)
	}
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
	value, _ := json.Marshal(record) // our own plain values
	if err := s.host.Store.Put(ctx, key, value, ttl); err != nil {
		s.logger.Error("the store failed", zap.Error(err))
	}
}
