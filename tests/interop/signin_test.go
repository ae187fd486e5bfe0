//go:build interop

package interop

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

const (
	markupName = `Assistant <img src=x onerror="document.title=1">`

	signIn = "authorize 200, consent 303, callback 303, token 200"

	// Orders need what the first sign-in grants, and Payments a step-up.
	scopedAPI = `{"server":{"name":"signin"},"apis":[{"name":"erp","destination":"ERP","entitySets":[
		{"entitySet":"Orders","keys":[],"operations":{"list":true}},
		{"entitySet":"Payments","keys":[],"operations":{"list":{"enabled":true,"requiredScope":"write"}}}]}]}`
)

// signinProviders each start a provider for a gateway, and return the auth
// block and environment for it.
var signinProviders = map[string]func(t *testing.T, gateway string) (auth string, env []string){
	"oidc-provider": func(t *testing.T, gateway string) (string, []string) {
		issuer := startNode(t, []string{"CLIENT_SECRET=" + idptest.Secret}, "signin-provider.mjs", gateway)
		return "auth oidc {\nissuer " + issuer + "\nscope read\nsignin {\nclient_id gateway\nclient_secret {env.CLIENT_SECRET}\n}\n}", nil
	},
	"Entra mock": func(t *testing.T, gateway string) (string, []string) {
		p := idptest.Entra(t)
		p.Callback = gateway + "/oauth/callback"
		return fmt.Sprintf("auth entra {\ntenant %s\nclient_id %s\nissuer %s\nscope read\nsignin {\nclient_secret {env.CLIENT_SECRET}\n}\n}",
			idptest.EntraTenant, idptest.EntraAPI, p.EntraIssuer()), nil
	},
	"XSUAA mock": func(t *testing.T, gateway string) (string, []string) {
		p, credentials := idptest.XSUAA(t)
		p.Callback = gateway + "/oauth/callback"
		return "auth xsuaa {\nscope read\nsignin\n}", []string{"VCAP_SERVICES=" + idptest.Services("xsuaa", credentials)}
	},
}

// Both generations of the official client discover, register, sign in, call,
// refresh, call again and step up, while two replicas take turns.
func TestSignIn(t *testing.T) {
	browser := startChromium(t)
	for name, startProvider := range signinProviders {
		for _, tt := range []struct{ sdk, store, stepUp string }{
			// The replicas share nothing but the secret.
			{"client", "", signIn},
			// The first generation tries a refresh first, which any replica must refuse.
			{"sdk", "store redis redis://" + miniredis.RunT(t).Addr(), "token 400, " + signIn},
		} {
			t.Run(name+"/"+tt.sdk, func(t *testing.T) {
				front := startRotation(t, startProvider, tt.store)
				rows := runSigninClient(t, browser, name == "oidc-provider", nil, tt.sdk, front.url+"/mcp", "Orders_list", "Orders_list", "Payments_list")
				if want := []string{"/api/v1/Orders", "/api/v1/Orders", "/api/v1/Payments"}; !slices.Equal(rows, want) {
					t.Errorf("got the rows %q, want %q", rows, want)
				}
				if got, want := front.stepsTaken(), "register 201, "+signIn+", token 200, "+tt.stepUp; got != want {
					t.Errorf("the steps were\n%s, want\n%s", got, want)
				}
				for _, replica := range front.replicas {
					if log := replica.Log(); strings.Contains(log, "eyJ") || strings.Contains(log, idptest.Secret) {
						t.Error("a token or secret was logged")
					}
				}
			})
		}
	}
}

// A client that has a metadata document uses it, and does not register.
func TestSignInWithAMetadataDocument(t *testing.T) {
	browser, publisher := startChromium(t), idptest.NewPublisher(t)
	publisher.Name = markupName
	startProvider := func(t *testing.T, gateway string) (string, []string) {
		auth, env := signinProviders["oidc-provider"](t, gateway)
		trust := "tls {\nca " + testkit.TempFile(t, publisher.CA.CertPEM) + "\n}\nsignin {\npublishers " + idptest.PublisherHost
		return strings.Replace(auth, "signin {", trust, 1), append(env, "HTTPS_PROXY="+publisher.Proxy.String())
	}
	for _, sdk := range []string{"client", "sdk"} {
		t.Run(sdk, func(t *testing.T) {
			front := startRotation(t, startProvider, "store redis redis://"+miniredis.RunT(t).Addr())
			rows := runSigninClient(t, browser, true, []string{"CLIENT_METADATA_URL=" + idptest.DocumentURL}, sdk, front.url+"/mcp", "Orders_list", "Orders_list")
			testkit.Equal(t, "rows", strings.Join(rows, " "), "/api/v1/Orders /api/v1/Orders")
			testkit.Equal(t, "steps", front.stepsTaken(), signIn+", token 200")
			audit := append(front.replicas[0].Audit(), front.replicas[1].Audit()...)
			testkit.Equal(t, "the audit line's client", audit[0].Get("client").Str, idptest.DocumentURL)
		})
	}
}

