package logontest

import (
	"net/http"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt"
)

const (
	grantType = "urn:ietf:params:oauth:grant-type:"
	tokenType = "urn:ietf:params:oauth:token-type:"

	// Claims is what Conditional Access demands of the subject "needs-mfa",
	// until its token has the claim acrs.
	Claims = `{"access_token":{"acrs":{"essential":true,"value":"c1"}}}`
)

// onBehalfOf is Entra's endpoint, for the scope s4/.default.
func (s *System) onBehalfOf(w http.ResponseWriter, r *http.Request) {
	form, issuer := r.PostFormValue, &s.tokens
	if form("requested_token_type") == tokenType+"saml2" {
		issuer = &s.saml
	}
	user := s.userOf(form("assertion"))
	if token, _ := jwt.Parse(form("assertion")); user == "NEEDS-MFA" && !token.Claims.Has("acrs") {
		respond(w, http.StatusBadRequest, Object{"error": "interaction_required", "error_codes": []int{50079}, "claims": Claims})
		return
	}
	s.grant(w, form("client_id"), form("client_secret"), issuer, user,
		form("grant_type") == grantType+"jwt-bearer" && form("requested_token_use") == "on_behalf_of" && form("scope") == "s4/.default")
}

// exchange follows RFC 8693, for the audience s4.
func (s *System) exchange(w http.ResponseWriter, r *http.Request) {
	form := r.PostFormValue
	id, secret, _ := r.BasicAuth()
	s.grant(w, id, secret, &s.tokens, s.userOf(form("subject_token")),
		form("grant_type") == grantType+"token-exchange" && form("audience") == "s4" && form("subject_token_type") == tokenType+"access_token")
}

func (s *System) jwtBearer(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	s.grant(w, id, secret, &s.tokens, s.userOf(r.PostFormValue("assertion")), r.PostFormValue("grant_type") == grantType+"jwt-bearer")
}

// samlBearer is ABAP's own endpoint.
func (s *System) samlBearer(w http.ResponseWriter, r *http.Request) {
	form := r.PostFormValue
	id, secret, _ := r.BasicAuth()
	s.grant(w, id, secret, &s.tokens, s.saml.Owner(form("assertion")), form("grant_type") == grantType+"saml2-bearer" && form("client_id") == id)
}

// successFactors knows its client by the company acme and the key api-key alone.
func (s *System) successFactors(w http.ResponseWriter, r *http.Request) {
	form := r.PostFormValue
	s.grant(w, "gateway", Password, &s.tokens, s.saml.Owner(form("assertion")), form("grant_type") == grantType+"saml2-bearer" &&
		form("company_id") == "acme" && form("client_id") == "api-key" && r.Header.Get("Authorization") == "")
}

func (s *System) grant(w http.ResponseWriter, id, secret string, issuer *Ledger, user string, wellFormed bool) {
	s.Grants.Add(1)
	switch {
	case id != "gateway" || secret != Password:
		respond(w, http.StatusUnauthorized, Object{"error": "invalid_client"})
	case user == "" || !wellFormed:
		respond(w, http.StatusBadRequest, Object{"error": "invalid_grant"})
	default:
		respond(w, http.StatusOK, Object{"access_token": issuer.Issue(user), "token_type": "Bearer", "expires_in": 3600})
	}
}
