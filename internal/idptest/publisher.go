package idptest

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/certtest"
)

// Where a Publisher's good document is, as the proxy's clients know it.
const (
	PublisherHost = "app.test"
	DocumentURL   = "https://" + PublisherHost + "/client.json"
)

// A Publisher serves client id metadata documents, behind an outbound proxy
// that leads nowhere else. Besides the good one it has /moved, /impostor,
// /large, /secret and /stalled.
type Publisher struct {
	Proxy *url.URL
	CA    *certtest.Cert
	// Name is the client's name in the documents.
	Name string
	// Tunnels counts what the proxy was asked for, and Requests the documents.
	Tunnels, Requests atomic.Int32

	t      testing.TB
	origin string
}

// NewPublisher starts a Publisher and its proxy on loopback.
func NewPublisher(t testing.TB) *Publisher {
	p := &Publisher{t: t, CA: certtest.NewCA(), Name: "Editor"}
	origin := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	origin.TLS = &tls.Config{Certificates: []tls.Certificate{p.CA.Issue("publisher", PublisherHost).Pair}, ClientAuth: tls.RequestClientCert}
	origin.StartTLS()
	t.Cleanup(origin.Close)
	p.origin = origin.Listener.Addr().String()
	proxy := httptest.NewServer(http.HandlerFunc(p.tunnel))
	t.Cleanup(proxy.Close)
	p.Proxy = &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()}
	return p
}

func (p *Publisher) serve(w http.ResponseWriter, r *http.Request) {
	p.Requests.Add(1)
	if name := certtest.Peer(r); name != "" {
		p.t.Errorf("the publisher was shown the certificate of %s", name)
	}
	id, more := "https://"+r.Host+r.URL.Path, ""
	switch r.URL.Path {
	case "/moved":
		http.Redirect(w, r, DocumentURL, http.StatusFound)
		return
	case "/stalled":
		<-r.Context().Done()
		return
	case "/impostor":
		id = DocumentURL
	case "/large":
		more = `,"padding":"` + strings.Repeat("x", 16<<10) + `"`
	case "/secret":
		more = `,"token_endpoint_auth_method":"client_secret_post"`
	}
	_, _ = fmt.Fprintf(w, `{"client_id":%q,"client_name":%q,"redirect_uris":[%q,"https://foreign.test/cb"]%s}`, id, p.Name, ReturnTo, more)
}

func (p *Publisher) tunnel(w http.ResponseWriter, r *http.Request) {
	p.Tunnels.Add(1)
	if r.Method != http.MethodConnect || r.Host != PublisherHost+":443" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	origin, err := net.Dial("tcp", p.origin)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	client, _, _ := http.NewResponseController(w).Hijack() // HTTP/1 always can
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go relay(origin, client)
	relay(client, origin)
}
