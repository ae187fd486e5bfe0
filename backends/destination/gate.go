package destination

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/retry"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	maxQueued = 512
	maxQueue  = 5 * time.Second
	// After tripAfter failures in a row nothing is sent for openFor. Then one
	// request finds out whether the backend is back.
	tripAfter = 10
	openFor   = 5 * time.Second
)

var (
	errNotSent = errors.New("says nothing about the backend")
	errBusy    = errors.New("max_concurrent is reached and the queue is full or slow")
)

// A gate bounds the requests in flight, and keeps them from a failing backend.
type gate struct {
	slots   chan struct{}
	queued  atomic.Int32
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
}

func newGate(concurrent int) *gate {
	return &gate{
		slots: make(chan struct{}, concurrent),
		breaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
			Timeout:     openFor,
			ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= tripAfter },
			IsExcluded:  func(err error) bool { return errors.Is(err, errNotSent) },
		}),
	}
}

// enter waits for a slot. Give what it returns to leave.
func (g *gate) enter(ctx context.Context) (report func(error), err error) {
	select {
	case g.slots <- struct{}{}:
	default:
		if err := g.queue(ctx); err != nil {
			return nil, err
		}
	}
	if report, err = g.breaker.Allow(); err != nil {
		<-g.slots
		return nil, failing(err)
	}
	return report, nil
}

func (g *gate) queue(ctx context.Context) error {
	if g.breaker.State() == gobreaker.StateOpen {
		return failing(gobreaker.ErrOpenState)
	}
	defer g.queued.Add(-1)
	if g.queued.Add(1) <= maxQueued {
		select {
		case g.slots <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(maxQueue):
		}
	}
	return retry.Later(mcp.BackendUnavailable, time.Second, "The backend is busy with as many requests as max_concurrent allows, so this one was not sent.").Because(errBusy)
}

func failing(cause error) error {
	return retry.Later(mcp.BackendUnavailable, openFor, "The backend keeps failing, so the request was not sent.").Because(cause)
}

// leave frees the slot. health is nil if the backend answered.
func (g *gate) leave(report func(error), health error) {
	report(health)
	<-g.slots
}

// healthOf says what the outcome of a request shows about the backend. A 500
// does not count against it, since one caller's arguments can cause those.
func healthOf(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, mcp.ErrNoRoom):
		return errNotSent
	}
	if code := mcp.AsError(err).Code; code == mcp.BackendUnavailable || code == mcp.OutcomeUnknown {
		return err
	}
	return nil
}
