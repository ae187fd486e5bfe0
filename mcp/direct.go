package mcp

import (
	"context"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// direct is the direct entrance, for HTTP and stdio alike. It answers an
// ordinary request as go-sdk would, without go-sdk's decoding and encoding,
// which cost several times the rest of a call. It refuses nothing: whatever it
// is unsure of it leaves to go-sdk, by giving no response.
//
// The response is appended to dst, and is valid until o is released.
func (o *origin) direct(ctx context.Context, m *message, dst []part) (response []part, challenge *Challenge) {
	if m.lists() {
		tools, err := o.encodedTools()
		if err != nil {
			return nil, nil
		}
		return o.engine.appendResult(dst, m, "complete", nil, literal(`"tools":`), part{text: tools}, literal(listFields)), nil
	}
	tool := m.tool()
	if o.outlook.tools[tool] == nil {
		return nil, nil
	}
	if m.responses != nil {
		responses, ok := ordinaryResponses(m.responses)
		if !ok {
			return nil, nil
		}
		o.reply = replyIn(string(jsonx.Unquote(m.requestState)), responses)
	}
	// Validation copies the arguments, so they do not outlive the body's buffer.
	a := o.answer(ctx, Request{Tool: tool, Args: Args(jsonx.Freeze(m.arguments)), scanned: true})
	return o.engine.appendAnswer(dst, m, &a), a.challenge()
}

func (o *origin) encodedTools() (_ []byte, err error) {
	defer recoverTo(&err)
	return o.outlook.listing().encoded, nil
}

// reportProgress has notifications for a request's token sent through send.
func (o *origin) reportProgress(token []byte, send func(notification []part)) {
	o.progress = func(done, total int64, message string) {
		params := mustMarshal(progressParams(json.RawMessage(token), done, total, message))
		send([]part{literal(`{"jsonrpc":"2.0","method":"notifications/progress","params":`), {text: params}, literal("}")})
	}
}

// ordinaryResponses reads a user's reply with go-sdk's own type. A reply can
// come with a large upload, which is why it is worth serving directly.
func ordinaryResponses(raw []byte) (responses sdk.InputResponseMap, ok bool) {
	if json.Unmarshal(raw, &responses) != nil {
		return nil, false
	}
	// Encoding it again shows any key that was repeated, unknown or in another case.
	given, _ := jsonx.Compact(nil, raw)
	again, err := jsonx.Marshal(&responses)
	return responses, err == nil && string(again) == string(given)
}
