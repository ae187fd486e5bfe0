package destination_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/certtest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

type request = destination.Request

func echoTarget(w http.ResponseWriter, r *http.Request) { say(w, r.RequestURI) }

func TestPathAndQueryArriveAsGiven(t *testing.T) {
	d := open(t, "url "+serve(t, echoTarget).URL+"/srv;v=2?sap-client=010", `query realm "a b+c&d"`)
	const pinned = "sap-client=010&realm=a%20b%2Bc%26d"
	for _, c := range []struct{ path, query, want string }{
		{"", "", "/srv;v=2?" + pinned},
		{"/", "", "/srv;v=2/?" + pinned},
		{"Set('%2FABC%2FX%3F1')", "$filter=A%20eq%20'%2B'", "/srv;v=2/Set('%2FABC%2FX%3F1')?$filter=A%20eq%20'%2B'&" + pinned},
		{"/Set('a b%2Fü')", "q=a b#c", "/srv;v=2/Set('a%20b%2F%C3%BC')?q=a%20b%23c&" + pinned},
		{"Set", "sap-client=999&%72ealm=other&$skip=5", "/srv;v=2/Set?$skip=5&" + pinned},
	} {
		want(t, d, request{Path: c.path, Query: c.query}, c.want)
	}
}

func TestAPathStaysBelowTheRoot(t *testing.T) {
	s := serve(t, echoTarget)
	d := open(t, "url "+s.URL+"/srv")
	for _, path := range []string{"..", "a/../../b", "%2e%2E/b", "./a", "..;x/b", "a?b=c", "a#b", "100%"} {
		fail(t, d, request{Path: path}, mcp.InvalidArguments, "no valid path")
	}
	s.expect(t, 0)
}

func TestOnlyTheDestinationSaysWhoIsCalling(t *testing.T) {
	t.Setenv("API_KEY", "key-1")
	seen := make(chan http.Header, 1)
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header })
	d := open(t, "url "+s.URL, "header apiKey {env.API_KEY}", "credentials bearer ours")
	ctx := trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}}))
	testkit.Must(d.Do(ctx, &request{Call: by("alice"), Header: http.Header{
		"authorization": {"theirs"}, "Cookie": {"a=b"}, "APIKEY": {"theirs"}, "SSL_CLIENT_CERT": {"x"},
		"SAP-Connectivity-Authentication": {"x"}, "If-Match": {`W/"7"`},
	}})).Release()
	expected := http.Header{
		"Authorization": {"Bearer ours"}, "Apikey": {"key-1"}, "If-Match": {`W/"7"`}, "X-Correlation-Id": {"call-of-alice"},
		"Traceparent": {"00-01000000000000000000000000000000-0200000000000000-00"},
		"User-Agent":  {"caddy-sap-mcp"}, "Accept-Encoding": {"gzip"},
	}
	if got := <-seen; fmt.Sprint(got) != fmt.Sprint(expected) {
		t.Errorf("got %v, want %v", got, expected)
	}
	fail(t, d, request{Header: http.Header{"Slug": {"a\r\nb"}}}, mcp.InvalidArguments, "line break")
}

func TestValuesFromTheCaller(t *testing.T) {
	t.Setenv("SECRET", "must not appear")
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { say(w, r.URL.RawQuery, " ", r.Header.Get("X-Mail")) })
	d := open(t, "url "+s.URL, "user_map "+testkit.TempFile(t, "alice: 000123\n"), "query user {user.name}", "header X-Mail <{claim.upn}>")
	with := func(upn any) request {
		call := by("alice")
		call.Caller.Claims["upn"] = upn
		return request{Call: call}
	}
	want(t, d, with("{env.SECRET}"), "user=000123 <{env.SECRET}>")
	want(t, d, request{}, " ")
	for _, upn := range []any{nil, "", []any{"a", "b"}, "a\r\nX-Admin: 1"} {
		fail(t, d, with(upn), mcp.Forbidden, "claim upn")
	}
	fail(t, d, request{Call: by("mallory")}, mcp.Forbidden, "user map")
	fail(t, d, request{Call: &mcp.Call{}}, mcp.Forbidden, "Sign in")
	s.expect(t, 2)
}

