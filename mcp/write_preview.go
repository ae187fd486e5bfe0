package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

func (c *Call) askModel(ctx context.Context, change Change, rewritten []byte) error {
	preview, token, err := c.preview(ctx, change, rewritten, tokenConsent)
	if err != nil {
		return err
	}
	return Errorf(ConfirmationRequired, "Nothing was changed. Show the user details.preview. "+
		"If they agree, repeat this call with the same arguments and details.confirmation as confirmation, within 10 minutes.").
		With("preview", json.RawMessage(preview)).With("confirmation", token)
}

func (c *Call) askPerson(ctx context.Context, change Change, rewritten []byte) error {
	preview, token, err := c.preview(ctx, change, rewritten, personConsent)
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
func (c *Call) preview(ctx context.Context, change Change, rewritten []byte, by consent) (data []byte, token string, err error) {
	preview, err := change.Preview(ctx)
	if err != nil {
		return nil, "", err
	}
	if len(preview.Data) == 0 {
		preview.Data = []byte("null")
	}
	opts := &c.origin.engine.opts
	records, err := recordsID(ctx, opts.Store)
	if err != nil {
		return nil, "", err
	}
	token = opts.Sealer.Seal(by.String(), confirmationTTL, slices.Concat(records, rewritten, []byte(preview.Version)), c.Caller.ID(), c.writeDigest())

	// Long texts give way, but no field or item: it would be agreed to unseen.
	const errorFrame, shortestText = 350, 64
	room := c.limit - errorFrame - len(token)
	data = preview.Data
	for keep := room / 2; len(data) > utf8.UTFMax*room || utf8.RuneCount(data) > room; keep /= 4 {
		if keep < shortestText/4 {
			return nil, "", Errorf(TooLarge, "Nothing was changed. The preview does not fit the limit (max_result) of %d characters. Split the write into smaller ones.", c.limit)
		}
		data = AppendShortened(nil, jsonx.Value(preview.Data), max(keep, shortestText))
	}
	return data, token, nil
}

// AppendShortened appends value with each string cut after about keep bytes, and
// a note of what is missing. It keeps a file from filling a [Preview].
func AppendShortened(dst []byte, value gjson.Result, keep int) []byte {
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
	for name, member := range jsonx.Each(value) {
		if value.IsObject() {
			dst = jsonx.AppendKey(dst, name)
		} else {
			dst = jsonx.AppendComma(dst)
		}
		dst = AppendShortened(dst, member, keep)
	}
	return append(dst, value.Raw[len(value.Raw)-1])
}
