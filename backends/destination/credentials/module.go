package credentials

import (
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/oauth"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
)

// module is what each kind of credentials is to Caddy and to a destination.
type module interface {
	caddy.Module
	caddy.Provisioner
	caddyfile.Unmarshaler
	logon.Credentials
}

func init() {
	for _, m := range []module{new(Basic), new(Bearer), new(OAuth2), new(OnBehalfOf), new(TokenExchange), new(JWTBearer), new(SAMLBearer)} {
		caddy.RegisterModule(m)
	}
}

// CaddyModule returns the Caddy module information.
func (*Basic) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.credentials.basic", New: func() caddy.Module { return new(Basic) }}
}

// CaddyModule returns the Caddy module information.
func (*Bearer) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.credentials.bearer", New: func() caddy.Module { return new(Bearer) }}
}

// CaddyModule returns the Caddy module information.
func (*OAuth2) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.credentials.oauth2", New: func() caddy.Module { return new(OAuth2) }}
}

// CaddyModule returns the Caddy module information.
func (*OnBehalfOf) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.credentials.on_behalf_of", New: func() caddy.Module { return new(OnBehalfOf) }}
}

// CaddyModule returns the Caddy module information.
func (*TokenExchange) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.credentials.token_exchange", New: func() caddy.Module { return new(TokenExchange) }}
}

// CaddyModule returns the Caddy module information.
func (*JWTBearer) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.credentials.jwt_bearer", New: func() caddy.Module { return new(JWTBearer) }}
}

// CaddyModule returns the Caddy module information.
func (*SAMLBearer) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.credentials.saml_bearer", New: func() caddy.Module { return new(SAMLBearer) }}
}

// Provision reads the user and the password.
func (b *Basic) Provision(caddy.Context) error {
	return errors.Join(required(&b.user, "user", b.User), required(&b.password, "password", b.Password))
}

// Provision reads the token.
func (b *Bearer) Provision(caddy.Context) error { return required(&b.token, "token", b.Token) }

// Provision reads the endpoint's settings.
func (e *Endpoint) Provision(caddy.Context) error { return e.provision(oauth.Header) }

// Provision reads the endpoint's settings.
func (o *OnBehalfOf) Provision(caddy.Context) error { return o.provisionEntra() }

// Provision reads the settings of both endpoints.
func (s *SAMLBearer) Provision(caddy.Context) error {
	if err := s.Assertion.provisionEntra(); err != nil {
		return fmt.Errorf("assertion: %w", err)
	}
	return s.provision(oauth.Header)
}

func (e *Endpoint) provisionEntra() error {
	if len(e.Scopes) == 0 {
		return errors.New("scope is missing: Entra needs the backend's, such as api://BACKEND/.default")
	}
	return e.provision(oauth.Body)
}
