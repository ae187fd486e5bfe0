package store_test

import (
	"testing"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// misplaced stores files, but names a folder that cannot be synced.
type misplaced struct{ *certmagic.FileStorage }

func (m misplaced) Filename(name string) string { return m.FileStorage.Filename("absent/" + name) }

func TestAValueThatCannotBeSyncedIsNotKept(t *testing.T) {
	folder := &certmagic.FileStorage{Path: t.TempDir()}
	if stored, err := store.NewLocal(store.OnDisk(misplaced{folder})).PutIfAbsent(t.Context(), "k", nil, time.Hour); stored || err == nil {
		t.Errorf("PutIfAbsent = %v, %v", stored, err)
	}
	if stored, err := store.NewLocal(store.OnDisk(folder)).PutIfAbsent(t.Context(), "k", nil, time.Hour); !stored {
		t.Errorf("the next try fails: %v", err)
	}
}
