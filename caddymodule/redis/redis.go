// Package redis is the store that replicas share: Redis 6 or later, or Valkey.
package redis

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	"strconv"
	"time"

	redigo "github.com/gomodule/redigo/redis"
	"github.com/sony/gobreaker/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

const (
	// keyPrefix carries the version of what is stored.
	keyPrefix = "sapmcp:1:"
	// timeout bounds one command, with its connection.
	timeout = 2 * time.Second
	// After failuresToPause in a row, commands fail at once for pause. Then one
	// tries alone.
	failuresToPause = 3
	pause           = time.Second

	maxConns = 32
	// A connection that has rested is tried with a PING, since a command whose
	// answer was lost cannot be sent again: a put-if-absent would find its own
	// value, and a use would count twice.
	rested = 100 * time.Millisecond
	// idleTimeout is below that of firewalls, which drop a connection in silence.
	idleTimeout = time.Minute
)

//go:embed take.lua
var takeSource string

var takeScript = redigo.NewScript(-1, takeSource) // the number of keys varies

// A client is a [store.Store] on one server.
type client struct {
	address string
	pool    *redigo.Pool
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
}

func newClient(address string, dial func(context.Context) (redigo.Conn, error)) *client {
	return &client{
		address: address,
		pool: &redigo.Pool{
			DialContext: dial, TestOnBorrowContext: pingIfRested,
			MaxActive: maxConns, MaxIdle: maxConns, Wait: true, IdleTimeout: idleTimeout,
		},
		breaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
			Timeout:     pause,
			ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToPause },
		}),
	}
}

func pingIfRested(ctx context.Context, conn redigo.Conn, lastUsed time.Time) (err error) {
	if time.Since(lastUsed) >= rested {
		_, err = redigo.DoContext(conn, ctx, "PING")
	}
	if refused(err) { // a user who may not PING has still been answered
		return nil
	}
	return err
}

// refused reports whether err is the server's own answer.
func refused(err error) bool {
	_, answered := errors.AsType[redigo.Error](err)
	return answered
}

var errPaused = errors.New("redis: the server is not answering")

// do sends one command.
func (c *client) do(ctx context.Context, command string, args ...any) (reply any, err error) {
	return c.use(ctx, func(ctx context.Context, conn redigo.Conn) (any, error) {
		return redigo.DoContext(conn, ctx, command, args...)
	})
}

// use lends a connection within the time limit. A caller who leaves does not cut
// it short, so a failure always says something about the server.
func (c *client) use(ctx context.Context, send func(context.Context, redigo.Conn) (any, error)) (reply any, err error) {
	done, err := c.breaker.Allow()
	if err != nil {
		return nil, errPaused
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	conn, err := c.pool.GetContext(ctx)
	if err == nil {
		reply, err = send(ctx, conn)
		_ = conn.Close() // it only goes back to the pool
	}
	if refused(err) {
		done(nil)
	} else {
		done(err)
	}
	return reply, err
}

// name hashes a key, which may hold a caller's identity or text.
func name(kind, key string) string {
	sum := sha256.Sum256([]byte(key))
	return keyPrefix + kind + ":" + hex.EncodeToString(sum[:])
}

// lifetime is ttl in milliseconds, of which Redis wants at least one.
func lifetime(ttl time.Duration) int64 { return max(ttl.Milliseconds(), 1) }

// Get implements [store.Store].
func (c *client) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := redigo.Bytes(c.do(ctx, "GET", name("value", key)))
	if errors.Is(err, redigo.ErrNil) {
		return nil, store.ErrNotFound
	}
	return value, err
}

// Put implements [store.Store].
func (c *client) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, err := c.do(ctx, "SET", name("value", key), value, "PX", lifetime(ttl))
	return err
}

// PutIfAbsent implements [store.Store].
func (c *client) PutIfAbsent(ctx context.Context, key string, value []byte, ttl time.Duration) (bool, error) {
	reply, err := c.do(ctx, "SET", name("value", key), value, "PX", lifetime(ttl), "NX")
	return reply == "OK", err
}

// Delete implements [store.Store].
func (c *client) Delete(ctx context.Context, key string) error {
	_, err := c.do(ctx, "DEL", name("value", key))
	return err
}

// Take implements [store.Store].
func (c *client) Take(ctx context.Context, key string, limits []store.Limit) (wait time.Duration, err error) {
	if len(limits) == 0 {
		return 0, nil
	}
	quota, keys, args := name("quota", key), []any{len(limits)}, []any{store.Slots}
	for _, limit := range limits {
		keys = append(keys, quota+":"+strconv.FormatInt(limit.Window.Milliseconds(), 10))
		args = append(args, limit.Count, limit.Window.Milliseconds())
	}
	milliseconds, err := redigo.Int64(c.use(ctx, func(ctx context.Context, conn redigo.Conn) (any, error) {
		return takeScript.DoContext(ctx, conn, append(keys, args...)...)
	}))
	return time.Duration(milliseconds) * time.Millisecond, err
}

// Shared implements [store.Store].
func (*client) Shared() bool { return true }

// Destruct closes the connections once no configuration uses them.
func (c *client) Destruct() error { return c.pool.Close() }
