package caddymodule

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/certmagic"
	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
)

const (
	secretKey     = "mcp/secret.json"
	secretVersion = 1
)

// storedSecret is the format of secretKey in Caddy's storage.
type storedSecret struct {
	Version int    `json:"version"`
	Secret  string `json:"secret"`
}

// secretMu guards secretKey within the process, where a storage lock is slow.
var secretMu sync.Mutex

// sealers outlive a config, since one that has seen its secret change is the
// only holder of the old key.
var sealers = caddy.NewUsagePool()

type pooledSealer struct{ *seal.Sealer }

// Destruct implements [caddy.Destructor].
func (pooledSealer) Destruct() error { return nil }

// openSealer returns the sealer for a secret. Give the same text to closeSealer.
func openSealer(ctx caddy.Context, configured string) (*seal.Sealer, error) {
	fresh, err := newSealer(ctx, configured)
	if err != nil || configured == "" {
		return fresh, err
	}
	pooled, _ := sealers.LoadOrStore(configured, pooledSealer{fresh})
	return pooled.(pooledSealer).Sealer, nil
}

func closeSealer(configured string) {
	_, _ = sealers.Delete(configured) // Destruct cannot fail
}

// newSealer returns a sealer for the configured secret, or for the stored one.
func newSealer(ctx caddy.Context, configured string) (*seal.Sealer, error) {
	if configured == "" {
		stored, err := loadSecret(ctx, ctx.Storage())
		if err != nil {
			return nil, fmt.Errorf("keeping %s in Caddy's storage: %w; repair the storage, or set `secret`", secretKey, err)
		}
		return seal.New([]byte(stored))
	}
	value, err := secret.New(configured)
	if err != nil {
		return nil, fmt.Errorf("secret: %w", err)
	}
	return seal.Rotating(value.Get, func(err error) {
		ctx.Logger().Error("the changed secret cannot be used, so the old one is still valid", zap.Error(err))
	})
}

// loadSecret returns the secret in storage, and makes it at first start.
func loadSecret(ctx context.Context, storage certmagic.Storage) (string, error) {
	secretMu.Lock()
	defer secretMu.Unlock()
	data, err := storage.Load(ctx, secretKey)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = makeSecret(ctx, storage)
	}
	if err != nil {
		return "", err
	}
	var stored storedSecret
	if json.Unmarshal(data, &stored) != nil || stored.Version != secretVersion {
		return "", fmt.Errorf("it is damaged, or not of format version %d", secretVersion)
	}
	return stored.Secret, nil
}

func makeSecret(ctx context.Context, storage certmagic.Storage) (data []byte, err error) {
	const lock = "mcp_secret"
	if err := storage.Lock(ctx, lock); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, storage.Unlock(ctx, lock)) }()
	if data, err = storage.Load(ctx, secretKey); !errors.Is(err, fs.ErrNotExist) {
		return data, err // another process was first
	}
	if data, err = json.Marshal(storedSecret{secretVersion, rand.Text() + rand.Text()}); err != nil {
		return nil, err
	}
	return data, storage.Store(ctx, secretKey, data)
}
