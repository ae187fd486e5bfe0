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
	"time"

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

// A Sealer seals and opens tokens.
type Sealer struct{ aead cipher.AEAD }

// New returns a Sealer whose key is derived from secret.
func New(secret []byte) (*Sealer, error) {
	if len(secret) < MinSecret {
		return nil, fmt.Errorf("a secret needs at least %d characters; make one with `openssl rand -base64 32`", MinSecret)
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "caddy-sap-mcp seal", chacha20poly1305.KeySize)
	if err != nil {
		return nil, err
	}
	aead, err := chacha20poly1305.NewX(key)
	return &Sealer{aead}, err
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
	return encoding.EncodeToString(s.aead.Seal(token, nonce[:], payload, binding(purpose, boundTo)))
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
	payload, err := s.aead.Open([]byte{}, nonce[:], raw[headerSize:], binding(purpose, boundTo))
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
