// Package seal turns state into short tokens that only the gateway can read
// or make, so that any replica can continue what another began.
//
// A token is the unpadded base64url of
//
//	version (1 byte) | expiry (5, Unix seconds) | random (12) | ciphertext | tag (16)
//
// sealed with XChaCha20-Poly1305. The first three fields are the nonce, so
// random values could only collide among tokens that expire in the same second.
package seal

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	fastbase64 "github.com/segmentio/asm/base64"
	"golang.org/x/crypto/chacha20poly1305"
)

// MinSecret is the least number of bytes in a secret.
const MinSecret = 32

const (
	version    = 1
	expirySize = 5
	headerSize = 1 + expirySize + 12
)

// Errors of Open.
var (
	ErrInvalid = errors.New("seal: not sealed for this use")
	ErrExpired = errors.New("seal: expired")
)

var encoding = base64.RawURLEncoding.Strict()

// overlap is how long tokens still open after their secret was replaced.
const overlap = time.Hour

// A Sealer seals and opens tokens.
type Sealer struct {
	secret   func() string
	unusable func(error)
	keys     atomic.Pointer[keys]
}

type keys struct {
	// secret is the last one seen, which current comes from if it was usable.
	secret  string
	current cipher.AEAD
	// previous opens tokens until retired.
	previous cipher.AEAD
	retired  time.Time
}

// New returns a Sealer whose key is derived from secret.
func New(secret []byte) (*Sealer, error) {
	fixed := string(secret)
	return Rotating(func() string { return fixed }, nil)
}

// Rotating returns a Sealer that follows a secret as it changes. A new secret
// that is too short is reported once to unusable, and the old one stays in use.
func Rotating(secret func() string, unusable func(error)) (*Sealer, error) {
	first := secret()
	aead, err := derive(first)
	if err != nil {
		return nil, err
	}
	s := &Sealer{secret: secret, unusable: unusable}
	s.keys.Store(&keys{secret: first, current: aead})
	return s, nil
}

func derive(secret string) (cipher.AEAD, error) {
	if len(secret) < MinSecret {
		return nil, fmt.Errorf("a secret needs at least %d characters; make one with `openssl rand -base64 32`", MinSecret)
	}
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "caddy-sap-mcp seal", chacha20poly1305.KeySize)
	if err != nil {
		return nil, err
	}
	return chacha20poly1305.NewX(key)
}

func (s *Sealer) latest() *keys {
	k := s.keys.Load()
	secret := s.secret()
	if secret == k.secret {
		return k
	}
	next := *k
	next.secret = secret
	aead, err := derive(secret)
	if err == nil {
		next.current, next.previous, next.retired = aead, k.current, time.Now().Add(overlap)
	}
	if s.keys.CompareAndSwap(k, &next) && err != nil {
		s.unusable(err)
	}
	return s.keys.Load()
}

// Size returns the length of a token with a payload of n bytes.
func Size(n int) int { return encoding.EncodedLen(headerSize + n + chacha20poly1305.Overhead) }

// Seal returns a token that holds payload for ttl. It opens only for the same
// purpose and the same boundTo values, which it does not contain.
func (s *Sealer) Seal(purpose string, ttl time.Duration, payload []byte, boundTo ...string) string {
	var nonce [chacha20poly1305.NonceSizeX]byte
	binary.BigEndian.PutUint64(nonce[:], version<<56|uint64(time.Now().Add(ttl).Unix())<<16)
	_, _ = rand.Read(nonce[1+expirySize : headerSize]) // documented never to fail
	token := append(make([]byte, 0, headerSize+len(payload)+chacha20poly1305.Overhead), nonce[:headerSize]...)
	text := make([]byte, Size(len(payload)))
	fastbase64.RawURLEncoding.Encode(text, s.latest().current.Seal(token, nonce[:], payload, binding(purpose, boundTo)))
	return jsonx.Freeze(text)
}

// Open returns a token's payload. With ErrExpired it still returns the
// payload, which is genuine.
func (s *Sealer) Open(purpose, token string, boundTo ...string) ([]byte, error) {
	raw, err := encoding.DecodeString(token)
	// The decoder skips line breaks, which would give one token many spellings.
	if err != nil || len(raw) < headerSize || encoding.EncodedLen(len(raw)) != len(token) {
		return nil, ErrInvalid
	}
	var nonce [chacha20poly1305.NonceSizeX]byte
	copy(nonce[:], raw[:headerSize])
	k, bound := s.latest(), binding(purpose, boundTo)
	payload, err := k.current.Open([]byte{}, nonce[:], raw[headerSize:], bound)
	if err != nil && time.Now().Before(k.retired) {
		payload, err = k.previous.Open([]byte{}, nonce[:], raw[headerSize:], bound)
	}
	if err != nil {
		return nil, ErrInvalid
	}
	if expiry := binary.BigEndian.Uint64(nonce[:]) << 8 >> 24; time.Now().Unix() >= int64(expiry) {
		return payload, ErrExpired
	}
	return payload, nil
}

// binding joins its parts so that no two lists give the same bytes.
func binding(purpose string, parts []string) []byte {
	out := append(binary.AppendUvarint(make([]byte, 0, 256), uint64(len(purpose))), purpose...)
	for _, part := range parts {
		out = append(binary.AppendUvarint(out, uint64(len(part))), part...)
	}
	return out
}
