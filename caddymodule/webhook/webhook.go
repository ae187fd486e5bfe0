package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/fetch"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	questionVersion = 1
	maxAnswer       = 8 << 10
)

type question struct {
	Version       int             `json:"version"`
	CorrelationID string          `json:"correlation_id"`
	Caller        caller          `json:"caller"`
	Tool          string          `json:"tool"`
	API           string          `json:"api,omitempty"`
	Target        string          `json:"target,omitempty"`
	Operation     string          `json:"operation,omitempty"`
	Navigation    string          `json:"navigation,omitempty"`
	Write         bool            `json:"write"`
	Arguments     json.RawMessage `json:"arguments"`
}

type caller struct {
	Issuer  string              `json:"issuer,omitempty"`
	Tenant  string              `json:"tenant,omitempty"`
	Subject string              `json:"subject,omitempty"`
	Client  string              `json:"client,omitempty"`
	App     bool                `json:"app,omitempty"`
	Scopes  []string            `json:"scopes,omitempty"`
	Claims  map[string][]string `json:"claims,omitempty"`
}

type answer struct {
	Allow  *bool  `json:"allow"`
	Reason string `json:"reason"`
}

// Around implements [mcp.Hook]. Without a clear yes, the call does not run.
func (h *Hook) Around(ctx context.Context, call *mcp.Call, next mcp.Next) (*mcp.Result, error) {
	if h.WritesOnly && call.Operation.Write == nil {
		return next(ctx, call)
	}
	verdict, err := h.ask(ctx, h.question(call))
	switch {
	case err != nil:
		return nil, mcp.Errorf(mcp.BackendUnavailable, "The call was not made, because the policy service did not decide on it. Try again later.").
			Because(fmt.Errorf("webhook: %w", err))
	case !*verdict.Allow:
		return nil, mcp.Errorf(mcp.Forbidden, "The policy service denied this call. %s", cmp.Or(verdict.Reason, "Ask the gateway's administrator why."))
	}
	return next(ctx, call)
}

func (h *Hook) question(call *mcp.Call) question {
	who, op := call.Caller, call.Operation
	q := question{
		Version: questionVersion, CorrelationID: call.ID,
		Caller: caller{who.Issuer, who.Tenant, who.Subject, who.Client, who.App, who.Scopes, map[string][]string{}},
		Tool:   call.Tool, API: call.API, Operation: op.Name, Navigation: op.Navigation, Write: op.Write != nil,
		Arguments: json.RawMessage(cmp.Or(call.Args, "{}")),
	}
	if op.Target != nil {
		q.Target = op.Target.Name
	}
	for _, name := range h.Claims {
		if values := who.Claim(name); values != nil {
			q.Caller.Claims[name] = values
		}
	}
	return q
}

func (h *Hook) ask(ctx context.Context, q question) (*answer, error) {
	body, err := jsonx.Marshal(q)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url.Get(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header["Idempotency-Key"] = nil // unsent; lets Go ask again if an idle connection was closed
	for name, value := range h.headers {
		req.Header.Set(name, value.Get())
	}

	status, text, err := fetch.JSON(h.client, req, maxAnswer)
	var verdict answer
	switch {
	case err != nil:
		return nil, err
	case status != http.StatusOK:
		return nil, fmt.Errorf("the service answered %d", status)
	case json.Unmarshal(text, &verdict) != nil || verdict.Allow == nil:
		return nil, errors.New(`the answer is not {"allow":true} or {"allow":false}`)
	}
	return &verdict, nil
}
