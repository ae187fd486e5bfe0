package btp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/oauth"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/shared"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/binding"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// assertionLife is assumed for a SAML assertion, which comes without expires_in.
const assertionLife = 2 * time.Minute

// credentials returns what logs on by the destination's Authentication.
func (s *Source) credentials(def *Definition, p properties) (logon.Credentials, error) {
	c := &serviceCredentials{source: s, target: p.target(), read: issuedLogon, traits: logon.Traits{Shared: true}}
	switch kind := cmp.Or(p["authentication"], "NoAuthentication"); kind {
	case "NoAuthentication":
		if !p.is("forwardauthtoken", "true") && !p.is("html5.forwardauthtoken", "true") {
			return nil, nil
		}
		if !s.options.ForwardAuthToken {
			return nil, errors.New("it asks for the caller's own token (forwardAuthToken), and the gateway's configuration lacks forward_auth_token")
		}
		return callerToken("Authorization"), nil
	case "PrincipalPropagation":
		if def.Proxy == nil {
			return nil, errors.New("PrincipalPropagation needs the proxy type OnPremise")
		}
		return callerToken("Sap-Connectivity-Authentication"), nil
	case "BasicAuthentication":
		c.read, c.traits.Shared = passwordLogon, false
	case "ClientCertificateAuthentication":
		c.read, c.traits.Shared = certificateLogon, false
	case "OAuth2ClientCredentials", "OAuth2Password", "OAuth2TechnicalUserPropagation":
		c.common = p.is("tokenserviceurltype", "Common")
	case "OAuth2RefreshToken":
		if s.refreshToken == nil {
			return nil, errors.New("it needs a refresh token, and the gateway's configuration lacks refresh_token")
		}
		c.refresh, c.common = true, p.is("tokenserviceurltype", "Common")
	case "OAuth2AuthorizationCode":
		return nil, errors.New("OAuth2AuthorizationCode needs a new code from a browser for each token; use OAuth2RefreshToken")
	case "OAuth2JWTBearer", "OAuth2UserTokenExchange":
		c.traits.PerUser = true
	case "OAuth2TokenExchange":
		c.traits.PerUser, c.subject = true, true
	case "OAuth2SAMLBearerAssertion":
		c.traits.PerUser = p["systemuser"] == ""
	case "SAMLAssertion":
		c.read, c.traits = assertionLogon, logon.Traits{PerUser: p["systemuser"] == ""}
	default:
		return nil, fmt.Errorf("the authentication type %s is not supported", kind)
	}
	c.traits.PerToken = c.traits.PerUser
	return c, nil
}

// serviceCredentials get each logon from the Destination service.
type serviceCredentials struct {
	source *Source
	target string
	traits logon.Traits
	// subject sends the caller's token as RFC 8693's subject token, refresh
	// sends a refresh token, and common names our tenant to a token service that
	// has many.
	subject, refresh, common bool
	read                     func(answer gjson.Result, p properties) (*logon.Logon, error)
}

func (c *serviceCredentials) Traits() logon.Traits { return c.traits }

func (c *serviceCredentials) Logon(ctx context.Context, req *logon.Request) (*logon.Logon, error) {
	header := http.Header{}
	switch {
	case c.subject:
		header.Set("X-Subject-Token", req.Caller.Token)
		header.Set("X-Subject-Token-Type", "urn:ietf:params:oauth:token-type:access_token")
	case c.traits.PerUser:
		header.Set("X-User-Token", req.Caller.Token)
	case c.common:
		b, err := binding.Find("destination", c.source.options.Binding)
		if err != nil {
			return nil, err
		}
		header.Set("X-Tenant", b.Get("identityzone"))
	}
	refreshToken := c.source.refreshToken.Get() // once, since its file may change
	answer, err := c.ask(ctx, req, header, refreshToken)
	if err != nil {
		return nil, err
	}
	p := propertiesOf(answer)
	if p.target() != c.target {
		// These credentials are not meant for the URL that we know.
		c.source.definition.Drop(c.source.definition.Held())
		return nil, mcp.Errorf(mcp.BackendUnavailable, "The BTP destination %s has just been changed. Try again.", c.source.name)
	}
	l, err := c.read(answer, p)
	if err != nil {
		return nil, mcp.Errorf(mcp.BackendAuth, "The BTP destination %s gave no logon: %v. An administrator must check it.", c.source.name, err).Because(err)
	}
	switch {
	case c.traits.PerUser:
		l.User = cmp.Or(req.User, oauth.Subject(req.Caller.Token))
	case c.refresh:
		// The name keeps one user's cookies from the user of the next refresh token.
		token := issuedToken(answer)
		l.User = cmp.Or(oauth.Subject(token.Get("value").Str), "refresh token "+lineage(refreshToken)[:8])
		l.State = lineage(refreshToken) + cmp.Or(token.Get("refresh_token").Str, header.Get("X-Refresh-Token"))
	default:
		l.User = cmp.Or(p["systemuser"], p["user"], p["clientid"])
	}
	if renew := time.Now().Add(refreshAfter); l.Renew.IsZero() {
		l.Renew, l.Expires = renew, time.Now().Add(staleFor)
	} else if renew.Before(l.Renew) {
		l.Renew = renew
	}
	return l, nil
}

