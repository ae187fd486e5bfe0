// Package logontest imitates, on loopback, the ways into an SAP system: token
// exchanges, certificates, the Destination service and the Connectivity proxy.
// Each part checks credentials itself, as the vendor's documents describe.
package logontest

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/certtest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
)

// Password is that of every technical user and OAuth client. It needs escaping.
const Password = "p:ä+="

// Spec describes a System. Both operations answer {"user": …}, with the
// request's "extras". The user TECH can read it at /spec.
const Spec = `{"openapi":"3.0.3","info":{"title":"Who","version":"1"},"paths":{"/me":{
	"get":{"operationId":"whoami","responses":{"200":{"description":"The user"}}},
	"post":{"operationId":"touch","responses":{"200":{"description":"The user"}}}}}}`

// metadata describes a System as an OData service, to the user TECH alone.
const metadata = `<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx"><edmx:DataServices>
	<Schema Namespace="Who" xmlns="http://docs.oasis-open.org/odata/ns/edm">
	<EntityType Name="Logon"><Key><PropertyRef Name="user"/></Key><Property Name="user" Type="Edm.String" Nullable="false"/></EntityType>
	<EntityContainer Name="All"><EntitySet Name="Logons" EntityType="Who.Logon"/></EntityContainer>
	</Schema></edmx:DataServices></edmx:Edmx>`

// An Object is a JSON object.
type Object = map[string]any

// A Ledger issues opaque tokens and knows whom they stand for.
type Ledger struct{ Owners sync.Map }

// Issue returns a new token.
func (l *Ledger) Issue(owner string) string {
	token := rand.Text()
	l.Owners.Store(token, owner)
	return token
}

// Owner takes a token with or without "Bearer", and returns "" for a false one.
func (l *Ledger) Owner(token string) string {
	owner, _ := l.Owners.Load(strings.TrimPrefix(token, "Bearer "))
	name, _ := owner.(string)
	return name
}

// A System works out from each request's own credential who is logged on, and
// answers with that. Below /public it needs none. It fails the test if it is
// sent another user's cookie, and takes a write only with the session's CSRF token.
type System struct {
	URL string
	// CA signed its certificate. ClientCA signs those of users, and that of
	// the trusted proxy "gateway".
	CA, ClientCA *certtest.Cert
	// Calls counts the operations that were carried out, and Resumed those that
	// came with a session.
	Calls, Resumed atomic.Int64
	// Grants counts the requests to any token endpoint.
	Grants atomic.Int64

	t                            testing.TB
	issuers                      []*jwttest.Issuer
	tokens, saml, sessions, csrf Ledger
}

// NewSystem starts a System that trusts the issuers, and gives them the token
// endpoints /entra, /rfc8693 and /xsuaa. Their users are called as their
// subjects are, in capitals.
func NewSystem(t testing.TB, issuers ...*jwttest.Issuer) *System {
	s := &System{CA: certtest.NewCA(), ClientCA: certtest.NewCA(), t: t, issuers: issuers}
	for _, issuer := range issuers {
		issuer.Mux.HandleFunc("POST /entra", s.onBehalfOf)
		issuer.Mux.HandleFunc("POST /rfc8693", s.exchange)
		issuer.Mux.HandleFunc("POST /xsuaa", s.jwtBearer)
	}
	s.URL = s.serveTLS(s.CA, s.serve)
	return s
}

// Twin starts another host of the system, with a certificate from ca.
func (s *System) Twin(ca *certtest.Cert) (url string) { return s.serveTLS(ca, s.serve) }

func (s *System) serveTLS(ca *certtest.Cert, handle http.HandlerFunc) (url string) {
	server := httptest.NewUnstartedServer(handle)
	server.EnableHTTP2, server.TLS, server.Config.ErrorLog = true, ca.Server(s.ClientCA), log.New(io.Discard, "", 0)
	server.StartTLS()
	s.t.Cleanup(server.Close)
	return server.URL
}

