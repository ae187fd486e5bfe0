// Package lockout keeps a wrong password from locking a backend's user. SAP
// counts failed logons until one succeeds, and by default locks at five.
package lockout

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/retry"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/shared"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	// trust is how long after its last use a password is still taken to be good.
	trust = 5 * time.Minute
	// sharedFor is how long other replicas see a refusal.
	sharedFor = 24 * time.Hour
	// claimFor bounds a replica's turn.
	claimFor = 5 * time.Second
	// checkFor bounds a Check, which makes up to three reads.
	checkFor = 20 * time.Second
	poll     = 50 * time.Millisecond
)

// Guards are process-wide, because the count in the backend is the same
// whichever destination or configuration sends the password.
var guards = cache.New(cache.Options[*Guard]{Size: 4096})

// A Verdict is what an answer says about the password.
type Verdict int

const (
	// Unknown says nothing.
	Unknown Verdict = iota
	// Accepted lifts a pause. It does not undo the count of refusals, since the
	// backend may have gone by a cookie, or may ask for no logon there.
	Accepted
	// Proven says that the backend has checked the password and taken it.
	Proven
	// Refused may be about the password, or only about that request.
	Refused
)

// A Check sends the password once at most, with a request that a good one passes.
// It returns Proven, Refused or Unknown. It is nil where a success is proof enough.
type Check func(context.Context) Verdict

// A Guard watches one password of one account. The nil Guard allows everything.
type Guard struct {
	account, password string
	// trustedUntil is in Unix nanoseconds, and 0 after a refusal.
	trustedUntil atomic.Int64
	turn         chan struct{}

	mu       sync.Mutex
	refusals refusals
	// credit is earned by a success. It lets one Check go before its pause is
	// over, in place of the attempt that would follow the pause.
	credit bool
}

// For returns the Guard of a password. account names the system and the user.
func For(password string, account ...string) *Guard {
	g := &Guard{account: shared.Digest(account...), password: shared.Digest(password), turn: make(chan struct{}, 1)}
	return guards.Obtain(g.account+g.password, func() *Guard { return g })
}

// A Try is the permission to send the password once.
type Try struct {
	guard *Guard
	host  *mcp.Host
	// release is set if this try goes alone.
	release func()
}

// Begin waits until the password may be sent. Until it has been accepted, that
// is by one request at a time, over all replicas. After a refusal, check goes first.
func (g *Guard) Begin(ctx context.Context, host *mcp.Host, check Check) (Try, error) {
	try := Try{guard: g, host: host}
	if g == nil || g.trusted() {
		return try, nil
	}
	select {
	case g.turn <- struct{}{}:
	case <-ctx.Done():
		return Try{}, ctx.Err()
	}
	if g.trusted() {
		<-g.turn
		return try, nil
	}
	unclaim, err := g.claim(ctx, g.record(host))
	if err != nil {
		<-g.turn
		return Try{}, err
	}
	alone := Try{g, host, func() { unclaim(); <-g.turn }}
	if g.spendCheck() && check != nil {
		if verdict := run(ctx, check); verdict != Unknown {
			alone.note(ctx, verdict)
		} else {
			alone.update(ctx, func(r *refusals) { r.Unsure = true })
		}
	}
	if err := g.state().paused(); err != nil || g.trusted() {
		alone.release()
		return try, err
	}
	return alone, nil
}

// run keeps a caller who hangs up from cutting short a check that others wait for.
func run(ctx context.Context, check Check) Verdict {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkFor)
	defer cancel()
	return check(ctx)
}

// Clears reports whether the password proves good after a refusal.
func (g *Guard) Clears(ctx context.Context, host *mcp.Host, check Check) bool {
	try, err := g.Begin(ctx, host, check)
	if err == nil && try.Alone() {
		try.release()
	}
	return g != nil && g.trusted() && g.state().Count == 0
}

func (g *Guard) trusted() bool { return time.Now().UnixNano() < g.trustedUntil.Load() }

func (g *Guard) record(host *mcp.Host) shared.Record {
	return shared.Record{Host: host, Kind: "refusal.v1", Key: g.account, Secret: g.password}
}

func (g *Guard) state() refusals {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.refusals
}

// claim takes the turn among replicas, and learns of their refusals.
func (g *Guard) claim(ctx context.Context, record shared.Record) (release func(), err error) {
	g.mu.Lock()
	paused, credit := g.refusals.paused(), g.credit
	g.mu.Unlock()
	if paused != nil && !credit {
		return nil, paused
	}
	release, ok := record.Claim(ctx, claimFor)
	for ; !ok; release, ok = record.Claim(ctx, claimFor) {
		if !retry.Sleep(ctx, poll) {
			return nil, context.DeadlineExceeded
		}
	}
	g.learn(ctx, record)
	return release, nil
}

func (g *Guard) learn(ctx context.Context, record shared.Record) {
	var theirs refusals
	record.Get(ctx, &theirs)
	g.mu.Lock()
	defer g.mu.Unlock()
	if theirs.At.After(g.refusals.At) || theirs.At.Equal(g.refusals.At) && theirs.Unsure {
		g.refusals = theirs
	}
}

// spendCheck reports whether a Check is due.
func (g *Guard) spendCheck() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	due := g.refusals.Count > 0 && !g.refusals.final() && !g.refusals.Unsure && (g.credit || g.refusals.paused() == nil)
	g.credit = g.credit && g.refusals.Count == 0
	return due
}

// Alone reports whether the password was unproven when the try began.
func (t Try) Alone() bool { return t.release != nil }

// End reports how the try went. check settles a success that follows refusals.
func (t Try) End(ctx context.Context, verdict Verdict, check Check) {
	if t.guard == nil {
		return
	}
	if t.Alone() {
		defer t.release()
		if verdict == Accepted && check == nil {
			verdict = Proven
		} else if verdict == Accepted && t.guard.state().Count > 0 {
			if checked := run(ctx, check); checked != Unknown {
				verdict = checked
			}
		}
	}
	t.note(ctx, verdict)
}

func (t Try) note(ctx context.Context, verdict Verdict) {
	switch g := t.guard; {
	case verdict == Unknown:
	case verdict == Refused:
		g.trustedUntil.Store(0)
		t.update(ctx, func(r *refusals) {
			r.add(t.Alone())
			g.trustedUntil.Store(0) // a check may have passed meanwhile
		})
	case t.Alone():
		g.mu.Lock()
		forgiven := verdict == Proven && g.refusals.Count > 0
		if g.credit = true; forgiven {
			g.refusals = refusals{At: time.Now()}
		}
		g.trustedUntil.Store(time.Now().Add(trust).UnixNano())
		g.mu.Unlock()
		if forgiven {
			g.record(t.host).Delete(ctx)
		}
	default:
		// A success that overlapped a refusal does not lift the pause.
		if until := g.trustedUntil.Load(); until != 0 {
			g.trustedUntil.CompareAndSwap(until, time.Now().Add(trust).UnixNano())
		}
	}
}

// update changes the refusals, for all replicas.
func (t Try) update(ctx context.Context, change func(*refusals)) {
	g := t.guard
	g.learn(ctx, g.record(t.host))
	g.mu.Lock()
	change(&g.refusals)
	r := g.refusals
	g.mu.Unlock()
	g.record(t.host).Put(ctx, r, sharedFor)
}
