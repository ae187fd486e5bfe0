package mcp

import (
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// questionID names the one question that a write asks.
const questionID = "confirm"

// A question asks the person behind a client to agree to something.
type question struct {
	message string
	// state comes back in the reply. The client can alter it, so seal it.
	state string
}

// A reply is what a client says that its user answered.
type reply struct {
	state  string
	agreed bool
}

// canElicit reports whether a client can show a form. One that names no mode can.
func canElicit(capabilities *sdk.ClientCapabilities) bool {
	if capabilities == nil || capabilities.Elicitation == nil {
		return false
	}
	return capabilities.Elicitation.Form != nil || capabilities.Elicitation.URL == nil
}

// result returns the question as MCP asks it. The form has a field, and no
// default for it, because some clients accept an empty form unseen.
func (q *question) result() *sdk.CallToolResult {
	form := json.RawMessage(`{"type":"object","properties":{"confirm":{"type":"boolean","title":"Make this change"}},"required":["confirm"]}`)
	return &sdk.CallToolResult{
		InputRequests: sdk.InputRequestMap{questionID: &sdk.ElicitParams{Mode: "form", Message: q.message, RequestedSchema: form}},
		RequestState:  q.state,
	}
}

// replyIn returns the reply that a retried request carries, or nil.
func replyIn(state string, responses sdk.InputResponseMap) *reply {
	response, ok := responses[questionID].(*sdk.ElicitResult)
	if !ok || state == "" {
		return nil
	}
	return &reply{state: state, agreed: response.Action == "accept" && response.Content["confirm"] == true}
}
