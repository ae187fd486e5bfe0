package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
)

// An answer is the outcome of a client's request, ready for either entrance.
type answer struct {
	// structured is compact JSON, valid until the origin is released.
	structured document
	// summary, if set, is the text, in place of structured.
	summary string
	// attached follows the text.
	attached sdk.Content
	// view follows the text too, and page is its JSON. viewData is its data,
	// unless structured has it.
	view           *View
	page, viewData []byte
	failure        *Error
}

// A document is JSON text in three parts, so that data of any size is put in
// its envelope without being copied.
type document struct{ head, data, tail []byte }

func (d document) joined() []byte { return slices.Concat(d.head, d.data, d.tail) }

func (d document) characters() int {
	return utf8.RuneCount(d.head) + utf8.RuneCount(d.data) + utf8.RuneCount(d.tail)
}

func (a *answer) unknownTool() bool { return a.failure != nil && errors.Is(a.failure, errUnknownTool) }

func (a *answer) challenge() *Challenge {
	if a.failure == nil {
		return nil
	}
	return a.failure.Challenge
}

func (a *answer) question() *question {
	if a.failure == nil {
		return nil
	}
	return a.failure.question
}

// envelopeFrame is all that an envelope can hold besides data, names, cursor
// and warnings.
const envelopeFrame = len(`{"data":,"pagination":{"has_more":false,"next_cursor":null,"total":9223372036854775807},` +
	`"metadata":{"tool":"","operation_id":"","http_status":200,"correlation_id":""},"warnings":[]}`)

// Room returns how many bytes [Result.Data] may take in a result that has this
// next position and these warnings.
func (c *Call) Room(next []byte, warnings []string) int {
	// Most positions are this short, so a backend need not know its own yet.
	const shortPosition = 24
	room := c.limit - envelopeFrame - len(c.Tool) - len(cmp.Or(c.Operation.Name, c.Tool)) - len(c.ID) - seal.Size(1+max(len(next), shortPosition))
	if len(warnings) > 0 {
		room -= len(c.appendWarnings(nil, warnings))
	}
	return room
}

// shape turns a result into an answer within the budget.
func (c *Call) shape(result *Result) (a answer, err error) {
	if v := result.View; v != nil {
		return c.shapeView(v, result.Data), nil
	}
	if c.textAt != nil && (result.Media == nil || !utf8.Valid(result.Media.Bytes)) {
		return a, errTextChanged()
	}
	e := envelope{Result: *result}
	if result.Page != nil && result.Page.Next != nil {
		e.cursor = c.sealCursor(backendPosition, result.Page.Next)
	}
	if result.Media != nil {
		if a.attached, err = c.shapeMedia(&e); err != nil {
			return a, err
		}
	}
	a.structured = c.encode(&e)
	if e.unbounded || c.fits(a.structured) {
		return a, nil
	}
	if !c.entry.writes() {
		return a, Errorf(TooLarge, "The result has %d characters, and the limit (max_result) is %d. Ask for fewer fields or rows.",
			a.structured.characters(), c.limit)
	}
	// An error would tell the model that the write had failed.
	e.Data, e.Warnings = nil, append([]string{"The write succeeded, but its answer is too large to show."}, e.Warnings...)
	a.structured = c.encode(&e)
	return a, nil
}

func (c *Call) fits(d document) bool {
	return len(d.head)+len(d.data)+len(d.tail) <= c.limit || d.characters() <= c.limit
}

// An envelope is a result with its cursor sealed.
type envelope struct {
	Result
	cursor string
	// unbounded exempts it from the budget.
	unbounded bool
}

func (c *Call) encode(e *envelope) document {
	buffer := c.Buffer(0)
	out := buffer.B
	if len(e.Data) == 0 {
		out = append(out, "null"...)
	}
	if e.Page != nil {
		if e.cursor == "" {
			out = append(out, `,"pagination":{"has_more":false,"next_cursor":null`...)
		} else {
			out = append(append(append(out, `,"pagination":{"has_more":true,"next_cursor":"`...), e.cursor...), '"')
		}
		if e.Page.Counted {
			out = strconv.AppendInt(append(out, `,"total":`...), e.Page.Total, 10)
		}
		out = append(out, '}')
	}
	out = jsonx.AppendString(append(out, `,"metadata":{"tool":`...), c.Tool)
	out = jsonx.AppendString(append(out, `,"operation_id":`...), cmp.Or(c.Operation.Name, c.Tool))
	if e.Status != 0 {
		out = strconv.AppendInt(append(out, `,"http_status":`...), int64(e.Status), 10)
	}
	out = append(append(append(out, `,"correlation_id":"`...), c.ID...), `"},"warnings":[`...)
	buffer.B = append(c.appendWarnings(out, e.Warnings), "]}"...)
	return document{head: jsonx.Bytes(`{"data":`), data: e.Data, tail: buffer.B}
}

// appendWarnings appends the members of the warnings array. A backend can send
// any number, so they get only a part of the budget.
func (c *Call) appendWarnings(dst []byte, warnings []string) []byte {
	share, start := c.limit/4, len(dst)
	for i, warning := range warnings {
		before := len(dst)
		dst = jsonx.AppendString(jsonx.AppendComma(dst), excerpt.Of(warning, share/2))
		if len(dst)-start > share {
			return jsonx.AppendString(jsonx.AppendComma(dst[:before]), fmt.Sprintf("%d more warnings are not shown.", len(warnings)-i))
		}
	}
	return dst
}

// failure returns the answer for a failed call.
func (o *origin) failure(e *Error) answer {
	limit := o.engine.opts.MaxResult
	encoded, err := o.encodeFailure(e, limit/2, e.Details)
	if err != nil || len(encoded) > limit && utf8.RuneCount(encoded) > limit {
		// An escape takes up to six characters.
		encoded, _ = o.encodeFailure(e, limit/8, map[string]any{"omitted": "The details are too large to show."})
	}
	return answer{structured: document{data: encoded}, failure: e}
}

func (o *origin) encodeFailure(e *Error, longestMessage int, details map[string]any) (out []byte, err error) {
	out = jsonx.AppendString(append(make([]byte, 0, 1024), `{"error":{"code":`...), e.Code)
	out = jsonx.AppendString(append(out, `,"message":`...), excerpt.Of(e.Message, longestMessage))
	out = strconv.AppendBool(append(out, `,"retryable":`...), e.Retryable)
	out = append(append(append(out, `,"correlation_id":"`...), o.id...), `","details":{`...)
	for _, name := range slices.Sorted(maps.Keys(details)) {
		if out, err = jsonx.Append(jsonx.AppendKey(out, name), details[name]); err != nil {
			return nil, err
		}
	}
	return append(out, "}}}"...), nil
}
