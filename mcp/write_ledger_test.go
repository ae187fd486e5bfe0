package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

const receipt = `{"receipt":1,"amount":9007199254740993,"iban":"DE02<marked>"}`

func wantReceipt(t *testing.T, g *mcptest.Gateway, args, want string) {
	t.Helper()
	if result := g.Call("pay", args); result.Get("data").Raw != want || result.Get("error").Exists() {
		t.Errorf("got %s, want the data %s", result.Raw, want)
	}
}

// A failingStore fails one method, and can alter what it reads.
type failingStore struct {
	store.Store
	fails  string
	shared bool
	edit   func(record string) string
}

var errDisk = errors.New("disk full")

func (s *failingStore) Shared() bool { return s.shared }

func (s *failingStore) Get(ctx context.Context, key string) ([]byte, error) {
	if s.fails == "Get" {
		return nil, errDisk
	}
	value, err := s.Store.Get(ctx, key)
	if s.edit != nil {
		value = []byte(s.edit(string(value)))
	}
	return value, err
}

func (s *failingStore) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	if s.fails == "Put" {
		return errDisk
	}
	return s.Store.Put(ctx, key, value, ttl)
}

func (s *failingStore) PutIfAbsent(ctx context.Context, key string, value []byte, ttl time.Duration) (bool, error) {
	if s.fails == "PutIfAbsent" {
		return false, errDisk
	}
	return s.Store.PutIfAbsent(ctx, key, value, ttl)
}

func TestALateRetryGetsTheFirstResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, opts := &bank{}, mcp.Options{Store: store.NewMemory()}
		g := b.open(t, opts)
		args := previewed(g, "pay", payment)
		wantReceipt(t, g, args, receipt)

		time.Sleep(23 * time.Hour)
		b.onCheck = func(context.Context) error { return mcp.Errorf(mcp.NotFound, "The account is closed.") }
		g = b.open(t, opts)
		wantReceipt(t, g, args, receipt)
		if got := g.OK("pay", args); got.Get("metadata.http_status").Int() != 201 || !strings.Contains(got.Get("warnings.0").Str, "not sent again") {
			t.Error(got.Raw)
		}
		time.Sleep(time.Hour)
		g.Fail("pay", args, mcp.InvalidArguments, "expired")
		b.want(t, 1, 1)
	})
}

func TestAKeyBelongsToOneCallerAndOneWrite(t *testing.T) {
	b, opts := &bank{confirm: mcp.ConfirmOff}, mcp.Options{Store: store.NewMemory()}
	g, args := b.open(t, opts), keyed(payment, "k")
	wantReceipt(t, g, args, receipt)
	wantReceipt(t, g, args, receipt)
	g.Fail("pay", keyed(`{"to":"bob","amount":1}`, "k"), mcp.Conflict, "different write")
	(&bank{confirm: mcp.ConfirmOff, system: "other"}).open(t, opts).Fail("pay", args, mcp.Conflict, "different write")
	b.want(t, 1, 1)
	g.As(mcptest.User("bob", nil)).OK("pay", args)
	g.OK("pay", payment)
	g.OK("pay", payment)
	b.want(t, 4, 4)
}

func TestEitherTheKeyOrTheConfirmationStopsARepeat(t *testing.T) {
	b := &bank{}
	g := b.open(t, mcp.Options{})
	first, second := previewed(g, "pay", payment), previewed(g, "pay", payment)
	for _, args := range []string{keyed(first, "a"), first, keyed(payment, "a"), keyed(first, "b"), keyed(second, "b"), second} {
		wantReceipt(t, g, args, receipt)
	}
	b.want(t, 1, 1)
}

func TestSimultaneousRepeatsPostOnceAndAllGetTheResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		takeTime := func(context.Context) error { time.Sleep(3 * time.Second); return nil }
		b, opts := &bank{onCheck: takeTime, onCommit: takeTime}, mcp.Options{Store: store.NewMemory()}
		gateways := []*mcptest.Gateway{b.open(t, opts), b.open(t, opts)}
		args := previewed(gateways[0], "pay", payment)
		var group sync.WaitGroup
		for i := range 50 {
			group.Go(func() {
				time.Sleep(time.Duration(i/10) * time.Second)
				wantReceipt(t, gateways[i%2], keyed(args, strconv.Itoa(i%5)), receipt)
			})
		}
		group.Wait()
		b.want(t, 1, 1)
	})
}

