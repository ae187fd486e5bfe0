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

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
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
)

//go:embed take.lua
var takeSource string

var takeScript = goredis.NewScript(takeSource)

// A client is a [store.Store] on one server.
type client struct {
	redis   *goredis.Client
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
}

func newClient(options *goredis.Options) *client {
	// A command whose answer was lost may have run: sent again, a put-if-absent
	// would find its own value, and a use would count twice.
	options.MaxRetries = -1
	options.DialerRetries, options.DialerRetryTimeout, options.DialTimeout = 1, time.Millisecond, timeout
	options.ContextTimeoutEnabled = true
	options.DisableIdentity = true
	// These would let the server redirect us, with our password, to another host.
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &client{
		redis: goredis.NewClient(options),
		breaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
			Timeout:     pause,
			ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToPause },
		}),
	}
}

var errPaused = errors.New("redis: the server is not answering")

// do runs one command within the time limit. A caller who leaves does not cut
// it short, so a failure always says something about the server.
func (c *client) do(ctx context.Context, command func(context.Context) error) error {
	done, err := c.breaker.Allow()
	if err != nil {
		return errPaused
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	err = command(ctx)
	if _, answered := errors.AsType[goredis.Error](err); answered {
		done(nil)
	} else {
		done(err)
	}
	return err
}

// name hashes a key, which may hold a caller's identity or text.
func name(kind, key string) string {
	sum := sha256.Sum256([]byte(key))
	return keyPrefix + kind + ":" + hex.EncodeToString(sum[:])
}

// lifetime keeps ttl above zero, which to Redis means for ever.
func lifetime(ttl time.Duration) time.Duration { return max(ttl, time.Millisecond) }

// Get implements [store.Store].
func (c *client) Get(ctx context.Context, key string) (value []byte, err error) {
	err = c.do(ctx, func(ctx context.Context) (err error) {
		value, err = c.redis.Get(ctx, name("value", key)).Bytes()
		return err
	})
	if errors.Is(err, goredis.Nil) {
		return nil, store.ErrNotFound
	}
	return value, err
}

// Put implements [store.Store].
func (c *client) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	return c.do(ctx, func(ctx context.Context) error {
		return c.redis.Set(ctx, name("value", key), value, lifetime(ttl)).Err()
	})
}

// PutIfAbsent implements [store.Store].
func (c *client) PutIfAbsent(ctx context.Context, key string, value []byte, ttl time.Duration) (stored bool, err error) {
	err = c.do(ctx, func(ctx context.Context) (err error) {
		stored, err = c.redis.SetNX(ctx, name("value", key), value, lifetime(ttl)).Result()
		return err
	})
	return stored, err
}

// Delete implements [store.Store].
func (c *client) Delete(ctx context.Context, key string) error {
	return c.do(ctx, func(ctx context.Context) error { return c.redis.Del(ctx, name("value", key)).Err() })
}

// Take implements [store.Store].
func (c *client) Take(ctx context.Context, key string, limits []store.Limit) (wait time.Duration, err error) {
	if len(limits) == 0 {
		return 0, nil
	}
	quota, keys, args := name("quota", key), make([]string, len(limits)), []any{store.Slots}
	for i, limit := range limits {
		keys[i] = quota + ":" + strconv.FormatInt(limit.Window.Milliseconds(), 10)
		args = append(args, limit.Count, limit.Window.Milliseconds())
	}
	err = c.do(ctx, func(ctx context.Context) error {
		milliseconds, err := takeScript.Run(ctx, c.redis, keys, args...).Int64()
		wait = time.Duration(milliseconds) * time.Millisecond
		return err
	})
	return wait, err
}

// Shared implements [store.Store].
func (*client) Shared() bool { return true }

// Destruct closes the connections once no configuration uses them.
func (c *client) Destruct() error { return c.redis.Close() }