func TestRedirects(t *testing.T) {
	other := serve(t, echoTarget)
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		target := map[string]string{"/here": "/here/", "/away": other.URL + "/login?secret=x", "/loop": "/loop"}[r.URL.Path]
		if target == "" {
			echoTarget(w, r)
			return
		}
		http.Redirect(w, r, target, http.StatusFound)
	})
	d := open(t, "url "+s.URL+"?sap-client=100", "credentials bearer x")
	want(t, d, request{Path: "here", Query: "$filter=mine"}, "/here/?$filter=mine&sap-client=100")
	if e := fail(t, d, request{Path: "away"}, mcp.BackendAuth, "never follow"); strings.Contains(fmt.Sprint(e.Cause), "secret") {
		t.Errorf("the log would get the query: %v", e.Cause)
	}
	fail(t, d, request{Path: "loop"}, mcp.BackendError, "cannot be followed")
	fail(t, d, request{Path: "here", Method: "POST", Write: true}, mcp.OutcomeUnknown, "HTTP 302")
	other.expect(t, 0)
}

func TestLogonPages(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		switch r.URL.Path {
		case "/marked":
			w.Header().Set("sap-err-id", "ICFLOGONREQUIRED")
		case "/mislabelled":
			say(w, "{}")
			return
		}
		say(w, "<html>")
	})
	d := open(t, "url "+s.URL)
	wantsJSON := http.Header{"Accept": {"application/json"}}
	fail(t, d, request{Path: "marked"}, mcp.BackendAuth, "refused")
	fail(t, d, request{Path: "page", Header: wantsJSON}, mcp.BackendAuth, "web page")
	want(t, d, request{Path: "mislabelled", Header: wantsJSON}, "{}")
	want(t, d, request{Path: "Attachments(1)/$value", Header: wantsJSON}, "<html>")
	want(t, d, request{Path: "page", Header: http.Header{"Accept": {"*/*"}}}, "<html>")
}

func TestTheSizeLimitHoldsAfterDecompression(t *testing.T) {
	const limit = 3 << 20
	content := func(size int) []byte { return bytes.Repeat([]byte("0123456789"), size/10+1)[:size] }
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch body := content(testkit.Must(strconv.Atoi(r.URL.RawQuery))); r.URL.Path {
		case "/declared":
			w.Header().Set("Content-Length", r.URL.RawQuery)
			_, _ = w.Write(body)
		case "/chunked":
			w.(http.Flusher).Flush()
			_, _ = w.Write(body)
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			_, _ = z.Write(body)
			_ = z.Close()
		}
	})
	d := open(t, "url "+s.URL)
	for _, path := range []string{"declared", "chunked", "gzip"} {
		for _, size := range []int{0, 1, 32 << 10, 32<<10 + 1, limit} {
			if got := fetch(t, d, request{Call: by("a"), Path: path, Query: strconv.Itoa(size), MaxBytes: limit}); got != string(content(size)) {
				t.Errorf("%s: %d bytes arrived as %d others", path, size, len(got))
			}
		}
		fail(t, d, request{Call: by("a"), Path: path, Query: strconv.Itoa(limit + 1), MaxBytes: limit}, mcp.TooLarge, "3 MiB")
	}
}

func TestPrivateCAsAndClientCertificates(t *testing.T) {
	ca := certtest.NewCA()
	s := serveTLS(t, ca, ca, func(w http.ResponseWriter, r *http.Request) { say(w, r.Proto, " ", certtest.Peer(r)) })
	d := open(t, "url "+s.URL, trust(t, ca, "client_certificate "+files(t, ca.Issue("gateway"))))
	want(t, d, request{}, "HTTP/2.0 gateway")
	want(t, d, request{Method: "POST", Write: true}, "HTTP/1.1 gateway")
	if fail(t, open(t, "url "+s.URL), request{}, mcp.BackendUnavailable, "does not trust").Retryable {
		t.Error("an untrusted certificate is called retryable")
	}
}

