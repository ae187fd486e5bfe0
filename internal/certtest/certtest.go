// Package certtest makes certificates for servers and clients on loopback, for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"time"
)

// A Cert is a certificate with its key.
type Cert struct {
	Pair            tls.Certificate
	CertPEM, KeyPEM string
}

// NewCA returns a certificate that signs others.
func NewCA() *Cert { return (*Cert)(nil).Issue("CA") }

// Issue returns a certificate with this common name, valid for 127.0.0.1 and hosts.
func (c *Cert) Issue(name string, hosts ...string) *Cert {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().AddDate(1, 0, 0),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: hosts, BasicConstraintsValid: true, IsCA: c == nil,
	}
	parent, signer := cert, any(key)
	if c != nil {
		parent, signer = c.Pair.Leaf, c.Pair.PrivateKey
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, cert, parent, key.Public(), signer))})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	return &Cert{must(tls.X509KeyPair(certPEM, keyPEM)), string(certPEM), string(keyPEM)}
}

// Pool trusts c alone.
func (c *Cert) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(c.Pair.Leaf)
	return pool
}

// Server returns the settings of a server with a certificate from c. It
// verifies a client's against clients, if one is presented.
func (c *Cert) Server(clients *Cert) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.Issue("server").Pair}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: clients.Pool()}
}

// Peer returns the common name in the client's certificate, or "".
func Peer(r *http.Request) string {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return ""
	}
	return r.TLS.PeerCertificates[0].Subject.CommonName
}

// must is for calls that fail only without randomness.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