// ask looks the destination up. A refresh token that the last answer brought
// is tried before the configured one, which it may have replaced.
func (c *serviceCredentials) ask(ctx context.Context, req *logon.Request, header http.Header, refreshToken string) (gjson.Result, error) {
	if !c.refresh {
		return c.source.findWithToken(ctx, req.Host, header)
	}
	if latest, ok := strings.CutPrefix(cmp.Or(req.Previous, new(logon.Logon)).State, lineage(refreshToken)); ok {
		header.Set("X-Refresh-Token", latest)
		if answer, err := c.source.find(ctx, "", header); err != nil || issuedToken(answer).Exists() {
			return answer, err
		}
	}
	header.Set("X-Refresh-Token", refreshToken)
	return c.source.find(ctx, "", header)
}

// lineage marks the successors of the configured refresh token, which end with it.
func lineage(configured string) string { return shared.Digest(configured) }

// issuedToken returns the first token that was fetched. One that failed is
// still part of a 200.
func issuedToken(answer gjson.Result) gjson.Result {
	for _, token := range answer.Get("authTokens").Array() {
		if token.Get("error").String() == "" && token.Get("http_header.key").Str != "" && token.Get("http_header.value").Str != "" {
			return token
		}
	}
	return gjson.Result{}
}

// issuedLogon does not pass on why a token failed: that text may quote secrets.
func issuedLogon(answer gjson.Result, _ properties) (*logon.Logon, error) {
	token := issuedToken(answer)
	if !token.Exists() {
		return nil, errors.New("the Destination service could not fetch a token for it")
	}
	l := &logon.Logon{Header: http.Header{}}
	l.Header.Set(token.Get("http_header.key").Str, token.Get("http_header.value").Str)
	l.Renew, l.Expires = oauth.Term(oauth.Life(token.Get("expires_in")), oauth.DefaultMargin)
	return l, nil
}

func assertionLogon(answer gjson.Result, p properties) (*logon.Logon, error) {
	l, err := issuedLogon(answer, p)
	if err == nil {
		l.Header.Set("X-Sap-Security-Session", "create")
		l.Renew, l.Expires = oauth.Term(assertionLife, oauth.DefaultMargin)
	}
	return l, err
}

func passwordLogon(answer gjson.Result, p properties) (*logon.Logon, error) {
	value := answer.Get("authTokens.0.http_header.value").Str
	if value == "" && p["user"] == "" {
		return nil, errors.New("it has no user")
	}
	value = cmp.Or(value, oauth.Basic(p["user"], p["password"]))
	return &logon.Logon{Header: http.Header{"Authorization": {value}}, Password: true}, nil
}

func certificateLogon(answer gjson.Result, p properties) (*logon.Logon, error) {
	store, err := attachment(answer, p["keystorelocation"])
	if err != nil {
		return nil, err
	}
	cert, err := transport.ParseKeyPair(store, store, p["keystorepassword"])
	return &logon.Logon{Certificate: cert}, err
}

// callerToken sends the caller's own token in the header that it names.
type callerToken string

func (callerToken) Traits() logon.Traits { return logon.Traits{PerUser: true, PerToken: true} }

func (header callerToken) Logon(_ context.Context, req *logon.Request) (*logon.Logon, error) {
	return &logon.Logon{
		Header: http.Header{string(header): {"Bearer " + req.Caller.Token}},
		User:   cmp.Or(req.User, oauth.Subject(req.Caller.Token)),
	}, nil
}

// proxyCredentials log on to the Connectivity proxy.
type proxyCredentials struct{ transport *http.Transport }

func (proxyCredentials) Traits() logon.Traits { return logon.Traits{Shared: true} }

func (p proxyCredentials) Logon(ctx context.Context, _ *logon.Request) (*logon.Logon, error) {
	b, err := binding.Find("connectivity", "")
	if err != nil {
		return nil, err
	}
	token, err := clientToken(ctx, b, p.transport)
	if err != nil {
		return nil, err
	}
	return token.Logon("Proxy-Authorization", oauth.DefaultMargin), nil
}
