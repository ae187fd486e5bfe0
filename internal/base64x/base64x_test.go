package base64x_test

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/base64x"
)

// agree compares both decoders with the standard library's.
func agree(t *testing.T, text string) {
	t.Helper()
	got, ok := base64x.Decode(text)
	if want, err := base64.StdEncoding.DecodeString(text); ok != (err == nil) || ok && !bytes.Equal(got, want) {
		t.Fatalf("Decode(%.80q) gives %d bytes, %v; want %d, %v", text, len(got), ok, len(want), err)
	}
	got, ok = base64x.DecodeAny(text)
	want, err := base64.RawURLEncoding.DecodeString(strings.NewReplacer("+", "-", "/", "_").Replace(strings.TrimRight(text, "=")))
	if ok != (err == nil) || ok && !bytes.Equal(got, want) {
		t.Fatalf("DecodeAny(%.80q) gives %d bytes, %v; want %d, %v", text, len(got), ok, len(want), err)
	}
}

func random(n int) []byte {
	content := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it cannot fail
	return content
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "QQ==", "QQ", "QQ=", "Q", "-_+/", "QQ==QQ==", "QU\r\nJD\n", base64.StdEncoding.EncodeToString(random(100))} {
		f.Add(seed)
	}
	f.Fuzz(agree)
}

func TestEveryByteAtEveryPlace(t *testing.T) {
	text := base64.StdEncoding.EncodeToString(random(98))
	for i := range len(text) {
		for c := range 256 {
			agree(t, text[:i]+string([]byte{byte(c)})+text[i+1:])
		}
	}
}

func TestAFileIsReadAsIfAtOnce(t *testing.T) {
	const step = 4 << 16
	text := base64.StdEncoding.EncodeToString(random(2 * step))
	for _, at := range []int{0, step - 4, step - 1, step, 2*step - 4, len(text)} {
		for _, inserted := range []string{"", "\n", "\r\n\r\n", "QQ==", "!", "_-_-"} {
			agree(t, text[:at]+inserted+text[at:])
		}
	}
}

func TestAppendAgreesWithTheStandardLibrary(t *testing.T) {
	for n := range 200 {
		content := random(n)
		got := string(base64x.AppendURL(base64x.Append([]byte("x"), content), content))
		if want := "x" + base64.StdEncoding.EncodeToString(content) + base64.URLEncoding.EncodeToString(content); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
