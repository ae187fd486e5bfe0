package signin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/fetch"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const maxTokenAnswer = 256 << 10

// A Provider is the identity provider behind a Server.
type Provider struct {
	// Issuer identifies the provider. What one issued is never sent to another.
	Issuer string
	// Scopes are the scopes that every caller needs, as clients name them.
	Scopes []string
	// Resource is the resource indicator that the provider wants, if any.
	Resource string
	// Qualify returns the provider's name for a scope, or "" to leave it out.
	Qualify func(scope string) string
	// RepeatScope names the scopes again in each token request.
	RepeatScope bool
	// Outbound is the gateway's way to the provider: its proxy and its CAs.
	Outbound *http.Transport
	// Connect says how to reach the provider now.
	Connect func(context.Context) (*Connection, error)
	// Verify checks an access token, as the gateway will when it is presented.
	Verify func(ctx context.Context, token string) (*mcp.Caller, error)
}

// A Connection holds a provider's endpoints and the gateway's client there.
type Connection struct {
	// Issuer, if set, must equal the iss of an authorization response. SendsIssuer
	// says that each response has one (RFC 9207).
	Issuer                 string
	SendsIssuer            bool
	AuthorizeURL, TokenURL string
	ClientID, ClientSecret string
	// Basic sends the secret in the Authorization header, not in the form.
	Basic bool
	// Scopes and Prompt are added to every authorization request.
	Scopes, Prompt []string
	HTTP           *http.Client
}

// tokens is a provider's answer at its token endpoint.
type tokens struct {
	Access      string `json:"access_token"`
	Refresh     string `json:"refresh_token"`
	Error       string `json:"error"`
	Description string `json:"error_description"`
}

var (
	errorCode   = regexp.MustCompile(`^[a-z_]{1,40}$`)
	entraNumber = regexp.MustCompile(`AADSTS[0-9]{1,10}`)

	providerDown = refuse("temporarily_unavailable", "The identity provider cannot be reached. Try again.")
)

// loggable returns the part of a provider's error that is safe to log. The
// description may quote the code or token that was refused.
func loggable(code, description string) zap.Field {
	return zap.String("error", strings.TrimSpace(errorCode.FindString(code)+" "+entraNumber.FindString(description)))
}

// redeem presents a grant to the provider, and returns its tokens only if the
// gateway will accept them.
func (s *Server) redeem(ctx context.Context, form url.Values, scope string) (*tokens, *mcp.Caller, *refusal) {
	setIfGiven(form, "scope", scope)
	setIfGiven(form, "resource", s.provider.Resource)
	status, answer, err := s.post(ctx, form)
	if err != nil {
		s.logger.Error("the provider's token endpoint failed", zap.Error(err))
		return nil, nil, providerDown
	}
	if status != http.StatusOK {
		s.logger.Warn("the provider refused a grant", zap.Int("status", status), loggable(answer.Error, answer.Description))
		switch answer.Error {
		// XSUAA calls a spent refresh token an invalid_token.
		case "invalid_grant", "invalid_token", "interaction_required", "consent_required", "login_required":
			return nil, nil, refuse("invalid_grant", "The identity provider refused the grant. Sign in again.")
		}
		return nil, nil, refuse("server_error", "The identity provider refused the gateway. Its log says why.")
	}
	caller, err := s.provider.Verify(ctx, answer.Access)
	if err != nil {
		s.logger.Error("the provider issued a token that the gateway does not accept", zap.Error(err))
		return nil, nil, refuse("server_error", "The identity provider issued a token that the gateway does not accept. Its log says why.")
	}
	return answer, caller, nil
}

func (s *Server) post(ctx context.Context, form url.Values) (int, *tokens, error) {
	to, err := s.provider.Connect(ctx)
	if err != nil {
		return 0, nil, err
	}
	basic := to.Basic && to.ClientSecret != ""
	if !basic {
		form.Set("client_id", to.ClientID)
		setIfGiven(form, "client_secret", to.ClientSecret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.TokenURL, strings.NewReader(form.Encode()))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if basic {
		request.SetBasicAuth(url.QueryEscape(to.ClientID), url.QueryEscape(to.ClientSecret))
	}
	status, body, err := fetch.JSON(to.HTTP, request, maxTokenAnswer)
	if err != nil {
		return 0, nil, err
	}
	answer := new(tokens)
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || json.Unmarshal(body, answer) != nil {
		return 0, nil, fmt.Errorf("HTTP %d without an OAuth answer", status)
	}
	return status, answer, nil
}
