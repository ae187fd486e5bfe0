package mcptest

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// Calls makes tool calls for a test, and fails it on a surprise.
type Calls struct {
	T testing.TB
	// Do returns a tool's structured result, or an error if there is none. It
	// never fails the test, so any goroutine may use it.
	Do func(tool, args string) (gjson.Result, error)
}

// Call returns a tool's structured result, whether it is an envelope or an error.
func (c Calls) Call(tool, args string) gjson.Result {
	c.T.Helper()
	result, err := c.Do(tool, args)
	if err != nil {
		c.T.Fatalf("%s %s: %v", tool, args, err)
	}
	return result
}

// OK returns the envelope of a call that must succeed.
func (c Calls) OK(tool, args string) gjson.Result {
	c.T.Helper()
	result := c.Call(tool, args)
	if result.Get("error.correlation_id").Exists() {
		c.T.Fatalf("%s %s failed: %s", tool, args, result.Raw)
	}
	return result
}

// Fail returns the error of a call that must fail with code, and with a message
// that contains each of words.
func (c Calls) Fail(tool, args string, code mcp.Code, words ...string) gjson.Result {
	c.T.Helper()
	result := c.Call(tool, args)
	if got := result.Get("error.code").Str; got != string(code) {
		c.T.Fatalf("%s %s: got %s, want the error %s", tool, args, result.Raw, code)
	}
	for _, word := range words {
		if message := result.Get("error.message").Str; !strings.Contains(message, word) {
			c.T.Errorf("%s %s: the message %q lacks %q", tool, args, message, word)
		}
	}
	return result.Get("error")
}

// Pages follows a call's cursors to the end and returns the data of each page.
func (c Calls) Pages(tool, args string) (pages []gjson.Result) {
	c.T.Helper()
	for next := args; ; {
		result := c.OK(tool, next)
		pages = append(pages, result.Get("data"))
		if !result.Get("pagination.has_more").Bool() {
			return pages
		}
		next = With(args, "cursor", result.Get("pagination.next_cursor").Str)
	}
}

// With returns args with a string set at a path such as "arguments.cursor".
func With(args, path, value string) string {
	out, err := sjson.Set(args, path, value)
	if err != nil {
		panic(err)
	}
	return out
}
