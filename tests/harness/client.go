package harness

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

// A Client calls tools over HTTP as a 2025 client does.
type Client struct {
	mcptest.Calls
	// Endpoint is the URL of /mcp.
	Endpoint string
	HTTP     *http.Client
	token    string
}

// NewClient returns a client without a token.
func NewClient(t testing.TB, endpoint string, httpClient *http.Client) *Client {
	return (&Client{T: t, Endpoint: endpoint, HTTP: httpClient}).As("")
}

// As returns a client that sends a bearer token.
func (c *Client) As(token string) *Client {
	other := *c
	other.token, other.Do = token, other.callTool
	return &other
}

// In returns the same client for a subtest.
func (c *Client) In(t testing.TB) *Client {
	other := c.As(c.token)
	other.T = t
	return other
}

func (c *Client) callTool(tool, args string) (gjson.Result, error) {
	result, err := c.TryRPC("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, args))
	return result.Get("structuredContent"), err
}

// TryRPC returns a method's result. Anything else is an error.
func (c *Client) TryRPC(method, params string) (gjson.Result, error) {
	response, err := c.Post(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params))
	if err != nil {
		return gjson.Result{}, err
	}
	result := gjson.Get(response.Body, "result")
	if response.Status != http.StatusOK || !result.Exists() || !gjson.Valid(response.Body) {
		return result, fmt.Errorf("HTTP %d: %.2000s", response.Status, response.Body)
	}
	return result, nil
}

// RPC returns the result of a method that must succeed.
func (c *Client) RPC(method, params string) gjson.Result {
	c.T.Helper()
	result, err := c.TryRPC(method, params)
	if err != nil {
		c.T.Fatalf("%s: %v", method, err)
	}
	return result
}

// ToolNames returns the names in tools/list.
func (c *Client) ToolNames() (names []string) {
	c.T.Helper()
	for _, name := range c.RPC("tools/list", "{}").Get("tools.#.name").Array() {
		names = append(names, name.Str)
	}
	return names
}

// A Response is an HTTP answer, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Post sends body to the endpoint. headers are names and values in turn.
func (c *Client) Post(body string, headers ...string) (Response, error) {
	usual := []string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", "2025-11-25"}
	return c.Send(http.MethodPost, c.Endpoint, body, append(usual, headers...)...)
}

// Send makes any request, with the client's token.
func (c *Client) Send(method, url, body string, headers ...string) (Response, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	for i := 0; i+1 < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return do(c.HTTP, request)
}

// Get fetches a URL that must answer.
func (c *Client) Get(url string, headers ...string) Response {
	c.T.Helper()
	response, err := c.Send(http.MethodGet, url, "", headers...)
	if err != nil {
		c.T.Fatal(err)
	}
	return response
}

func do(client *http.Client, request *http.Request) (Response, error) {
	response, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	body, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(body)}, errors.Join(err, response.Body.Close())
}
