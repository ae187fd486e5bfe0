package signin

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/fetch"
)

const (
	maxDocument     = 16 << 10
	maxDocuments    = 256
	maxFetches      = 16
	documentTimeout = 5 * time.Second
	documentTTL     = 5 * time.Minute
	// documentReserve is how long a copy serves while others keep it from being
	// fetched again.
	documentReserve = 24 * time.Hour
)

var errThrottled = errors.New("too many documents are asked for")

// documents fetches client id metadata documents. Anybody can name one, so a
// fetch is small, brief, and goes to public addresses only.
type documents struct {
	// publishers are the hosts that may serve one. None means any.
	publishers []string
	// A proxy hides the address, so only what the administrator named uses it.
	direct, proxied *http.Client
	outbound        *http.Transport
	cache           *cache.Cache[*document]
	fetches         chan struct{}
	pace            *throttle
}

type document struct {
	*client
	fetched time.Time
}

// newDocuments takes the proxy and the CAs from outbound, but not its client
// certificate, which is meant for the provider.
func newDocuments(publishers []string, outbound *http.Transport, logger *zap.Logger) *documents {
	proxied := &http.Transport{
		Proxy: outbound.Proxy, DialContext: outbound.DialContext,
		TLSClientConfig: &tls.Config{RootCAs: outbound.TLSClientConfig.RootCAs}, TLSHandshakeTimeout: documentTimeout,
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxDocument,
	}
	direct := proxied.Clone()
	direct.Proxy, direct.DialContext = nil, (&net.Dialer{Control: refusePrivate, Timeout: documentTimeout}).DialContext
	return &documents{
		publishers: publishers,
		direct:     fetch.Client(direct, documentTimeout),
		proxied:    fetch.Client(proxied, documentTimeout),
		outbound:   outbound,
		cache:      cache.New(cache.Options[*document]{Size: maxDocuments, Life: func(*document) time.Duration { return documentReserve }}),
		fetches:    make(chan struct{}, maxFetches),
		pace:       newThrottle("metadata documents", allRate, logger),
	}
}

// publisherOf returns the host and port of a client id that is an HTTPS URL
// with a path, and otherwise "".
func publisherOf(id string) string {
	parts := plainURI.FindStringSubmatch(id)
	if len(id) > maxRedirectURI || parts == nil || parts[1] != "https" ||
		len(parts[4]) < 2 || parts[4][0] != '/' || dotSegment.MatchString(parts[4]) {
		return ""
	}
	return strings.ToLower(parts[2]) + parts[3]
}

func checkPublishers(hosts []string) error {
	for _, host := range hosts {
		if host == "" || strings.Contains(host, "*") || publisherOf("https://"+host+"/client") != host {
			return fmt.Errorf("publisher %q: write a host in lower case, such as claude.ai, without a scheme, path or wildcard", host)
		}
	}
	return nil
}

func (d *documents) accepts(publisher string) bool {
	return publisher != "" && (len(d.publishers) == 0 || slices.Contains(d.publishers, publisher))
}

// usesProxy reports whether outbound reaches host through a proxy.
func usesProxy(outbound *http.Transport, host string) bool {
	if outbound.Proxy == nil {
		return false
	}
	proxy, _ := outbound.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: host}})
	return proxy != nil
}

// haveWayOut reports whether documents can be expected to be within reach.
func (d *documents) haveWayOut() bool {
	return len(d.publishers) > 0 || !usesProxy(d.outbound, "client.invalid")
}

// clientFor leaves a host that is plainly private to the guard, named or not.
func (d *documents) clientFor(publisher string) *http.Client {
	if slices.Contains(d.publishers, publisher) && !isPlainlyPrivate(publisher) && usesProxy(d.outbound, publisher) {
		return d.proxied
	}
	return d.direct
}

// get returns the client that id describes. from is the sender who asks.
func (d *documents) get(ctx context.Context, id, from string) (*client, error) {
	last, known := d.cache.Get(id)
	if known && time.Since(last.fetched) < documentTTL {
		return last.client, nil
	}
	publisher := publisherOf(id)
	status, body, err := d.download(ctx, d.clientFor(publisher), id, from)
	if known && errors.Is(err, errThrottled) {
		return last.client, nil
	}
	var c *client
	if err == nil {
		c, err = parseDocument(id, body)
	}
	if err != nil {
		if status != 0 && ctx.Err() == nil { // the publisher has answered, and no longer stands for the last copy
			d.cache.Delete(id)
		}
		return nil, fmt.Errorf("%s: %w", publisher, err)
	}
	c.publisher = publisher
	d.cache.Set(id, &document{c, time.Now()})
	return c, nil
}

func (d *documents) download(ctx context.Context, through *http.Client, id, from string) (status int, body []byte, err error) {
	if !d.pace.allow(from) {
		return 0, nil, errThrottled
	}
	select {
	case d.fetches <- struct{}{}:
		defer func() { <-d.fetches }()
	default:
		return 0, nil, errThrottled
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return 0, nil, errors.New("the client id is not a URL")
	}
	status, body, err = fetch.JSON(through, request, maxDocument)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("HTTP %d", status)
	}
	return status, body, err
}

func parseDocument(id string, body []byte) (*client, error) {
	var document clientMetadata
	switch {
	case json.Unmarshal(body, &document) != nil:
		return nil, errors.New("it is not client metadata in JSON")
	case document.ID != id:
		return nil, errors.New("its client_id is not its own URL")
	case strings.HasPrefix(document.AuthMethod, "client_secret"),
		document.AuthMethod != "" && document.AuthMethod != "none" && !slices.Contains(document.AuthMethods, "none"):
		return nil, errors.New(`it does not offer the token_endpoint_auth_method "none"`)
	}
	return &client{Name: displayName(document.Name), RedirectURIs: document.RedirectURIs}, nil
}
