// Package logon is the interface between a destination and its credentials.
//
// Credentials are Caddy modules in the namespace http.mcp.credentials. They
// keep no state: the destination caches each logon, across reloads too, renews
// it, asks for one at a time and keeps the logons of different users apart.
package logon

import (
	"context"
	"crypto/tls"
	"net/http"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// Credentials obtain what a request presents to a backend.
type Credentials interface {
	Traits() Traits
	// Logon returns a new logon. Only an [*mcp.Error] is shown to the caller;
	// the text of any other error goes to the log.
	Logon(ctx context.Context, req *Request) (*Logon, error)
}

// Traits tell the destination how to treat the logons of some credentials.
type Traits struct {
	// PerUser logons are made in the caller's name. The destination refuses
	// callers without a token, applications and users without a name.
	PerUser bool
	// PerToken logons hold the caller's own token or were granted for it, so each
	// token has its own: a provider may refuse a weaker token of the same user.
	PerToken bool
	// NeedsName requires user_map or user_claim, for [Request.User].
	NeedsName bool
	// NeedsTLS requires an https URL.
	NeedsTLS bool
	// WithoutUser is sent with the gateway's own requests, which PerUser
	// credentials do not log on.
	WithoutUser http.Header
	// Shared logons are worth passing to other replicas, which get them sealed.
	// They cannot have a certificate.
	Shared bool
}

// A Request asks for a logon.
type Request struct {
	// Caller is set for PerUser credentials, and User is the caller's name in
	// the backend, if the destination knows one.
	Caller *mcp.Caller
	User   string
	// Previous is the logon that is being replaced, if any. Refused says that
	// the backend did not accept it.
	Previous *Logon
	Refused  bool
	// Transport has the destination's CAs, client certificate and proxy. It
	// follows no redirect, and verifies any host but the backend's own.
	Transport http.RoundTripper
	Host      *mcp.Host
}

// A Logon is presented with each request. It must not change once returned.
type Logon struct {
	// Header has canonical keys.
	Header http.Header `json:"header"`
	// Certificate is presented in the handshake of connections that serve no
	// other logon.
	Certificate *tls.Certificate `json:"-"`
	// User names the backend user in the audit log.
	User string `json:"user,omitempty"`
	// Password says that the Authorization header holds User's password, which
	// is not tried again at once when refused, lest the user be locked.
	Password bool `json:"password,omitempty"`
	// From Renew on a successor is fetched while the logon is still used, until
	// it Expires. A zero time never comes.
	Renew   time.Time `json:"renew,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// State is for the credentials' own use, such as a refresh token.
	State string `json:"state,omitempty"`
}