func TestARepeatThatFindsTheEntityGoneGetsItsTwinsResult(t *testing.T) {
	b, args := &bank{confirm: mcp.ConfirmOff}, keyed(payment, "k")
	g := b.open(t, mcp.Options{})
	b.onCheck = func(context.Context) error {
		b.onCheck = nil
		g.OK("pay", args)
		return mcp.Errorf(mcp.NotFound, "Gone.")
	}
	wantReceipt(t, g, args, receipt)
}

func TestOnlyAWriteThatWasTurnedAwayIsSentAgain(t *testing.T) {
	fail := func(code mcp.Code) func() error {
		return func() error { return mcp.Errorf(code, "Why.").With("number", int64(9007199254740993)) }
	}
	for name, c := range map[string]struct {
		fault func() error
		code  mcp.Code
		again bool
	}{
		"quota":       {fail(mcp.RateLimited), mcp.RateLimited, true},
		"down":        {fail(mcp.BackendUnavailable), mcp.BackendUnavailable, true},
		"logon":       {fail(mcp.BackendAuth), mcp.BackendAuth, true},
		"locked":      {fail(mcp.Conflict), mcp.Conflict, true},
		"rejected":    {fail(mcp.BackendError), mcp.BackendError, false},
		"answer lost": {fail(mcp.OutcomeUnknown), mcp.OutcomeUnknown, false},
		"timeout":     {func() error { return context.DeadlineExceeded }, mcp.OutcomeUnknown, false},
		"panic":       {func() error { panic("bug") }, mcp.OutcomeUnknown, false},
	} {
		t.Run(name, func(t *testing.T) {
			b, args := &bank{confirm: mcp.ConfirmOff, onCommit: func(context.Context) error { return c.fault() }}, keyed(payment, "k")
			g := b.open(t, mcp.Options{})
			first := g.Fail("pay", args, c.code)
			if b.onCommit = nil; c.again {
				wantReceipt(t, g, args, receipt)
				return
			}
			if second := g.Fail("pay", args, c.code, first.Get("message").Str); second.Get("details").Raw != first.Get("details").Raw {
				t.Errorf("%s, then %s", first.Raw, second.Raw)
			}
			b.want(t, 1, 0)
		})
	}
}

func TestAWriteThatWasHalfMadeIsNotSentAgain(t *testing.T) {
	b := &bank{confirm: mcp.ConfirmOff}
	g := b.open(t, plugin(mcp.ConfirmOff, func(_ context.Context, call *mcp.Call) (mcp.Change, error) {
		return steps(func(ctx context.Context) (*mcp.Result, error) {
			if _, err := call.Invoke(ctx, mcp.Request{Tool: "pay", Args: payment}); err != nil {
				return nil, err
			}
			return nil, mcp.Errorf(mcp.RateLimited, "The second step must wait.")
		}), nil
	}))
	for range 2 {
		if failure := g.Fail("wrap", keyed("{}", "k"), mcp.BackendError, "A part of this write", "must wait"); failure.Get("retryable").Bool() {
			t.Error(failure.Raw)
		}
	}
	b.want(t, 1, 1)
}

func TestAClientThatLeavesDoesNotInterruptItsWrite(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	b, args := &bank{confirm: mcp.ConfirmOff}, keyed(payment, "k")
	b.onCommit = func(ctx context.Context) error {
		leave()
		return ctx.Err()
	}
	g := b.open(t, mcp.Options{})
	for _, args := range []string{args, keyed(payment, "left already")} {
		if _, _, err := g.Engine.Call(ctx, &mcp.Caller{}, "pay", mcp.Args(args)); err != nil {
			t.Fatal(err)
		}
	}
	wantReceipt(t, g, args, receipt)
	b.want(t, 1, 1)
}

