package jwt

import (
	"crypto"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/lestrrat-go/jwx/v4/jwa"
	"github.com/lestrrat-go/jwx/v4/jwk"
	"github.com/lestrrat-go/jwx/v4/jws"
)

// A Signer makes tokens.
type Signer struct {
	// Key is an RSA, ECDSA or Ed25519 private key.
	Key crypto.Signer
	// KeyID is the header's kid. It may be empty.
	KeyID string
	// Algorithm defaults to RS256 for RSA, and otherwise follows from the key.
	Algorithm string
	// Header holds further header members, such as "x5t#S256" or another "typ".
	Header map[string]any
}

// Sign returns a token whose payload is claims as JSON.
func (s Signer) Sign(claims any) (string, error) {
	algorithm := s.Algorithm
	if algorithm == "" {
		suitable := algorithmsOf(s.Key.Public())
		if len(suitable) == 0 {
			return "", fmt.Errorf("a signing key must be RSA of %d bits or more, ECDSA or Ed25519", minRSABits)
		}
		algorithm = suitable[0]
	}
	signer, err := jws.SignerFor(jwa.NewSignatureAlgorithm(algorithm))
	if err != nil {
		return "", err
	}
	members := map[string]any{"alg": algorithm, "typ": "JWT"}
	if s.KeyID != "" {
		members["kid"] = s.KeyID
	}
	maps.Copy(members, s.Header)
	header, err := json.Marshal(members)
	if err != nil {
		return "", err
	}
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	signed := encoding.EncodeToString(header) + "." + encoding.EncodeToString(payload)
	signature, err := signer.Sign(s.Key, []byte(signed))
	if err != nil {
		return "", err
	}
	return signed + "." + encoding.EncodeToString(signature), nil
}

// PublicKeys returns the JWKS document that verifies the signers' tokens.
func PublicKeys(signers ...Signer) ([]byte, error) {
	keys := make([]jwk.Key, len(signers))
	for i, signer := range signers {
		key, err := jwk.Import[jwk.Key](signer.Key.Public())
		if err != nil {
			return nil, err
		}
		for name, value := range map[string]string{jwk.KeyIDKey: signer.KeyID, jwk.KeyUsageKey: "sig"} {
			if err := key.Set(name, value); err != nil {
				return nil, err
			}
		}
		keys[i] = key
	}
	return json.Marshal(map[string]any{"keys": keys})
}
