package destination

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/retry"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/shared"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

const (
	// transit lengthens each window: we count a request when it leaves and the
	// backend when it arrives, and the first may have been the slower.
	transit = 150 * time.Millisecond
	// longestWait covers a one-second window. Longer waits are the caller's.
	longestWait = time.Second + transit
	// awaitAnswers is the wait while requests in flight may use up what is left.
	awaitAnswers = 25 * time.Millisecond
)

// windows are those that Ariba reports on.
var windows = [...]struct {
	name, header string
	length       time.Duration
}{
	{"second", "X-Ratelimit-Remaining-Second", time.Second},
	{"minute", "X-Ratelimit-Remaining-Minute", time.Minute},
	{"hour", "X-Ratelimit-Remaining-Hour", time.Hour},
	{"day", "X-Ratelimit-Remaining-Day", 24 * time.Hour},
}

// A quota is what a backend has said about the requests it will still take.
type quota struct {
	label string

	mu       sync.Mutex
	inFlight int
	// reports counts the answers that changed left.
	reports ticket
	left    [len(windows)]remainder
	// closed is when a 429 or a Retry-After ends.
	closed time.Time
}

type remainder struct {
	count int
	until time.Time
}

// A ticket says how many reports had come in when a request left.
type ticket uint64

// take admits a request, to be followed by done, or says how long to wait.
func (q *quota) take() (ticket, time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wait := q.waitLocked()
	if wait == 0 {
		q.inFlight++
	}
	return q.reports, wait
}

func (q *quota) done() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.inFlight--
}

func (q *quota) wait() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waitLocked()
}

func (q *quota) waitLocked() time.Duration {
	if q.reports == 0 {
		return 0
	}
	now := time.Now()
	wait := max(q.closed.Sub(now), 0)
	for _, left := range q.left {
		switch {
		case !now.Before(left.until):
		case left.count == 0:
			wait = max(wait, left.until.Sub(now))
		case left.count <= q.inFlight:
			wait = max(wait, awaitAnswers)
		}
	}
	return wait
}

// observe reads the quota headers of an answer.
func (q *quota) observe(t ticket, status int, header http.Header) {
	q.mu.Lock()
	defer q.mu.Unlock()
	overtaken, spent := t != q.reports, false
	for i, window := range windows {
		values := header[window.header]
		if values == nil {
			continue
		}
		count, err := strconv.Atoi(values[0])
		if err != nil {
			continue
		}
		now, left := time.Now(), &q.left[i]
		spent = spent || count <= 0
		// Of answers that crossed, the one with less left is the later.
		if overtaken && now.Before(left.until) && left.count <= count {
			continue
		}
		*left = remainder{max(count, 0), now.Add(window.length)}
		if reset := resetIn(header); count <= 0 && reset > 0 {
			left.until = now.Add(min(reset, window.length))
		}
		q.reports++
	}
	if status == http.StatusTooManyRequests && (!spent || resetIn(header) > 0) {
		if until := time.Now().Add(cmp.Or(resetIn(header), time.Second)); until.After(q.closed) {
			q.closed = until
		}
		q.reports++
	}
}

func resetIn(header http.Header) time.Duration {
	return max(retry.After(header, "Ratelimit-Reset"), retry.After(header, "Retry-After"))
}

// An allowance is a set of configured rate limits, counted in the store.
type allowance struct {
	label, key string
	// limits have their windows lengthened by transit.
	limits []store.Limit
	// own counts while a shared store is down.
	own store.Store

	mu sync.Mutex
	// uses are this process's, oldest first, for the metrics.
	uses []time.Time
}

// limitTo adds limits, which are counted together wherever they and scope agree.
func (d *Destination) limitTo(limits []store.Limit, label string, scope ...string) {
	if len(limits) == 0 {
		return
	}
	a := &allowance{label: label, key: "quota/" + shared.Digest(append(scope, text(limits))...), own: store.NewMemory()}
	for _, limit := range limits {
		a.limits = append(a.limits, store.Limit{Count: limit.Count, Window: limit.Window + transit})
	}
	slices.SortFunc(a.limits, func(a, b store.Limit) int { return cmp.Compare(a.Window, b.Window) })
	d.allowances = append(d.allowances, keep(d.link, d.link.allowances, a.key, a))
}

// take counts a request, or says how long it must wait.
func (a *allowance) take(ctx context.Context, s store.Store, write bool) (time.Duration, error) {
	limited, cancel := context.WithTimeout(ctx, shared.Timeout)
	defer cancel()
	wait, err := s.Take(limited, a.key, a.limits)
	if err != nil && !write {
		wait, err = a.own.Take(ctx, a.key, a.limits)
	}
	if err != nil {
		return 0, mcp.Errorf(mcp.BackendUnavailable, "The gateway cannot count this request against the backend's quota, so it was not sent. Try again later.").
			Because(fmt.Errorf("store: %w", err))
	}
	if wait == 0 {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.uses = append(a.since(a.limits[len(a.limits)-1].Window), time.Now())
	}
	return wait, nil
}

// since returns the uses within the last window.
func (a *allowance) since(window time.Duration) []time.Time {
	first, _ := slices.BinarySearchFunc(a.uses, time.Now().Add(-window), time.Time.Compare)
	return a.uses[first:]
}
