package store_test

import (
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store/storetest"
)

const fileOfK = "mcp/store/8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a"

func TestConformance(t *testing.T) {
	for name, s := range map[string]store.Store{
		"memory": store.NewMemory(),
		"files":  store.Restarted(&certmagic.FileStorage{Path: t.TempDir()}),
		"disk":   store.Restarted(store.OnDisk(&certmagic.FileStorage{Path: t.TempDir()})),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { storetest.Run(t, s, s, time.Sleep) })
		})
	}
}

func TestQuotasOutlastAReload(t *testing.T) {
	key, limits := rand.Text(), []store.Limit{{Count: 1, Window: time.Hour}}
	for _, allowed := range []bool{true, false} {
		if wait, err := store.NewLocal(store.NewFiles()).Take(t.Context(), key, limits); err != nil || (wait == 0) != allowed {
			t.Errorf("wait = %v, %v; want allowed = %v", wait, err, allowed)
		}
	}
}

func TestValuesOutlastTheProcess(t *testing.T) {
	dir := t.TempDir()
	testkit.NoError(t, store.Restarted(&certmagic.FileStorage{Path: dir}).Put(t.Context(), "k", []byte("v"), time.Hour))
	if value, err := store.Restarted(&certmagic.FileStorage{Path: dir}).Get(t.Context(), "k"); string(value) != "v" {
		t.Errorf("got %q, %v", value, err)
	}
}

func TestAFileOfVersion1IsStillRead(t *testing.T) {
	files := store.NewFiles()
	testkit.NoError(t, files.Store(t.Context(), fileOfK, []byte("\x01\x00\x00\x00\xdc\x6a\xcf\xaf\xe8value")))
	synctest.Test(t, func(t *testing.T) { // whose clock starts a second before that expiry
		s := store.NewLocal(files)
		if value, err := s.Get(t.Context(), "k"); string(value) != "value" {
			t.Errorf("got %q, %v", value, err)
		}
		time.Sleep(time.Second)
		if _, err := s.Get(t.Context(), "k"); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("after its expiry: %v", err)
		}
	})
}

func TestAnUnreadableFileIsNotTakenForAbsent(t *testing.T) {
	for _, content := range []string{"", "\x01short", "\x02\x00\x00\x00\x00\x00\x00\x00\x00newer"} {
		files := store.NewFiles()
		s := store.NewLocal(files)
		testkit.NoError(t, s.Put(t.Context(), "k", nil, time.Hour))
		names, err := files.List(t.Context(), "mcp", true)
		testkit.NoError(t, err)
		testkit.NoError(t, files.Store(t.Context(), names[0], []byte(content)))
		if stored, err := s.PutIfAbsent(t.Context(), "k", nil, time.Hour); stored || err == nil || errors.Is(err, store.ErrNotFound) {
			t.Errorf("over %q: PutIfAbsent = %v, %v", content, stored, err)
		}
	}
}

func TestCleanDeletesOnlyWhatHasExpired(t *testing.T) {
	files := &certmagic.FileStorage{Path: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		s := store.NewLocal(files)
		testkit.NoError(t, s.Put(t.Context(), "brief", nil, time.Minute))
		testkit.NoError(t, s.Put(t.Context(), "lasting", nil, 24*time.Hour))
		go s.Clean(t.Context())
		time.Sleep(90 * time.Minute)
		if names, err := files.List(t.Context(), "mcp/store", false); len(names) != 1 {
			t.Errorf("left %v, %v", names, err)
		}
		_, err := s.Get(t.Context(), "lasting")
		testkit.NoError(t, err)
	})
}

func TestNoWindowEverHoldsMoreThanItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, random := store.NewMemory(), mathrand.New(mathrand.NewPCG(1, 2))
		limits := []store.Limit{{Count: 20, Window: time.Second}, {Count: 700, Window: time.Minute}}
		var uses []time.Time
		for promised := false; len(uses) < 5000; {
			wait, err := s.Take(t.Context(), "k", limits)
			testkit.NoError(t, err)
			if wait == 0 {
				uses = append(uses, time.Now())
			} else if promised {
				t.Fatal("refused after the wait that it named")
			}
			if promised = wait > 0 && random.IntN(4) == 0; !promised {
				wait = time.Duration(random.Int64N(int64(60 * time.Millisecond)))
			}
			time.Sleep(wait)
		}
		for _, limit := range limits {
			for i, last := range uses[limit.Count:] {
				if last.Sub(uses[i]) < limit.Window {
					t.Fatalf("use %d exceeds %v", i+limit.Count, limit)
				}
			}
		}
		if n := s.SlotsInUse(); n > len(limits)*(store.Slots+1) {
			t.Errorf("%d slots in use", n)
		}
	})
}

func TestTooManyKeysAreRefusedUntilSomeAreIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, limits := store.NewMemory(), []store.Limit{{Count: 5, Window: time.Second}}
		allowed := func(key int) bool {
			wait, err := s.Take(t.Context(), strconv.Itoa(key), limits)
			return err == nil && wait == 0
		}
		for key := range store.MaxCounters {
			allowed(key)
		}
		if !allowed(0) || allowed(-1) {
			t.Error("a full store should serve the keys it knows and no others")
		}
		time.Sleep(time.Minute)
		if !allowed(-1) || s.SlotsInUse() != 1 {
			t.Error("idle keys were kept")
		}
	})
}

func BenchmarkTake(b *testing.B) {
	s, limits := store.NewMemory(), []store.Limit{{Count: 1e9, Window: time.Second}, {Count: 1e9, Window: time.Hour}}
	b.ReportAllocs()
	for b.Loop() {
		if wait, err := s.Take(b.Context(), "caller", limits); wait != 0 || err != nil {
			b.Fatal(wait, err)
		}
	}
}
