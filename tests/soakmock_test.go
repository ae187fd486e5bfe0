package tests

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// notesMetadata describes a set whose rows a mock can make up from the request.
const notesMetadata = `<?xml version="1.0" encoding="utf-8"?>
<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">
  <edmx:DataServices>
    <Schema Namespace="n" xmlns="http://docs.oasis-open.org/odata/ns/edm">
      <EntityType Name="Note" HasStream="true">
        <Key><PropertyRef Name="ID"/></Key>
        <Property Name="ID" Type="Edm.Int32" Nullable="false"/>
        <Property Name="Text" Type="Edm.String"/>
      </EntityType>
      <EntityContainer Name="c"><EntitySet Name="Notes" EntityType="n.Note"/></EntityContainer>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>`

// gzipBomb is a small answer that stands for a gigabyte.
var gzipBomb = sync.OnceValue(func() []byte {
	return append(gzipped(`{"value":[`), bytes.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 1<<10)...)
})

func gzipped(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, text)
	if err := errors.Join(err, w.Close()); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// A fault is a way to fail a request. over is closed when its turn has ended.
type fault struct {
	name  string
	serve func(w http.ResponseWriter, r *http.Request, answer string, over <-chan struct{})
}

var soakFaults = []fault{
	{"hang", func(_ http.ResponseWriter, r *http.Request, _ string, over <-chan struct{}) {
		select {
		case <-r.Context().Done():
		case <-over:
		}
		panic(http.ErrAbortHandler)
	}},
	{"reset", func(w http.ResponseWriter, _ *http.Request, _ string, _ <-chan struct{}) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close())
		}
	}},
	{"break off", func(w http.ResponseWriter, _ *http.Request, answer string, _ <-chan struct{}) {
		w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		_, _ = io.WriteString(w, answer[:len(answer)/2])
	}},
	// Only the JSON shows this one: the transfer is whole, and so is the first row.
	{"truncate", func(w http.ResponseWriter, _ *http.Request, answer string, _ <-chan struct{}) {
		_, _ = io.WriteString(w, answer[:strings.Index(answer, "}")+1])
	}},
	{"gzip bomb", func(w http.ResponseWriter, _ *http.Request, _ string, _ <-chan struct{}) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(gzipBomb())
	}},
}

// A turn is the time during which a backend has one fault.
type turn struct {
	fault
	over   chan struct{}
	struck atomic.Int32
}

// A notesBackend has notes without end. Each repeats the request's filter, so
// that an answer shows whose it is.
type notesBackend struct {
	*httptest.Server
	// turn, if set, fails every other request. The rest keep the breaker closed.
	turn atomic.Pointer[turn]
	// passwords are those that it accepts, the newest last.
	passwords atomic.Pointer[[2]string]
	// logons has each password that it has accepted.
	logons sync.Map
	// requests counts those for notes, and connections those that are open.
	requests, connections atomic.Int64
}

func startNotes(t *testing.T, password string) *notesBackend {
	b := &notesBackend{}
	b.passwords.Store(&[2]string{password, password})
	b.Server = httptest.NewUnstartedServer(b)
	b.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		b.connections.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateHijacked: -1, http.StateClosed: -1}[state])
	}
	b.Start()
	t.Cleanup(b.Close)
	t.Cleanup(func() { b.suffer(nil) })
	return b
}

// suffer ends the current turn and begins the next, which may be nil.
func (b *notesBackend) suffer(next *turn) {
	if last := b.turn.Swap(next); last != nil {
		close(last.over)
	}
}

func (b *notesBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	if valid := b.passwords.Load(); password != valid[0] && password != valid[1] {
		http.Error(w, "Logon failed", http.StatusUnauthorized)
		return
	}
	b.logons.Store(password, true)
	if r.URL.Path == "/$metadata" {
		_, _ = io.WriteString(w, notesMetadata)
		return
	}
	query := r.URL.Query()
	skip, _ := strconv.Atoi(query.Get("$skip"))
	top, _ := strconv.Atoi(query.Get("$top"))
	answer := `{"value":` + notes(skip, top, query.Get("$filter")) + `}`
	w.Header().Set("Content-Type", "application/json")
	if n, turn := b.requests.Add(1), b.turn.Load(); turn != nil && n%2 == 0 {
		turn.struck.Add(1)
		turn.serve(w, r, answer, turn.over)
		return
	}
	_, _ = io.WriteString(w, answer)
}

func notes(first, n int, text string) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"ID":%d,"Text":%q}`, first+i, text)
	}
	return "[" + strings.Join(rows, ",") + "]"
}
