package odata

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html/charset"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// Limits that keep an error, or the warnings, well inside any result budget.
const (
	maxMessages     = 10
	maxMessageBytes = 500
	maxErrorBody    = 1 << 20
)

// A message is one text of a service, in any of its formats.
type message struct {
	Code     string `xml:"code" json:"code,omitempty"`
	Text     string `xml:"message" json:"message"`
	Severity string `xml:"severity" json:"severity,omitempty"`
	Target   string `xml:"target" json:"target,omitempty"`
}

// A serviceError is the body of a failed request.
type serviceError struct {
	message
	Transaction string    `xml:"innererror>transactionid"`
	Details     []message `xml:"innererror>errordetails>errordetail"`
}

// failure turns a service's refusal into an error that says what to do next.
// Where fields are hidden its texts are withheld, since they can quote any field.
func failure(call *mcp.Call, write bool, status int, header http.Header, body []byte) *mcp.Error {
	code, advice := classify(status)
	if write && destination.InDoubt(status) {
		code, advice = mcp.OutcomeUnknown, destination.InDoubtAdvice
	}
	said := parseError(header.Get("Content-Type"), body)
	if hidesAny(call) {
		said.Text, said.Target, said.Details = "", "", nil
	}

	err := mcp.Errorf(code, "The backend answered HTTP %d. %s", status, advice)
	if said.Text != "" {
		err = mcp.Errorf(code, "The backend answered HTTP %d: %s. %s", status, strings.TrimRight(said.Text, "."), advice)
	}
	err.Details = map[string]any{"http_status": status}
	for name, value := range map[string]string{
		"backend_code": said.Code, "target": said.Target, "transaction_id": clip(said.Transaction), "retry_after": clip(header.Get("Retry-After")),
	} {
		if value != "" {
			err.Details[name] = value
		}
	}
	details := slices.DeleteFunc(said.Details, func(m message) bool { return m.Text == "" || m.Text == said.Text })
	if len(details) > 0 {
		// Errors first, so that they survive the limit.
		slices.SortStableFunc(details, func(a, b message) int { return cmp.Compare(a.rank(), b.rank()) })
		err.Details["messages"] = details[:min(len(details), maxMessages)]
	}
	return err
}

func (m message) rank() int {
	if m.Severity == "" || m.Severity == "error" {
		return 0
	}
	return 1
}

func hidesAny(call *mcp.Call) bool { return call != nil && call.Rights.HidesAny() }

// statusOf returns the backend's status if err is its answer, and otherwise 0.
func statusOf(err error) int {
	if err == nil {
		return 0
	}
	status, _ := mcp.AsError(err).Details["http_status"].(int)
	return status
}

func classify(status int) (code mcp.Code, advice string) {
	switch status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return mcp.BackendError, "Correct the request before you try again."
	case http.StatusUnauthorized:
		return mcp.BackendAuth, "Its administrator must check the gateway's credentials."
	case http.StatusForbidden:
		return mcp.Forbidden, "The backend's user lacks an authorization; ask its administrator."
	case http.StatusNotFound, http.StatusGone:
		return mcp.NotFound, "Check the key, with any leading zeros."
	case http.StatusPreconditionFailed, http.StatusPreconditionRequired:
		return mcp.Conflict, "Read the entity again, and use its current @etag."
	case http.StatusConflict, http.StatusLocked:
		return mcp.Conflict, "Read the entity again; someone else may be working on it."
	case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong:
		return mcp.TooLarge, "Send a smaller request."
	case http.StatusTooManyRequests:
		return mcp.RateLimited, "Wait before you try again."
	case http.StatusRequestTimeout, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return mcp.BackendUnavailable, "Try again later, or ask for less."
	}
	return mcp.BackendError, "If this goes on, give the details to its administrator."
}

