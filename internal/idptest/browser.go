package idptest

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// A Network serves origins in memory, and reaches nothing else.
type Network map[string]http.Handler

// RoundTrip implements [http.RoundTripper].
func (n Network) RoundTrip(r *http.Request) (*http.Response, error) {
	handler := n[origin(r.URL)]
	if handler == nil {
		return nil, fmt.Errorf("%s is not on the test's network", origin(r.URL))
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, r.Clone(r.Context()))
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// A Browser keeps cookies, and follows redirects while they stay on its network.
type Browser struct {
	t      testing.TB
	client *http.Client
	// Visited lists the URLs that redirects have led to.
	Visited []string
}

// A Page is where a Browser came to rest.
type Page struct {
	Status int
	Header http.Header
	Body   string
	url    *url.URL
}

// NewBrowser returns a Browser without cookies.
func NewBrowser(t testing.TB, network Network) *Browser {
	jar, _ := cookiejar.New(nil) // never fails
	b := &Browser{t: t, client: &http.Client{Transport: network, Jar: jar}}
	b.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if network[origin(r.URL)] == nil {
			return http.ErrUseLastResponse
		}
		b.Visited = append(b.Visited, r.URL.String())
		return nil
	}
	return b
}

// Do sends a request. header holds names and values in turn.
func (b *Browser) Do(method, address, body string, header ...string) *Page {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(body))
	if err != nil {
		b.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := b.client.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body) // from memory
	return &Page{response.StatusCode, response.Header, string(text), response.Request.URL}
}

// Get opens an address.
func (b *Browser) Get(address string) *Page {
	b.t.Helper()
	return b.Do(http.MethodGet, address, "")
}

// Post sends a form.
func (b *Browser) Post(address string, form url.Values, header ...string) *Page {
	b.t.Helper()
	return b.Do(http.MethodPost, address, form.Encode(), header...)
}

var consentForm = regexp.MustCompile(`(?s)action="([^"]+)".*name="request" value="([^"]+)"`)

// Decide presses a button of the gateway's consent page: "allow" or "deny".
func (b *Browser) Decide(page *Page, decision string, header ...string) *Page {
	b.t.Helper()
	form := consentForm.FindStringSubmatch(page.Body)
	if form == nil {
		b.t.Fatalf("no consent page, but %d %s %s", page.Status, page.Header.Get("Location"), page.Body)
	}
	return b.Post(origin(page.url)+form[1], url.Values{"request": {html.UnescapeString(form[2])}, "decision": {decision}}, header...)
}

// Returned returns the query of the redirect that left the network.
func (p *Page) Returned() url.Values {
	_, query, _ := strings.Cut(p.Header.Get("Location"), "?")
	values, _ := url.ParseQuery(query)
	return values
}

// Field returns a member of a JSON body as text, or "".
func (p *Page) Field(name string) string {
	var members map[string]any
	if json.Unmarshal([]byte(p.Body), &members) != nil || members[name] == nil {
		return ""
	}
	return fmt.Sprint(members[name])
}