// A rotation sends each sign-in step to another replica than the one before.
type rotation struct {
	url      string
	replicas [2]*harness.Gateway

	mu    sync.Mutex
	calls int
	steps []string
}

func startRotation(t *testing.T, startProvider func(*testing.T, string) (string, []string), store string) *rotation {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"d":{"results":[{"Path":%q}]}}`, r.URL.Path)
	}))
	t.Cleanup(backend.Close)

	r := new(rotation)
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: r.route, ModifyResponse: r.note})
	t.Cleanup(front.Close)
	// Another site than the provider's 127.0.0.1, so that cookie rules apply.
	r.url = strings.Replace(front.URL, "127.0.0.1", "localhost", 1)

	auth, env := startProvider(t, r.url)
	for i := range r.replicas {
		r.replicas[i] = harness.Start(t, harness.Config{
			MCP:   fmt.Sprintf("public_url %s\nsecret {env.SECRET}\n%s\n%s\napi_config api.json {\nurl %s\n}", r.url, store, auth, backend.URL),
			Files: map[string]string{"api.json": scopedAPI},
			Env:   append(env, "SECRET="+strings.Repeat("s", 32), "CLIENT_SECRET="+idptest.Secret),
		})
	}
	return r
}

func (r *rotation) route(request *httputil.ProxyRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	turn := len(r.steps)
	if !strings.HasPrefix(request.In.URL.Path, "/oauth/") {
		r.calls++
		turn = r.calls
	}
	target, _ := url.Parse(r.replicas[turn%2].URL)
	request.SetURL(target)
	request.Out.Host = request.In.Host
}

func (r *rotation) note(response *http.Response) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if step, ok := strings.CutPrefix(response.Request.URL.Path, "/oauth/"); ok {
		r.steps = append(r.steps, fmt.Sprintf("%s %d", step, response.StatusCode))
	}
	return nil
}

func (r *rotation) stepsTaken() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.steps, ", ")
}

// runSigninClient opens each page that the client asks for, and returns the
// first row of each call.
func runSigninClient(t *testing.T, browser context.Context, hasPages bool, env []string, args ...string) (rows []string) {
	t.Helper()
	client := node(t, append(env, "CLIENT_NAME="+markupName), append([]string{"signin-client.mjs"}, args...)...)
	var stderr bytes.Buffer
	client.Stderr = &stderr
	stdout, err := client.StdoutPipe()
	if err == nil {
		err = client.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if kind, rest, _ := strings.Cut(lines.Text(), " "); kind == "open" {
			approve(t, browser, rest, hasPages)
		} else if kind == "result" {
			rows = append(rows, gjson.Get(rest, "structuredContent.data.0.Path").Str)
		}
	}
	if err := client.Wait(); err != nil {
		t.Fatalf("the client failed: %v\n%s", err, &stderr)
	}
	return rows
}

// approve does what the person does. hasPages says whether the provider has a
// login and a consent page of its own.
func approve(t *testing.T, browser context.Context, page string, hasPages bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(browser, time.Minute)
	defer cancel()
	do := func(steps ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		if _, err := chromedp.RunResponse(ctx, steps...); err != nil {
			t.Fatal(err)
		}
	}
	evaluate := func(expression string) string {
		t.Helper()
		value, err := chromedp.Run(ctx, chromedp.Evaluate[string](expression))
		if err != nil {
			t.Fatal(err)
		}
		return value
	}

	do(chromedp.Navigate(page))
	// The grid shows that the content policy lets the style through.
	got := evaluate(`[client.textContent, document.images.length, document.title, getComputedStyle(document.body).display].join("|")`)
	if want := markupName + "|0|Allow access?|grid"; got != want {
		t.Errorf("the consent page has %s, want %s", got, want)
	}
	if path := os.Getenv("CONSENT_SCREENSHOT"); path != "" { // for docs/images/consent.png
		evaluate(`client.textContent = "Sales Assistant"`)
		picture, err := chromedp.Run(ctx, chromedp.CaptureScreenshot())
		if err != nil || os.WriteFile(path, picture, 0o600) != nil {
			t.Errorf("no screenshot: %v", err)
		}
	}
	do(chromedp.Click(chromedp.CSS("button.primary")))
	if hasPages {
		if evaluate(`document.querySelector("[name=prompt]").value`) == "login" {
			do(chromedp.SendKeys(chromedp.CSS("[name=login]"), "alice"), chromedp.SendKeys(chromedp.CSS("[name=password]"), "any"), chromedp.Click(chromedp.CSS(".login-submit")))
		}
		do(chromedp.Click(chromedp.CSS(".login-submit")))
	}
	if got := evaluate("document.body.innerText"); got != "Back at the client." {
		t.Fatalf("the browser ended at: %s", got)
	}
}
