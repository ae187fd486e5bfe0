package destination

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/btp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
)

// maxIdentities bounds the logons and the sessions that a link keeps.
const maxIdentities = 10_000

// A link is the state of a destination that outlives a configuration, and that
// the backends which use the destination share.
type link struct {
	label, account string
	// direct has the configured TLS and proxy settings.
	direct *connections
	// verifying is direct without "verify false", for hosts other than the backend.
	verifying *http.Transport
	// source is set if the destination comes from BTP.
	source   *btp.Source
	logons   *cache.Cache[*heldLogon]
	sessions *cache.Cache[*session]
	gate     *gate

	mu sync.Mutex
	// derived are the connections for the BTP definition with derivedKey.
	derived    *connections
	derivedKey string
	// These two grow only with the configuration.
	quotas     map[string]*quota
	allowances map[string]*allowance
}

func newLink(c *Config) (*link, error) {
	t, err := c.New()
	if err != nil {
		return nil, err
	}
	l := &link{
		label:      c.Name,
		account:    c.account(),
		direct:     newConnections(t),
		logons:     cache.New(cache.Options[*heldLogon]{Size: maxIdentities, Life: func(h *heldLogon) time.Duration { return h.life }}),
		sessions:   cache.New(cache.Options[*session]{Size: maxIdentities}),
		gate:       newGate(cmp.Or(c.MaxConcurrent, defaultConcurrent)),
		quotas:     map[string]*quota{},
		allowances: map[string]*allowance{},
	}
	if l.verifying = t; t.TLSClientConfig.InsecureSkipVerify {
		l.verifying = t.Clone()
		l.verifying.TLSClientConfig.InsecureSkipVerify = false
	}
	if c.URL == "" {
		if l.source, err = btp.NewSource(c.Name, c.BTP, l.verifying); err != nil {
			return nil, err
		}
	} else if u, _, err := parseConfiguredURL(c.URL); err == nil && c.Name == "" {
		l.label = u.Host + u.EscapedPath()
	}
	return l, nil
}

// Destruct implements [caddy.Destructor]. A connection that is in use closes
// when it has been idle for a while.
func (l *link) Destruct() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.direct.close()
	l.verifying.CloseIdleConnections()
	l.derived.close()
	l.logons.Close()
	for cell := range l.logons.Values() {
		if c := cell.Held(); c != nil {
			c.own.close()
		}
	}
	return nil
}

// connectionsFor returns connections with the trust and the proxy of def.
func (l *link) connectionsFor(def *btp.Definition) *connections {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.derivedKey != def.Key {
		t := l.direct.reads.Clone()
		if def.Roots != nil {
			transport.Trust(t.TLSClientConfig, def.Roots)
		}
		t.TLSClientConfig.InsecureSkipVerify = t.TLSClientConfig.InsecureSkipVerify || def.TrustAll
		if def.Proxy != nil {
			t.Proxy = http.ProxyURL(def.Proxy)
		}
		l.derived.close()
		l.derived, l.derivedKey = newConnections(t), def.Key
	}
	return l.derived
}

// A tokenTransport reaches token endpoints. Waiving the check of a backend's
// certificate must not expose callers' tokens on their way to another host.
type tokenTransport struct {
	link  *link
	route *route
}

func (t tokenTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if backend := (url.URL{Host: t.route.host}); strings.EqualFold(req.URL.Hostname(), backend.Hostname()) {
		return t.link.direct.reads.RoundTrip(req)
	}
	return t.link.verifying.RoundTrip(req)
}

// keep returns the entry of one of l's maps, which it first makes if need be.
func keep[T any](l *link, entries map[string]*T, key string, fresh *T) *T {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entries[key] == nil {
		entries[key] = fresh
	}
	return entries[key]
}

// connections reach a backend under one TLS identity.
type connections struct {
	reads *http.Transport
	// writes gives each request a new HTTP/1 connection. net/http never replays
	// a request on one of those, whatever its method and headers, and no write
	// is lost to an idle connection that the backend has just closed.
	writes func() *http.Transport
}

func newConnections(reads *http.Transport) *connections {
	return &connections{reads, sync.OnceValue(func() *http.Transport {
		t := reads.Clone()
		t.DisableKeepAlives = true
		t.Protocols = new(http.Protocols)
		t.Protocols.SetHTTP1(true)
		t.TLSNextProto, t.TLSClientConfig.NextProtos = nil, nil
		// A resumed session keeps its client certificate, even one that was replaced.
		if t.TLSClientConfig.GetClientCertificate == nil {
			t.TLSClientConfig.ClientSessionCache = tls.NewLRUClientSessionCache(0)
		}
		return t
	})}
}

func (c *connections) close() {
	if c != nil {
		c.reads.CloseIdleConnections()
	}
}
