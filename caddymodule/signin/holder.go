package signin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// holderMargin covers the leeway with which some providers' tokens are accepted.
const holderMargin = 2 * time.Minute

// Holder returns the label of the client that was handed an access token, or ""
// if that is not on record. The token itself names only the gateway's client.
func (s *Server) Holder(ctx context.Context, token string) (label string) {
	// The answer is cached for other requests, so this one cannot call it off.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := s.load(ctx, holderKey(token), &label); err != nil {
		s.logger.Error("the store failed", zap.Error(err))
	}
	return label
}

func (s *Server) noteHolder(ctx context.Context, caller *mcp.Caller, label string) {
	s.save(ctx, holderKey(caller.Token), label, time.Until(caller.Expires)+holderMargin)
}

func holderKey(token string) string { return "signin/1/holder/" + accessID(token) }

// accessID leaves the signature out, since its holder can respell an ECDSA one.
func accessID(token string) string {
	return digest(token[:max(0, strings.LastIndexByte(token, '.'))])
}

// label names a client in logs. That is its id, unless it registered itself: it
// then chose its own name, so the label adds where its code was sent.
func (s *Server) label(id, redirectURI string) string {
	c, parts := s.knownClient(id), plainURI.FindStringSubmatch(redirectURI)
	if c == nil || c.redirects != nil || parts == nil {
		return id
	}
	return cmp.Or(c.Name, "unnamed") + " (" + parts[1] + "://" + parts[2] + ")"
}
