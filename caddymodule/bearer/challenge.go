package bearer

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/signin"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// refuse answers as RFC 6750 says. The reason goes only to the log: it would
// tell a stranger how the gateway is configured.
func (g *Gate) refuse(w http.ResponseWriter, r *http.Request, by *member, reason error) {
	var kind refusalKind
	switch {
	case errors.Is(reason, errNoToken):
		kind = noToken
		g.demand(w.Header(), "", g.scopes, "")
		WriteRefusal(w, r, http.StatusUnauthorized, "unauthorized", "Sign in, and send the access token as a bearer token.")
	case errors.Is(reason, ErrInsufficientScope):
		kind = insufficientScope
		g.demand(w.Header(), "insufficient_scope", by.Scopes, "")
		WriteRefusal(w, r, http.StatusForbidden, "insufficient_scope", "The token lacks a scope or role that this server requires.")
	case errors.Is(reason, ErrUnavailable):
		kind = unavailable
		w.Header().Set("Retry-After", "2")
		WriteRefusal(w, r, http.StatusServiceUnavailable, "temporarily_unavailable", "The token cannot be checked now. Try again.")
	default:
		kind = invalidToken
		g.demand(w.Header(), "invalid_token", g.scopes, "")
		WriteRefusal(w, r, http.StatusUnauthorized, "invalid_token", "The token is not valid for this server, or it has expired.")
	}
	g.record(r, by, kind, reason)
}

// WriteRefusal answers a request whose body will not be read. It takes plain
// ASCII, for which Go's quoting is JSON's.
func WriteRefusal(w http.ResponseWriter, r *http.Request, status int, code, description string) {
	// To reuse the connection, net/http would wait for the body before answering.
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		w.Header().Set("Connection", "close")
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"error":%q,"error_description":%q}`+"\n", code, description) // the client has gone
}

// Challenge puts into h what the client needs to come back with a better token,
// and returns the status to send: 403 for a missing scope, 401 if the token has
// expired or the provider demands interaction. It returns 0 if signing in again
// cannot help.
func (g *Gate) Challenge(h http.Header, c *mcp.Caller, ch *mcp.Challenge) (status int) {
	at := slices.IndexFunc(g.members, func(m member) bool { return m.Name == c.Auth })
	if at < 0 || c.Anonymous() || c.App {
		return 0
	}
	m := &g.members[at]
	stepUp := len(ch.Scopes) > 0
	if stepUp && (m.StepUp == nil || !signin.IsAPIScope(ch.Scopes[0])) {
		return 0
	}
	// A refresh is enough, so signin must not refuse it.
	if !stepUp && c.Expired() {
		g.demand(h, "invalid_token", m.scopesFor(c), "")
		return http.StatusUnauthorized
	}
	if m.signin != nil {
		m.signin.Challenged(c)
	}
	if stepUp {
		g.demand(h, "insufficient_scope", m.scopesFor(c, ch.Scopes[0]), "")
		return http.StatusForbidden
	}
	code, scopes := "invalid_token", m.scopesFor(c)
	if ch.Claims != "" {
		code = "insufficient_claims"
	}
	if m.signin != nil {
		scopes = append(scopes, signin.InteractionScope(ch.Claims))
	}
	g.demand(h, code, scopes, ch.Claims)
	return http.StatusUnauthorized
}

// scopesFor lists all that the next token needs, since it replaces this one.
func (m *member) scopesFor(c *mcp.Caller, more ...string) []string {
	scopes := slices.Clone(m.Scopes)
	for _, scope := range slices.Concat(c.Scopes, more) {
		if m.StepUp != nil && signin.IsAPIScope(scope) && !slices.Contains(scopes, m.StepUp(scope)) {
			scopes = append(scopes, m.StepUp(scope))
		}
	}
	return scopes
}

// demand sets WWW-Authenticate. Its values hold no quote or backslash.
func (g *Gate) demand(h http.Header, code string, scopes []string, claims string) {
	var parameters []string
	for _, p := range [...]struct{ name, value string }{
		{"error", code},
		{"resource_metadata", g.metadataURL},
		{"scope", strings.Join(scopes, " ")},
		{"claims", base64.StdEncoding.EncodeToString([]byte(claims))},
	} {
		if p.value != "" {
			parameters = append(parameters, p.name+`="`+p.value+`"`)
		}
	}
	h.Set("WWW-Authenticate", "Bearer "+strings.Join(parameters, ", "))
}
