package signin

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	// reactionTime is how soon after a challenge a refresh counts as its answer.
	reactionTime = time.Minute
	storeTimeout = 2 * time.Second

	interactionScope = "interaction:"
)

// Challenged notes that the caller is being asked for a better token. Many
// clients answer any challenge by refreshing, get the same rights again and give
// up. So we refuse that refresh, which sends them to sign in.
func (s *Server) Challenged(caller *mcp.Caller) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	s.save(ctx, challengedKey(accessID(caller.Token)), true, reactionTime)
}

func challengedKey(access string) string { return "signin/1/challenged/" + access }

func (s *Server) checkChallenged(ctx context.Context, g *grant) *refusal {
	var challenged bool
	if err := s.load(ctx, challengedKey(g.Access), &challenged); err != nil {
		return s.storeFailed(err)
	}
	if challenged {
		return refuse("invalid_grant", "A refreshed token would not be enough. Sign in again.")
	}
	return nil
}

// InteractionScope returns a scope that makes the provider see the user again.
// MCP clients know nothing of claims challenges but do repeat a challenge's
// scopes, so this one carries the claims to the next authorization request.
func InteractionScope(claims string) string {
	if len(claims) > maxClaims {
		claims = ""
	}
	return interactionScope + base64.RawURLEncoding.EncodeToString([]byte(claims))
}

// claimsIn is the reverse of InteractionScope.
func claimsIn(scope string) (claims string, ok bool) {
	encoded, ok := strings.CutPrefix(scope, interactionScope)
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	return string(decoded), ok && err == nil
}
