package gateway

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
)

const maxBody = 8 << 20

// System is an ABAP system: a logon, CSRF protection and the services behind them.
type System struct {
	Client   string
	User     string
	Password string
	Services []*Service

	epoch atomic.Uint32 // of the CSRF tokens that are valid
}

// ExpireSessions makes every CSRF token issued so far invalid.
func (sys *System) ExpireSessions() { sys.epoch.Add(1) }

func (sys *System) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	res := sys.answer(w, r)
	maps.Copy(w.Header(), res.header)
	w.WriteHeader(res.status)
	_, _ = w.Write(res.body) // the client has gone
}

func (sys *System) answer(w http.ResponseWriter, r *http.Request) *response {
	req := &request{method: r.Method, origin: "http://" + r.Host, query: r.URL.RawQuery, header: r.Header}
	if r.TLS != nil {
		req.origin = "https://" + r.Host
	}
	malformed := req.parse()
	user, password, _ := r.BasicAuth()
	if user != sys.User || password != sys.Password || cmp.Or(req.options["sap-client"], r.Header.Get("sap-client"), sys.Client) != sys.Client {
		w.Header().Set("WWW-Authenticate", `Basic realm="SAP NetWeaver Application Server [DEM/`+sys.Client+`]"`)
		return newResponse(http.StatusUnauthorized, "text/html; charset=utf-8", []byte("<html><body><h1>Logon failed</h1></body></html>"))
	}

	path := r.URL.EscapedPath()
	s := first(sys.Services, func(s *Service) bool { return strings.HasPrefix(path+"/", s.Path+"/") })
	if s == nil {
		err := &Error{Status: http.StatusForbidden, Code: "/IWFND/MED/170", Message: "No service found for " + path}
		return (&Service{Version: V2}).failure(req, err)
	}
	if path == s.Path {
		w.Header().Set("Location", req.origin+path+"/"+when(req.query != "", "?")+req.query)
		return newResponse(http.StatusTemporaryRedirect, "", nil)
	}
	if !sys.passesCSRF(w, r) {
		w.Header().Set("X-Csrf-Token", "Required")
		return newResponse(http.StatusForbidden, "text/plain; charset=utf-8", []byte("CSRF token validation failed"))
	}
	if s.Version == V2 {
		w.Header().Set("DataServiceVersion", "2.0")
	} else {
		w.Header().Set("OData-Version", "4.0")
	}
	if malformed != nil {
		return s.failure(req, malformed)
	}

	var err error
	if req.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		return s.failure(req, refusal(http.StatusRequestEntityTooLarge, "The request body is incomplete or exceeds %d bytes", maxBody))
	}
	if req.path = path[len(s.Path)+1:]; req.path != "$batch" {
		return s.serve(req)
	}
	res, err := s.batch(req)
	if err != nil {
		return s.failure(req, err)
	}
	return res
}

// passesCSRF hands out a token on a read that asks for one, and demands it,
// with the cookie that it belongs to, on anything else.
func (sys *System) passesCSRF(w http.ResponseWriter, r *http.Request) bool {
	name, given := "SAP_SESSIONID_DEM_"+sys.Client, r.Header.Get("X-Csrf-Token")
	session, err := r.Cookie(name)
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return err == nil && given == sys.csrfToken(session.Value)
	}
	if strings.EqualFold(given, "Fetch") {
		if err != nil {
			session = &http.Cookie{Name: name, Value: rand.Text(), Path: "/", HttpOnly: true}
			http.SetCookie(w, &http.Cookie{Name: "sap-usercontext", Value: "sap-client=" + sys.Client, Path: "/"})
			http.SetCookie(w, session)
		}
		w.Header().Set("X-Csrf-Token", sys.csrfToken(session.Value))
	}
	return true
}

func (sys *System) csrfToken(session string) string {
	sum := sha256.Sum256(marshal([]any{sys.epoch.Load(), session}))
	return base64.URLEncoding.EncodeToString(sum[:16])
}

// request is an OData request, sent by itself or inside a $batch.
type request struct {
	method    string
	origin    string // scheme and host
	path      string // escaped, from the service root
	query     string // escaped
	options   map[string]string
	header    http.Header
	body      []byte
	contentID string
	warnings  []Error
}

func (req *request) parse() (err error) {
	if tunnelled := req.header.Get("X-HTTP-Method"); tunnelled != "" && req.method == http.MethodPost {
		req.method = tunnelled
	}
	req.options, err = parseOptions(req.query)
	return err
}

func (req *request) reads() bool {
	return req.method == http.MethodGet || req.method == http.MethodHead
}

func (req *request) acceptsJSON() bool {
	return strings.Contains(cmp.Or(req.options["$format"], req.header.Get("Accept")), "json")
}

type response struct {
	status  int
	header  http.Header
	body    []byte
	created string // the path of a new entity
}

func newResponse(status int, contentType string, body []byte) *response {
	res := &response{status: status, header: http.Header{}, body: body}
	if contentType != "" {
		res.header.Set("Content-Type", contentType)
	}
	return res
}

// serve answers one request that is not a $batch.
func (s *Service) serve(req *request) *response {
	var res *response
	var err error
	if req.reads() {
		s.mu.RLock()
		defer s.mu.RUnlock()
		res, err = s.read(req)
	} else {
		err = s.atomically(func() error {
			res, err = s.write(req)
			return err
		})
	}
	if err != nil {
		return s.failure(req, err)
	}
	return res
}
