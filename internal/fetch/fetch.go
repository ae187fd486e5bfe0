// Package fetch makes the small requests that identity takes: discovery, keys,
// client metadata and token endpoints.
package fetch

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
)

// Client returns a client that follows no redirect, since one could lead a
// secret, or our trust, to another host.
func Client(through http.RoundTripper, timeout time.Duration) *http.Client {
	return &http.Client{
		Transport:     through,
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// JSON sends a request for JSON and reads at most limit bytes of the answer.
// Its errors do not hold the URL.
func JSON(client *http.Client, request *http.Request, limit int64) (status int, body []byte, err error) {
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, transport.Cause(err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(io.LimitReader(response.Body, limit+1)); int64(len(body)) > limit {
		return response.StatusCode, nil, fmt.Errorf("the answer is larger than %d KiB", limit>>10)
	}
	return response.StatusCode, body, err
}
