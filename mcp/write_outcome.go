package mcp

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

const (
	outcomePurpose = "outcome"
	// maxRecordedAnswer bounds what is kept of a write's answer.
	maxRecordedAnswer = 1 << 20
)

// An outcome is how a write ended.
type outcome struct {
	// Code is empty if the write succeeded. It stays readable when the secret
	// changes, as Answer does not.
	Code Code `json:"code,omitempty"`
	// Answer is a sealed recordedAnswer, since it holds business data.
	Answer string `json:"answer,omitempty"`
}

type recordedAnswer struct {
	Status   int                        `json:"status,omitempty"`
	Data     json.RawMessage            `json:"data,omitempty"`
	Media    *Media                     `json:"media,omitempty"`
	Warnings []string                   `json:"warnings,omitempty"`
	Message  string                     `json:"message,omitempty"`
	Details  map[string]json.RawMessage `json:"details,omitempty"`
	// Withheld is true if the caller had hidden fields at the time, so that the
	// backend's own texts are already left out.
	Withheld bool `json:"withheld,omitempty"`
	// Basis is a digest of what the caller's rights rested on.
	Basis []byte `json:"basis,omitempty"`
}

// encode adds the data as it is, which encoding/json would check byte by byte.
func (a recordedAnswer) encode() ([]byte, error) {
	data := a.Data
	a.Data = nil
	text, err := jsonx.Marshal(a)
	if err != nil || len(data) == 0 {
		return text, err
	}
	return slices.Concat(jsonx.AppendKey(text[:len(text)-1], "data"), data, []byte("}")), nil
}

func newOutcome(call *Call, result *Result, err error) *outcome {
	o, a := new(outcome), recordedAnswer{Withheld: call.Rights.HidesAny(), Basis: call.basis()}
	if err != nil {
		failure := AsError(err)
		o.Code, a.Message, a.Details = failure.Code, failure.Message, map[string]json.RawMessage{}
		for name, value := range failure.Details {
			a.Details[name], _ = jsonx.Marshal(value) // what cannot be encoded was not shown either
		}
	} else {
		a.Status, a.Data, a.Media, a.Warnings = result.Status, result.Data, result.Media, result.Warnings
	}
	if text, err := a.encode(); err == nil && len(text) <= maxRecordedAnswer {
		o.Answer = call.origin.engine.opts.Sealer.Seal(outcomePurpose, 2*recordTTL, text, call.Caller.ID(), call.writeDigest())
	}
	return o
}

// replay returns the outcome again, showing only what the caller may see now.
func (o *outcome) replay(call *Call) (*Result, error) {
	var a recordedAnswer
	text, err := call.origin.engine.opts.Sealer.Open(outcomePurpose, o.Answer, call.Caller.ID(), call.writeDigest())
	whole := err == nil && json.Unmarshal(text, &a) == nil
	switch changed := !bytes.Equal(a.Basis, call.basis()); {
	case changed && call.anyRights((*policy.Rights).RestrictsAny):
		// The row may no longer be among the caller's.
		a, whole = recordedAnswer{Status: a.Status}, false
	case changed && call.Operation.Mask != nil, call.anyRights((*policy.Rights).HidesAny):
		whole = a.mask(call) && whole
	}

	if o.Code != "" {
		failure := &Error{Code: o.Code, Message: "An earlier call with this idempotency_key or confirmation ended as follows, and nothing was sent now. " +
			cmp.Or(a.Message, "Its message can no longer be shown. Read the data before you write again.")}
		for name, value := range a.Details {
			failure = failure.With(name, value)
		}
		return nil, failure
	}
	note := "An earlier call made this write, and it was not sent again."
	if !whole {
		note += " Its answer can no longer be shown."
	}
	result := &Result{Status: a.Status, Data: a.Data, Media: a.Media, Warnings: append([]string{note}, a.Warnings...)}
	if len(a.Data) > call.Room(nil, result.Warnings) {
		result.Warnings = a.Warnings // the note must not cost the data its place
	}
	return result, nil
}

// mask removes what the caller's rights hide, and reports whether it could keep
// the rest of the data.
func (a *recordedAnswer) mask(call *Call) (kept bool) {
	if !a.Withheld {
		a.Warnings, a.Message, a.Details = nil, "", nil
	}
	data := a.Data
	kept = a.Media == nil
	a.Data, a.Media = nil, nil
	if len(data) == 0 {
		return kept
	}
	if call.Operation.Mask == nil {
		return false
	}
	masked, err := call.Operation.Mask(call, data)
	if err == nil {
		a.Data = masked
	}
	return err == nil
}

func (c *Call) basis() []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", c.origin.outlook.appendBasis(nil, c.Caller)))
	return sum[:]
}

// anyRights reports whether test holds for the rights that the call may have
// used. A plugin's tool has none of its own, and may have used any API's.
func (c *Call) anyRights(test func(*policy.Rights) bool) bool {
	for api, rights := range c.origin.outlook.rights {
		if (c.API == "" || c.API == api) && test(rights) {
			return true
		}
	}
	return false
}
