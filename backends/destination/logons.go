package destination

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/lease"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/retry"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/shared"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	// claimFor is the longest that a replica waits for another's token request.
	claimFor  = 5 * time.Second
	claimPoll = 50 * time.Millisecond
	// Connections of one user's certificate are many, so few stay open, briefly.
	userIdleConns   = 4
	userIdleTimeout = 20 * time.Second
)

// A heldLogon is the place of one key's successive logons.
type heldLogon struct {
	lease.Cell[credential]
	life time.Duration
}

// A credential is a logon that is ready for use.
type credential struct {
	*logon.Logon
	cell *lease.Cell[credential]
	// own is set if the logon has a certificate.
	own *connections
}

// anonymous stands in where there are no credentials.
var anonymous = &credential{Logon: new(logon.Logon)}

// drop ends the use of a credential that was refused.
func (c *credential) drop() {
	if c.cell != nil {
		c.cell.Drop(c)
	}
}

// equal reports whether the backend would see no difference.
func equal(a, b *logon.Logon) bool {
	return a.Certificate == b.Certificate && maps.EqualFunc(a.Header, b.Header, slices.Equal)
}

// credential returns the logon of some credentials, which may be nil.
func (d *Destination) credential(ctx context.Context, r *route, credentials logon.Credentials, why purpose, caller *mcp.Caller) (*credential, error) {
	if credentials == nil {
		return anonymous, nil
	}
	key := logonKey{route: r.key, purpose: why}
	if traits := credentials.Traits(); traits.PerUser {
		name, err := "", requirePerson(caller)
		if d.users != nil {
			name, err = d.users.name(caller)
		}
		if err != nil {
			return nil, err
		}
		if key.person = personOf(caller, name); traits.PerToken {
			key.token = caller.Token
		}
	} else {
		caller = nil
	}
	cell := &d.link.logons.Obtain(cache.Key(key.parts()...), func() *heldLogon {
		if key.token == "" {
			return &heldLogon{life: cache.Forever}
		}
		return &heldLogon{life: max(time.Until(caller.Expires), time.Minute)}
	}).Cell
	if c := cell.Fresh(); c != nil {
		return c, nil
	}
	return cell.Get(ctx, d.fetcher(r, credentials, key, caller, cell))
}

func (d *Destination) fetcher(r *route, credentials logon.Credentials, key logonKey, caller *mcp.Caller, cell *lease.Cell[credential]) lease.Fetch[credential] {
	return func(ctx context.Context, previous *credential, refused bool) (*credential, lease.Term, error) {
		req := &logon.Request{Caller: caller, User: key.name, Refused: refused, Transport: tokenTransport{d.link, r}, Host: d.host}
		if previous != nil {
			req.Previous = previous.Logon
		}
		obtain := obtain
		if credentials.Traits().Shared {
			obtain = d.sharing(key)
		}
		l, err := obtain(ctx, credentials, req)
		if err != nil {
			return nil, lease.Term{}, err
		}
		c := &credential{Logon: l, cell: cell}
		if l.Certificate != nil {
			t := transport.Presenting(r.conns.reads, l.Certificate)
			if caller != nil {
				t.MaxIdleConnsPerHost, t.IdleConnTimeout = userIdleConns, userIdleTimeout
			}
			c.own = newConnections(t)
		}
		if previous != nil {
			previous.own.close()
		}
		return c, lease.Term{Renew: l.Renew, Expires: l.Expires}, nil
	}
}

type obtainFunc = func(context.Context, logon.Credentials, *logon.Request) (*logon.Logon, error)

// obtain asks credentials for a logon. A user's ends with their own token.
func obtain(ctx context.Context, credentials logon.Credentials, req *logon.Request) (*logon.Logon, error) {
	given, err := credentials.Logon(ctx, req)
	if err == nil && !validHeader(given.Header) {
		err = errors.New("a token holds a line break or another control character")
	}
	if err != nil {
		return nil, logonFailure(err, req.Caller)
	}
	l := *given
	if c := req.Caller; c != nil && !c.Expires.IsZero() && (l.Expires.IsZero() || c.Expires.Before(l.Expires)) {
		l.Expires = c.Expires
	}
	return &l, nil
}

// logonFailure says who can help: the client with another token, or an
// administrator. caller is nil for a technical logon.
func logonFailure(err error, caller *mcp.Caller) error {
	const askAdministrator = "The gateway could not log on to the backend. An administrator must check its credentials."
	switch e, told := errors.AsType[*mcp.Error](err); {
	case !told:
		return mcp.Errorf(mcp.BackendAuth, askAdministrator).Because(fmt.Errorf("credentials: %w", transport.Cause(err)))
	case caller == nil && e.Challenge != nil:
		return mcp.Errorf(mcp.BackendAuth, askAdministrator).Because(e.Cause)
	// SAP's tokens are admitted for longer than a token endpoint takes them.
	case caller != nil && e.Code == mcp.BackendAuth && caller.Expired():
		expired := mcp.Errorf(mcp.BackendAuth, "Your token has expired. Refresh it, and call again.").Because(e.Cause)
		expired.Challenge = new(mcp.Challenge)
		return expired
	}
	return err
}

func validHeader(header http.Header) bool {
	for _, values := range header {
		if slices.ContainsFunc(values, func(v string) bool { return !httpguts.ValidHeaderFieldValue(v) }) {
			return false
		}
	}
	return true
}

// sharing returns an obtain that uses another replica's logon where there is
// one, and lets one replica at a time ask for a new one.
func (d *Destination) sharing(key logonKey) obtainFunc {
	record := shared.Record{Host: d.host, Kind: "logon.v1", Key: shared.Digest(append([]string{d.link.account}, key.parts()...)...)}
	return func(ctx context.Context, credentials logon.Credentials, req *logon.Request) (*logon.Logon, error) {
		for {
			release, claimed := record.Claim(ctx, claimFor)
			if theirs := new(logon.Logon); record.Get(ctx, theirs) && (!req.Refused || !equal(theirs, req.Previous)) {
				if (lease.Term{Renew: theirs.Renew, Expires: theirs.Expires}).Fresh() {
					release()
					return theirs, nil
				}
				req.Previous, req.Refused = theirs, false
			}
			if claimed || !retry.Sleep(ctx, claimPoll) {
				defer release()
				l, err := obtain(ctx, credentials, req)
				if err == nil {
					record.Put(ctx, l, time.Until(l.Expires))
				}
				return l, err
			}
		}
	}
}
