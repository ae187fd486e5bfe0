package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

const (
	recordVersion = 1
	recordTTL     = 24 * time.Hour
	// settleTimeout bounds the recording of an outcome, which may come after the
	// call's own time is up.
	settleTimeout = 5 * time.Second
	// A repeat looks this often, at first and at last, whether its twin has finished.
	firstPoll, lastPoll = 10 * time.Millisecond, 500 * time.Millisecond
)

// thisProcess tells the writes that are under way here from those of a process
// that has died. It stays the same across reloads.
var thisProcess = rand.Text()

// A record is what the store knows about a write.
type record struct {
	Version int    `json:"version"`
	Digest  []byte `json:"digest"`
	// Process is sending the write, and gives up at Deadline.
	Process  string    `json:"process,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Outcome is nil while the write is pending.
	Outcome *outcome `json:"outcome,omitempty"`
}

// A ledger keeps one call's write from being sent twice.
type ledger struct {
	call  *Call
	store store.Store
	// keys name the write's records: one for its idempotency key and one for its
	// confirmation, if it has them. Either alone stops a repeat.
	keys []string
}

func newLedger(call *Call) *ledger {
	l := &ledger{call: call, store: call.origin.engine.opts.Store}
	_, token := call.offered()
	for kind, name := range [...]string{call.control.idempotencyKey, token} {
		if name != "" {
			l.keys = append(l.keys, fmt.Sprintf("write/%d/%q/%s", kind, call.Caller.ID(), name))
		}
	}
	return l
}

// recordsID returns what tells this store's records from those of a replica with
// a store of its own, and from what was there before it was emptied.
func recordsID(ctx context.Context, s store.Store) ([]byte, error) {
	const key, forGood = "write/records", 100 * 365 * 24 * time.Hour
	id, err := s.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		id = make([]byte, recordsIDSize)
		_, _ = rand.Read(id) // it never fails
		var first bool
		if first, err = s.PutIfAbsent(ctx, key, id, forGood); err == nil && !first {
			id, err = s.Get(ctx, key)
		}
	}
	if err != nil {
		return nil, errStoreDown(err)
	}
	return id, nil
}

// recall returns the outcome of an earlier call with the same key or
// confirmation, waiting for it if need be. Two nils mean that there was none.
func (l *ledger) recall(ctx context.Context) (*Result, error) {
	for _, key := range l.keys {
		r, err := l.await(ctx, key)
		if err != nil {
			return nil, err
		}
		if r == nil {
			continue
		}
		for _, other := range l.keys {
			if other != key {
				// It is now a name for this write too. Failing that, the answer is still true.
				_, _ = l.store.PutIfAbsent(ctx, other, mustMarshal(r), recordTTL)
			}
		}
		l.call.noteWriting(func(w *writing) { w.replayed = true })
		return r.Outcome.replay(l.call)
	}
	return nil, nil
}

// await returns the record under key once it has an outcome, or nil if there is none.
func (l *ledger) await(ctx context.Context, key string) (*record, error) {
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		r, err := l.load(ctx, key)
		switch {
		case err != nil && pause == firstPoll:
			return nil, errStoreDown(err)
		case err != nil:
			return nil, errStillSending().Because(err)
		case r == nil:
			return nil, nil
		case string(r.Digest) != l.call.writeDigest():
			return nil, Errorf(Conflict, "This idempotency_key or confirmation was already used for a different write, and nothing was changed now. "+
				"For a new write, use a new key and no confirmation.")
		case r.Outcome != nil:
			return r, nil
		case r.Process != thisProcess && !l.store.Shared() || time.Now().After(r.Deadline):
			return nil, errOutcomeUnknown("An earlier call began this write, and its outcome was never recorded. It was not sent again.")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, errStillSending()
		}
	}
}

func (l *ledger) load(ctx context.Context, key string) (*record, error) {
	text, err := l.store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var r record
	if json.Unmarshal(text, &r) != nil || r.Version != recordVersion {
		return nil, errors.New("a write's record is damaged or was written by a newer version")
	}
	return &r, nil
}

// claim records the write as pending, unless another call has just done so.
func (l *ledger) claim(ctx context.Context) (claimed bool, err error) {
	if err := ctx.Err(); err != nil || len(l.keys) == 0 {
		return err == nil, err
	}
	deadline := l.call.origin.engine.deadline(ctx).Add(settleTimeout)
	pending := mustMarshal(record{Version: recordVersion, Digest: []byte(l.call.writeDigest()), Process: thisProcess, Deadline: deadline})
	ctx, cancel := bookkeeping(ctx)
	defer cancel()
	for i, key := range l.keys {
		if claimed, err = l.store.PutIfAbsent(ctx, key, pending, recordTTL); !claimed {
			l.release(ctx, l.keys[:i])
			break
		}
	}
	if err != nil {
		return false, errStoreDown(err)
	}
	return claimed, nil
}

// settle records the outcome of a claimed write, or frees its keys if it can
// safely be tried again.
func (l *ledger) settle(ctx context.Context, result *Result, err error) {
	if len(l.keys) == 0 {
		return
	}
	ctx, cancel := bookkeeping(ctx)
	defer cancel()
	if err != nil && turnedAway(AsError(err)) {
		l.release(ctx, l.keys)
		return
	}
	settled := mustMarshal(record{Version: recordVersion, Digest: []byte(l.call.writeDigest()), Outcome: newOutcome(l.call, result, err)})
	put := l.store.Put
	if a, ok := l.store.(store.Amender); ok {
		put = a.Amend // a record that is pending again stops a repeat as well
	}
	for _, key := range l.keys {
		l.warn(put(ctx, key, settled, recordTTL))
	}
}

// turnedAway reports whether a write failed for a reason that can pass, such as
// a quota, a logon or a stale ETag, so that its key must stay usable.
func turnedAway(e *Error) bool {
	switch e.Code {
	case RateLimited, BackendUnavailable, BackendAuth, Conflict:
		return true
	}
	return e.Code != OutcomeUnknown && (e.Retryable || e.Challenge != nil)
}

func (l *ledger) release(ctx context.Context, keys []string) {
	for _, key := range keys {
		l.warn(l.store.Delete(ctx, key))
	}
}

func (l *ledger) warn(err error) {
	if err != nil {
		l.call.origin.engine.opts.Logger.Error("a write's record stays pending, so a repeat will get OUTCOME_UNKNOWN",
			zap.String("correlation_id", l.call.ID), zap.Error(err))
	}
}

// bookkeeping returns a context for changes to records, which must not be left
// half made because the client has gone.
func bookkeeping(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
}

func errStoreDown(cause error) *Error {
	return Errorf(BackendUnavailable, "This call sent nothing, because the gateway cannot reach its record of writes. "+
		"Repeat it unchanged later.").Because(fmt.Errorf("store: %w", cause))
}

func errStillSending() *Error {
	return Errorf(OutcomeUnknown, "An earlier call is still sending this write, and it was not sent again. Repeat this call unchanged in a minute for the outcome.")
}
