// Package storetest checks that a [store.Store] keeps its promises. Run it
// against a store of your own.
package storetest

import (
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// Run checks a and b, which are two handles on the same state. pass lets time
// go by for them: [time.Sleep] will do. It starts no subtests, so it can run
// under testing/synctest.
func Run(t *testing.T, a, b store.Store, pass func(time.Duration)) {
	s := suite{t, a, b, pass, rand.Text()}
	s.keepsAnyKeyAndValue()
	s.expires()
	s.putsOnceInARace()
	s.neverExceedsAQuotaInARace()
	s.slidesItsWindows()
	s.countsNothingWhenItRefuses()
}

type suite struct {
	*testing.T
	a, b   store.Store
	pass   func(time.Duration)
	prefix string
}

const absent = "(absent)"

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) wantValue(key, want string) {
	s.Helper()
	value, err := s.b.Get(s.Context(), s.prefix+key)
	if errors.Is(err, store.ErrNotFound) {
		value, err = []byte(absent), nil
	}
	if err != nil || string(value) != want {
		s.Errorf("Get(%.20q) = %.20q, %v; want %.20q", key, value, err, want)
	}
}

func (s suite) wantPutIfAbsent(key, value string, want bool) {
	s.Helper()
	if stored, err := s.a.PutIfAbsent(s.Context(), s.prefix+key, []byte(value), time.Second); err != nil || stored != want {
		s.Errorf("PutIfAbsent(%q, %q) = %v, %v; want %v", key, value, stored, err, want)
	}
}

// take returns the wait, which must be zero exactly if the use is to be allowed.
func (s suite) take(key string, allowed bool, limits ...store.Limit) time.Duration {
	s.Helper()
	wait, err := s.a.Take(s.Context(), s.prefix+key, limits)
	if err != nil || (wait == 0) != allowed {
		s.Errorf("Take(%q, %v) = %v, %v; want allowed = %v", key, limits, wait, err, allowed)
	}
	return wait
}

// race returns how many of 40 simultaneous attempts succeeded.
func (s suite) race(attempt func(store.Store) (bool, error)) int32 {
	var wins atomic.Int32
	var group sync.WaitGroup
	for i := range 40 {
		group.Go(func() {
			if won, err := attempt([]store.Store{s.a, s.b}[i%2]); err != nil {
				s.Error(err)
			} else if won {
				wins.Add(1)
			}
		})
	}
	group.Wait()
	return wins.Load()
}

func (s suite) keepsAnyKeyAndValue() {
	values := map[string]string{
		"k": "lower", "K": "upper", "k/below": "", "/../../k": "\x00\xff\r\n",
		"\x00*{ä}\n": "odd", strings.Repeat("long", 500): strings.Repeat("x", 1<<20),
	}
	for key, value := range values {
		s.wantValue(key, absent)
		s.must(s.a.Put(s.Context(), s.prefix+key, []byte("replaced"), time.Hour))
		s.must(s.a.Put(s.Context(), s.prefix+key, []byte(value), time.Hour))
	}
	for key, value := range values {
		s.wantValue(key, value)
		s.must(s.a.Delete(s.Context(), s.prefix+key))
		s.wantValue(key, absent)
		s.must(s.a.Delete(s.Context(), s.prefix+key))
	}
}

func (s suite) expires() {
	s.must(s.a.Put(s.Context(), s.prefix+"no time", []byte("x"), 0))
	s.wantPutIfAbsent("brief", "first", true)
	s.wantPutIfAbsent("brief", "second", false)
	s.wantValue("brief", "first")
	s.pass(time.Second + 10*time.Millisecond)
	s.wantValue("no time", absent)
	s.wantValue("brief", absent)
	s.wantPutIfAbsent("brief", "third", true)
	s.wantValue("brief", "third")
}

func (s suite) putsOnceInARace() {
	if wins := s.race(func(st store.Store) (bool, error) {
		return st.PutIfAbsent(s.Context(), s.prefix+"raced", nil, time.Hour)
	}); wins != 1 {
		s.Errorf("PutIfAbsent succeeded %d times in a race", wins)
	}
}

func (s suite) neverExceedsAQuotaInARace() {
	limits := []store.Limit{{Count: 30, Window: time.Hour}, {Count: 7, Window: time.Hour}, {Count: 9, Window: 24 * time.Hour}}
	if wins := s.race(func(st store.Store) (bool, error) {
		wait, err := st.Take(s.Context(), s.prefix+"raced", limits)
		return wait == 0, err
	}); wins != 7 {
		s.Errorf("a quota of 7 allowed %d uses", wins)
	}
	s.take("another key", true, limits...)
	s.take("raced", true)
}

func (s suite) slidesItsWindows() {
	limit := store.Limit{Count: 2, Window: 2 * time.Second}
	s.take("sliding", true, limit)
	s.pass(time.Second)
	s.take("sliding", true, limit)
	wait := s.take("sliding", false, limit)
	if wait > time.Second+limit.Window/store.Slots {
		s.Errorf("told to wait %v for a use that leaves the window in a second", wait)
	}
	s.pass(wait)
	s.take("sliding", true, limit)
	s.take("sliding", false, limit)
}

func (s suite) countsNothingWhenItRefuses() {
	hourly, daily := store.Limit{Count: 1, Window: time.Hour}, store.Limit{Count: 2, Window: 24 * time.Hour}
	s.take("refused", true, daily, hourly)
	s.take("refused", false, daily, hourly)
	s.take("refused", true, daily)
	if wait := s.take("refused", false, daily, hourly); wait < 23*time.Hour {
		s.Errorf("told to wait %v, which is not the longest wait", wait)
	}
}
