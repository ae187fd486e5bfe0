package jsonx_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

func TestMembersAgreeWithGJSON(t *testing.T) {
	describe := func(name string, v gjson.Result) string {
		return fmt.Sprintf("%q %v %q %q %v", name, v.Type, v.Raw, v.Str, v.Num)
	}
	for _, object := range []string{
		`{}`, `{"":""}`, ` { "a" : 1.50 , "b" : null , "c" : true , "a" : -1e3 } `,
		`{"\u0061\"":"ü\n\\","plain":"ü","list":[1,{"x":"]"}],"object":{"y":"}"}}`,
	} {
		var got, want []string
		for name, value := range jsonx.Members(object) {
			got = append(got, describe(name, jsonx.Value(value)))
		}
		for name, value := range gjson.Parse(object).ForEach {
			want = append(want, describe(name.Str, value))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gives\n%q, want\n%q", object, got, want)
		}
	}
	for _, other := range []string{``, `null`, `["a"]`, `{"a":`} {
		for name := range jsonx.Members(other) {
			t.Errorf("%s has the member %q", other, name)
		}
	}
}

func FuzzEach(f *testing.F) {
	long := strings.Repeat("x", 40)
	for _, seed := range []string{
		``, `null`, `1`, `"a"`, `[]`, `{}`, ` [ 1 , null , "]" , [ {"a":"}"} ] , true ] `, `["\\","\"","\\\"",""]`, `{"a":["` + long + `\\","` + long + `\"]"],"b":"ü"}`,
		`["a`, `[["a"`, `{"a":"\"`, strings.Repeat("[", 2*jsonx.MaxDepth) + "1" + strings.Repeat("],2", 2*jsonx.MaxDepth-1) + "]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got, want []string
		value := gjson.Parse(text)
		for name, member := range jsonx.Each(value) {
			got = append(got, name, member.Raw)
		}
		for _, item := range jsonx.Items(value) {
			got = append(got, item.Raw)
		}
		// gjson reads a name's lone surrogate in another way.
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) || strings.Contains(strings.ToLower(text), `\ud`) {
			return
		}
		for name, member := range value.ForEach {
			want = append(want, name.Str, member.Raw)
		}
		for _, item := range value.Array() {
			want = append(want, item.Raw)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s gives\n%q, want\n%q", text, got, want)
		}
	})
}

func TestAnObjectGivesTheFirstMemberHoweverOftenItIsAsked(t *testing.T) {
	object := jsonx.Object{Text: `{"a":1,"b\n":"x","a":2,"":null}`}
	for range 5 {
		for name, want := range map[string]string{"a": "1", "b\n": `"x"`, "": "null", "c": ""} {
			if got := object.Get(name); got.Raw != want || got.Exists() != (want != "") {
				t.Fatalf("%q is %s, want %s", name, got.Raw, want)
			}
		}
	}
}

func FuzzUnquote(f *testing.F) {
	f.Add(`"a\"\\\/\b\f\n\r\t\u00fc\ud83d\ude00\ud83d\u0041\ude00\ud83d"`)
	f.Fuzz(func(t *testing.T, text string) {
		got := jsonx.Unquote([]byte(text)) // which must not panic on any
		if want := gjson.Parse(text); gjson.Valid(text) && want.Type == gjson.String && want.Raw == text && string(got) != want.Str {
			t.Errorf("got %q, want %q", got, want.Str)
		}
	})
}
