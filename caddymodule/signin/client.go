package signin

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
)

const (
	registrationTTL = 10 * 365 * 24 * time.Hour
	// A registration becomes the client's id, which has to fit in a URL.
	maxRegistration = 2048
	maxNameRunes    = 80
)

var authMethods = []string{"none", "client_secret_post", "client_secret_basic"}

// A client is an application that users sign in from. The exported fields are
// what a dynamic registration seals into the client's id.
type client struct {
	Name         string   `json:"n,omitempty"`
	RedirectURIs []string `json:"r"`
	Confidential bool     `json:"c,omitempty"`

	// publisher is the host that serves the client's metadata document.
	publisher string
	// redirects and secret belong to clients that the configuration registers.
	redirects allowList
	secret    *secret.Value
}

// findClient returns the client with this id, or what to tell the person.
func (s *Server) findClient(r *http.Request, id string) (*client, problem) {
	if c := s.knownClient(id); c != nil {
		return c, ""
	}
	switch publisher := publisherOf(id); {
	case s.documents == nil || publisher == "":
		return nil, "The gateway does not know this application. Remove the server from the application and add it again."
	case !s.documents.accepts(publisher):
		s.logger.Warn("a client's publisher was refused; if you trust it, add it to publishers", zap.String("publisher", publisher))
		return nil, "The gateway does not accept applications from this publisher. Its administrator can add the publisher."
	}
	c, err := s.documents.get(r.Context(), id, sender(r))
	if errors.Is(err, errThrottled) {
		return nil, busy
	} else if err != nil {
		s.logger.Warn("a client's metadata document was refused; with metadata_documents off, clients register instead", zap.Error(err))
		return nil, "The gateway could not get a valid description of this application from its publisher. The gateway's log says why."
	}
	return c, ""
}

// knownClient finds a client that is configured or has registered itself.
func (s *Server) knownClient(id string) *client {
	if c := s.clients[id]; c != nil {
		return c
	}
	if c := new(client); s.open(sealedClient, id, c, "") {
		return c
	}
	return nil
}

// mayRedirect consults the allow-list each time, so that narrowing it also
// holds for clients that registered earlier.
func (s *Server) mayRedirect(id string, c *client, uri string) bool {
	return s.allowListOf(id).allows(uri) && (c.redirects != nil ||
		slices.ContainsFunc(c.RedirectURIs, func(registered string) bool { return sameRedirect(registered, uri) }))
}

func (s *Server) allowListOf(id string) allowList {
	if configured := s.clients[id]; configured != nil {
		return configured.redirects
	}
	return s.redirects
}

// register implements RFC 7591 without keeping anything.
func (s *Server) register(r *http.Request) (int, any, *refusal) {
	var asked clientMetadata
	if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &asked) != nil {
		return 0, nil, refuse("invalid_client_metadata", "Send the client's metadata as a JSON object of at most 64 KiB.")
	}
	method := cmp.Or(asked.AuthMethod, "client_secret_basic")
	switch {
	case !slices.Contains(authMethods, method):
		return 0, nil, refuse("invalid_client_metadata", "token_endpoint_auth_method must be one of "+strings.Join(authMethods, ", ")+".")
	case len(asked.RedirectURIs) == 0 || len(strings.Join(asked.RedirectURIs, `","`)) > maxRegistration:
		return 0, nil, refuse("invalid_redirect_uri", "Give redirect_uris, of at most 2 KiB together.")
	}
	for _, uri := range asked.RedirectURIs {
		if !s.redirects.allows(uri) {
			s.logForeignRedirect(uri)
			return 0, nil, refuse("invalid_redirect_uri", "A redirect URI is not allowed. The gateway's administrator can add it to redirect_uris.")
		}
	}
	c := client{Name: displayName(asked.Name), RedirectURIs: asked.RedirectURIs, Confidential: method != "none"}
	id := s.seal(sealedClient, registrationTTL, c, "")
	answer := map[string]any{
		"client_id":                  id,
		"client_id_issued_at":        time.Now().Unix(),
		"client_name":                c.Name,
		"redirect_uris":              c.RedirectURIs,
		"token_endpoint_auth_method": method,
		"grant_types":                grantTypes,
		"response_types":             []string{"code"},
	}
	if c.Confidential {
		answer["client_secret"], answer["client_secret_expires_at"] = s.seal(sealedSecret, registrationTTL, true, id), 0
	}
	return http.StatusCreated, answer, nil
}

func (s *Server) logForeignRedirect(uri string) {
	uri, _, _ = strings.Cut(uri[:min(len(uri), maxRedirectURI)], "?")
	s.logger.Warn("a redirect URI was refused; if you trust it, add it to redirect_uris", zap.String("uri", uri))
}

// clientMetadata is what a client says about itself.
type clientMetadata struct {
	ID           string   `json:"client_id"`
	Name         string   `json:"client_name"`
	RedirectURIs []string `json:"redirect_uris"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported"`
}

// displayName drops invisible characters, which could reorder the consent
// page's text, and shortens the rest.
func displayName(name string) string {
	visible := []rune(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, strings.Join(strings.Fields(name), " ")))
	if len(visible) > maxNameRunes {
		return string(visible[:maxNameRunes]) + "…"
	}
	return string(visible)
}

// authenticate returns the id of the client that posted to the token endpoint.
func (s *Server) authenticate(r *http.Request) (id string, ok bool) {
	id = r.PostForm.Get("client_id")
	if user, password, basic := r.BasicAuth(); basic {
		// RFC 6749 form-encodes both, but many clients do not.
		if unescaped, err := url.QueryUnescape(user); err == nil {
			user = unescaped
		}
		if id != "" && id != user {
			return "", false
		}
		unescaped, _ := url.QueryUnescape(password)
		return user, s.checkSecret(user, password) || s.checkSecret(user, unescaped)
	}
	return id, s.checkSecret(id, r.PostForm.Get("client_secret"))
}

func (s *Server) checkSecret(id, given string) bool {
	switch c := s.knownClient(id); {
	case c == nil:
		// Such clients are public, and their grants are bound to their id.
		return s.documents != nil && s.documents.accepts(publisherOf(id))
	case c.secret != nil:
		return equal(digest(given), digest(c.secret.Get()))
	default:
		return !c.Confidential || s.open(sealedSecret, given, new(bool), id)
	}
}

// digest is also PKCE's S256 transformation.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
