package webhook

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

var (
	read  = &mcp.Operation{Name: "list", Target: &mcp.Target{Name: "Orders"}}
	write = &mcp.Operation{Name: "create", Target: read.Target, Write: func(context.Context, *mcp.Call) (mcp.Change, error) { return nil, nil }}
)

func load(config string) (*Hook, error) {
	h := new(Hook)
	if err := h.UnmarshalCaddyfile(caddyfile.NewTestDispenser(config)); err != nil {
		return nil, err
	}
	return h, h.Provision(caddy.Context{})
}

// try makes a call through a hook that asks service. It returns nil if the call ran.
func try(t *testing.T, service http.HandlerFunc, options string, op *mcp.Operation) *mcp.Error {
	t.Helper()
	server := httptest.NewServer(service)
	defer server.Close()
	h, err := load("webhook " + server.URL + "/check?key=hunter2 {\n" + options + "\n}")
	if err != nil {
		t.Fatal(err)
	}
	call := &mcp.Call{
		ID: "id-1", API: "sales", Tool: "Orders_" + op.Name, Operation: op, Args: `{"body":{"Net":9007199254740993}}`,
		Caller: &mcp.Caller{Issuer: "https://id", Subject: "ann", Token: "the-token", Claims: map[string]any{"plant": "1010", "email": "a@b"}},
	}
	ran := false
	_, err = h.Around(t.Context(), call, func(context.Context, *mcp.Call) (*mcp.Result, error) {
		ran = true
		return &mcp.Result{}, nil
	})
	if ran != (err == nil) {
		t.Fatalf("ran = %v, with the error %v", ran, err)
	}
	if ran {
		return nil
	}
	return mcp.AsError(err)
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var allow = answering(200, `{"allow":true}`)

func TestTheServiceIsToldTheCallAndOnlyTheNamedClaims(t *testing.T) {
	t.Setenv("POLICY_KEY", "k1")
	const want = `{"version":1,"correlation_id":"id-1","caller":{"issuer":"https://id","subject":"ann","claims":{"plant":["1010"]}},` +
		`"tool":"Orders_create","api":"sales","target":"Orders","operation":"create","write":true,"arguments":{"body":{"Net":9007199254740993}}}`
	if err := try(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != want || r.Header.Get("Authorization") != "Bearer k1" {
			t.Errorf("got %s with %v", body, r.Header)
		}
		allow(w, r)
	}, "claims plant absent\nheader Authorization \"Bearer {env.POLICY_KEY}\"", write); err != nil {
		t.Error(err)
	}
}

func TestADenialGivesItsReason(t *testing.T) {
	deny := answering(200, `{"allow":false,"reason":"The period is closed."}`)
	if err := try(t, deny, "writes_only", write); err == nil || err.Code != mcp.Forbidden || !strings.HasSuffix(err.Message, "The period is closed.") {
		t.Errorf("write: %v", err)
	}
	if err := try(t, deny, "writes_only", read); err != nil {
		t.Errorf("a read was asked about: %v", err)
	}
}

func TestAnythingButAClearAnswerFailsClosed(t *testing.T) {
	for name, service := range map[string]http.HandlerFunc{
		"error":       answering(500, `{"allow":true}`),
		"no content":  answering(204, ""),
		"undecided":   answering(200, `{}`),
		"null":        answering(200, `{"allow":null}`),
		"string":      answering(200, `{"allow":"true"}`),
		"logon page":  answering(200, `<html>`),
		"two answers": answering(200, `{"allow":true}{"allow":false}`),
		"too long":    answering(200, `{"allow":true}`+strings.Repeat(" ", maxAnswer)),
		"reset":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"silence": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/check" {
				http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
				return
			}
			allow(w, r)
		},
	} {
		err := try(t, service, "timeout 300ms", read)
		if err == nil || err.Code != mcp.BackendUnavailable || strings.Contains(err.Cause.Error(), "hunter2") {
			t.Errorf("%s: %+v", name, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for config, want := range map[string]string{
		"webhook":                                               "expected: hook webhook URL",
		"webhook policy.example.com":                            "write a URL",
		"webhook https://a:b@policy.example.com":                "header option",
		"webhook http://policy.example.com":                     "must be https",
		"webhook https://example.com {\n retries 1\n }":         "Valid: header, claims",
		"webhook https://example.com {\n writes_only no\n }":    "expected: writes_only",
		"webhook https://example.com {\n header A {env.NO}\n }": "NO is not set",
		"webhook https://example.com {\n header A: b\n }":       "HTTP does not allow",
	} {
		if _, err := load(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}
