package mcp_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

func describePlant(*policy.Rights) mcp.Description {
	plant := mcp.Property{Name: "plant", Required: true, Schema: &mcp.Schema{Type: mcp.String, MaxLength: 4}}
	return mcp.Description{Text: "Count the stock in a plant.", Input: &mcp.Schema{Properties: []mcp.Property{plant}}}
}

// warehouse is a backend with one operation.
func warehouse() mcp.Backend {
	stock := &mcp.Target{Name: "stock"}
	stock.Operations = []*mcp.Operation{{
		Tool: "stock", Name: "stock", Target: stock, Describe: describePlant,
		Read: func(_ context.Context, call *mcp.Call) (*mcp.Result, error) {
			return &mcp.Result{Data: fmt.Appendf(nil, `{"plant":%s,"pieces":40}`, call.Args.Get("plant").Raw)}, nil
		},
	}}
	return mcptest.Backend(&mcp.Offer{APIs: []*mcp.API{{Name: "warehouse", Targets: []*mcp.Target{stock}}}})
}

// printCall starts a gateway, makes one call and prints its data or its error.
func printCall(opts mcp.Options, tool string, args mcp.Args) {
	opts.Store, opts.Sealer = store.NewMemory(), mcptest.Sealer()
	engine, err := mcp.New(opts)
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()
	result, failed, err := engine.Call(context.Background(), &mcp.Caller{}, tool, args)
	switch {
	case err != nil:
		fmt.Println(err)
	case failed:
		fmt.Println(gjson.GetBytes(result, "error.code"))
	default:
		fmt.Println(gjson.GetBytes(result, "data"))
	}
}

// plantRules refuses one plant, and lets another be called by its old name.
type plantRules struct{}

func (plantRules) Around(ctx context.Context, call *mcp.Call, next mcp.Next) (*mcp.Result, error) {
	switch plant := call.Args.Get("plant").Str; {
	case strings.HasPrefix(plant, "9"):
		return nil, mcp.Errorf(mcp.Forbidden, "Plant %s is closed for stocktaking.", plant)
	case plant == "HH":
		call.Args = `{"plant":"1010"}`
	}
	return next(ctx, call)
}

func ExampleHook() {
	opts := mcp.Options{Backends: []mcp.Backend{warehouse()}, Hooks: []mcp.Hook{plantRules{}}}
	printCall(opts, "stock", `{"plant":"HH"}`)
	printCall(opts, "stock", `{"plant":"9000"}`)
	// Output:
	// {"plant":"1010","pieces":40}
	// FORBIDDEN
}

// A plugin's tool reaches a backend under the caller's own rights.
func ExampleCall_Invoke() {
	inStock := &mcp.Operation{
		Tool: "in_stock", Describe: describePlant,
		Needs: []mcp.Request{{API: "warehouse", Operation: "stock"}},
		Read: func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) {
			stock, err := call.Invoke(ctx, mcp.Request{API: "warehouse", Operation: "stock", Args: call.Args})
			if err != nil {
				return nil, err
			}
			return &mcp.Result{Data: fmt.Append(nil, gjson.GetBytes(stock.Data, "pieces").Int() > 0)}, nil
		},
	}
	opts := mcp.Options{Backends: []mcp.Backend{warehouse(), mcptest.Backend(&mcp.Offer{Tools: []*mcp.Operation{inStock}})}}
	printCall(opts, "in_stock", `{"plant":"1010"}`)

	opts.Roles = []policy.Role{{Name: "visitor"}} // grants nothing
	printCall(opts, "in_stock", `{"plant":"1010"}`)
	// Output:
	// true
	// FORBIDDEN
}
