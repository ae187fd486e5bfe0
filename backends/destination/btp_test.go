package destination_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A subaccount has XSUAA, the Destination service with the destination S4, the
// Connectivity proxy and a backend, which answers with whom it sees.
type subaccount struct {
	ca                             *authority
	xsuaa, service, proxy, backend *server
	clients, tokens, sessions      ledger
	// properties are those of S4, which is missing if they are nil.
	properties object
	keyStore   []byte
	bindings   map[string]object
}

func newSubaccount(t *testing.T, properties object) *subaccount {
	s := &subaccount{ca: newCA(t), properties: properties}
	system := s.ca.issue(t, "system").pair
	s.keyStore = must(pkcs12.Modern.Encode(system.PrivateKey, system.Leaf, nil, "store-password"))
	s.xsuaa = serveTLS(t, s.ca, s.ca, s.issueToken)
	s.service = serve(t, s.findDestination)
	s.backend = serveTLS(t, s.ca, s.ca, s.answer)
	s.proxy = serve(t, s.forward)
	proxy := must(url.Parse(s.proxy.URL))
	s.bindings = map[string]object{
		"destination":  {"uri": s.service.URL, "url": s.xsuaa.URL, "clientid": "sb-destination!b1|d", "clientsecret": "a+b=", "identityzone": "acme"},
		"connectivity": {"token_service_url": s.xsuaa.URL, "clientid": "sb-connectivity!b1|c", "clientsecret": "a+b=", "onpremise_proxy_host": proxy.Hostname(), "onpremise_proxy_http_port": proxy.Port()},
	}
	return s
}

// bind returns the options of a backend that uses S4.
func (s *subaccount) bind(t *testing.T) string {
	services := object{}
	for name, credentials := range s.bindings {
		services[name] = []object{{"name": "my-" + name, "label": name, "credentials": credentials}}
	}
	t.Setenv("VCAP_SERVICES", string(must(json.Marshal(services))))
	return "destination S4 /srv\n" + s.ca.trust(t)
}

func (s *subaccount) issueToken(w http.ResponseWriter, r *http.Request) {
	id := r.PostFormValue("client_id")
	if r.URL.Path != "/oauth/token" || r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("client_secret") != "a+b=" && peer(r) != id {
		sayJSON(w, 401, object{"error": "unauthorized"})
		return
	}
	sayJSON(w, 200, object{"access_token": s.clients.issue(id), "token_type": "bearer", "expires_in": 43199})
}

func (s *subaccount) findDestination(w http.ResponseWriter, r *http.Request) {
	if s.clients.owner(r.Header.Get("Authorization")) != "sb-destination!b1|d" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if r.URL.Path != "/destination-configuration/v1/destinations/S4" || s.properties == nil {
		sayJSON(w, 404, object{"ErrorMessage": "Configuration with the specified name was not found"})
		return
	}
	config := object{"Name": "S4", "Type": "HTTP", "URL": s.backend.URL, "ProxyType": "Internet"}
	if s.properties["ProxyType"] == "OnPremise" {
		config["URL"] = "http://s4.virtual.invalid:8000"
	}
	for name, value := range s.properties {
		config[name] = value
	}
	answer := object{"owner": object{"InstanceId": nil}, "destinationConfiguration": config, "certificates": []object{
		{"Name": "system.p12", "Type": "CERTIFICATE", "Content": base64.StdEncoding.EncodeToString(s.keyStore)},
	}}
	if r.URL.Query().Get("$skipTokenRetrieval") != "true" {
		answer["authTokens"] = s.authTokens(r)
	}
	sayJSON(w, 200, answer)
}

