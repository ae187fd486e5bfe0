// Package ariba is a look-alike of SAP Ariba's API gateway, with its tokens,
// application keys, realms and quotas, in front of the two APIs in specs/.
package ariba

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"
)

// What every API has in common.
const (
	TokenPath       = "/v2/oauth/token"
	Realm           = "demo-T"
	PasswordAdapter = "PasswordAdapter1"
)

// API is one API with the credentials of the application that may call it.
type API struct {
	Path         string
	Key          string
	ClientID     string
	ClientSecret string
}

// The APIs. Neither accepts the other's key or token.
var (
	Catalog   = API{"/api/catalog/v1/prod", "demo-catalog-key", "demo-catalog", "demo-catalog-secret"}
	Approvals = API{"/api/approval/v2/prod", "demo-approvals-key", "demo-approvals", "demo-approvals-secret"}
)

// application is the state that the gateway keeps for one API's client.
type application struct {
	API
	grant   grant
	windows []window
}

// Server serves the token endpoint and both APIs.
type Server struct {
	mux *http.ServeMux

	mu           sync.Mutex
	applications []*application
	items        []item
	requisitions []Requisition
}

// New returns a server with generated catalog items and requisitions.
func New() *Server {
	catalog := &application{API: Catalog, windows: quota(50, 1000, 20000)}
	approvals := &application{API: Approvals, windows: quota(300, 800, 35000)}
	s := &Server{mux: http.NewServeMux(), applications: []*application{catalog, approvals}, items: generateItems()}
	s.requisitions = generateRequisitions(s.items)

	s.mux.HandleFunc("POST "+TokenPath, s.locked(s.token))
	s.route(catalog, "GET", "/items", s.searchItems, "query", "supplierId", "commodityCode", "maxPrice", "limit", "pageToken")
	s.route(catalog, "GET", "/items/{itemId}", s.getItem)
	s.route(approvals, "GET", "/pendingApprovables", asUser(s.listPending), "user", "passwordAdapter", "offset", "limit", "needTotal")
	s.route(approvals, "GET", "/requisitions/{approvableId}", asUser(s.getRequisition), "user", "passwordAdapter")
	s.route(approvals, "PATCH", "/requisitions/{approvableId}", asUser(s.decide), "user", "passwordAdapter")
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// endpoint returns the body of a successful answer, or a refusal.
type endpoint func(h http.Header, r *http.Request) (any, *refusal)

type refusal struct {
	status int
	body   any
}

// turnAway is a refusal by the gateway, whose errors differ in shape from an API's.
func turnAway(status int, message string) *refusal {
	return &refusal{status, map[string]string{"message": message}}
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, map[string]any{"error": map[string]any{"errorCode": status, "message": fmt.Sprintf(format, args...)}}}
}

func (s *Server) locked(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
		s.mu.Lock()
		defer s.mu.Unlock()
		body, refused := serve(w.Header(), r)
		w.Header().Set("Content-Type", "application/json")
		if refused != nil {
			w.WriteHeader(refused.status)
			body = refused.body
		}
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(body) // fails only if the client has gone
	}
}

// route puts the gateway's checks in front of an operation.
func (s *Server) route(app *application, method, path string, serve endpoint, parameters ...string) {
	s.mux.HandleFunc(method+" "+app.Path+path, s.locked(func(h http.Header, r *http.Request) (any, *refusal) {
		now := time.Now()
		switch key := r.Header.Get("apiKey"); {
		case key == "":
			return nil, turnAway(http.StatusUnauthorized, "No API key found in request")
		case key != app.Key:
			return nil, turnAway(http.StatusForbidden, "The API key is not valid for this API")
		case !app.grant.admits(r.Header.Get("Authorization"), now):
			return nil, turnAway(http.StatusUnauthorized, "The access token is invalid or has expired")
		case !spend(app.windows, now, h):
			return nil, turnAway(http.StatusTooManyRequests, "API rate limit exceeded")
		}

		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return nil, refuse(http.StatusBadRequest, "The query string is malformed")
		}
		for name, values := range query {
			if len(values) > 1 || (name != "realm" && !slices.Contains(parameters, name)) {
				return nil, refuse(http.StatusBadRequest, "The parameter %s is unknown or repeated", name)
			}
		}
		switch realm := query.Get("realm"); realm {
		case Realm:
			return serve(h, r)
		case "":
			return nil, refuse(http.StatusBadRequest, "The parameter realm is required")
		default:
			return nil, refuse(http.StatusForbidden, "The application has no access to realm %s", realm)
		}
	}))
}

// integer reads an optional query parameter that must lie between low and high.
func integer(query url.Values, name string, fallback, low, high int) (int, *refusal) {
	if !query.Has(name) {
		return fallback, nil
	}
	n, err := strconv.Atoi(query.Get(name))
	if err != nil || n < low || n > high {
		return 0, refuse(http.StatusBadRequest, "The parameter %s must be a whole number from %d to %d", name, low, high)
	}
	return n, nil
}

// page returns up to limit of items from offset on, and never nil.
func page[T any](items []T, offset, limit int) []T {
	items = items[min(offset, len(items)):]
	return append([]T{}, items[:min(limit, len(items))]...)
}