func (s *System) serve(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/sap/bc/sec/oauth2/token":
		s.samlBearer(w, r)
		return
	case "/oauth/token":
		s.successFactors(w, r)
		return
	}
	user := s.logOn(r)
	if r.URL.Path == "/spec" && user == "TECH" {
		respond(w, http.StatusOK, json.RawMessage(Spec))
		return
	}
	if r.URL.Path == "/$metadata" && user == "TECH" {
		w.Header().Set("Content-Type", "application/xml")
		_, _ = io.WriteString(w, metadata) // the gateway has gone
		return
	}
	if strings.HasPrefix(r.URL.Path, "/public") {
		user = cmp.Or(user, "nobody")
	}
	s.answer(w, r, user)
}

func (s *System) logOn(r *http.Request) string {
	forwarded, isSet := r.Header["Ssl_client_cert"]
	switch user, password, basic := r.BasicAuth(); {
	case isSet && forwarded[0] != "" && certtest.Peer(r) == "gateway":
		der, _ := base64.StdEncoding.DecodeString(forwarded[0])
		cert, err := x509.ParseCertificate(der)
		if err == nil {
			_, err = cert.Verify(x509.VerifyOptions{Roots: s.ClientCA.Pool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		}
		if err != nil || time.Until(cert.NotAfter) > 5*time.Minute {
			return ""
		}
		return cert.Subject.CommonName
	case !isSet && certtest.Peer(r) != "":
		return certtest.Peer(r)
	case basic && password == Password:
		return user
	case strings.HasPrefix(r.URL.Path, "/trusting"): // an application that takes the issuer's own tokens
		return s.userOf(r.Header.Get("Authorization"))
	}
	return s.tokens.Owner(r.Header.Get("Authorization"))
}

func (s *System) answer(w http.ResponseWriter, r *http.Request, user string) {
	if user == "" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	cookie, err := r.Cookie("SAP_SESSIONID")
	resumed := err == nil
	if !resumed {
		cookie = &http.Cookie{Name: "SAP_SESSIONID", Value: s.sessions.Issue(user)}
		http.SetCookie(w, cookie)
	} else if owner := s.sessions.Owner(cookie.Value); owner != user {
		s.t.Errorf("%s sent the cookie of %s", user, owner)
	}
	switch token := r.Header.Get("X-Csrf-Token"); {
	case token == "Fetch":
		w.Header().Set("X-Csrf-Token", s.csrf.Issue(cookie.Value))
	case r.Method != http.MethodGet && s.csrf.Owner(token) != cookie.Value:
		if token != "" {
			s.t.Errorf("%s sent the CSRF token of another session", user)
		}
		w.Header().Set("X-Csrf-Token", "Required")
		w.WriteHeader(http.StatusForbidden)
	default:
		if s.Calls.Add(1); resumed {
			s.Resumed.Add(1)
		}
		extras := []string{r.Header.Get("sap-client"), r.Header.Get("X-Extra"), r.Header.Get("x-sap-security-session"), r.URL.RawQuery}
		respond(w, http.StatusOK, Object{"user": user, "extras": strings.Join(strings.Fields(strings.Join(extras, " ")), " ")})
	}
}

// userOf verifies one of the issuers' tokens, and returns "" for any other or
// one that has expired.
func (s *System) userOf(raw string) string {
	token, err := jwt.Parse(strings.TrimPrefix(raw, "Bearer "))
	if err == nil {
		_, err = token.Claims.Lifetime(0)
	}
	if err != nil {
		return ""
	}
	for _, issuer := range s.issuers {
		document, _ := jwt.PublicKeys(issuer.Signer()) // without them nothing verifies
		keys, _ := jwt.ParseKeySet(document)
		if _, err := keys.Verify(token); err == nil {
			return strings.ToUpper(token.Claims.String("user_name", "sub"))
		}
	}
	return ""
}

func respond(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the gateway has gone
}
