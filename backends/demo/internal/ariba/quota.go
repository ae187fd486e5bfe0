package ariba

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// window counts the calls in one second, minute or hour of the clock.
type window struct {
	name   string
	length time.Duration
	limit  int

	start time.Time
	used  int
}

func quota(second, minute, hour int) []window {
	return []window{
		{name: "Second", length: time.Second, limit: second},
		{name: "Minute", length: time.Minute, limit: minute},
		{name: "Hour", length: time.Hour, limit: hour},
	}
}

// spend counts a call if every window has room for it, and reports in h what is left.
func spend(windows []window, now time.Time, h http.Header) bool {
	allowed := true
	for i := range windows {
		w := &windows[i]
		if start := now.Truncate(w.length); !start.Equal(w.start) {
			w.start, w.used = start, 0
		}
		allowed = allowed && w.used < w.limit
	}
	for i := range windows {
		w := &windows[i]
		if allowed {
			w.used++
		}
		h.Set("X-RateLimit-Remaining-"+w.name, strconv.Itoa(w.limit-w.used))
		if w.used == w.limit {
			h.Set("RateLimit-Reset", strconv.Itoa(int(math.Ceil(w.start.Add(w.length).Sub(now).Seconds()))))
		}
	}
	return allowed
}
