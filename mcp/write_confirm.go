package mcp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
)

const (
	confirmationTTL = 10 * time.Minute
	// A confirmation holds a recordsID, agreement.rewritten and the version.
	recordsIDSize, rewrittenSize = 4, 8
)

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

// An agreement is consent to a write, with the arguments and on the version that
// were previewed.
type agreement struct {
	consent consent
	// rewritten is what hooks made of the arguments. It is nil for a write within another.
	rewritten []byte
	version   string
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
	agreed, err := c.agreement(ctx)
	if err != nil {
		return nil, agreed, err
	}
	c.noteWriting(func(w *writing) { w.rewritten = c.rewriting() })
	change, err := c.Operation.Write(ctx, c)
	if err != nil {
		return nil, agreed, err
	}
	w := c.writeState()
	rewritten := binary.BigEndian.AppendUint64(nil, w.rewritten)
	switch needs := max(consentFor(c.Operation.Confirm), w.needs); {
	case agreed.rewritten != nil && !bytes.Equal(agreed.rewritten, rewritten):
		err = Errorf(Conflict, "Nothing was changed, because a hook now sets other values than were previewed. Call again without the confirmation for a new preview.")
	case agreed.consent >= needs:
		return change, agreed, nil
	case c.parent != nil:
		err = errTooLittleConsent(c.parent, c.Tool)
	case c.origin.canAsk:
		err = c.askPerson(ctx, change, rewritten)
	case needs == personConsent:
		err = Errorf(Forbidden, "Nothing was changed. A person must confirm this write, and this client cannot ask one. "+
			"Use a client that supports elicitation, with MCP 2026-07-28 or over stdio.")
	case c.Operation.Confirm == ConfirmOff:
		err = errTooLittleConsent(c, "a write within it")
	default:
		err = c.askModel(ctx, change, rewritten)
	}
	return nil, agreed, err
}

// agreement returns the consent that the call can prove.
func (c *Call) agreement(ctx context.Context) (agreement, error) {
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
	previewed, err := c.origin.engine.opts.Sealer.Open(offered.String(), token, c.Caller.ID(), c.writeDigest())
	switch {
	case errors.Is(err, seal.ErrExpired):
		return agreement{}, Errorf(InvalidArguments, "The confirmation has expired. Nothing was changed. Repeat the call without it for a new preview.")
	case err != nil || len(previewed) < recordsIDSize+rewrittenSize:
		return agreement{}, Errorf(InvalidArguments, "The confirmation does not belong to this caller and these arguments. Nothing was changed. "+
			"Repeat the previewed call exactly, or call without confirmation for a new preview.")
	}
	records, err := recordsID(ctx, c.origin.engine.opts.Store)
	if err != nil {
		return agreement{}, err
	}
	previewed, ours := bytes.CutPrefix(previewed, records)
	if !ours {
		return agreement{}, Errorf(OutcomeUnknown, "Nothing was sent now. This gateway lacks the record of writes that the confirmation was made for: "+
			"that was lost, or belongs to a replica that does not share it through `store redis`. "+
			"If you have sent this confirmation before, read the data before you ask for a new preview.")
	}
	return agreement{offered, previewed[:rewrittenSize], string(previewed[rewrittenSize:])}, nil
}

// writeDigest identifies a write: its operation, its arguments and its system.
func (c *Call) writeDigest() string {
	if c.entry.api == nil {
		return c.digest()
	}
	return c.digest() + c.entry.api.System
}

// rewriting identifies what hooks have made of the caller's arguments. Being a
// number, it can be summed over the members of a write in any order.
func (c *Call) rewriting() uint64 {
	if c.Args == c.request.Args {
		return 0
	}
	sum := sha256.Sum256(appendCanonical([]byte(c.digest()), jsonx.Bytes(string(c.Args))))
	return binary.BigEndian.Uint64(sum[:])
}

func errTooLittleConsent(whole *Call, part string) *Error {
	return Errorf(Forbidden, "%s cannot be used, because %s needs a stricter confirmation than it asks for. Call that write by itself.", whole.Tool, part)
}
