package jwt

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/lestrrat-go/jwx/v4/jwa"
	"github.com/lestrrat-go/jwx/v4/jwk"
	"github.com/lestrrat-go/jwx/v4/jws"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/base64x"
)

// Algorithms are the signature algorithms that can be verified. All are
// asymmetric: with HMAC, a public key would serve as the secret.
var Algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// Errors of Verify.
var (
	ErrUnknownKey = errors.New("the issuer publishes no key with the token's kid and algorithm")
	ErrSignature  = errors.New("the token's signature is wrong")
)

const minRSABits = 2048

// A Key is a public signing key.
type Key struct {
	ID string
	// Issuer is the issuer that the key is restricted to. Entra sets it.
	Issuer string

	public     crypto.PublicKey
	algorithms []string
}

// A KeySet holds an issuer's signing keys.
type KeySet []Key

// ParseKeySet reads a JWKS document. It skips keys that are not for signatures,
// too weak or of an unknown type, and returns [ErrWithdrawn] if none is left.
func ParseKeySet(document []byte) (KeySet, error) {
	var listed struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(document, &listed) != nil || listed.Keys == nil {
		return nil, errors.New("this is not a JSON Web Key Set")
	}
	var set KeySet
	for _, raw := range listed.Keys {
		if key, ok := parseKey(raw); ok {
			set = append(set, key)
		}
	}
	if len(set) == 0 {
		return nil, fmt.Errorf("%w that is RSA of %d bits or more, ECDSA or Ed25519", ErrWithdrawn, minRSABits)
	}
	return set, nil
}

// A listedKey is what counts of a published key. jwx is given only its numbers, since
// it refuses a whole key for a flaw in another member, such as the certificate.
type listedKey struct {
	publicNumbers
	Kid, Use, Alg, Issuer string
	// D, P and Q are private.
	D, P, Q string
}

type publicNumbers struct {
	Type  string `json:"kty,case:strict"`
	Curve string `json:"crv,omitempty,case:strict"`
	N     string `json:"n,omitempty,case:strict"`
	E     string `json:"e,omitempty,case:strict"`
	X     string `json:"x,omitempty,case:strict"`
	Y     string `json:"y,omitempty,case:strict"`
}

func parseKey(raw []byte) (Key, bool) {
	var k listedKey
	if json.Unmarshal(raw, &k) != nil || k.Use != "" && k.Use != "sig" || k.D+k.P+k.Q != "" {
		return Key{}, false
	}
	k.X, k.Y = fullSize(k.X, k.Curve), fullSize(k.Y, k.Curve)
	numbers, _ := json.Marshal(k.publicNumbers) // strings always encode
	parsed, err := jwk.ParseKey(numbers)
	if err != nil {
		return Key{}, false
	}
	public, err := jwk.Export[any](parsed)
	if err != nil {
		return Key{}, false
	}
	algorithms := algorithmsOf(public)
	if k.Alg != "" {
		algorithms = slices.DeleteFunc(algorithms, func(name string) bool { return name != k.Alg })
	}
	return Key{ID: k.Kid, Issuer: k.Issuer, public: public, algorithms: algorithms}, len(algorithms) > 0
}

// coordinateSizes are in bytes, by curve.
var coordinateSizes = map[string]int{"P-256": 32, "P-384": 48, "P-521": 66}

// fullSize mends a coordinate with a zero byte too few or too many, as Java writes them.
func fullSize(coordinate, curve string) string {
	digits, ok := base64x.DecodeAny(coordinate)
	if n, size := new(big.Int).SetBytes(digits), coordinateSizes[curve]; ok && n.Sign() > 0 && n.BitLen() <= 8*size {
		return encoding.EncodeToString(n.FillBytes(make([]byte, size)))
	}
	return coordinate
}

// algorithmsOf returns the algorithms that suit a key, the usual one first.
func algorithmsOf(public crypto.PublicKey) []string {
	switch key := public.(type) {
	case *rsa.PublicKey:
		if key.N.BitLen() >= minRSABits {
			return []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}
		}
	case *ecdsa.PublicKey:
		return map[int][]string{256: {"ES256"}, 384: {"ES384"}, 521: {"ES512"}}[key.Params().BitSize]
	case ed25519.PublicKey:
		if len(key) == ed25519.PublicKeySize {
			return []string{"EdDSA"}
		}
	}
	return nil
}

// Verify checks the token's signature and returns the key that made it. A
// token without a key id is tried against every key.
func (s KeySet) Verify(token *Token) (*Key, error) {
	failure := ErrUnknownKey
	for i := range s {
		key := &s[i]
		if token.KeyID != "" && token.KeyID != key.ID || !slices.Contains(key.algorithms, token.Algorithm) {
			continue
		}
		verifier, err := jws.VerifierFor(jwa.NewSignatureAlgorithm(token.Algorithm))
		if err == nil && verifier.Verify(key.public, []byte(token.signed), token.signature) == nil {
			return key, nil
		}
		failure = ErrSignature
	}
	return nil, failure
}
