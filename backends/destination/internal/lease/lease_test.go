package lease

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A source counts its fetches, each of which takes a second and gives its number.
type source struct {
	Cell[int64]
	fetches atomic.Int64
	err     error
}

func (s *source) get(ctx context.Context) (*int64, error) {
	return s.Get(ctx, func(ctx context.Context, _ *int64, _ bool) (*int64, Term, error) {
		n := s.fetches.Add(1)
		time.Sleep(time.Second)
		return &n, Term{time.Now().Add(time.Minute), time.Now().Add(2 * time.Minute)}, errors.Join(s.err, ctx.Err())
	})
}

func (s *source) expect(t *testing.T, want int64) {
	t.Helper()
	if got, err := s.get(t.Context()); err != nil || *got != want {
		t.Fatalf("got %v, %v; want %d", got, err, want)
	}
}

func TestRenewalHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(source)
		s.expect(t, 1)
		time.Sleep(time.Minute)
		s.expect(t, 1)
		s.expect(t, 1)
		time.Sleep(2 * time.Second)
		s.expect(t, 2)
	})
}

func TestAFailedRenewalKeepsTheValueUntilItExpires(t *testing.T) {
	for cause, kept := range map[error]bool{errors.New("down"): true, ErrRevoked: false} {
		synctest.Test(t, func(t *testing.T) {
			s := new(source)
			s.expect(t, 1)
			s.err = cause
			time.Sleep(time.Minute)
			s.expect(t, 1)
			time.Sleep(2 * time.Second)
			if _, err := s.get(t.Context()); (err == nil) != kept {
				t.Errorf("after %v: %v", cause, err)
			}
			time.Sleep(time.Minute)
			if _, err := s.get(t.Context()); !errors.Is(err, cause) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestOnlyTheValueThatFailedIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(source)
		s.expect(t, 1)
		first := s.Held()
		for range 2 {
			s.Drop(first)
			s.expect(t, 2)
		}
	})
}

func TestAFetchOutlivesTheCallThatBeganIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(source)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := s.get(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		s.expect(t, 1)
	})
}

func TestARefusalIsRememberedForAsLongAsItAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{err: mcp.Errorf(mcp.RateLimited, "busy").With("retry_after_seconds", 30)}
		for range 3 {
			if _, err := s.get(t.Context()); err == nil {
				t.Error("no error")
			}
			time.Sleep(10 * time.Second)
		}
		s.err = nil
		s.expect(t, 2)
	})
}

func TestAPanicBecomesAnError(t *testing.T) {
	_, err := new(Cell[int]).Get(t.Context(), func(context.Context, *int, bool) (*int, Term, error) { panic("in a plugin") })
	if err == nil || !strings.Contains(err.Error(), "in a plugin") {
		t.Errorf("got %v", err)
	}
}
