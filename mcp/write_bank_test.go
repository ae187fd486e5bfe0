package mcp_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/tidwall/sjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

const payment = `{"to":"ann","amount":9007199254740993}`

// A bank is a backend with one write, pay, that counts what is posted to it.
type bank struct {
	confirm mcp.Confirm
	system  string
	// unmasked leaves out the operation's Mask.
	unmasked bool
	// onCheck and onCommit, if set, run first and can fail the step.
	onCheck, onCommit func(ctx context.Context) error

	mu       sync.Mutex
	attempts int
	posted   int // also the version of the account
}

func takes(properties ...mcp.Property) func(*policy.Rights) mcp.Description {
	return func(*policy.Rights) mcp.Description {
		return mcp.Description{Text: "A write.", Input: &mcp.Schema{Properties: properties}}
	}
}

// open starts a gateway for the bank, with any further backends in opts.
func (b *bank) open(t *testing.T, opts mcp.Options) *mcptest.Gateway {
	t.Helper()
	account := &mcp.Target{Name: "Account", CanHide: func(string) (bool, error) { return true, nil }}
	pay := &mcp.Operation{
		Tool: "pay", Name: "pay", Target: account, Access: policy.Act, Confirm: b.confirm,
		Describe: takes(mcp.Property{Name: "to", Schema: &mcp.Schema{}}, mcp.Property{Name: "amount", Schema: &mcp.Schema{Type: mcp.Integer}}),
		Write: func(ctx context.Context, call *mcp.Call) (mcp.Change, error) {
			call.Note(func(t *mcp.Trail) { t.Key = "('main')" })
			if b.onCheck != nil {
				return transfer{b, call}, b.onCheck(ctx)
			}
			return transfer{b, call}, nil
		},
	}
	if !b.unmasked {
		pay.Mask = func(call *mcp.Call, data []byte) ([]byte, error) {
			return sjson.DeleteBytes(data, call.Rights.Hidden("Account")[0])
		}
	}
	account.Operations = []*mcp.Operation{pay}
	api := &mcp.API{Name: "bank", System: b.system, Targets: []*mcp.Target{account}}
	opts.Backends = append(opts.Backends, mcptest.Backend(&mcp.Offer{APIs: []*mcp.API{api}}))
	return mcptest.New(t, opts)
}

func (b *bank) want(t *testing.T, attempts, posted int) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.attempts != attempts || b.posted != posted {
		t.Errorf("%d sent and %d posted, want %d and %d", b.attempts, b.posted, attempts, posted)
	}
}

type transfer struct {
	*bank
	call *mcp.Call
}

func (tr transfer) Preview(context.Context) (mcp.Preview, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return mcp.Preview{Data: []byte(tr.call.Args), Version: strconv.Itoa(tr.posted)}, nil
}

func (tr transfer) Commit(ctx context.Context, version string) (*mcp.Result, error) {
	tr.mu.Lock()
	tr.attempts++
	tr.mu.Unlock()
	if tr.onCommit != nil {
		if err := tr.onCommit(ctx); err != nil {
			return nil, err
		}
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if version != "" && version != strconv.Itoa(tr.posted) {
		return nil, mcp.Errorf(mcp.Conflict, "The account has changed.")
	}
	tr.posted++
	data := fmt.Appendf(nil, `{"receipt":%d,"amount":%s,"iban":"DE02<marked>"}`, tr.posted, tr.call.Args.Get("amount").Raw)
	return &mcp.Result{Data: data, Status: 201, Warnings: []string{"Paid to DE02<marked>."}}, nil
}

// previewed returns args with the confirmation that their preview gives.
func previewed(g *mcptest.Gateway, tool, args string) string {
	failure := g.Fail(tool, args, mcp.ConfirmationRequired, "Nothing was changed")
	return mcptest.With(args, "confirmation", failure.Get("details.confirmation").Str)
}

func keyed(args, key string) string { return mcptest.With(args, "idempotency_key", key) }
