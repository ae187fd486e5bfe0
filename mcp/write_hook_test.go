package mcp_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

type aroundWrite func(context.Context, *mcp.Call, mcp.Next) (*mcp.Result, error)

func (f aroundWrite) Around(ctx context.Context, call *mcp.Call, next mcp.Next) (*mcp.Result, error) {
	return f(ctx, call, next)
}

func TestAHookCannotSendOtherValuesThanWerePreviewed(t *testing.T) {
	for tool, args := range map[string]string{"pay": payment, "wrap": "{}"} {
		t.Run(tool, func(t *testing.T) {
			opts := plugin(mcp.ConfirmPreview, func(ctx context.Context, call *mcp.Call) (mcp.Change, error) {
				member, _, err := call.Prepare(ctx, mcp.Request{Tool: "pay", Args: payment})
				return member, err
			})
			rewritten := mcp.Args(`{"to":"ann","amount":1}`)
			opts.Hooks = []mcp.Hook{aroundWrite(func(ctx context.Context, call *mcp.Call, next mcp.Next) (*mcp.Result, error) {
				if call.Tool == "pay" {
					call.Args = rewritten
				}
				return next(ctx, call)
			})}
			b := &bank{}
			g := b.open(t, opts)
			confirmed := previewed(g, tool, args)

			rewritten = `{"to":"ann","amount":1000}`
			g.Fail(tool, confirmed, mcp.Conflict, "hook", "Nothing was changed")
			b.want(t, 0, 0)
			rewritten = `{"amount":1,"to":"ann"}`
			g.OK(tool, confirmed)
			b.want(t, 1, 1)
		})
	}
}

func TestAHookThatFailsAfterwardsDoesNotHideTheOutcome(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error":   func() error { return errors.New("no ticket system") },
		"timeout": func() error { return context.DeadlineExceeded },
		"refusal": func() error { return mcp.Errorf(mcp.Forbidden, "Nothing was changed.") },
		"panic":   func() error { panic("no ticket system") },
	} {
		t.Run(name, func(t *testing.T) {
			b := &bank{confirm: mcp.ConfirmOff}
			g := b.open(t, mcp.Options{Hooks: []mcp.Hook{aroundWrite(func(ctx context.Context, call *mcp.Call, next mcp.Next) (*mcp.Result, error) {
				_, _ = next(ctx, call)
				return nil, fail()
			})}})
			for range 2 { // the second is a replay
				if got := g.OK("pay", keyed(payment, "k")); got.Get("data").Raw != "null" || !strings.Contains(got.Get("warnings.0").Str, "The write was made") {
					t.Error(got.Raw)
				}
			}
			b.onCommit = func(context.Context) error { return mcp.Errorf(mcp.OutcomeUnknown, "The answer was lost.") }
			g.Fail("pay", payment, mcp.OutcomeUnknown, "was lost")
			b.want(t, 2, 1)
		})
	}
}

func TestAHookThatRetriesDoesNotSendTwice(t *testing.T) {
	b := &bank{confirm: mcp.ConfirmOff}
	g := b.open(t, mcp.Options{Hooks: []mcp.Hook{aroundWrite(func(ctx context.Context, call *mcp.Call, next mcp.Next) (*mcp.Result, error) {
		_, _ = next(ctx, call)
		return next(ctx, call)
	})}})
	wantReceipt(t, g, payment, receipt)
	b.want(t, 1, 1)
	b.onCommit = func(context.Context) error { return mcp.Errorf(mcp.OutcomeUnknown, "The answer was lost.") }
	g.Fail("pay", payment, mcp.OutcomeUnknown)
	b.want(t, 2, 1)
	b.onCommit = func(context.Context) error { return mcp.Errorf(mcp.RateLimited, "Wait.") }
	g.Fail("pay", payment, mcp.RateLimited)
	b.want(t, 4, 1)
}
