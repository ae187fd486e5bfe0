package jwt

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
)

func newSigner(id string) Signer {
	return Signer{Key: testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: id}
}

func signed(s Signer) *Token { return testkit.Must(Parse(testkit.Must(s.Sign(Claims{`a","b`: 1})))) }

func keysOf(signers ...Signer) KeySet {
	return testkit.Must(ParseKeySet(testkit.Must(PublicKeys(signers...))))
}

func TestEveryAlgorithmVerifies(t *testing.T) {
	keys := map[string]crypto.Signer{
		"ES256": newSigner("").Key,
		"ES384": testkit.Must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
		"ES512": testkit.Must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)),
		"EdDSA": ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	}
	rsaKey := testkit.Must(rsa.GenerateKey(rand.Reader, 2048))
	for _, algorithm := range Algorithms {
		signer := Signer{Key: rsaKey, Algorithm: algorithm}
		if key := keys[algorithm]; key != nil {
			signer = Signer{Key: key}
		}
		token, set := signed(signer), keysOf(newSigner("other"), signer)
		if _, err := set.Verify(token); err != nil || token.Algorithm != algorithm || !token.Claims.Has(`a","b`) {
			t.Errorf("%s: got %+v, %v", algorithm, token, err)
		}
		token.signed += "x"
		if _, err := set.Verify(token); !errors.Is(err, ErrSignature) {
			t.Errorf("%s: a changed token gave %v", algorithm, err)
		}
	}
}

