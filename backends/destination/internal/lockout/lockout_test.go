package lockout

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// newGuard stands for For in a process of its own.
func newGuard(password string) *Guard {
	return &Guard{account: "TECH", password: password, turn: make(chan struct{}, 1)}
}

// burst makes 20 calls at once that take a second each, and counts those sent.
func burst(ctx context.Context, host *mcp.Host, verdict Verdict, replicas ...*Guard) int64 {
	var sent atomic.Int64
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			if try, err := replicas[i%len(replicas)].Begin(ctx, host); err == nil {
				sent.Add(1)
				time.Sleep(time.Second)
				try.End(ctx, verdict)
			}
		})
	}
	wg.Wait()
	return sent.Load()
}

type sharedStore struct{ store.Store }

func (sharedStore) Shared() bool { return true }

func TestAWrongPasswordIsSentThreeTimesInAll(t *testing.T) {
	sealer, err := seal.New(make([]byte, seal.MinSecret))
	if err != nil {
		t.Fatal(err)
	}
	for _, replicas := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			host := &mcp.Host{Store: store.NewMemory(), Sealer: sealer}
			if replicas > 1 {
				host.Store = sharedStore{host.Store}
			}
			var all []*Guard
			for range replicas {
				all = append(all, newGuard("wrong"))
			}
			var sent int64
			for range 60 {
				sent += burst(t.Context(), host, Refused, all...)
				time.Sleep(time.Hour)
			}
			if sent != 3 {
				t.Errorf("%d replicas sent it %d times", replicas, sent)
			}
			if burst(t.Context(), host, Accepted, newGuard("right")) != 20 {
				t.Error("a new password is held up by the old")
			}
		})
	}
}

func TestAnAcceptedPasswordIsSentFreelyUntilItHasBeenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuard("p")
		burst(t.Context(), nil, Refused, g)
		time.Sleep(pauses[0])
		for _, want := range []time.Duration{2 * time.Second, time.Second} {
			start := time.Now()
			if sent := burst(t.Context(), nil, Accepted, g); sent != 20 || time.Since(start) != want {
				t.Errorf("%d calls in %v of simulated time, want 20 in %v", sent, time.Since(start), want)
			}
		}
		time.Sleep(trust)
		if sent := burst(t.Context(), nil, Refused, g); sent != 1 {
			t.Errorf("a password that was changed overnight was sent %d times", sent)
		}
	})
}

func TestALateSuccessDoesNotLiftThePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuard("p")
		burst(t.Context(), nil, Accepted, g)
		slow, _ := g.Begin(t.Context(), nil)
		burst(t.Context(), nil, Refused, g)
		slow.End(t.Context(), Accepted)
		if _, err := g.Begin(t.Context(), nil); err == nil {
			t.Error("the password may be sent again")
		}
	})
}
