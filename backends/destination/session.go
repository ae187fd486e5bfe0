package destination

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/lease"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/lockout"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
)

const (
	csrfHeader = "X-Csrf-Token"
	maxCookies = 32
	// maxCookieBytes is what browsers allow one cookie.
	maxCookieBytes = 4096
)

// A session is what a backend has given one identity to send back.
type session struct {
	// authorization is set for a password, so that a new one replaces the session.
	authorization string
	guard         *lockout.Guard
	cookies       jar
	csrf          lease.Cell[csrfToken]
}

// A csrfToken is valid only with the cookies that it was issued with. Its value
// is empty if the backend issued none.
type csrfToken struct {
	value   string
	cookies jar
}

func (x *exchange) findSession() *session {
	key := sessionKey{destination: x.identity, route: x.route.key, user: x.logon.User, technical: x.caller == nil}
	if x.caller != nil {
		key.person = personOf(x.caller, x.user)
	}
	var authorization string
	if x.logon.Password {
		authorization = x.logon.Header.Get("Authorization")
	}
	return x.link.sessions.Renew(cache.Key(key.parts()...),
		func(s *session) bool { return s.authorization == authorization },
		func() *session { return &session{authorization: authorization, guard: x.route.guard(x.logon.Logon)} })
}

// forget starts the session anew, after the backend refused it. A token that
// has been replaced meanwhile keeps its successor.
func (s *session) forget(token *csrfToken) {
	if token == nil || s.csrf.Held() == token {
		s.cookies.clear()
	}
	s.csrf.Drop(token)
}

// demandsToken reports whether the backend refused a request only for its CSRF token.
func demandsToken(resp *Response) bool {
	return resp.Status == http.StatusForbidden && strings.EqualFold(resp.Header.Get(csrfHeader), "required")
}

// csrfToken returns the session's token, which it fetches if need be.
func (x *exchange) csrfToken(ctx context.Context) (*csrfToken, error) {
	d, call, s := x.Destination, x.req.Call, x.session
	return s.csrf.Get(ctx, func(ctx context.Context, _ *csrfToken, _ bool) (*csrfToken, lease.Term, error) {
		var token *csrfToken
		// S/4HANA wants the trailing slash, and some others refuse it.
		for _, path := range []string{"/", ""} {
			token = &csrfToken{value: "Fetch"}
			token.cookies.copy(&s.cookies)
			fetch := d.probe(call, path)
			fetch.token = token
			resp, err := fetch.run(ctx)
			if err != nil {
				return nil, lease.Term{}, err
			}
			resp.Release()
			if token.value = resp.Header.Get(csrfHeader); demandsToken(resp) {
				token.value = ""
			}
			if token.value != "" || resp.Status < http.StatusBadRequest {
				break
			}
		}
		return token, lease.Term{}, nil
	})
}

// A jar holds the cookies of one service. It ignores their Path, Domain and
// Secure, which describe the backend's own address: behind the Cloud Connector
// or a reverse proxy we use another.
type jar struct {
	mu      sync.Mutex
	cookies []*http.Cookie
	line    string
}

// header returns the value of the Cookie header.
func (j *jar) header() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.line
}

func (j *jar) clear() { j.copy(new(jar)) }

func (j *jar) copy(from *jar) {
	from.mu.Lock()
	cookies, line := slices.Clone(from.cookies), from.line
	from.mu.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cookies, j.line = cookies, line
}

// take keeps the cookies that an answer sets.
func (j *jar) take(header http.Header) {
	lines := header["Set-Cookie"]
	if len(lines) == 0 {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, line := range lines {
		c, err := http.ParseSetCookie(line)
		if err != nil || len(line) > maxCookieBytes {
			continue
		}
		j.cookies = slices.DeleteFunc(j.cookies, func(old *http.Cookie) bool { return old.Name == c.Name })
		if c.MaxAge > 0 || c.MaxAge == 0 && (c.Expires.IsZero() || c.Expires.After(time.Now())) {
			j.cookies = append(j.cookies[max(0, len(j.cookies)+1-maxCookies):], c)
		}
	}
	pairs := make([]string, len(j.cookies))
	for i, c := range j.cookies {
		if pairs[i] = c.Name + "=" + c.Value; c.Quoted {
			pairs[i] = c.Name + `="` + c.Value + `"`
		}
	}
	j.line = strings.Join(pairs, "; ")
}
