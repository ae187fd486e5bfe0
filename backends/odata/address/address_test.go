package address

import (
	"net/url"
	"reflect"
	"strings"
	"testing"
)

var written = map[string]string{
	"A":                                    "A",
	"A('/X/1?a&b')":                        "A('%2FX%2F1%3Fa%26b')",
	"A(%27O%27%27Neil%27)":                 "A('O''Neil')",
	"A('100% ü')/$value":                   "A('100%25%20%C3%BC')/$value",
	"A('a%20b')":                           "A('a%20b')",
	"A('%2520')":                           "A('%2520')",
	"A(Id='a),b', N=5L)/$links/B('p')":     "A(Id='a),b',N=5L)/$links/B('p')",
	"F()":                                  "F()",
	"users/a%28b%29;c":                     "users/a%28b%29%3Bc",
	"A?$filter=N eq 'a&b+c'&$top=1":        "A?$filter=N%20eq%20'a%26b%2Bc'&$top=1",
	"A?%24top=1&&q=it's+x&flag&empty=&r=1": "A?$top=1&q=it's%20x&flag&empty=&r=1",
}

func TestEscapedExactlyOnce(t *testing.T) {
	for text, want := range written {
		if a, err := Parse(text); err != nil || a.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, a, err, want)
		}
	}
}

func TestPartText(t *testing.T) {
	for literal, want := range map[string]string{"'O''Neil'": "O'Neil", "''": "", "'5L'": "5L", "5L": "5", "1.5M": "1.5", "guid'0-a'": "0-a", "2026-01-31": "2026-01-31"} {
		if got := (Part{Literal: literal}).Text(); got != want {
			t.Errorf("%s: got %q, want %q", literal, got, want)
		}
	}
}

func TestSuffixGuard(t *testing.T) {
	navigations := []string{"Configurations"}
	for _, text := range []string{
		"", "('MyId')?$select=Id,Name", "('MyId')/$value", "?$filter=Name eq 'test'&$top=10",
		"/Configurations('MyParam')/Values?$top=1", "/subaccountGUID?$select=guid", "(Id='F',Version='active')/$links/Configurations('P')",
	} {
		if _, err := ParseSuffix(text, navigations); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, text := range []string{
		"Archive", "https://other.example/A", "//other.example", "/", "/?a=1", "/.", "/%20", "/guid/more", "/guid%2Fmore", "/guid%5Cmore",
		"/../B", "('a')/../B", "('a')/./B", "('a')/%2e%2E/B", "('a..b')", "?$filter=N eq '..'", `('a')\B`, "('a')#b", "('a')\n", "('a\u0085')", "('a') ",
		"('a')B", "('a')//B", "('a'", "('a'b')", "()", "(a b)", "?" + strings.Repeat("a", MaxLength),
	} {
		if a, err := ParseSuffix(text, navigations); err == nil {
			t.Errorf("%.40q was accepted as %s", text, a)
		}
	}
}

func TestKeysCannotClimb(t *testing.T) {
	if _, err := Parse("A('x%2F%2E%2E%2FB')"); err == nil {
		t.Error("Parse accepted .. between slashes")
	}
	if _, err := StringPart("", "x/../B"); err == nil {
		t.Error("StringPart accepted .. between slashes")
	}
	if part, err := StringPart("", "it's..fine"); err != nil || part.Literal != "'it''s..fine'" {
		t.Errorf("got %v, %v", part, err)
	}
}

// FuzzParse checks that what is written is a URL below the root, and means what was read.
func FuzzParse(f *testing.F) {
	for text := range written {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := Parse(text)
		if err != nil || len(a.String()) > MaxLength {
			return
		}
		if again, err := Parse(a.String()); err != nil || !reflect.DeepEqual(again, a) {
			t.Fatalf("%q was read as %#v, and %s as %#v, %v", text, a, a, again, err)
		}
		root := &url.URL{Path: "/root/"}
		if u, err := root.Parse("/root/" + a.String()); err != nil || u.EscapedPath() != "/root/"+a.Path() || u.RawQuery != a.Query() {
			t.Fatalf("%s became %s, %v", a, u, err)
		}
	})
}

func BenchmarkSuffix(b *testing.B) {
	for name, text := range map[string]string{
		"small": "(Id='Flow',Version='active')?$select=Id,Name",
		"large": "?$filter=" + strings.Repeat("Id eq 'a%20b' or ", 900) + "false",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if a, err := ParseSuffix(text, nil); err != nil || a.String() == "" {
					b.Fatal(err)
				}
			}
		})
	}
}
