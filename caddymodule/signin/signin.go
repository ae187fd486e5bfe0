// Package signin is the OAuth authorization server that MCP clients see. It
// stands in front of one client registered at the real identity provider, and
// supplies what providers lack: registration, metadata and resource indicators.
//
// The access token is the provider's own. Registrations, pending requests,
// codes and refresh tokens are sealed, so any replica can serve any step; the
// store only records what has been used, and which client holds a token.
package signin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	defaultPath  = "/oauth"
	metadataPath = "/.well-known/oauth-authorization-server"
	maxBody      = 64 << 10
)

var validPath = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)+$`)

// A Server serves the sign-in endpoints of one auth block.
type Server struct {
	host     *mcp.Host
	provider Provider
	logger   *zap.Logger

	issuer, path string
	redirects    allowList
	clients      map[string]*client
	documents    *documents // nil if they are switched off
	// offersDocuments tells clients to prefer them to registering.
	offersDocuments bool
	// Anybody can have a made-up code sealed, so codes count unless they prove
	// real. Refreshes have no common limit, which one user could use up.
	codes, refreshes *throttle
}

// New returns a Server that signs users in at provider.
func New(config *Config, host *mcp.Host, provider Provider, logger *zap.Logger) (*Server, error) {
	s := &Server{host: host, provider: provider, logger: logger, issuer: host.PublicURL, path: cmp.Or(config.Path, defaultPath)}
	if !validPath.MatchString(s.path) {
		return nil, fmt.Errorf("path %q: write a path such as /mcp-oauth, without a slash at its end", s.path)
	}
	if strings.EqualFold(s.url(""), host.Resource()) {
		return nil, errors.New("path must differ from the path that serves MCP")
	}
	// A moved server leaves the host's own metadata to the ingress behind us.
	if s.path != defaultPath {
		s.issuer += s.path
	}
	var err error
	if s.redirects, err = config.allowList(); err != nil {
		return nil, err
	}
	if s.clients, err = config.registeredClients(); err != nil {
		return nil, err
	}
	if err := checkPublishers(config.Publishers); err != nil {
		return nil, err
	}
	if off := config.NoMetadataDocuments; off == nil || !*off {
		s.documents = newDocuments(config.Publishers, provider.Outbound, logger)
		s.offersDocuments = off != nil || s.documents.haveWayOut()
	} else if len(config.Publishers) > 0 {
		return nil, errors.New("publishers has no effect with metadata_documents off; remove one of them")
	}
	s.codes, s.refreshes = newThrottle("codes", allRate, logger), newThrottle("refreshes", rate.Inf, logger)
	return s, nil
}

// Issuer returns the identifier under which clients know the server.
func (s *Server) Issuer() string { return s.issuer }

// CallbackURL returns the redirect URI to register at the provider.
func (s *Server) CallbackURL() string { return s.url("/callback") }

// Routes returns the handlers by path.
func (s *Server) Routes() map[string]http.Handler {
	return map[string]http.Handler{
		metadataPath + strings.TrimPrefix(s.issuer, s.host.PublicURL): Document(s.metadata()),

		s.path + "/register":  endpoint(s.register),
		s.path + "/authorize": s.page(http.MethodGet, s.authorize),
		s.path + "/consent":   s.page(http.MethodPost, s.consent),
		s.path + "/callback":  s.page(http.MethodGet, s.callback),
		s.path + "/token":     endpoint(s.token),
	}
}

func (s *Server) url(endpoint string) string { return s.host.PublicURL + s.path + endpoint }

// metadata is defined by RFC 8414.
func (s *Server) metadata() map[string]any {
	metadata := map[string]any{
		"issuer":                                         s.issuer,
		"authorization_endpoint":                         s.url("/authorize"),
		"token_endpoint":                                 s.url("/token"),
		"registration_endpoint":                          s.url("/register"),
		"response_types_supported":                       []string{"code"},
		"response_modes_supported":                       []string{"query"},
		"grant_types_supported":                          grantTypes,
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          authMethods,
		"authorization_response_iss_parameter_supported": true,
		"client_id_metadata_document_supported":          s.offersDocuments,
	}
	if len(s.provider.Scopes) > 0 {
		metadata["scopes_supported"] = s.provider.Scopes
	}
	return metadata
}

// A purpose keeps one kind of sealed value from passing as another. It ends in
// the version of the value's format.
type purpose string

const (
	sealedClient  purpose = "signin client 1"
	sealedSecret  purpose = "signin secret 1"
	sealedRequest purpose = "signin request 1"
	sealedState   purpose = "signin state 1"
	sealedCode    purpose = "signin code 1"
	sealedGrant   purpose = "signin grant 1"
)

// binding ties each step of a sign-in to the provider, so that its codes and
// tokens never go to one that replaces it. Registrations outlast such a change.
func (s *Server) binding(p purpose, boundTo string) []string {
	if p == sealedClient || p == sealedSecret {
		return []string{s.issuer, boundTo}
	}
	return []string{s.issuer, boundTo, s.provider.Issuer}
}

// seal returns value as a token that only this server opens, and only for boundTo.
func (s *Server) seal(p purpose, ttl time.Duration, value any, boundTo string) string {
	payload, _ := json.Marshal(value) // our own structs of strings and numbers
	return s.host.Sealer.Seal(string(p), ttl, payload, s.binding(p, boundTo)...)
}

// open reports whether token is genuine and current, and decodes it into value.
func (s *Server) open(p purpose, token string, value any, boundTo string) bool {
	payload, err := s.host.Sealer.Open(string(p), token, s.binding(p, boundTo)...)
	return err == nil && json.Unmarshal(payload, value) == nil
}
