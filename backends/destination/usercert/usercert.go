// Package usercert logs on to an ABAP system with a short-lived X.509
// certificate in the caller's name.
package usercert

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
)

const (
	defaultLifetime  = 5 * time.Minute
	shortestLifetime = time.Minute
	longestLifetime  = time.Hour
	// backdate allows for a backend whose clock is behind.
	backdate = time.Minute
	// forwardHeader is where ICM looks for a certificate from a trusted proxy.
	forwardHeader = "Ssl_client_cert"
)

// Credentials sign a certificate for each caller. Its common name is the
// caller's {user.name}.
type Credentials struct {
	// PKI names a CA that is declared in Caddy's pki app, whose intermediate
	// signs. Its root is kept out of the system's trust store.
	PKI string `json:"pki,omitempty"`
	// CA signs instead, from files.
	CA *transport.KeyPair `json:"ca,omitempty"`
	// Organization, Unit and Country complete the subject. Default: none.
	Organization []string `json:"organization,omitempty"`
	Unit         []string `json:"organizational_unit,omitempty"`
	Country      []string `json:"country,omitempty"`
	// Lifetime is between 1m and 1h. Default: 5m.
	Lifetime caddy.Duration `json:"lifetime,omitempty"`
	// Forward sends the certificate in the SSL_CLIENT_CERT header, as the Cloud
	// Connector does, over a connection with the destination's own client
	// certificate. Default: it is presented in the TLS handshake.
	Forward bool `json:"forward,omitempty"`

	// issuer returns the CA's current chain and key, which rotate.
	issuer func() *tls.Certificate
}

// An empty header keeps ICM from logging on the connection's own certificate.
var nobody = http.Header{forwardHeader: {""}}

// Traits implements [logon.Credentials].
func (c *Credentials) Traits() logon.Traits {
	traits := logon.Traits{PerUser: true, NeedsName: true, NeedsTLS: true}
	if c.Forward {
		traits.WithoutUser = nobody
	}
	return traits
}

// Logon implements [logon.Credentials].
func (c *Credentials) Logon(_ context.Context, req *logon.Request) (*logon.Logon, error) {
	issuer := c.issuer()
	if err := checkIssuer(issuer.Leaf); err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now, lifetime := time.Now(), cmp.Or(time.Duration(c.Lifetime), defaultLifetime)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:               pkix.Name{CommonName: req.User, Organization: c.Organization, OrganizationalUnit: c.Unit, Country: c.Country},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	// The last fifth is left to a backend whose clock is ahead.
	l := &logon.Logon{User: req.User, Expires: now.Add(lifetime * 4 / 5)}
	if c.Forward {
		l.Header = http.Header{forwardHeader: {base64.StdEncoding.EncodeToString(der)}}
	} else {
		l.Certificate = &tls.Certificate{Certificate: append([][]byte{der}, issuer.Certificate...), PrivateKey: key}
	}
	return l, nil
}

func checkIssuer(cert *x509.Certificate) error {
	switch {
	case !cert.IsCA || cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0:
		return errors.New("the certificate may not sign others; it needs CA:TRUE and keyCertSign")
	case time.Now().After(cert.NotAfter):
		return errors.New("the CA's certificate expired on " + cert.NotAfter.Format(time.DateOnly))
	}
	return nil
}