// parseError reads what it can of an error in V2 or V4 JSON, XML or plain text.
func parseError(contentType string, body []byte) (e serviceError) {
	body = bytes.TrimSpace(body)
	switch {
	case len(body) == 0 || len(body) > maxErrorBody:
	case body[0] == '{':
		root := gjson.ParseBytes(body)
		if inner := root.Get(`error`); inner.IsObject() {
			root = inner
		} else if inner := root.Get(`odata\.error`); inner.IsObject() {
			root = inner
		}
		e.message = jsonMessage(root)
		e.Transaction = cmp.Or(root.Get("innererror.transactionid").Str,
			annotation(root.Get("innererror.ErrorDetails"), "TransactionId").Str, annotation(root, "TransactionId").Str)
		for _, detail := range slices.Concat(root.Get("details").Array(), root.Get("innererror.errordetails").Array()) {
			e.Details = append(e.Details, jsonMessage(detail))
		}
	case body[0] == '<':
		decoder := xml.NewDecoder(bytes.NewReader(body))
		decoder.CharsetReader = charset.NewReaderLabel
		if decoder.Decode(&e) != nil {
			return serviceError{}
		}
		e.message = e.cleaned()
		for i, detail := range e.Details {
			e.Details[i] = detail.cleaned()
		}
	case strings.HasPrefix(contentType, "text/plain"):
		e.Text = clip(string(body))
	}
	return e
}

var numericSeverities = map[string]string{"1": "success", "2": "info", "3": "warning", "4": "error"}

func jsonMessage(v gjson.Result) message {
	text := v.Get("message")
	if text.IsObject() {
		text = text.Get("value")
	}
	severity := cmp.Or(numericSeverities[annotation(v, "numericSeverity").Raw], v.Get("severity").Str)
	return message{Code: v.Get("code").String(), Text: text.Str, Severity: severity, Target: v.Get("target").Str}.cleaned()
}

// annotation returns the member for a term, under any alias of its vocabulary.
func annotation(object gjson.Result, term string) gjson.Result {
	for name, value := range object.ForEach {
		if strings.HasSuffix(name.Str, term) {
			return value
		}
	}
	return gjson.Result{}
}

func (m message) cleaned() message {
	text := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(m.Text), "<![CDATA["), "]]>")
	return message{clip(m.Code), clip(text), clip(m.Severity), clip(m.Target)}
}

func clip(text string) string { return excerpt.Of(text, maxMessageBytes) }

// warningsOf returns the messages that came with a success: V2's sap-message, an
// object with details, or V4's sap-messages, an array.
func warningsOf(call *mcp.Call, header http.Header) (warnings []string) {
	for _, text := range slices.Concat(header["Sap-Message"], header["Sap-Messages"]) {
		if hidesAny(call) {
			return []string{"The backend sent messages, which are withheld because some fields are hidden from you."}
		}
		parsed := gjson.Parse(text)
		for _, v := range slices.Concat(parsed.Array(), parsed.Get("details").Array()) {
			if m := jsonMessage(v); m.Text != "" {
				warnings = addWarnings(warnings, m.String())
			}
		}
	}
	return warnings
}

func (m message) String() string {
	text := m.Text
	if m.Severity != "" {
		text = m.Severity + ": " + text
	}
	if m.Code != "" {
		text += " (" + m.Code + ")"
	}
	return text
}

// addWarnings appends those that are new, up to the limit.
func addWarnings(warnings []string, more ...string) []string {
	for _, w := range more {
		switch {
		case slices.Contains(warnings, w):
		case len(warnings) < maxMessages:
			warnings = append(warnings, w)
		case len(warnings) == maxMessages:
			warnings = append(warnings, "Further messages are left out.")
		}
	}
	return warnings
}

// unreadable is the error for a success whose body is not what OData prescribes.
// The cause holds no data.
func unreadable(cause error) *mcp.Error {
	return mcp.Errorf(mcp.BackendError, "The backend's answer is not OData JSON: %v. If this goes on, tell its administrator.", cause).Because(cause)
}
