// Package transport makes the gateway's outgoing connections, to backends and
// to identity providers, from the "tls" and "proxy" options.
package transport

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
)

const (
	connectTimeout = 10 * time.Second
	// idleTimeout is below that of SAP's ICM and most load balancers, 60 s, so
	// that it is we who close an idle connection.
	idleTimeout    = 50 * time.Second
	idleConns      = 256
	maxHeaderBytes = 256 << 10
)

// Options say how to reach a server. The zero value trusts the system's roots
// and uses the proxy in the environment.
type Options struct {
	// TLS adds private CAs and a client certificate.
	TLS *TLS `json:"tls,omitempty"`
	// Proxy is the URL of an outbound proxy, which may hold a user and password,
	// or "off". Default: HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
	Proxy string `json:"proxy,omitempty"`
}

// TLS says whom to trust and what to present.
type TLS struct {
	// CA lists files with certificates to trust besides the system's.
	CA []string `json:"ca,omitempty"`
	// Client is presented to servers that ask for a certificate.
	Client *KeyPair `json:"client_certificate,omitempty"`
	// SkipVerify accepts any server, and so lets others read the traffic.
	SkipVerify bool `json:"insecure_skip_verify,omitempty"`
}

// New returns a transport for the options.
func (o *Options) New() (*http.Transport, error) {
	proxy, err := o.proxy()
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	config, err := o.TLS.Config()
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	return &http.Transport{
		Proxy:                  proxy,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		IdleConnTimeout:        idleTimeout,
		MaxIdleConns:           idleConns,
		MaxIdleConnsPerHost:    idleConns,
		MaxResponseHeaderBytes: maxHeaderBytes,
		ReadBufferSize:         16 << 10,
	}, nil
}

// Key returns a digest that changes with the options and their CA files. A
// transport can be kept across a reload for as long as it stays the same.
func (o *Options) Key() string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(o) // plain data into a hash
	proxy, _ := secret.Resolve(o.Proxy)   // New reports what cannot be read
	digest.Write([]byte(proxy))
	for _, path := range cmp.Or(o.TLS, &TLS{}).CA {
		file, _ := secret.File(path)
		digest.Write([]byte(file.Get()))
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func (o *Options) proxy() (func(*http.Request) (*url.URL, error), error) {
	switch o.Proxy {
	case "":
		return http.ProxyFromEnvironment, nil
	case "off":
		return nil, nil
	}
	value, err := secret.New(o.Proxy)
	if err != nil {
		return nil, err
	}
	address, err := secret.Derive(func(texts []string) (*url.URL, error) {
		u, err := url.Parse(texts[0])
		if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
			return nil, errors.New("write a URL such as http://proxy.example.com:3128, or off")
		}
		return u, nil
	}, value)
	if err != nil {
		return nil, err
	}
	return func(*http.Request) (*url.URL, error) { return address.Get(), nil }, nil
}

// Config returns the settings of a client. A nil t trusts the system's roots.
func (t *TLS) Config() (*tls.Config, error) {
	t = cmp.Or(t, &TLS{})
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: t.SkipVerify}
	for _, path := range t.CA {
		file, err := secret.File(path)
		if err != nil {
			return nil, err
		}
		certs, err := ParseCertificates([]byte(file.Get()), "")
		if err != nil {
			return nil, fmt.Errorf("ca %s: %w", path, err)
		}
		Trust(config, certs)
	}
	if t.Client != nil {
		pair, err := t.Client.Load()
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.Get(), nil }
	}
	return config, nil
}

// Trust adds certs to the roots of config, which start as the system's.
func Trust(config *tls.Config, certs []*x509.Certificate) {
	roots := config.RootCAs
	if roots == nil {
		roots, _ = x509.SystemCertPool() // a system without roots trusts only certs
	}
	config.RootCAs = cmp.Or(roots, x509.NewCertPool()).Clone()
	for _, cert := range certs {
		config.RootCAs.AddCert(cert)
	}
}

// Presenting returns a copy of t that presents cert. It shares no connection
// and no TLS session with t, since either would carry the other's identity.
func Presenting(t *http.Transport, cert *tls.Certificate) *http.Transport {
	t = t.Clone()
	t.TLSClientConfig.ClientSessionCache = nil
	t.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }
	return t
}

// Cause returns err without the URL that net/http adds, which may hold
// argument values and secrets.
func Cause(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
