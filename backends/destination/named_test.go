package destination_test

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/usercert"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const grantType = "urn:ietf:params:oauth:grant-type:"

// A landscape is an identity provider and an ABAP system. The system works out
// from each request's own credential who is logged on, and answers with that.
type landscape struct {
	ca, userCA               *authority
	idp, abap                *server
	tokens, saml, sessionIDs ledger
}

func newLandscape(t *testing.T) *landscape {
	l := &landscape{ca: newCA(t), userCA: newCA(t)}
	l.idp = serve(t, l.exchange)
	l.abap = serveTLS(t, l.ca, l.userCA, func(w http.ResponseWriter, r *http.Request) {
		user := l.logOn(r)
		if user == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		// A session outranks the credential, so a stray cookie would show.
		if cookie, err := r.Cookie("SAP_SESSIONID"); err == nil {
			user = l.sessionIDs.owner(cookie.Value)
		} else {
			http.SetCookie(w, &http.Cookie{Name: "SAP_SESSIONID", Value: l.sessionIDs.issue(user)})
		}
		say(w, user)
	})
	return l
}

func (l *landscape) logOn(r *http.Request) string {
	forwarded, isSet := r.Header["Ssl_client_cert"]
	switch user, _, basic := r.BasicAuth(); {
	case isSet && forwarded[0] != "" && peer(r) == "gateway":
		der, _ := base64.StdEncoding.DecodeString(forwarded[0])
		cert, err := x509.ParseCertificate(der)
		if err == nil {
			_, err = cert.Verify(x509.VerifyOptions{Roots: l.userCA.pool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		}
		if err != nil || time.Until(cert.NotAfter) > 5*time.Minute {
			return ""
		}
		return cert.Subject.CommonName
	case !isSet && peer(r) != "":
		return peer(r)
	case basic:
		return user
	}
	return l.tokens.owner(r.Header.Get("Authorization"))
}

// exchange is four token endpoints, each strict about its own form.
func (l *landscape) exchange(w http.ResponseWriter, r *http.Request) {
	form := r.PostFormValue
	id, secret, _ := r.BasicAuth()
	subject, _ := strings.CutPrefix(form("assertion")+form("subject_token"), "token-of-")
	user, issuer, valid := strings.ToUpper(subject), &l.tokens, false
	switch r.URL.Path {
	case "/entra":
		id, secret = form("client_id"), form("client_secret")
		valid = form("grant_type") == grantType+"jwt-bearer" && form("requested_token_use") == "on_behalf_of" && form("scope") == "s4/.default"
		if form("requested_token_type") == "urn:ietf:params:oauth:token-type:saml2" {
			issuer = &l.saml
		}
	case "/rfc8693":
		valid = form("grant_type") == grantType+"token-exchange" && form("audience") == "s4" &&
			form("subject_token_type") == "urn:ietf:params:oauth:token-type:access_token"
	case "/xsuaa":
		valid = form("grant_type") == grantType+"jwt-bearer"
	case "/abap":
		user = l.saml.owner(form("assertion"))
		valid = form("grant_type") == grantType+"saml2-bearer" && form("client_id") == id && user != ""
	}
	switch {
	case id != "gateway" || secret != "secret":
		sayJSON(w, 401, object{"error": "invalid_client"})
	case !valid:
		sayJSON(w, 400, object{"error": "invalid_grant"})
	case subject == "needs-mfa":
		sayJSON(w, 400, object{"error": "interaction_required", "error_codes": []int{50079}, "claims": `{"access_token":{"capolids":{"essential":true}}}`})
	default:
		sayJSON(w, 200, object{"access_token": issuer.issue(user), "token_type": "Bearer", "expires_in": 3600})
	}
}

func (l *landscape) client(head, path string, lines ...string) string {
	return block(head, append([]string{"token_url " + l.idp.URL + path, "client_id gateway", "client_secret secret"}, lines...)...)
}

// methods returns the options of each way to log on as the caller.
func (l *landscape) methods(t *testing.T) map[string]string {
	userCA := "ca " + l.userCA.files(t)
	return map[string]string{
		"on_behalf_of":                      l.client("credentials on_behalf_of", "/entra", "scope s4/.default"),
		"token_exchange":                    l.client("credentials token_exchange", "/rfc8693", "param audience s4"),
		"jwt_bearer":                        l.client("credentials jwt_bearer", "/xsuaa"),
		"saml_bearer":                       l.client("credentials saml_bearer", "/abap", l.client("assertion", "/entra", "scope s4/.default")),
		"user_certificate in the handshake": block("credentials user_certificate", userCA),
		"user_certificate forwarded": block("credentials user_certificate", userCA, "forward") + "\n" +
			block("tls", "client_certificate "+l.userCA.issue(t, "gateway").files(t)),
	}
}

const namedUsers = 50

func (l *landscape) open(t *testing.T, lines ...string) *destination.Destination {
	users := "needs-mfa: NEEDS-MFA\n"
	for i := range namedUsers {
		users += fmt.Sprintf("user%d: USER%[1]d\n", i)
	}
	return open(t, append(lines, "url "+l.abap.URL, l.ca.trust(t), "user_map "+file(t, users))...)
}

func TestFiftyUsersMakeFiveThousandCallsEachAsThemselves(t *testing.T) {
	l := newLandscape(t)
	for name, options := range l.methods(t) {
		t.Run(name, func(t *testing.T) {
			d := l.open(t, options)
			l.abap.requests.Store(0)
			l.idp.requests.Store(0)
			together(namedUsers, func(worker int) {
				for i := range 100 {
					user := fmt.Sprint("user", (worker+i*7)%namedUsers)
					req := request{Call: by(user)}
					if i == worker {
						req.Method, req.Write = "POST", true
					}
					want(t, d, req, strings.ToUpper(user))
				}
			})
			l.abap.expect(t, 5000)
			l.idp.expect(t, namedUsers*int64(strings.Count(options, "token_url")))
		})
	}
}

func TestNobodyFallsBackToTheTechnicalUser(t *testing.T) {
	l := newLandscape(t)
	app := by("user1")
	app.Caller.App = true
	for name, options := range l.methods(t) {
		t.Run(name, func(t *testing.T) {
			l.abap.requests.Store(0)
			d := l.open(t, options, "metadata_credentials basic TECH "+freshPassword())
			want(t, d, request{Path: "$metadata"}, "TECH")
			want(t, d, request{Call: by("user1")}, "USER1")
			for _, call := range []*mcp.Call{by("unmapped"), app, {Caller: new(mcp.Caller)}, {}} {
				fail(t, d, request{Call: call}, mcp.Forbidden, "")
			}
			l.abap.expect(t, 2)
			fail(t, l.open(t, options), request{Path: "$metadata"}, mcp.BackendAuth, "add metadata_credentials")
		})
	}
}

func TestNamesakesFromOtherIssuersAndTenantsAreStrangers(t *testing.T) {
	l := newLandscape(t)
	d := open(t, "url "+l.abap.URL, l.ca.trust(t), l.methods(t)["jwt_bearer"])
	for name, change := range map[string]func(*mcp.Caller){
		"first":  func(*mcp.Caller) {},
		"issuer": func(c *mcp.Caller) { c.Issuer += "/other" },
		"tenant": func(c *mcp.Caller) { c.Tenant = "other" },
	} {
		call := by("same")
		change(call.Caller)
		call.Caller.Token = "token-of-" + name
		want(t, d, request{Call: call}, strings.ToUpper(name))
	}
}

func TestAnExchangedTokenEndsWithTheCallersOwn(t *testing.T) {
	l := newLandscape(t)
	d, expiring := l.open(t, l.methods(t)["jwt_bearer"]), by("user1")
	expiring.Caller.Expires = time.Now()
	want(t, d, request{Call: expiring}, "USER1")
	want(t, d, request{Call: by("user1")}, "USER1")
	l.idp.expect(t, 2)
}

func TestADemandForInteractionBecomesAChallenge(t *testing.T) {
	l := newLandscape(t)
	e := fail(t, l.open(t, l.methods(t)["on_behalf_of"]), request{Call: by("needs-mfa")}, mcp.BackendAuth, "sign in again")
	if e.Challenge == nil || e.Challenge.Claims != `{"access_token":{"capolids":{"essential":true}}}` {
		t.Errorf("challenge %+v", e.Challenge)
	}
	l.idp.expect(t, 1)
}

func TestAWrongSecretDoesNotLockTheABAPClient(t *testing.T) {
	l := newLandscape(t)
	d := l.open(t, l.client("credentials saml_bearer", "/abap", "client_secret "+freshPassword(), l.client("assertion", "/entra", "scope s4/.default")))
	together(10, func(i int) { fail(t, d, request{Call: by(fmt.Sprint("user", i))}, mcp.BackendAuth, "") })
	l.idp.expect(t, 10+1)
}

func TestANameIsOnlyEverTheCommonName(t *testing.T) {
	l := newLandscape(t)
	d := open(t, "url "+l.abap.URL, l.ca.trust(t), "user_claim upn", l.methods(t)["user_certificate in the handshake"])
	want(t, d, request{Call: by("zoë, CN=DDIC")}, "zoë, CN=DDIC")
}

func TestAChangedUserMapTakesEffect(t *testing.T) {
	t.Parallel()
	l := newLandscape(t)
	users := file(t, "alice: BEFORE\nbob: BOB")
	d := open(t, "url "+l.abap.URL, l.ca.trust(t), "user_map "+users, l.methods(t)["user_certificate in the handshake"])
	want(t, d, request{Call: by("alice")}, "BEFORE")
	want(t, d, request{Call: by("bob")}, "BOB")
	rewrite(t, users, `{"idp": {"alice": "AFTER"}}`)
	eventually(t, func() bool { return fetch(t, d, request{Call: by("alice")}) == "AFTER" })
	fail(t, d, request{Call: by("bob")}, mcp.Forbidden, "user map")
}