func TestAWriteThatCannotBeRecordedIsRefused(t *testing.T) {
	b, args := &bank{confirm: mcp.ConfirmOff}, keyed(payment, "k")
	for _, method := range []string{"Get", "PutIfAbsent"} {
		b.open(t, mcp.Options{Store: &failingStore{Store: store.NewMemory(), fails: method}}).Fail("pay", args, mcp.BackendUnavailable, "sent nothing")
	}
	volatile := b.open(t, mcp.Options{Volatile: true})
	volatile.Fail("pay", args, mcp.Forbidden, "store redis")
	(&bank{}).open(t, mcp.Options{Volatile: true}).Fail("pay", payment, mcp.Forbidden, "store redis")
	b.want(t, 0, 0)
	volatile.OK("pay", payment)
}

func TestAPendingRecordMeansOutcomeUnknown(t *testing.T) {
	ofAnotherProcess := func(record string) string {
		return regexp.MustCompile(`"process":"\w+"`).ReplaceAllString(record, `"process":"other"`)
	}
	for name, c := range map[string]struct {
		store failingStore
		waits bool
	}{
		"of this process":    {failingStore{}, true},
		"of a dead process":  {failingStore{edit: ofAnotherProcess}, false},
		"of another replica": {failingStore{edit: ofAnotherProcess, shared: true}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.store.Store, c.store.fails = store.NewMemory(), "Put"
				b, args := &bank{confirm: mcp.ConfirmOff}, keyed(payment, "k")
				g, start := b.open(t, mcp.Options{Store: &c.store}), time.Now()
				wantReceipt(t, g, args, receipt)
				g.Fail("pay", args, mcp.OutcomeUnknown, "not sent again")
				if waited := time.Since(start) > 0; waited != c.waits {
					t.Errorf("waited = %v", waited)
				}
				time.Sleep(time.Hour)
				g.Fail("pay", args, mcp.OutcomeUnknown, "never recorded", "Read the data")
				b.want(t, 1, 1)
			})
		})
	}
}

func TestARecordIsSealedAndOutlastsTheSecret(t *testing.T) {
	var stored string
	s := &failingStore{Store: store.NewMemory(), edit: func(record string) string { stored += record; return record }}
	b := &bank{}
	g := b.open(t, mcp.Options{Store: s})
	args := previewed(g, "pay", payment)
	g.OK("pay", args)

	rotated, err := seal.New([]byte(strings.Repeat("new", seal.MinSecret)))
	if err != nil {
		t.Fatal(err)
	}
	wantReceipt(t, b.open(t, mcp.Options{Store: s, Sealer: rotated}), args, "null")
	if !strings.Contains(stored, `"version":1`) || strings.Contains(stored, "marked") || strings.Contains(stored, "9007199254740993") {
		t.Errorf("stored %s", stored)
	}
	s.edit = func(record string) string { return strings.Replace(record, `"version":1`, `"version":2`, 1) }
	g.Fail("pay", args, mcp.BackendUnavailable)
	b.want(t, 1, 1)
}

func TestAReplayIsAuthorizedAndMaskedAfresh(t *testing.T) {
	all := []policy.Grant{{Backend: "bank", Targets: "*"}}
	hiding := []policy.Role{{Name: "clerk", Read: all, Write: all, Hide: []policy.Hide{{Backend: "bank", Targets: "*", Fields: []string{"iban"}}}}}
	for unmasked, want := range map[bool]string{false: `{"receipt":1,"amount":9007199254740993}`, true: "null"} {
		t.Run(fmt.Sprint("unmasked ", unmasked), func(t *testing.T) {
			b, s := &bank{confirm: mcp.ConfirmOff, unmasked: unmasked}, store.NewMemory()
			paid, failed := keyed(payment, "paid"), keyed(payment, "failed")
			g := b.open(t, mcp.Options{Store: s})
			g.OK("pay", paid)
			b.onCommit = func(context.Context) error {
				return mcp.Errorf(mcp.BackendError, "DE02<marked> is blocked.").With("iban", "DE02<marked>")
			}
			g.Fail("pay", failed, mcp.BackendError)

			g = b.open(t, mcp.Options{Store: s, Roles: hiding})
			wantReceipt(t, g, paid, want)
			if all := g.OK("pay", paid).Raw + g.Fail("pay", failed, mcp.BackendError).Raw; strings.Contains(all, "marked") {
				t.Error(all)
			}
			b.open(t, mcp.Options{Store: s, Roles: []policy.Role{{Name: "reader", Read: all}}}).Fail("pay", paid, mcp.Forbidden)
		})
	}
}
