package memory

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAffordCountsWhatIsHeldAndNotGarbage(t *testing.T) {
	const size = 64 << 20
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(size * 3 / 2))
	held := make([]byte, size)
	if err := Afford(size); !errors.Is(err, ErrShort) {
		t.Errorf("beside as much again: %v", err)
	}
	runtime.KeepAlive(held)
	if err := Afford(size); err != nil {
		t.Errorf("beside garbage: %v", err)
	}
}

func TestSharesThatOutgrowTheBudgetTogetherAllFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100)
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() {
				var s Share
				defer b.Release(&s)
				for n := range int64(200) {
					if err := b.Grow(t.Context(), &s, "sales", n); err != nil {
						t.Error(err)
					}
					time.Sleep(time.Millisecond)
				}
			})
		}
		readers.Wait()
		if b.used != 0 || len(b.byOwner) != 0 || b.outside != nil {
			t.Errorf("left over: %+v", b)
		}
	})
}

func TestAnOwnerLeavesRoomForOthers(t *testing.T) {
	b := NewBudget(100)
	noWait, cancel := context.WithCancel(t.Context())
	cancel()
	for i, step := range []struct {
		owner string
		bytes int64
		fits  bool
	}{{"wild", 50, true}, {"wild", 1000, true}, {"wild", 1, false}, {"sales", 50, true}, {"orders", 1, false}} {
		if err := b.Grow(noWait, new(Share), step.owner, step.bytes); (err == nil) != step.fits {
			t.Errorf("step %d: %v", i, err)
		}
	}
}

func TestOnlyASmallHeapIsCollectedLessOften(t *testing.T) {
	for liveMiB, want := range map[int64]int{0: 400, 4: 400, 5: 300, 8: 200, 9: 100, 1000: 100} {
		if got := percentFor(liveMiB << 20); got != want {
			t.Errorf("with %d MiB live: %d%%, want %d%%", liveMiB, got, want)
		}
	}
}
