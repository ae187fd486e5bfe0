package tests

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// startWithPublisher runs a gateway whose outbound proxy leads to a publisher,
// and which has a client certificate for its provider.
func startWithPublisher(t *testing.T) (*signinGateway, *idptest.Publisher) {
	provider, publisher := idptest.OIDC(t), idptest.NewPublisher(t)
	auth := strings.Replace(oidcSignin(provider, "publishers "+idptest.PublisherHost), "{", "{\ntls {\nca ca.pem\nclient_certificate cert.pem key.pem\n}", 1)
	own := publisher.CA.Issue("gateway")
	return startSignin(t, provider, 1, harness.Config{
		MCP:   auth + idleBackend,
		Files: map[string]string{"ca.pem": publisher.CA.CertPEM, "cert.pem": own.CertPEM, "key.pem": own.KeyPEM},
		Env:   []string{"HTTPS_PROXY=" + publisher.Proxy.String()},
	}), publisher
}

func TestSignInWithAMetadataDocument(t *testing.T) {
	const client = idptest.DocumentURL
	r, publisher := startWithPublisher(t)
	testkit.Equal(t, "offered", r.offersDocuments(), "true")
	if page := r.Get(r.AuthorizeURL(client)); !strings.Contains(page.Body, "Described by <strong>"+idptest.PublisherHost) {
		t.Errorf("the page does not name the publisher: %s", page.Body)
	}
	// The first is not on the allow-list, and the second not in the document.
	r.ExpectStop(r.Get(r.AuthorizeURL(client, "redirect_uri", "https://foreign.test/cb")))
	r.ExpectStop(r.Get(r.AuthorizeURL(client, "redirect_uri", "https://claude.ai/api/mcp/auth_callback")))

	_, refresh := r.SignIn(client)
	r.Expect(r.Refresh(client+"/other", refresh), "invalid_grant")
	refresh = r.Expect(r.Refresh(client, refresh), "").Field("refresh_token")
	testkit.Equal(t, "fetches", publisher.Requests.Load(), 1)

	testkit.NoError(t, r.replicas[0].Reload(func(c *harness.Config) {
		c.MCP = strings.Replace(c.MCP, idptest.PublisherHost, "other.test", 1)
	}))
	r.Expect(r.Refresh(client, refresh), "invalid_client")
}

func TestBadMetadataDocumentsAreRefused(t *testing.T) {
	t.Parallel() // one of them takes five seconds
	r, publisher := startWithPublisher(t)
	for _, host := range []string{"other.test", "app.test:8443", "sub.app.test", "app.test.other.test"} {
		r.ExpectStop(r.Get(r.AuthorizeURL("https://" + host + "/client.json")))
		r.replicas[0].AwaitLog(`"publisher":"` + host + `"`)
	}
	testkit.Equal(t, "tunnels to other hosts", publisher.Tunnels.Load(), 0)
	for path, reason := range map[string]string{
		"/moved":    "HTTP 302",
		"/impostor": "not its own URL",
		"/large":    "larger than 16 KiB",
		"/secret":   "does not offer the token_endpoint_auth_method",
		"/stalled":  "Timeout exceeded",
	} {
		r.ExpectStop(r.Get(r.AuthorizeURL("https://" + idptest.PublisherHost + path)))
		r.replicas[0].AwaitLog(reason)
	}
}

func TestAClientsMetadataIsNotFetchedFromAPrivateAddress(t *testing.T) {
	var connections atomic.Int32
	publisher := httptest.NewUnstartedServer(http.NotFoundHandler())
	publisher.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	publisher.StartTLS()
	defer publisher.Close()
	provider, address := idptest.OIDC(t), publisher.Listener.Addr().String()
	proxied := strings.Replace(oidcSignin(provider, "OPTION"), "{", "{\nproxy "+publisher.URL, 1)
	named := "publishers " + address + " " + strings.Replace(address, "127.0.0.1", "localhost", 1)
	for _, c := range []struct{ auth, offered, reason string }{
		{oidcSignin(provider, ""), "true", "its address is not public"},
		{oidcSignin(provider, "metadata_documents off"), "false", ""},
		{oidcSignin(provider, named), "true", "its address is not public"},
		{strings.Replace(proxied, "OPTION", named, 1), "true", "its address is not public"},
		{strings.Replace(proxied, "OPTION", "", 1), "false", "its address is not public"},
		{strings.Replace(proxied, "OPTION", "metadata_documents on", 1), "true", "its address is not public"},
	} {
		r := startSignin(t, provider, 1, harness.Config{MCP: c.auth + idleBackend})
		if got := r.offersDocuments(); got != c.offered {
			t.Errorf("%s offers documents: %s", c.auth, got)
		}
		for _, host := range []string{"127.0.0.1", "localhost"} {
			r.ExpectStop(r.Get(r.AuthorizeURL(strings.Replace(publisher.URL, "127.0.0.1", host, 1) + "/client.json")))
		}
		r.replicas[0].AwaitLog(c.reason)
	}
	if connections.Load() > 0 {
		t.Error("the gateway connected to a private address")
	}
}

func (r *signinGateway) offersDocuments() string {
	return r.Get(idptest.Gateway + "/.well-known/oauth-authorization-server").Field("client_id_metadata_document_supported")
}
