// Package store keeps the little state that the gateway cannot seal into a
// token: write records, one-time codes, quotas and shared backend tokens.
package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ErrNotFound is returned for a key that is absent or has expired.
var ErrNotFound = errors.New("store: not found")

// A Store holds values that expire. Keys are any text. Stores are Caddy
// modules in the namespace http.mcp.stores.
type Store interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Put(ctx context.Context, key string, value []byte, ttl time.Duration) error
	// PutIfAbsent stores value unless key has one, atomically, and reports
	// whether it did.
	PutIfAbsent(ctx context.Context, key string, value []byte, ttl time.Duration) (bool, error)
	Delete(ctx context.Context, key string) error
	// Take counts one use of key against every limit. If that would exceed one
	// in any sliding window, it counts nothing and returns how long to wait.
	Take(ctx context.Context, key string, limits []Limit) (wait time.Duration, err error)
	// Shared reports whether other replicas see the same state.
	Shared() bool
}

// An Amender is a [Store] that has a cheaper Put, after which a power failure may
// bring back the value before.
type Amender interface {
	Amend(ctx context.Context, key string, value []byte, ttl time.Duration) error
}

// A Limit allows Count uses in any Window. Its text form is N/s, N/m, N/h or N/d.
type Limit struct {
	Count  int
	Window time.Duration
}

var windows = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}

// UnmarshalText parses a limit such as "10/m".
func (l *Limit) UnmarshalText(text []byte) error {
	number, unit, _ := strings.Cut(string(text), "/")
	count, err := strconv.Atoi(number)
	if err != nil || count < 1 || windows[unit] == 0 {
		return fmt.Errorf("rate limit %q: write a positive count and a window of s, m, h or d, such as 10/m", text)
	}
	*l = Limit{Count: count, Window: windows[unit]}
	return nil
}

// MarshalText is the reverse of UnmarshalText.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

func (l Limit) String() string {
	for unit, window := range windows {
		if window == l.Window {
			return strconv.Itoa(l.Count) + "/" + unit
		}
	}
	return strconv.Itoa(l.Count) + "/" + l.Window.String()
}
