package bearer

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

func bind(t *testing.T, service string, credentials map[string]any) {
	t.Setenv("VCAP_SERVICES", idptest.Services(service, credentials))
}

func TestXSUAA(t *testing.T) {
	p, credentials := idptest.XSUAA(t)
	bind(t, "xsuaa", credentials)
	r, user := newRig(t, "auth xsuaa"), p.Claims(nil, "")
	const app = idptest.App

	for want, given := range map[string]claims{
		"alice false [read write]":                         {"iss": "anything", "exp": time.Now().Unix() - 30},
		"alice false [orders.read]":                        {"scope": "read uaa.user other!t1.read " + app + "4.read " + app + ".orders.read"},
		"alice false [read]":                               {"aud": nil, "cid": "other", "scope": []string{app + ".read"}},
		"alice false []":                                   {"aud": "uaa", "scope": nil},
		"sap.default/alice@example.com false [read write]": {"sub": nil},
		"sb-" + app + " true [read write]":                 {"sub": nil, "grant_type": "client_credentials"},
	} {
		c := r.admit(p.Token(changed(user, given)))
		testkit.Equal(t, "caller", fmt.Sprintf("%s %v %v", c.Subject, c.App, c.Scopes), want)
		testkit.Equal(t, "issuer and tenant", c.Issuer+" "+c.Tenant, p.URL+" "+idptest.Zone)
	}
	// A forger names his own keys in jku.
	forger, _ := idptest.XSUAA(t)
	signer := forger.Signer()
	signer.Header = claims{"jku": forger.URL + "/token_keys?zid=" + idptest.Zone}
	forged, err := signer.Sign(changed(user, claims{"sub": "alice", "exp": time.Now().Unix() + 60}))
	if err != nil {
		t.Fatal(err)
	}
	r.refused(forged, 401, "signature is wrong")
	testkit.Equal(t, "fetches from jku", forger.KeyFetches(), 0)

	// The token has all of the user's scopes, unless the client was told to name some.
	admin := &mcp.Challenge{Scopes: []string{"admin"}}
	testkit.Equal(t, "step-up", r.Challenge(http.Header{}, r.admit(p.Token(user)), admin), 0)
	scoped := newRig(t, "auth xsuaa {; scope read; }")
	testkit.Equal(t, "step-up with a scope", scoped.Challenge(http.Header{}, scoped.admit(p.Token(user)), admin), 403)
	testkit.Equal(t, "challenge", scoped.refused("", 401, ""), "Bearer "+metadata+`, scope="`+app+`.read"`)

	bind(t, "xsuaa", changed(credentials, claims{"clientid": "sb-broker!b9"}))
	newRig(t, "auth xsuaa").admit(p.Token(changed(user, claims{"aud": "clone|" + app, "cid": "clone"})))
}

func TestPartialBindingStopsStartUp(t *testing.T) {
	_, credentials := idptest.XSUAA(t)
	for key := range credentials {
		bind(t, "xsuaa", changed(credentials, claims{key: nil}))
		_, err := load(t, "http://localhost", "auth xsuaa {; fallback none true; }")
		if err == nil || !strings.Contains(err.Error(), "lacks "+key) || strings.Contains(err.Error(), idptest.Secret) {
			t.Errorf("without %s: got %v", key, err)
		}
	}
}

func TestXSUAAFallback(t *testing.T) {
	_, credentials := idptest.XSUAA(t)
	bound, app := idptest.Services("xsuaa", credentials), `{"application_uris":["mcp.test"]}`
	for _, tt := range []struct{ services, app, option, want string }{
		{bound, app, "fallback none true", "tokens"},
		{"", "", "fallback none", "loopback"},
		{"", "", "fallback none true", "loopback"},
		{"{}", app, "fallback none true", "open"},
		{"{}", app, "fallback none TRUE", "Cloud Foundry route is public"},
		{"{}", app, "fallback none", "Cloud Foundry route is public"},
		{"{", "", "fallback none", "malformed"},
		{"", "", "", "not bound"},
	} {
		t.Setenv("VCAP_SERVICES", tt.services)
		t.Setenv("VCAP_APPLICATION", tt.app)
		got := "tokens"
		switch r, err := load(t, "http://localhost", "auth xsuaa {; signin; "+tt.option+"; }"); {
		case err != nil:
			got = err.Error()
		case r.Loopback():
			got = "loopback"
		case r.Anonymous():
			got = "open"
		}
		if !strings.Contains(got, tt.want) {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
}

func TestIASKeepsNoKeysForStrangers(t *testing.T) {
	p, credentials := idptest.IAS(t)
	bind(t, "identity", credentials)
	r, user := newRig(t, "auth ias"), p.Claims(nil, "")
	r.admit(p.Token(changed(user, claims{"azp": "partner"})))
	r.refused(p.Token(changed(user, claims{"azp": "stranger"})), 401, "refuses to give keys")
	testkit.Equal(t, "sources kept", r.members[0].Provider.(*IAS).state.sources.Len(), 2)
}

func TestIASAdmitsOneTenantUnderEachDomain(t *testing.T) {
	testkit.Equal(t, "issuers", fmt.Sprint(tenantIssuers("https://acme.a.test", []string{"b.test"})), "[https://acme.a.test https://b.test https://acme.b.test]")
}
