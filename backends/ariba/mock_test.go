package ariba

import (
	"archive/zip"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const (
	tokenLifetime = 1440 * time.Second
	pageSize      = 40
	viewRecords   = 100 // three pages
	fileRecords   = 30  // a job has two files, so a view takes two jobs
)

// A mock is Ariba's token endpoint and reporting APIs, as SAP's samples show
// them. Of the possible answers to a second grant it gives the harshest: the
// first token is revoked.
type mock struct {
	*httptest.Server

	mu sync.Mutex
	// skew moves the clock by which tokens expire.
	skew    time.Duration
	token   string
	expires time.Time
	grants  []string
	// limits holds the calls allowed in each window, by API.
	limits  map[string]map[time.Duration]int
	calls   map[string][]time.Time
	refused int
	jobs    []*mockJob
	// fault, if set, answers in place of a job submission that has been taken.
	fault http.HandlerFunc
}

type mockJob struct {
	view         string
	first, polls int
}

func newMock(t *testing.T) *mock {
	m := &mock{calls: map[string][]time.Time{}, limits: map[string]map[time.Duration]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v2/oauth/token", m.grant)
	mux.HandleFunc("GET /details/views/{view}", m.api("details", m.view))
	mux.HandleFunc("POST /job/jobs", m.api("job", m.submit))
	mux.HandleFunc("GET /jobresult/jobs/{id}", m.api("jobresult", m.status))
	mux.HandleFunc("GET /jobresult/jobs/{id}/files/{file}", m.api("jobresult", m.file))
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(m.Close)
	return m
}

// with runs f while no request is served.
func (m *mock) with(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

type object = map[string]any

func answer(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (m *mock) grant(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	grantType := r.FormValue("grant_type")
	if id != "client" || secret != "secret" || grantType != "client_credentials" && grantType != "openapi_2lo" {
		answer(w, http.StatusBadRequest, object{"error": "invalid_grant"})
		return
	}
	m.token, m.expires, m.grants = rand.Text(), time.Now().Add(m.skew+tokenLifetime), append(m.grants, grantType)
	answer(w, http.StatusOK, object{
		"access_token": m.token, "refresh_token": rand.Text(), "token_type": "bearer", "scope": nil, "expires_in": tokenLifetime.Seconds(),
	})
}

var windowNames = map[time.Duration]string{time.Second: "Second", time.Minute: "Minute", time.Hour: "Hour", 24 * time.Hour: "Day"}

func (m *mock) api(name string, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+m.token || time.Now().Add(m.skew).After(m.expires) || r.Header.Get("apiKey") != "application-key":
			answer(w, http.StatusUnauthorized, object{"message": "Token is expired"})
		case !slices.Equal(r.URL.Query()["realm"], []string{"acme-T"}):
			answer(w, http.StatusBadRequest, object{"message": "Invalid realm"})
		case !m.spend(name, w.Header()):
			m.refused++
			answer(w, http.StatusTooManyRequests, object{"message": "API rate limit exceeded"})
		default:
			serve(w, r)
		}
	}
}

// spend counts a call in windows that follow the clock.
func (m *mock) spend(api string, header http.Header) (allowed bool) {
	now := time.Now()
	allowed, m.calls[api] = true, append(m.calls[api], now)
	for window, left := range m.limits[api] {
		for _, call := range m.calls[api] {
			if call.Truncate(window).Equal(now.Truncate(window)) {
				left--
			}
		}
		allowed = allowed && left >= 0
		header.Set("X-RateLimit-Remaining-"+windowNames[window], strconv.Itoa(max(left, 0)))
		if left <= 0 {
			header.Set("RateLimit-Reset", strconv.Itoa(int(now.Truncate(window).Add(window).Sub(now)/time.Second)+1))
		}
	}
	return allowed
}

func records(from, count int) (list []object) {
	for n := from; n < min(from+count, viewRecords); n++ {
		list = append(list, object{"N": n, "Supplier.BankAccount": "DE02", "Title": strings.Repeat("x", 80)})
	}
	return list
}

// pageTokens need escaping, as base64 does.
func pageToken(from int) string { return fmt.Sprintf("QU+/%d==", from) }

func pageStart(r *http.Request) (from int) {
	_, _ = fmt.Sscanf(r.FormValue("pageToken"), "QU+/%d==", &from)
	return from
}

func (m *mock) view(w http.ResponseWriter, r *http.Request) {
	if filters := r.FormValue("filters"); filters != "" && !gjson.Get(filters, "updatedDateFrom").Exists() {
		answer(w, http.StatusBadRequest, object{"message": "Invalid filters"})
		return
	}
	page := object{"Records": records(pageStart(r), pageSize)}
	if next := pageStart(r) + pageSize; next < viewRecords {
		page["PageToken"] = pageToken(next)
	}
	answer(w, http.StatusOK, page)
}

func (m *mock) submit(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.jobs = append(m.jobs, &mockJob{view: gjson.GetBytes(body, "viewTemplateName").Str, first: pageStart(r)})
	if m.fault != nil {
		m.fault(w, r)
		return
	}
	answer(w, http.StatusOK, object{"jobId": fmt.Sprint("job-", len(m.jobs)), "status": "pending", "files": []string{}, "pageToken": nil})
}

func (m *mock) job(r *http.Request) *mockJob {
	if n, _ := strconv.Atoi(strings.TrimPrefix(r.PathValue("id"), "job-")); n > 0 && n <= len(m.jobs) {
		return m.jobs[n-1]
	}
	return nil
}

func (m *mock) status(w http.ResponseWriter, r *http.Request) {
	j := m.job(r)
	if j == nil {
		answer(w, http.StatusNotFound, object{"message": "No such job"})
		return
	}
	status := object{"jobId": r.PathValue("id"), "viewTemplateName": j.view, "status": "processing", "files": []string{}, "pageToken": nil}
	switch j.polls++; {
	case j.polls == 1:
	case j.view == "ReportEmpty":
		status["status"] = "completedZeroRecords"
	case j.view == "ReportBroken":
		status["status"] = "errorInvalidDateRange"
	default:
		status["status"], status["files"] = "completed", []string{"F0.zip", "F1.zip"}
		if next := j.first + 2*fileRecords; next < viewRecords {
			status["pageToken"] = pageToken(next)
		}
	}
	answer(w, http.StatusOK, status)
}

func (m *mock) file(w http.ResponseWriter, r *http.Request) {
	index := slices.Index([]string{"F0.zip", "F1.zip"}, r.PathValue("file"))
	if index < 0 || m.job(r) == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	archive := zip.NewWriter(w)
	if content, err := archive.Create("records.txt"); err == nil {
		_ = json.NewEncoder(content).Encode(records(m.job(r).first+index*fileRecords, fileRecords))
	}
	_ = archive.Close()
}
