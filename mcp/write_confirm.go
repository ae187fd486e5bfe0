package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
)

const confirmationTTL = 10 * time.Minute

// consent is what stands behind a write, from the weakest up.
type consent int

const (
	noConsent consent = iota
	// tokenConsent is a preview's confirmation, brought back by the model.
	tokenConsent
	// personConsent is a yes that the client reports from its user.
	personConsent
)

// String is also the purpose that a token is sealed for, so that a model cannot
// pass off its confirmation as a person's answer.
func (c consent) String() string { return [...]string{"", "token", "person"}[c] }

func consentFor(confirm Confirm) consent {
	switch confirm {
	case ConfirmOff:
		return noConsent
	case ConfirmHuman:
		return personConsent
	}
	return tokenConsent
}

// An agreement is consent to a write, on the version that was previewed.
type agreement struct {
	consent consent
	version string
}

// offered returns the consent that the call claims to have, and the unchecked
// token that is to prove it.
func (c *Call) offered() (consent, string) {
	switch reply := c.origin.reply; {
	case c.parent != nil:
		return noConsent, ""
	case reply != nil && reply.agreed:
		return personConsent, reply.state
	case c.control.confirmation != "":
		return tokenConsent, c.control.confirmation
	}
	return noConsent, ""
}

// approve checks the write and the consent to it. If that is still to be given,
// the error asks for it.
func (c *Call) approve(ctx context.Context) (Change, agreement, error) {
	agreed, err := c.agreement()
	if err != nil {
		return nil, agreed, err
	}
	change, err := c.Operation.Write(ctx, c)
	if err != nil {
		return nil, agreed, err
	}
	switch needs := max(consentFor(c.Operation.Confirm), c.writeState().needs); {
	case agreed.consent >= needs:
		return change, agreed, nil
	case c.parent != nil:
		err = errTooLittleConsent(c.parent, c.Tool)
	case c.origin.canAsk:
		err = c.askPerson(ctx, change)
	case needs == personConsent:
		err = Errorf(Forbidden, "Nothing was changed. A person must confirm this write, and this client cannot ask one. "+
			"Use a client that supports elicitation, with MCP 2026-07-28 or over stdio.")
	case c.Operation.Confirm == ConfirmOff:
		err = errTooLittleConsent(c, "a write within it")
	default:
		err = c.askModel(ctx, change)
	}
	return nil, agreed, err
}

// agreement returns the consent that the call can prove.
func (c *Call) agreement() (agreement, error) {
	if c.parent != nil {
		w := c.parent.writeState()
		if !w.sending {
			return agreement{}, Errorf(Forbidden, "%s invoked a write before it was itself confirmed. Nothing was changed.", c.parent.Tool)
		}
		return agreement{consent: w.has}, nil
	}
	if reply := c.origin.reply; reply != nil && !reply.agreed {
		return agreement{}, Errorf(Forbidden, "The user did not agree to this write. Nothing was changed. Do not try again unless they ask.")
	}
	offered, token := c.offered()
	if offered == noConsent {
		return agreement{}, nil
	}
	version, err := c.origin.engine.opts.Sealer.Open(offered.String(), token, c.Caller.ID(), c.writeDigest())
	switch {
	case errors.Is(err, seal.ErrExpired):
		return agreement{}, Errorf(InvalidArguments, "The confirmation has expired. Nothing was changed. Repeat the call without it for a new preview.")
	case err != nil:
		return agreement{}, Errorf(InvalidArguments, "The confirmation does not belong to this caller and these arguments. Nothing was changed. "+
			"Repeat the previewed call exactly, or call without confirmation for a new preview.")
	}
	return agreement{offered, string(version)}, nil
}

// writeDigest identifies a write: its operation, its arguments and its system.
func (c *Call) writeDigest() string {
	if c.entry.api == nil {
		return c.digest()
	}
	return c.digest() + c.entry.api.System
}

func errTooLittleConsent(whole *Call, part string) *Error {
	return Errorf(Forbidden, "%s cannot be used, because %s needs a stricter confirmation than it asks for. Call that write by itself.", whole.Tool, part)
}

func (c *Call) askModel(ctx context.Context, change Change) error {
	preview, token, err := c.preview(ctx, change, tokenConsent)
	if err != nil {
		return err
	}
	return Errorf(ConfirmationRequired, "Nothing was changed. Show the user details.preview. "+
		"If they agree, repeat this call with the same arguments and details.confirmation as confirmation, within 10 minutes.").
		With("preview", json.RawMessage(preview)).With("confirmation", token)
}

func (c *Call) askPerson(ctx context.Context, change Change) error {
	preview, token, err := c.preview(ctx, change, personConsent)
	if err != nil {
		return err
	}
	message := bytes.NewBufferString("Allow " + c.Tool)
	if c.API != "" {
		message.WriteString(" in " + c.API)
	}
	message.WriteString("? Nothing has been changed yet.\n\n")
	if err := json.Indent(message, preview, "", "  "); err != nil {
		return fmt.Errorf("the preview of %s is not JSON", c.Tool)
	}
	asking := Errorf(ConfirmationRequired, "Nothing was changed. The user is being asked to confirm this write.")
	asking.question = &question{message: message.String(), state: token}
	return asking
}

// preview returns what the change would do, within the budget, and the token
// that proves consent to it.
func (c *Call) preview(ctx context.Context, change Change, by consent) (data []byte, token string, err error) {
	preview, err := change.Preview(ctx)
	if err != nil {
		return nil, "", err
	}
	if len(preview.Data) == 0 {
		preview.Data = []byte("null")
	}
	token = c.origin.engine.opts.Sealer.Seal(by.String(), confirmationTTL, []byte(preview.Version), c.Caller.ID(), c.writeDigest())

	// Long texts give way, but no field or item: it would be agreed to unseen.
	const errorFrame, shortestText = 350, 64
	room := c.limit - errorFrame - len(token)
	data = preview.Data
	for keep := room / 2; utf8.RuneCount(data) > room; keep /= 4 {
		if keep < shortestText/4 {
			return nil, "", Errorf(TooLarge, "Nothing was changed. The preview does not fit the limit (max_result) of %d characters. Split the write into smaller ones.", c.limit)
		}
		data = appendShortened(nil, gjson.ParseBytes(preview.Data), max(keep, shortestText))
	}
	return data, token, nil
}

// appendShortened appends value with each string cut after about keep bytes.
func appendShortened(dst []byte, value gjson.Result, keep int) []byte {
	switch {
	case value.Type == gjson.String && len(value.Str) > keep:
		for keep > 0 && !utf8.RuneStart(value.Str[keep]) {
			keep--
		}
		return jsonx.AppendString(dst, fmt.Sprintf("%s… (%d more characters)", value.Str[:keep], utf8.RuneCountInString(value.Str[keep:])))
	case value.Type != gjson.JSON:
		return append(dst, value.Raw...)
	}
	dst = append(dst, value.Raw[0])
	for key, member := range value.ForEach {
		if dst = jsonx.AppendComma(dst); value.IsObject() {
			dst = append(append(dst, key.Raw...), ':')
		}
		dst = appendShortened(dst, member, keep)
	}
	return append(dst, value.Raw[len(value.Raw)-1])
}
