package credentials

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/lockout"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/oauth"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
)

const (
	grantJWTBearer  = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	grantSAMLBearer = "urn:ietf:params:oauth:grant-type:saml2-bearer"
	grantExchange   = "urn:ietf:params:oauth:grant-type:token-exchange"
	typeAccessToken = "urn:ietf:params:oauth:token-type:access_token"
	typeSAML        = "urn:ietf:params:oauth:token-type:saml2"
)

// OAuth2 logs on as a technical client, with a token.
type OAuth2 struct {
	Endpoint
	// GrantType is "client_credentials", the default, or Ariba's "openapi_2lo".
	GrantType string `json:"grant_type,omitempty"`
}

// Traits implements [logon.Credentials].
func (*OAuth2) Traits() logon.Traits { return logon.Traits{Shared: true} }

// Logon implements [logon.Credentials]. It uses a refresh token where it got
// one, since a second grant may revoke the token that others are still using.
func (o *OAuth2) Logon(ctx context.Context, req *logon.Request) (*logon.Logon, error) {
	if previous := req.Previous; previous != nil && previous.State != "" && !req.Refused {
		token, err := o.post(ctx, req, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {previous.State}})
		if err == nil {
			return o.logon(token, o.id.Get()), nil
		}
	}
	token, err := o.grant(ctx, req, url.Values{"grant_type": {cmp.Or(o.GrantType, "client_credentials")}})
	if err != nil {
		return nil, err
	}
	return o.logon(token, o.id.Get()), nil
}

// An Exchange trades the caller's token for one that the backend accepts.
type Exchange struct{ Endpoint }

// Traits implements [logon.Credentials].
func (*Exchange) Traits() logon.Traits {
	return logon.Traits{PerUser: true, PerToken: true, Shared: true}
}

func (e *Exchange) exchange(ctx context.Context, req *logon.Request, form url.Values) (*logon.Logon, error) {
	token, err := e.grant(ctx, req, form)
	if err != nil {
		return nil, err
	}
	// The user's access is to end with their own token.
	token.Refresh = ""
	return e.logon(token, cmp.Or(oauth.Subject(token.Access), req.User)), nil
}

// OnBehalfOf logs on as the caller by Microsoft Entra's on-behalf-of flow.
type OnBehalfOf struct{ Exchange }

// Logon implements [logon.Credentials].
func (o *OnBehalfOf) Logon(ctx context.Context, req *logon.Request) (*logon.Logon, error) {
	return o.exchange(ctx, req, onBehalfOf(req))
}

func onBehalfOf(req *logon.Request) url.Values {
	return url.Values{"grant_type": {grantJWTBearer}, "requested_token_use": {"on_behalf_of"}, "assertion": {req.Caller.Token}}
}

// TokenExchange logs on as the caller by RFC 8693.
type TokenExchange struct{ Exchange }

// Logon implements [logon.Credentials].
func (t *TokenExchange) Logon(ctx context.Context, req *logon.Request) (*logon.Logon, error) {
	return t.exchange(ctx, req, url.Values{
		"grant_type": {grantExchange}, "subject_token": {req.Caller.Token}, "subject_token_type": {typeAccessToken},
	})
}

// JWTBearer logs on as the caller by RFC 7523, as XSUAA and IAS offer it.
type JWTBearer struct{ Exchange }

// Logon implements [logon.Credentials].
func (j *JWTBearer) Logon(ctx context.Context, req *logon.Request) (*logon.Logon, error) {
	return j.exchange(ctx, req, url.Values{"grant_type": {grantJWTBearer}, "assertion": {req.Caller.Token}})
}

// SAMLBearer logs on as the caller by RFC 7522: it gets a SAML assertion from
// Entra and trades it at the token endpoint of ABAP or SuccessFactors.
type SAMLBearer struct {
	Exchange
	// Assertion is Entra's token endpoint and the gateway's own registration.
	// Its scope is the backend's entity id followed by "/.default".
	Assertion Endpoint `json:"assertion"`
}

// Logon implements [logon.Credentials].
func (s *SAMLBearer) Logon(ctx context.Context, req *logon.Request) (*logon.Logon, error) {
	form := onBehalfOf(req)
	form.Set("requested_token_type", typeSAML)
	assertion, err := s.Assertion.grant(ctx, req, form)
	if err != nil {
		return nil, err
	}
	// In ABAP the client is a user, whom a wrong secret would lock.
	try, err := lockout.For(s.secret.Get(), s.url.Get(), s.id.Get()).Begin(ctx, req.Host, nil)
	if err != nil {
		return nil, err
	}
	l, err := s.exchange(ctx, req, url.Values{"grant_type": {grantSAMLBearer}, "assertion": {assertion.Access}, "client_id": {s.id.Get()}})
	verdict := lockout.Unknown
	if refusal, ok := errors.AsType[*oauth.Refusal](err); ok && refusal.OfClient() {
		verdict = lockout.Refused
	} else if err == nil {
		verdict = lockout.Accepted
	}
	try.End(ctx, verdict, nil)
	return l, err
}
