package store_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// A keyOnDisk is the key "k" in a folder of its own.
type keyOnDisk struct {
	*testing.T
	folder *certmagic.FileStorage
	store  *store.Local
}

func newKeyOnDisk(t *testing.T) keyOnDisk {
	folder := &certmagic.FileStorage{Path: t.TempDir()}
	return keyOnDisk{t, folder, store.NewLocal(store.OnDisk(folder))}
}

// amend returns the key's file afterwards.
func (k keyOnDisk) amend(value string) []byte {
	testkit.NoError(k, k.store.Amend(k.Context(), "k", []byte(value), time.Hour))
	return k.file()
}

func (k keyOnDisk) file() []byte {
	content, err := os.ReadFile(k.folder.Filename(fileOfK))
	testkit.NoError(k, err)
	return content
}

func (k keyOnDisk) plant(content []byte) {
	testkit.NoError(k, k.folder.Store(k.Context(), fileOfK, content))
}

func (k keyOnDisk) expect(want string) {
	k.Helper()
	if value, err := k.store.Get(k.Context(), "k"); string(value) != want || err != nil {
		k.Errorf("got %q, %v; want %q from %q", value, err, want, k.file())
	}
}

func TestFilesOfEachVersionAreReadAndReplacedOnDisk(t *testing.T) {
	const expiry = "\x00\x00\x00\xdc\x6a\xcf\xaf\xe8"
	for name, content := range map[string]string{
		"version 1":               "\x01" + expiry + "value",
		"version 2":               "\x02" + "\x00\x00\x00\x0e\xf3\xf3\x3c\x96\x01" + expiry + "value",
		"version 2, stored twice": "\x02" + "\x00\x00\x00\x0e\xab\x6b\xd7\x96\x01" + expiry + "older" + "\x00\x00\x00\x0e\xf3\xf3\x3c\x96\x01" + expiry + "value",
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // whose clock starts a second before that expiry
				k := newKeyOnDisk(t)
				k.plant([]byte(content))
				k.expect("value")
				keyOnDisk{t, k.folder, store.NewLocal(k.folder)}.expect("value") // as in a storage of another kind
				k.amend("newer")
				k.expect("newer")
			})
		})
	}
}

func TestACrashDuringAnAmendmentKeepsTheFirstValue(t *testing.T) {
	k := newKeyOnDisk(t)
	first, both := k.amend("pending"), k.amend("settled")
	if !bytes.HasPrefix(both, first) {
		t.Fatalf("%q was not appended to", first)
	}
	for size := len(first); size < len(both); size++ {
		for _, left := range [][]byte{both[:size], slices.Concat(both[:size], make([]byte, len(both)-size))} {
			k.plant(left)
			k.expect("pending")
			k.amend("again")
			k.expect("again")
		}
	}
}

func TestADamagedFirstValueIsNotTakenForAbsent(t *testing.T) {
	k := newKeyOnDisk(t)
	whole := k.amend("pending")
	for at := range whole {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		for _, damaged := range [][]byte{whole[:at], flipped} {
			k.plant(damaged)
			if stored, err := k.store.PutIfAbsent(t.Context(), "k", nil, time.Hour); stored || err == nil || errors.Is(err, store.ErrNotFound) {
				t.Errorf("over %q: PutIfAbsent = %v, %v", damaged, stored, err)
			}
		}
	}
}

func TestAFileNeverHoldsMoreThanTwoValues(t *testing.T) {
	k := newKeyOnDisk(t)
	k.amend("0")
	most := len(k.amend("1"))
	for _, value := range []string{"2", "3", "4"} {
		if file := k.amend(value); len(file) > most {
			t.Errorf("it has grown to %q", file)
		}
		k.expect(value)
	}
}

// misplaced stores files, but names a folder that cannot be synced.
type misplaced struct{ *certmagic.FileStorage }

func (m misplaced) Filename(name string) string { return m.FileStorage.Filename("absent/" + name) }

func TestAValueThatCannotBeSyncedIsNotKept(t *testing.T) {
	k := newKeyOnDisk(t)
	if stored, err := store.NewLocal(store.OnDisk(misplaced{k.folder})).PutIfAbsent(t.Context(), "k", nil, time.Hour); stored || err == nil {
		t.Errorf("PutIfAbsent = %v, %v", stored, err)
	}
	if stored, err := k.store.PutIfAbsent(t.Context(), "k", nil, time.Hour); !stored {
		t.Errorf("the next try fails: %v", err)
	}
}

func TestPutIsNeverAppended(t *testing.T) {
	k := newKeyOnDisk(t)
	k.amend("valid")
	if err := k.store.Put(t.Context(), "k", []byte("revoked"), time.Hour); err != nil || bytes.Contains(k.file(), []byte("valid")) {
		t.Errorf("Put = %v, and left %q", err, k.file())
	}
}