func TestWritesResumeTheirTLSSessionUnlessItHasAClientCertificate(t *testing.T) {
	ca := certtest.NewCA()
	s := serveTLS(t, ca, ca, func(w http.ResponseWriter, r *http.Request) { say(w, r.TLS.DidResume) })
	for certificate, resumes := range map[string]string{"": "true", "client_certificate " + files(t, ca.Issue("gateway")): "false"} {
		d := open(t, "url "+s.URL, trust(t, ca, certificate))
		want(t, d, request{Method: "POST", Write: true}, "false")
		want(t, d, request{Method: "POST", Write: true}, resumes)
	}
}

func TestAnOutboundProxy(t *testing.T) {
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		say(w, r.RequestURI, " ", r.Header.Get("Proxy-Authorization"))
	})
	d := open(t, "url http://s4.invalid/srv", "proxy "+strings.Replace(proxy.URL, "//", "//u:p@", 1))
	want(t, d, request{Path: "Set('%2F')"}, "http://s4.invalid/srv/Set('%2F') Basic dTpw")
}

func TestTheAuditTrailKeepsTheWrite(t *testing.T) {
	d := open(t, "url "+serve(t, echoTarget).URL, "credentials basic TECH "+freshPassword())
	call := by("alice")
	fetch(t, d, request{Call: call, Path: "Set(1)", Template: "/Set({key})"})
	fetch(t, d, request{Call: call, Method: "PATCH", Write: true, CSRF: true, Path: "Set(1)", Template: "/Set({key})"})
	fetch(t, d, request{Call: call, Path: "Other", Template: "/Other"})
	call.Note(func(trail *mcp.Trail) {
		if expected := (mcp.Trail{Method: "PATCH", Path: "/Set({key})", Status: 200, User: "TECH"}); *trail != expected {
			t.Errorf("got %+v, want %+v", *trail, expected)
		}
	})
}

// BenchmarkDo sets Do beside the bare transport. Both figures include the
// server, which runs in this process.
func BenchmarkDo(b *testing.B) {
	for _, size := range []int{4 << 10, 1 << 20} {
		body := make([]byte, size)
		s := serve(b, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Length", strconv.Itoa(size))
			_, _ = w.Write(body)
		})
		accept := http.Header{"Accept": {"application/json"}}
		b.Run(fmt.Sprint(size, "/transport"), func(b *testing.B) {
			req := testkit.Must(http.NewRequestWithContext(b.Context(), "GET", s.URL+"/srv/Set?$top=5&sap-client=100", nil))
			req.Header = http.Header{"Accept": accept["Accept"], "Authorization": {"Basic dTpw"}, "X-Correlation-Id": {"1"}}
			into := make([]byte, size)
			b.ReportAllocs()
			for b.Loop() {
				resp, err := s.Client().Transport.RoundTrip(req)
				if err != nil {
					b.Fatal(err)
				}
				testkit.Must(io.ReadFull(resp.Body, into))
				_ = resp.Body.Close()
			}
		})
		b.Run(fmt.Sprint(size, "/Do"), func(b *testing.B) {
			// As in a tool call, the context's deadline comes before the timeout.
			d := open(b, "url "+s.URL+"/srv?sap-client=100", "credentials basic u "+freshPassword(), "timeout 2h")
			ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
			defer cancel()
			req := &request{Call: by("alice"), Path: "Set", Query: "$top=5", Header: accept}
			b.ReportAllocs()
			for b.Loop() {
				testkit.Must(d.Do(ctx, req)).Release()
			}
		})
	}
}

// A call may keep the body of each page that it reads.
func TestASmallAnswerOfUnknownLengthTakesLittleRoom(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		testkit.NoError(t, http.NewResponseController(w).Flush())
		say(w, "{}")
	})
	resp, err := open(t, "url "+s.URL).Do(t.Context(), &destination.Request{Method: http.MethodGet})
	testkit.NoError(t, err)
	defer resp.Release()
	if string(resp.Body) != "{}" || cap(resp.Body) > 8<<10 {
		t.Errorf("got %q in %d bytes", resp.Body, cap(resp.Body))
	}
}
