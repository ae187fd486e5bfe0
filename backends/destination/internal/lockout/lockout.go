// Package lockout keeps a wrong password from locking a backend's user. SAP
// counts failed logons until one succeeds, and by default locks at five.
package lockout

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/retry"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/shared"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// pauses follow the first and second refusal in a row. After the third the
// password is not tried again.
var pauses = [...]time.Duration{time.Minute, 15 * time.Minute}

const (
	// trust is how long after its last use a password is still taken to be good.
	trust = 5 * time.Minute
	// sharedFor is how long other replicas see a refusal.
	sharedFor = 24 * time.Hour
	claimFor  = 5 * time.Second
	poll      = 50 * time.Millisecond
)

var errPaused = errors.New("the password is paused after a refusal")

// Guards are process-wide, because the count in the backend is the same
// whichever destination or configuration sends the password.
var guards = otter.Must(&otter.Options[string, *Guard]{MaximumSize: 4096})

// A Verdict is what an answer says about the password.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota
	Accepted
	Refused
)

// A Guard watches one password of one account. The nil Guard allows everything.
type Guard struct {
	account, password string
	// trustedUntil is in Unix nanoseconds, and 0 after a refusal.
	trustedUntil atomic.Int64
	turn         chan struct{}

	mu      sync.Mutex
	refusal refusal
}

type refusal struct {
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

// For returns the Guard of a password. account names the system and the user.
func For(password string, account ...string) *Guard {
	g := &Guard{account: shared.Digest(account...), password: shared.Digest(password), turn: make(chan struct{}, 1)}
	g, _ = guards.SetIfAbsent(g.account+g.password, g)
	return g
}

// A Try is the permission to send the password once.
type Try struct {
	guard *Guard
	host  *mcp.Host
	// release is set if this try goes alone.
	release func()
}

// Begin waits until the password may be sent. Until it has been accepted, that
// is by one request at a time, over all replicas.
func (g *Guard) Begin(ctx context.Context, host *mcp.Host) (Try, error) {
	if g == nil || g.trusted() {
		return Try{guard: g, host: host}, nil
	}
	select {
	case g.turn <- struct{}{}:
	case <-ctx.Done():
		return Try{}, ctx.Err()
	}
	if g.trusted() {
		<-g.turn
		return Try{guard: g, host: host}, nil
	}
	unclaim, err := g.claim(ctx, g.record(host))
	if err != nil {
		<-g.turn
		return Try{}, err
	}
	return Try{g, host, func() { unclaim(); <-g.turn }}, nil
}

func (g *Guard) trusted() bool { return time.Now().UnixNano() < g.trustedUntil.Load() }

func (g *Guard) record(host *mcp.Host) shared.Record {
	return shared.Record{Host: host, Kind: "refusal.v1", Key: g.account, Secret: g.password}
}

// claim takes the turn among replicas, unless one of them was refused.
func (g *Guard) claim(ctx context.Context, record shared.Record) (release func(), err error) {
	if err := g.paused(refusal{}); err != nil {
		return nil, err
	}
	release, ok := record.Claim(ctx, claimFor)
	for ; !ok; release, ok = record.Claim(ctx, claimFor) {
		if !retry.Sleep(ctx, poll) {
			return nil, context.DeadlineExceeded
		}
	}
	var theirs refusal
	record.Get(ctx, &theirs)
	if err := g.paused(theirs); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (g *Guard) paused(theirs refusal) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if theirs.At.After(g.refusal.At) {
		g.refusal = theirs
	}
	const reason = "The backend refused the gateway's password, which is paused so that the user is not locked. An administrator must check it."
	switch r := g.refusal; {
	case r.Count > len(pauses):
		return mcp.Errorf(mcp.BackendAuth, "%s It is not tried again until it is changed.", reason).Because(errPaused)
	case r.Count > 0 && time.Since(r.At) < pauses[r.Count-1]:
		return retry.Later(mcp.BackendAuth, pauses[r.Count-1]-time.Since(r.At), reason).Because(errPaused)
	}
	return nil
}

// Alone reports whether the password was unproven when the try began.
func (t Try) Alone() bool { return t.release != nil }

// End reports how the try went.
func (t Try) End(ctx context.Context, verdict Verdict) {
	g := t.guard
	if t.Alone() {
		defer t.release()
	}
	switch {
	case g == nil:
	case verdict == Refused:
		g.mu.Lock()
		g.trustedUntil.Store(0)
		g.refusal = refusal{g.refusal.Count + 1, time.Now()}
		if !t.Alone() {
			// Requests that were under way together get one more chance.
			g.refusal.Count = min(g.refusal.Count, len(pauses))
		}
		r := g.refusal
		g.mu.Unlock()
		g.record(t.host).Put(ctx, r, sharedFor)
	case verdict == Accepted && t.Alone():
		g.mu.Lock()
		forgiven := g.refusal.Count > 0
		g.refusal = refusal{At: time.Now()}
		g.trustedUntil.Store(time.Now().Add(trust).UnixNano())
		g.mu.Unlock()
		if forgiven {
			g.record(t.host).Delete(ctx)
		}
	case verdict == Accepted:
		// A success that overlapped a refusal does not lift the pause.
		if until := g.trustedUntil.Load(); until != 0 {
			g.trustedUntil.CompareAndSwap(until, time.Now().Add(trust).UnixNano())
		}
	}
}
