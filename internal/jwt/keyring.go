package jwt

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// Keys older than refreshAfter are renewed in the background. Past
	// staleAfter, as on a gateway that stood idle, the caller waits for that.
	refreshAfter = 15 * time.Minute
	staleAfter   = 30 * time.Minute
	// voidAfter ends our trust in keys that cannot be renewed. Otherwise a broken
	// route to the issuer would keep a withdrawn key alive for ever.
	voidAfter = 24 * time.Hour
	// retryAfter is the pause after a failed fetch.
	retryAfter   = 2 * time.Second
	fetchTimeout = 10 * time.Second
)

// ErrUnavailable means that a token could not be judged for lack of keys.
var ErrUnavailable = errors.New("the issuer's keys cannot be fetched")

// ErrWithdrawn marks a fetch that the issuer answered, to say that it has no
// keys for us. Unlike an outage, it voids the keys that we hold.
var ErrWithdrawn = errors.New("the issuer offers no signing key")

// A Keyring follows an issuer's keys as they rotate. It fetches them when first
// needed, one fetch at a time, and keeps the last good set for a day while
// fetches fail.
type Keyring struct {
	fetch    func(context.Context) (KeySet, error)
	cooldown time.Duration

	mu       sync.Mutex
	keys     KeySet
	err      error         // of the last fetch
	fetched  time.Time     // when keys arrived
	finished time.Time     // when the last fetch ended
	provoked time.Time     // when a token last caused a fetch
	running  chan struct{} // closed when the current fetch ends; nil if there is none
}

// NewKeyring returns a Keyring. Tokens that its keys do not verify cause at
// most one fetch in each cooldown, since anybody can make them up.
func NewKeyring(fetch func(context.Context) (KeySet, error), cooldown time.Duration) *Keyring {
	return &Keyring{fetch: fetch, cooldown: cooldown}
}

// Verify checks the token's signature and returns the key that made it.
func (r *Keyring) Verify(ctx context.Context, token *Token) (*Key, error) {
	pending := r.renewIfOld()
	keys, err := r.await(ctx, pending)
	if keys == nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	key, failure := keys.Verify(token)
	// A wrong signature may be a new key too: some issuers reuse a key id.
	if failure != nil && pending == nil {
		keys, err = r.await(ctx, r.renewForToken())
		key, failure = keys.Verify(token)
	}
	if errors.Is(failure, ErrUnknownKey) && err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return key, failure
}

// renewIfOld starts a fetch if one is due, and returns it if it must be awaited.
func (r *Keyring) renewIfOld() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	age := time.Since(r.fetched)
	if age >= voidAfter {
		r.keys = nil
	}
	if age < refreshAfter || r.err != nil && time.Since(r.finished) < retryAfter {
		return nil
	}
	running := r.start()
	// An issuer that is known to be failing must not slow every caller down.
	if r.keys != nil && (age < staleAfter || r.err != nil) {
		return nil
	}
	return running
}

func (r *Keyring) renewForToken() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	pause := r.cooldown
	if r.err != nil {
		pause = retryAfter
	}
	if r.running == nil && time.Since(r.provoked) >= pause {
		r.provoked = time.Now()
		return r.start()
	}
	return r.running
}

// start begins a fetch unless one is running. The fetch belongs to no request,
// so a caller who hangs up does not fail the others. The caller holds r.mu.
func (r *Keyring) start() <-chan struct{} {
	if r.running != nil {
		return r.running
	}
	done := make(chan struct{})
	r.running = done
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		defer cancel()
		keys, err := r.fetch(ctx)

		r.mu.Lock()
		defer r.mu.Unlock()
		r.running, r.err, r.finished = nil, err, time.Now()
		if err == nil {
			r.keys, r.fetched = keys, r.finished
		} else if errors.Is(err, ErrWithdrawn) {
			r.keys, r.fetched = nil, time.Time{}
		}
	}()
	return done
}

// await waits for pending, if any, and returns the last good keys together
// with the error of the last fetch.
func (r *Keyring) await(ctx context.Context, pending <-chan struct{}) (KeySet, error) {
	if pending != nil {
		select {
		case <-pending:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys, r.err
}
