package document_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/destinationtest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/document"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A site serves one document, whose ETag is its text.
type site struct {
	t      *testing.T
	ctx    caddy.Context
	url    string
	status int
	text   string
	// sent counts the answers that held the text.
	sent int
	logs *observer.ObservedLogs
}

func newSite(t *testing.T) *site {
	s := &site{t: t, ctx: destinationtest.Context(t), status: http.StatusOK, text: "one"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/xml")
		w.Header().Set("ETag", s.text)
		if s.status == http.StatusOK && r.Header.Get("If-None-Match") == s.text {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		s.sent++
		w.WriteHeader(s.status)
		_, _ = io.WriteString(w, s.text)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func parse(text []byte) (*string, error) {
	if string(text) == "broken" {
		return nil, errors.New("a syntax error")
	}
	return new(string(text)), nil
}

// start returns the source of a gateway that has just started.
func (s *site) start(query string) *document.Source[*string] {
	dest, err := destination.Open(s.ctx, &destination.Config{URL: s.url + query})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = dest.Close() })
	core, logs := observer.New(zap.WarnLevel)
	s.logs = logs
	return &document.Source[*string]{Destination: dest, Path: "$metadata", Storage: s.ctx.Storage(), Logger: zap.New(core), Parse: parse}
}

func load(t *testing.T, source *document.Source[*string], want string) *string {
	t.Helper()
	got, err := source.Load(t.Context())
	if err != nil || *got != want {
		t.Fatalf("loaded %v, %v; want %q", got, err, want)
	}
	return got
}

func TestAnUnchangedDocumentIsSentOnce(t *testing.T) {
	s := newSite(t)
	source := s.start("")
	if first, second := load(t, source, "one"), load(t, source, "one"); first != second {
		t.Error("an unchanged document gave a new value")
	}
	if load(t, s.start(""), "one"); s.sent != 1 {
		t.Errorf("it was sent %d times", s.sent)
	}
	s.text = "two"
	load(t, source, "two")
}

func TestTheLastGoodCopyOutlivesFaultsAndRestarts(t *testing.T) {
	for name, fault := range map[string]func(*site){
		"an error":      func(s *site) { s.status = http.StatusInternalServerError },
		"a broken edit": func(s *site) { s.text = "broken" },
		"a logon page":  func(s *site) { s.text = "<html>" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			source := s.start("")
			load(t, source, "one")
			fault(s)
			load(t, source, "one")
			if load(t, s.start(""), "one"); s.logs.FilterMessageSnippet("last good").Len() != 1 {
				t.Errorf("logs = %v", s.logs.All())
			}
		})
	}
}

func TestWithoutACopyOnlyABadDocumentIsAMistake(t *testing.T) {
	s := newSite(t)
	load(t, s.start("?sap-client=100"), "one")

	s.status = http.StatusNotFound
	_, err := s.start("?sap-client=200").Load(t.Context())
	if _, down := errors.AsType[*mcp.Error](err); !down {
		t.Errorf("another client got %v, want the backend to count as down", err)
	}
	s.status, s.text = http.StatusOK, "broken"
	_, err = s.start("?sap-client=200").Load(t.Context())
	if _, down := errors.AsType[*mcp.Error](err); err == nil || down || !strings.Contains(err.Error(), "a syntax error") {
		t.Errorf("a broken document gave %v", err)
	}
}

func TestAFileIsReadAgain(t *testing.T) {
	source := &document.Source[*string]{File: filepath.Join(t.TempDir(), "spec"), Logger: zap.NewNop(), Parse: parse}
	if _, err := source.Load(t.Context()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for _, edit := range [][2]string{{"\uFEFFone", "one"}, {"broken", "one"}, {"two", "two"}} {
		if err := os.WriteFile(source.File, []byte(edit[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		load(t, source, edit[1])
	}
}
