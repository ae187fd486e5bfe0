// Package oauth asks token endpoints for tokens.
//
// It does not use golang.org/x/oauth2, which form-encodes Basic credentials
// where Ariba wants them raw, and whose errors quote whole answers.
package oauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/retry"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	maxAnswer = 4 << 20
	// defaultLife is assumed for a token that does not state its own.
	defaultLife = 10 * time.Minute
	longestLife = 24 * time.Hour
	// DefaultMargin lies within the last two minutes of a token's life, the
	// only time in which Ariba renews it.
	DefaultMargin = time.Minute
)

// A Style is a way to send the client's secret.
type Style string

// The styles.
const (
	// Header sends Basic authentication with the id and secret as they are.
	Header Style = "header"
	// HeaderEncoded form-encodes them first, as RFC 6749 section 2.3.1 says.
	HeaderEncoded Style = "header_encoded"
	// Body sends them as form fields.
	Body Style = "body"
)

// A Client is registered at a token endpoint. With neither Secret nor
// Assertion it is known by the certificate that its transport presents.
type Client struct {
	URL, ID, Secret, Assertion string
	Style                      Style
	Transport                  http.RoundTripper
}

// A Token is a token endpoint's answer.
type Token struct {
	Access, Refresh string
	// Life is 0 if the endpoint did not state it.
	Life time.Duration
}

// A Refusal is the cause of an error that the token endpoint answered with.
type Refusal struct {
	Status int
	// Code is OAuth's error code, with Entra's number if there is one.
	Code string
}

func (r *Refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the token endpoint answered HTTP %d %s", r.Status, r.Code))
}

// OfClient reports whether it was the client's own secret that was refused.
func (r *Refusal) OfClient() bool {
	return strings.HasPrefix(r.Code, "invalid_client") || r.Status == http.StatusUnauthorized && r.Code == ""
}

// Basic returns the value of an Authorization header.
func Basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// Grant posts form. It follows no redirect, which would carry the secret.
func (c *Client) Grant(ctx context.Context, form url.Values) (Token, error) {
	form = form.Clone()
	header := http.Header{"Accept": {"application/json"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	switch {
	case c.Assertion != "":
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", c.Assertion)
	case c.Secret == "":
	case c.Style == Body:
		form.Set("client_secret", c.Secret)
	case c.Style == HeaderEncoded:
		header.Set("Authorization", Basic(url.QueryEscape(c.ID), url.QueryEscape(c.Secret)))
	default:
		header.Set("Authorization", Basic(c.ID, c.Secret))
	}
	if header["Authorization"] == nil {
		form.Set("client_id", c.ID)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, strings.NewReader(form.Encode()))
	if err != nil {
		return Token{}, transport.Cause(err)
	}
	req.Header = header
	status, body, err := Ask(c.Transport, req, "token endpoint")
	if err != nil {
		return Token{}, err
	}
	answer := gjson.ParseBytes(body)
	if access := answer.Get("access_token").Str; status/100 == 2 && access != "" {
		return Token{access, answer.Get("refresh_token").Str, Life(answer.Get("expires_in"))}, nil
	}
	return Token{}, refusal(status, answer)
}

// Ask sends a request to a service that logons depend on. A service that is
// down or busy gives an error; any other answer is returned.
func Ask(rt http.RoundTripper, req *http.Request, service string) (status int, body []byte, err error) {
	resp, err := rt.RoundTrip(req)
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
		_ = resp.Body.Close() // only read from
	}
	switch {
	case err != nil:
	case resp.StatusCode == http.StatusTooManyRequests:
		wait := max(retry.After(resp.Header, "Retry-After"), time.Second)
		return 0, nil, retry.Later(mcp.RateLimited, wait, "The backend's "+service+" is limiting requests.")
	case resp.StatusCode >= http.StatusInternalServerError:
		err = fmt.Errorf("HTTP %d", resp.StatusCode)
	default:
		return resp.StatusCode, body, nil
	}
	return 0, nil, mcp.Errorf(mcp.BackendUnavailable, "The backend's %s is not answering. Try again later.", service).
		Because(fmt.Errorf("%s at %s: %w", service, req.URL.Host, transport.Cause(err)))
}

// Descriptions may quote the assertion or the secret, so only codes are kept.
var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

func refusal(status int, answer gjson.Result) *mcp.Error {
	code := errorCode.FindString(answer.Get("error").Str)
	cause := &Refusal{status, code}
	if number := answer.Get("error_codes.0").Int(); number != 0 {
		cause.Code += fmt.Sprintf(" (AADSTS%d)", number)
	}
	claims := answer.Get("claims")
	if code == "interaction_required" || claims.Exists() {
		e := mcp.Errorf(mcp.BackendAuth, "The identity provider wants the user to sign in again before it lets them into the backend.")
		e.Challenge = &mcp.Challenge{Claims: claims.String()}
		return e.Because(cause)
	}
	return mcp.Errorf(mcp.BackendAuth, "The gateway got no token for the backend: %v. An administrator must check its credentials.", cause).Because(cause)
}

// Life reads expires_in, which some servers send as a string.
func Life(seconds gjson.Result) time.Duration {
	if seconds.String() == "" {
		return 0
	}
	return time.Duration(min(max(seconds.Int(), 1), int64(longestLife/time.Second))) * time.Second
}

// Logon presents the token in a header, to be renewed margin before its end.
func (t Token) Logon(header string, margin time.Duration) *logon.Logon {
	l := &logon.Logon{Header: http.Header{header: {"Bearer " + t.Access}}, State: t.Refresh}
	l.Renew, l.Expires = Term(t.Life, margin)
	return l
}

// Term says when to renew a token that was issued just now, and when to stop
// using it, which leaves a request the time to arrive.
func Term(life, margin time.Duration) (renew, expires time.Time) {
	life = cmp.Or(life, defaultLife)
	end := time.Now().Add(life)
	return end.Add(-min(margin, life/2)), end.Add(-min(5*time.Second, life/4))
}

// Subject returns the user that an issued token names, for the audit log, or
// "" if it is no JWT. The token came from its issuer, so it is not verified.
func Subject(token string) string {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(encoded) // an opaque token has no claims
	for _, claim := range gjson.GetManyBytes(payload, "user_name", "preferred_username", "upn", "email", "sub") {
		if claim.Str != "" {
			return claim.Str
		}
	}
	return ""
}
