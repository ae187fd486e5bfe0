// Package jwt reads, verifies and signs JSON Web Tokens in compact form. It is
// the only importer of jwx, which supplies the algorithms and the key formats.
package jwt

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// MaxSize is the length of the longest token that Parse reads.
const MaxSize = 16 << 10

// ErrMalformed is returned for text that is not a signed token in compact form.
var ErrMalformed = errors.New("not a signed JWT")

var encoding = base64.RawURLEncoding.Strict()

// A Token is a parsed JWT. Nothing in it is trustworthy until a key has
// verified it.
type Token struct {
	// Algorithm, KeyID and Type are the header's alg, kid and typ.
	Algorithm, KeyID, Type string
	Claims                 Claims

	signed    string
	signature []byte
}

// Parse reads a token without verifying it. Its errors quote nothing of raw.
func Parse(raw string) (*Token, error) {
	if len(raw) > MaxSize {
		return nil, fmt.Errorf("%w: longer than %d bytes", ErrMalformed, MaxSize)
	}
	parts := strings.SplitN(raw, ".", 4)
	// The base64 decoder skips line breaks, which would give one token many spellings.
	if len(parts) != 3 || strings.ContainsAny(raw, "\r\n") {
		return nil, ErrMalformed
	}
	header, claims := decodeObject(parts[0]), decodeObject(parts[1])
	signature, err := encoding.DecodeString(parts[2])
	if header == nil || claims == nil || err != nil || len(signature) == 0 {
		return nil, ErrMalformed
	}
	if header.Has("crit") {
		return nil, fmt.Errorf("%w: it has critical extensions", ErrMalformed)
	}
	return &Token{
		Algorithm: header.String("alg"),
		KeyID:     header.String("kid"),
		Type:      header.String("typ"),
		Claims:    claims,
		signed:    raw[:len(parts[0])+1+len(parts[1])],
		signature: signature,
	}, nil
}

// decodeObject returns nil unless part encodes exactly one JSON object.
func decodeObject(part string) Claims {
	text, err := encoding.DecodeString(part)
	if err != nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var object Claims
	if decoder.Decode(&object) != nil {
		return nil
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil
	}
	return object
}

// Claims are the members of a token's payload. Numbers are [json.Number].
type Claims map[string]any

// Has reports whether the claim is present.
func (c Claims) Has(name string) bool {
	_, ok := c[name]
	return ok
}

// String returns the first of the named claims that is a string and not empty.
func (c Claims) String(names ...string) string {
	for _, name := range names {
		if value, _ := c[name].(string); value != "" {
			return value
		}
	}
	return ""
}

// Strings returns a claim that may be one string or a list of them.
func (c Claims) Strings(name string) []string {
	switch claim := c[name].(type) {
	case string:
		return []string{claim}
	case []any:
		values := make([]string, 0, len(claim))
		for _, member := range claim {
			if value, ok := member.(string); ok {
				values = append(values, value)
			}
		}
		return values
	}
	return nil
}

// Words returns a claim that may be a list or a space-separated string.
func (c Claims) Words(name string) []string {
	if claim, ok := c[name].(string); ok {
		return strings.Fields(claim)
	}
	return c.Strings(name)
}

// Time returns a claim that counts seconds since 1970, up to the year 9999.
func (c Claims) Time(name string) (time.Time, bool) {
	const year10000 = 253402300800
	number, _ := c[name].(json.Number)
	seconds, err := number.Float64()
	if err != nil || seconds < 0 || seconds >= year10000 {
		return time.Time{}, false
	}
	return time.Unix(int64(seconds), 0), true
}

// clockSkew is how far the issuer's clock may be ahead of ours.
const clockSkew = time.Minute

// Lifetime checks nbf and exp, which is required, and returns exp. The token is
// accepted for grace beyond that.
func (c Claims) Lifetime(grace time.Duration) (time.Time, error) {
	now := time.Now()
	expires, ok := c.Time("exp")
	if !ok {
		return time.Time{}, errors.New("the token has no valid exp claim")
	}
	if !now.Before(expires.Add(grace)) {
		return time.Time{}, fmt.Errorf("the token expired at %s", expires.UTC().Format(time.RFC3339))
	}
	if start, ok := c.Time("nbf"); c.Has("nbf") && (!ok || start.After(now.Add(clockSkew))) {
		return time.Time{}, errors.New("the token is not valid yet; check this machine's clock")
	}
	return expires, nil
}