func TestUnfitKeysAreSkipped(t *testing.T) {
	good := string(testkit.Must(PublicKeys(newSigner("a"))))
	for name, document := range map[string]string{
		"encryption":    strings.Replace(good, `"sig"`, `"enc"`, 1),
		"other alg":     strings.Replace(good, `"use"`, `"alg":"ES384","use"`, 1),
		"symmetric":     `{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}`,
		"weak":          `{"keys":[{"kty":"RSA","e":"AQAB","n":"` + encoding.EncodeToString(testkit.Must(rsa.GenerateKey(rand.Reader, 1024)).N.Bytes()) + `"}]}`,
		"not a key set": "<html>",
	} {
		if _, err := ParseKeySet([]byte(document)); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	if set, err := ParseKeySet([]byte(strings.Replace(good, "[", `[{"kty":"future"},`, 1))); len(set) != 1 {
		t.Errorf("an unknown key spoils the set: %v", err)
	}
}

func TestAKeyIsUsedWhateverElseItsIssuerSaysOfIt(t *testing.T) {
	// This key's x starts with a zero byte.
	var signer Signer
	var x []byte
	for seed := byte(1); len(x) == 0 || x[0] != 0; seed++ {
		key := testkit.Must(ecdsa.ParseRawPrivateKey(elliptic.P256(), append(make([]byte, 30), 1, seed)))
		signer, x = Signer{Key: key, KeyID: "a"}, testkit.Must(key.PublicKey.Bytes())[1:33]
	}
	good := string(testkit.Must(PublicKeys(signer)))
	for _, change := range [][2]string{
		{`"use":"sig"`, `"use":"","alg":null`}, {`"use":"sig"`, `"use":null,"alg":""`}, {`"use":"sig"`, `"use":"sig","use":"sig"`},
		{`"use":"sig"`, `"x5c":["-----BEGIN"]`}, {`"use":"sig"`, `"N":7,"E":"x"`}, {`"use":"sig"`, `"x5c":null,"name":"` + "\xfc" + `"`},
		{encoding.EncodeToString(x), encoding.EncodeToString(x[1:])},
		{encoding.EncodeToString(x), base64.StdEncoding.EncodeToString(x[1:])},
		{encoding.EncodeToString(x), encoding.EncodeToString(append([]byte{0}, x...))},
	} {
		set, err := ParseKeySet([]byte(strings.Replace(good, change[0], change[1], 1)))
		if _, refused := set.Verify(signed(signer)); refused != nil || !strings.Contains(good, change[0]) {
			t.Errorf("with %s: %v, %v", change[1], err, refused)
		}
	}
	for _, name := range []string{"d", "D", "p", "q"} {
		if _, err := ParseKeySet([]byte(strings.Replace(good, `"use"`, `"`+name+`":"AQ","use"`, 1))); err == nil {
			t.Errorf("a key whose private %s is published was accepted", name)
		}
	}
}

var malformed = []string{
	"", "e30.e30", "e30.e30.", "e30.e30.c2ln.c2ln", "e30.e30.c2\nln", "e30=.e30.c2ln", "e30.e30.QR",
	"e30.bnVsbA.c2ln", "e30.W10.c2ln", "e30.e317fQ.c2ln", // null, [] and {}{}
	"eyJjcml0IjpbXX0.e30.c2ln", // crit
	`{"payload":"e30","signature":"c2ln"}`, "e30.e30." + strings.Repeat("A", MaxSize),
}

func TestParseRefuses(t *testing.T) {
	for _, raw := range malformed {
		if _, err := Parse(raw); !errors.Is(err, ErrMalformed) {
			t.Errorf("%.40q: got %v", raw, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, raw := range append(malformed, testkit.Must(newSigner("a").Sign(Claims{"exp": 1e30, "aud": []any{1}}))) {
		f.Add(raw)
	}
	keys := keysOf(newSigner("a"))
	f.Fuzz(func(t *testing.T, raw string) {
		if token, err := Parse(raw); err == nil {
			_, _ = token.Claims.Lifetime(0)
			if _, err := keys.Verify(token); err == nil {
				t.Errorf("%q verifies with a key that signed nothing", raw)
			}
		}
	})
}

func FuzzParseKeySet(f *testing.F) {
	signer := newSigner("a")
	f.Add(testkit.Must(PublicKeys(signer)))
	f.Add([]byte(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":"AA"},{"kty":"RSA","n":"AA","e":"AQAB"}]}`))
	token := signed(signer)
	f.Fuzz(func(t *testing.T, document []byte) {
		set, err := ParseKeySet(document)
		if (err == nil) != (len(set) > 0) {
			t.Errorf("got %d keys and %v", len(set), err)
		}
		_, _ = set.Verify(token) // must not panic
	})
}

// A publisher is an issuer's key endpoint. It is down while it has no keys.
type publisher struct {
	t       *testing.T
	ring    *Keyring
	mu      sync.Mutex
	keys    KeySet
	fetches int
}

func newPublisher(t *testing.T) *publisher {
	p := &publisher{t: t}
	p.ring = NewKeyring(func(context.Context) (KeySet, error) {
		time.Sleep(time.Second)
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.fetches++; p.keys == nil {
			return nil, errors.New("down")
		}
		return p.keys, nil
	}, time.Minute)
	return p
}

// expect has 20 callers present a token at once, and waits for any fetch.
func (p *publisher) expect(signer Signer, want error, fetches int) {
	p.t.Helper()
	var callers sync.WaitGroup
	token, got := signed(signer), make([]error, 20)
	for i := range got {
		callers.Go(func() { _, got[i] = p.ring.Verify(p.t.Context(), token) })
	}
	callers.Wait()
	synctest.Sleep(time.Second)
	for _, err := range got {
		if !errors.Is(err, want) || p.fetches != fetches {
			p.t.Fatalf("got %v after %d fetches, want %v after %d", err, p.fetches, want, fetches)
		}
	}
}

func TestKeyringFollowsRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next, reused, p := newSigner("old"), newSigner("next"), newSigner("next"), newPublisher(t)
		p.keys = keysOf(old)
		p.expect(old, nil, 1)
		p.keys = keysOf(old, next)
		p.expect(next, nil, 2)
		p.expect(newSigner("made up"), ErrUnknownKey, 2)

		time.Sleep(time.Minute)
		p.keys = keysOf(old, reused)
		p.expect(reused, nil, 3)

		p.keys = keysOf(reused)
		time.Sleep(refreshAfter)
		p.expect(old, nil, 4) // renewed in the background
		p.expect(old, ErrUnknownKey, 5)

		p.keys = keysOf(next)
		time.Sleep(staleAfter)
		p.expect(reused, ErrSignature, 6) // after a long rest, callers wait
	})
}

func TestKeyringThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signer, p := newSigner("a"), newPublisher(t)
		p.expect(signer, ErrUnavailable, 1)
		p.keys = keysOf(signer)
		p.expect(signer, ErrUnavailable, 1)
		time.Sleep(retryAfter)
		p.expect(signer, nil, 2)

		p.keys = nil
		time.Sleep(staleAfter)
		p.expect(signer, nil, 3)
		p.expect(newSigner("b"), ErrUnavailable, 4)
	})
}

func TestKeysDoNotOutliveADaysOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signer, p := newSigner("a"), newPublisher(t)
		p.keys = keysOf(signer)
		p.expect(signer, nil, 1)
		p.keys = nil
		time.Sleep(23 * time.Hour)
		p.expect(signer, nil, 2)
		time.Sleep(time.Hour)
		p.expect(signer, ErrUnavailable, 3)

		p.keys = keysOf(signer)
		time.Sleep(retryAfter)
		p.expect(signer, nil, 4)
	})
}
