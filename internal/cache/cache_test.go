package cache

import (
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
)

func TestACacheKeepsToItsSize(t *testing.T) {
	for most, c := range map[int]*Cache[int]{
		100: New(Options[int]{Size: 100}),
		10:  New(Options[int]{Size: 100, Weight: func(string, int) int { return 10 }}),
	} {
		for i := range 1000 {
			testkit.Equal(t, "the value made", c.Obtain(strconv.Itoa(i), func() int { return i }), i)
		}
		testkit.Equal(t, "entries", c.Len(), most)
		testkit.Equal(t, "cleared", c.Clear(), true)
		testkit.Equal(t, "cleared again", c.Clear(), false)
	}
}

func TestAnEntryStaysForItsLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options[time.Duration]{Size: 10, Life: func(life time.Duration) time.Duration { return life }})
		defer c.Close()
		stays := map[time.Duration]bool{-time.Second: false, 0: false, time.Second: false, time.Hour: true, Forever: true}
		for life := range stays {
			c.Set(life.String(), life)
		}
		time.Sleep(time.Minute)
		for life, want := range stays {
			_, got := c.Get(life.String())
			testkit.Equal(t, life.String(), got, want)
		}
	})
}

func TestCallersThatComeTogetherGetOneValue(t *testing.T) {
	c := New(Options[*int]{Size: 10})
	c.Set("key", new(0))
	var making, all sync.WaitGroup
	got := make([]*int, 8)
	making.Add(len(got))
	for i := range got {
		all.Go(func() {
			got[i] = c.Renew("key", func(held *int) bool { return *held == 1 }, func() *int {
				making.Done()
				making.Wait()
				return new(1)
			})
		})
	}
	all.Wait()
	for _, value := range got {
		testkit.Equal(t, "the value", value, got[0])
	}
}

func TestKeysDiffer(t *testing.T) {
	seen := map[string]bool{}
	for _, list := range [][]string{{}, {""}, {"", ""}, {"ab"}, {"a", "b"}, {"a\x01b"}, {"ab", ""}, {"", "ab"}} {
		if seen[Key(list...)] {
			t.Errorf("%q has another list's key", list)
		}
		seen[Key(list...)] = true
	}
}