func (s *subaccount) authTokens(r *http.Request) []object {
	header, owner := "Authorization", "client"
	switch s.properties["Authentication"] {
	case "OAuth2ClientCredentials", "OAuth2Password":
		if s.properties["tokenServiceURLType"] == "Common" {
			owner = r.Header.Get("X-tenant")
		}
	case "OAuth2TechnicalUserPropagation":
		header = "SAP-Connectivity-Technical-Authentication"
	case "OAuth2TokenExchange":
		if owner = userOf(r.Header.Get("X-Subject-Token")); r.Header.Get("X-Subject-Token-Type") == "" {
			owner = ""
		}
	case "OAuth2JWTBearer", "OAuth2UserTokenExchange", "OAuth2SAMLBearerAssertion", "SAMLAssertion":
		system, _ := s.properties["SystemUser"].(string)
		owner = cmp.Or(system, userOf(r.Header.Get("X-user-token")))
	default:
		return nil
	}
	failed := object{"type": "", "value": "", "error": "Retrieval of OAuthToken failed with secret MARKED", "expires_in": "0"}
	if owner == "" || owner == "unknown" {
		return []object{failed}
	}
	token := s.tokens.issue(owner)
	return []object{failed, {"type": "Bearer", "value": token, "expires_in": "3600", "http_header": object{"key": header, "value": "Bearer " + token}}}
}

func userOf(token string) string {
	if user, ok := strings.CutPrefix(token, "token-of-"); ok {
		return user
	}
	return ""
}

func (s *subaccount) forward(w http.ResponseWriter, r *http.Request) {
	trusted := s.bindings["connectivity"] == nil
	principal := r.Header.Get("SAP-Connectivity-Authentication")
	location, _ := s.properties["CloudConnectorLocationId"].(string)
	switch {
	case r.Method == http.MethodConnect:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !trusted && s.clients.owner(r.Header.Get("Proxy-Authorization")) != "sb-connectivity!b1|c":
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.URL.Host != "s4.virtual.invalid:8000" || r.Header.Get("SAP-Connectivity-SCC-Location_ID") != location:
		w.WriteHeader(http.StatusServiceUnavailable)
	case principal != "" && r.Header.Get("Authorization") != "":
		w.WriteHeader(http.StatusBadRequest)
	default:
		r.Header.Set("Authorization", cmp.Or(principal, r.Header.Get("SAP-Connectivity-Technical-Authentication"), r.Header.Get("Authorization")))
		s.answer(w, r)
	}
}

