package seal_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
)

func sealerOf(t testing.TB, secret *string) *seal.Sealer {
	t.Helper()
	s, err := seal.Rotating(func() string { return strings.Repeat(*secret, seal.MinSecret) }, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantOpen(t *testing.T, s *seal.Sealer, want error, purpose, token string, boundTo ...string) {
	t.Helper()
	payload, err := s.Open(purpose, token, boundTo...)
	if !errors.Is(err, want) || (string(payload) == "state") == errors.Is(want, seal.ErrInvalid) {
		t.Errorf("Open(%q, %q, %q) = %q, %v; want %v", purpose, token, boundTo, payload, err, want)
	}
}

func TestATokenOpensOnlyForItsOwnUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sealerOf(t, new("a"))
		token := s.Seal("cursor", time.Minute, []byte("state"), "ann", "x")
		if len(token) != seal.Size(len("state")) {
			t.Errorf("the token has %d characters, and Size says %d", len(token), seal.Size(len("state")))
		}
		wantOpen(t, sealerOf(t, new("a")), nil, "cursor", token, "ann", "x")
		wantOpen(t, sealerOf(t, new("b")), seal.ErrInvalid, "cursor", token, "ann", "x")
		wantOpen(t, s, seal.ErrInvalid, "link", token, "ann", "x")
		wantOpen(t, s, seal.ErrInvalid, "cursor", token, "an", "nx")
		wantOpen(t, s, seal.ErrInvalid, "cursor", token+"\n", "ann", "x")
		for i := range token {
			wantOpen(t, s, seal.ErrInvalid, "cursor", token[:i]+map[bool]string{true: "B", false: "A"}[token[i] == 'A']+token[i+1:], "ann", "x")
			wantOpen(t, s, seal.ErrInvalid, "cursor", token[:i], "ann", "x")
		}
		time.Sleep(time.Minute)
		wantOpen(t, s, seal.ErrExpired, "cursor", token, "ann", "x")
	})
}

func TestAReplacedSecretOpensForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secret := "a"
		s := sealerOf(t, &secret)
		old := s.Seal("p", 24*time.Hour, []byte("state"))
		secret = "b"
		wantOpen(t, sealerOf(t, new("b")), nil, "p", s.Seal("p", time.Minute, []byte("state")))
		wantOpen(t, s, nil, "p", old)
		time.Sleep(time.Hour)
		wantOpen(t, s, seal.ErrInvalid, "p", old)
	})
}

func TestAShortReplacementIsReportedOnce(t *testing.T) {
	secret, reports := strings.Repeat("a", seal.MinSecret), 0
	s, err := seal.Rotating(func() string { return secret }, func(error) { reports++ })
	if err != nil {
		t.Fatal(err)
	}
	secret = "password"
	for range 2 {
		wantOpen(t, sealerOf(t, new("a")), nil, "p", s.Seal("p", time.Minute, []byte("state")))
	}
	if reports != 1 {
		t.Errorf("it was reported %d times", reports)
	}
}

func TestAShortSecretIsRefused(t *testing.T) {
	if _, err := seal.New([]byte("password")); err == nil {
		t.Error("it was accepted")
	}
}
