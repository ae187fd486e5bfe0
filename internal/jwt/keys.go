package jwt

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/lestrrat-go/jwx/v4/jwa"
	"github.com/lestrrat-go/jwx/v4/jwk"
	"github.com/lestrrat-go/jwx/v4/jws"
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

func parseKey(raw []byte) (Key, bool) {
	var about struct{ Kid, Use, Alg, Issuer, D, P, Q string }
	if json.Unmarshal(raw, &about) != nil || about.Use != "" && about.Use != "sig" || about.D+about.P+about.Q != "" { // those are private
		return Key{}, false
	}
	parsed, err := jwk.ParseKey(material(raw))
	if err != nil {
		return Key{}, false
	}
	public, err := jwk.Export[any](parsed)
	if err != nil {
		return Key{}, false
	}
	algorithms := algorithmsOf(public)
	if about.Alg != "" {
		algorithms = slices.DeleteFunc(algorithms, func(name string) bool { return name != about.Alg })
	}
	return Key{ID: about.Kid, Issuer: about.Issuer, public: public, algorithms: algorithms}, len(algorithms) > 0
}

var (
	// coordinateSizes are in bytes, by curve.
	coordinateSizes = map[string]int{"P-256": 32, "P-384": 48, "P-521": 66}
	toRawURL        = strings.NewReplacer("+", "-", "/", "_", "=", "")
)

// material returns only the public numbers of a key. jwx refuses a whole key for a flaw
// in a member that we do not use, such as its certificate, and for a coordinate
// with a zero byte too few or too many, as Java writes them.
func material(raw []byte) []byte {
	var members map[string]any
	_ = json.Unmarshal(raw, &members) // jwx refuses what is left
	maps.DeleteFunc(members, func(name string, _ any) bool {
		return !slices.Contains([]string{"kty", "crv", "n", "e", "x", "y"}, name)
	})
	curve, _ := members["crv"].(string)
	for _, name := range []string{"x", "y"} {
		text, _ := members[name].(string)
		digits, err := encoding.DecodeString(toRawURL.Replace(text))
		if n, size := new(big.Int).SetBytes(digits), coordinateSizes[curve]; err == nil && n.Sign() > 0 && n.BitLen() <= 8*size {
			members[name] = encoding.EncodeToString(n.FillBytes(make([]byte, size)))
		}
	}
	raw, _ = json.Marshal(members) // they came from JSON
	return raw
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