func (s *subaccount) answer(w http.ResponseWriter, r *http.Request) {
	authorization := r.Header.Get("Authorization")
	user, password, _ := r.BasicAuth()
	if user != "" && password != s.properties["Password"] || !strings.HasPrefix(r.URL.Path, "/srv") {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	user = cmp.Or(user, peer(r), s.tokens.owner(authorization), userOf(strings.TrimPrefix(authorization, "Bearer ")), "nobody")
	if cookie, err := r.Cookie("JSESSIONID"); err == nil && s.sessions.owner(cookie.Value) != user {
		user += " with another's cookie"
	}
	http.SetCookie(w, &http.Cookie{Name: "JSESSIONID", Value: s.sessions.issue(user)})
	say(w, strings.TrimSpace(strings.Join([]string{user, r.Header.Get("sap-client"), r.Header.Get("X-Extra"), r.Header.Get("x-sap-security-session"), r.URL.RawQuery}, " ")))
}

func TestEachAuthenticationType(t *testing.T) {
	const onPremise = `"ProxyType":"OnPremise",`
	for _, c := range []struct{ kind, properties, options, want string }{
		{kind: "NoAuthentication", want: "nobody"},
		{kind: "NoAuthentication", properties: `"sap-client":"010","URL.headers.X-Extra":"{env.HOME}","URL.queries.saml2":"disabled",`, want: "nobody 010 {env.HOME}  saml2=disabled"},
		{kind: "NoAuthentication", properties: `"HTML5.ForwardAuthToken":"true",`, options: "forward_auth_token", want: "CALLER"},
		{kind: "NoAuthentication", options: "forward_auth_token", want: "nobody"},
		{kind: "BasicAuthentication", properties: `"User":"TECH","Password":"p:ä",`, want: "TECH"},
		{kind: "ClientCertificateAuthentication", properties: `"KeyStoreLocation":"system.p12","KeyStorePassword":"store-password",`, want: "system"},
		{kind: "OAuth2ClientCredentials", want: "client"},
		{kind: "OAuth2ClientCredentials", properties: `"tokenServiceURLType":"Common",`, want: "acme"},
		{kind: "OAuth2Password", want: "client"},
		{kind: "OAuth2JWTBearer", want: "CALLER"},
		{kind: "OAuth2UserTokenExchange", want: "CALLER"},
		{kind: "OAuth2TokenExchange", want: "CALLER"},
		{kind: "OAuth2SAMLBearerAssertion", want: "CALLER"},
		{kind: "OAuth2SAMLBearerAssertion", properties: `"SystemUser":"SYSTEM",`, want: "SYSTEM"},
		{kind: "SAMLAssertion", want: "CALLER   create"},
		{kind: "BasicAuthentication", properties: onPremise + `"User":"TECH","Password":"p","CloudConnectorLocationId":"berlin",`, want: "TECH"},
		{kind: "OAuth2TechnicalUserPropagation", properties: onPremise, want: "client"},
		{kind: "PrincipalPropagation", properties: onPremise, want: "CALLER"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			var properties object
			if err := json.Unmarshal([]byte("{"+c.properties+`"Authentication":"`+c.kind+`"}`), &properties); err != nil {
				t.Fatal(err)
			}
			s := newSubaccount(t, properties)
			d := open(t, s.bind(t), c.options)
			together(20, func(i int) {
				user := []string{"alice", "bob"}[i%2]
				for _, req := range []request{{Call: by(user)}, {Call: by(user), Method: "POST", Write: i < 2}} {
					want(t, d, req, strings.Replace(c.want, "CALLER", user, 1))
				}
			})
			if lookups := s.service.requests.Load(); lookups > 3 {
				t.Errorf("%d look-ups for two users", lookups)
			}
			if strings.HasPrefix(c.want, "CALLER") {
				fail(t, d, request{Call: &mcp.Call{}}, mcp.Forbidden, "Sign in")
			}
		})
	}
}

func TestDestinationsThatCannotBeUsed(t *testing.T) {
	for words, properties := range map[string]object{
		"lacks forward_auth_token":      {"Authentication": "NoAuthentication", "forwardAuthToken": "true"},
		"OAuth2AuthorizationCode works": {"Authentication": "OAuth2AuthorizationCode"},
		"OAuth2RefreshToken works":      {"Authentication": "OAuth2RefreshToken"},
		"needs the proxy type":          {"Authentication": "PrincipalPropagation"},
		"must start with http://":       {"ProxyType": "OnPremise", "URL": "https://s4.virtual.invalid"},
		"RFC, not HTTP":                 {"Type": "RFC"},
		"sent no file roots.pem":        {"TrustStoreLocation": "roots.pem"},
		"could not fetch a token":       {"Authentication": "OAuth2JWTBearer"},
	} {
		t.Run(words, func(t *testing.T) {
			s := newSubaccount(t, properties)
			e := fail(t, open(t, s.bind(t)), request{Call: by("unknown")}, mcp.BackendAuth, words)
			if strings.Contains(fmt.Sprint(e.Message, e.Cause), "MARKED") {
				t.Errorf("%s (%v)", e.Message, e.Cause)
			}
			s.backend.expect(t, 0)
		})
	}
	fail(t, open(t, newSubaccount(t, nil).bind(t)), request{}, mcp.BackendUnavailable, "has no destination S4")
}

