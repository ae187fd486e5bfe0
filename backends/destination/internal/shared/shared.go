// Package shared passes sealed records between replicas. It is best effort:
// with a store that is down, or not shared, there simply is no record.
package shared

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// Timeout is the longest that a call waits for the store.
const Timeout = 500 * time.Millisecond

// Digest returns a key that differs for any two lists of texts.
func Digest(parts ...string) string {
	text, _ := json.Marshal(parts) // strings always encode
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// A Record is one place in the store.
type Record struct {
	Host *mcp.Host
	// Kind names the format of the value, with its version.
	Kind string
	// Key is visible to whoever reads the store. Secret is not, and a value is
	// found only with the Secret that it was put with.
	Key, Secret string
}

func (r Record) use(ctx context.Context, do func(ctx context.Context, key string)) {
	if r.Host != nil && r.Host.Store.Shared() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
		defer cancel()
		do(ctx, r.Kind+"/"+r.Key)
	}
}

// Get decodes the record into value and reports whether there is one.
func (r Record) Get(ctx context.Context, value any) (found bool) {
	r.use(ctx, func(ctx context.Context, key string) {
		if sealed, err := r.Host.Store.Get(ctx, key); err == nil {
			plain, err := r.Host.Sealer.Open(r.Kind, string(sealed), r.Key, r.Secret)
			found = err == nil && json.Unmarshal(plain, value) == nil
		}
	})
	return found
}

// Put stores value for ttl.
func (r Record) Put(ctx context.Context, value any, ttl time.Duration) {
	r.use(ctx, func(ctx context.Context, key string) {
		if plain, err := json.Marshal(value); err == nil && ttl > 0 {
			_ = r.Host.Store.Put(ctx, key, []byte(r.Host.Sealer.Seal(r.Kind, ttl, plain, r.Key, r.Secret)), ttl)
		}
	})
}

// Delete removes the record.
func (r Record) Delete(ctx context.Context) {
	r.use(ctx, func(ctx context.Context, key string) { _ = r.Host.Store.Delete(ctx, key) })
}

// Claim asks for the sole right to produce the record, for at most ttl. ok is
// false only while another replica is known to hold it.
func (r Record) Claim(ctx context.Context, ttl time.Duration) (release func(), ok bool) {
	r.Key += "/claim"
	release, ok = func() {}, true
	r.use(ctx, func(limited context.Context, key string) {
		won, err := r.Host.Store.PutIfAbsent(limited, key, []byte{1}, ttl)
		if ok = won || err != nil; won {
			release = func() { r.Delete(ctx) }
		}
	})
	return release, ok
}