func TestAForwardedTokenIsThatOfTheCallItself(t *testing.T) {
	s := newSubaccount(t, object{"URL": serve(t, func(w http.ResponseWriter, r *http.Request) { say(w, r.Header.Get("Authorization")) }).URL, "forwardAuthToken": "true"})
	d := open(t, s.bind(t), "forward_auth_token")
	for _, token := range []string{"broad", "narrow"} {
		call := by("alice")
		call.Caller.Token = token
		want(t, d, request{Call: call}, "Bearer "+token)
	}
}

func TestAnX509Binding(t *testing.T) {
	s := newSubaccount(t, object{"Authentication": "OAuth2ClientCredentials"})
	client := s.ca.issue(t, "sb-destination!b1|d")
	s.bindings["destination"] = object{
		"uri": s.service.URL, "url": s.service.URL, "certurl": s.xsuaa.URL, "clientid": "sb-destination!b1|d",
		"credential-type": "x509", "certificate": client.certPEM, "key": client.keyPEM,
	}
	want(t, open(t, s.bind(t)), request{}, "client")
}

func TestADestinationsOwnTrust(t *testing.T) {
	other := newCA(t)
	backend := serveTLS(t, other, other, status(200))
	s := newSubaccount(t, object{"URL": backend.URL})
	fail(t, open(t, s.bind(t)), request{}, mcp.BackendUnavailable, "does not trust")

	s = newSubaccount(t, object{"URL": backend.URL, "TrustStoreLocation": "system.p12"})
	s.keyStore = []byte(other.certPEM)
	fetch(t, open(t, s.bind(t)), request{})
	fetch(t, open(t, newSubaccount(t, object{"URL": backend.URL, "TrustAll": "TRUE"}).bind(t)), request{})
}

func TestRevokedServiceTokensAreReplaced(t *testing.T) {
	s := newSubaccount(t, object{"Authentication": "OAuth2JWTBearer", "ProxyType": "OnPremise"})
	d := open(t, s.bind(t))
	want(t, d, request{Call: by("alice")}, "alice")
	s.clients.owners.Clear()
	want(t, d, request{Call: by("bob")}, "bob")
	s.xsuaa.expect(t, 4)
}

func TestALogonNeverGoesToTheURLOfAnEarlierDefinition(t *testing.T) {
	s := newSubaccount(t, object{"Authentication": "OAuth2JWTBearer"})
	d := open(t, s.bind(t))
	want(t, d, request{Call: by("alice")}, "alice")
	s.properties["URL"] = serve(t, s.answer).URL
	fail(t, d, request{Call: by("bob")}, mcp.BackendUnavailable, "just been changed")
	want(t, d, request{Call: by("bob")}, "bob")
	s.backend.expect(t, 1)
}

func TestKymasTrustedProxyAndTechnicalMetadata(t *testing.T) {
	s := newSubaccount(t, object{"Authentication": "PrincipalPropagation", "ProxyType": "OnPremise", "Password": "p"})
	delete(s.bindings, "connectivity")
	fail(t, open(t, s.bind(t)), request{}, mcp.BackendAuth, "connectivity_proxy")
	d := open(t, s.bind(t), "connectivity_proxy "+s.proxy.URL, "metadata_credentials basic TECH p")
	want(t, d, request{Call: by("alice")}, "alice")
	want(t, d, request{}, "TECH")
}

func TestTheEnvironmentStandsInForBTP(t *testing.T) {
	a := newAriba(t, "client_credentials")
	t.Chdir(t.TempDir())
	rewrite(t, "default-env.json", `{"MY_CPI_CLIENT_SECRET": "`+aribaSecret+`", "MY_CPI_CLIENT_ID": "overridden"}`)
	t.Setenv("MY_CPI_BASE_URL", a.api.URL)
	t.Setenv("MY_CPI_TOKEN_URL", a.tokens.URL)
	t.Setenv("MY_CPI_CLIENT_ID", "app")
	for _, path := range []string{"/api/v1", "/other"} {
		fetch(t, open(t, "destination my-cpi "+path), request{})
	}
	a.tokens.expect(t, 1)
}
