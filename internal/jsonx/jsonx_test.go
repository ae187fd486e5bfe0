package jsonx_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// FuzzScanner holds the Scanner to encoding/json, which only lacks the limit on
// depth and the check for UTF-8.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{
		``, ` `, `null`, `nul`, `true false`, `-`, `-0`, `01`, `1.`, `1.5e+10`, `1e`, `""`, `"`, `"\u12"`, `"\u00e9\/"`, `"\x"`, "\"\t\"", "\"\xff\"", "\x00", "1\x00",
		`"a long string with ä, 日本 and \"quotes\" in it, \\"`, `{}`, `{,}`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{"a":1 "b":2}`, `{1:2}`, `{"a":1]`,
		`[]`, `[,]`, `[1,]`, `[1}`, `[[],{}]`, `[[]1]`, `]`, " { \"a b\" : [ 1 , \"\\\" x\" ] }\r\n", strings.Repeat(`[{"a":`, 50) + "1" + strings.Repeat("}]", 50),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := jsonx.Compact(nil, text)
		var want bytes.Buffer
		valid := json.Compact(&want, text) == nil && utf8.Valid(text)
		if errors.Is(err, jsonx.ErrTooDeep) && len(text) > jsonx.MaxDepth {
			return
		}
		if valid != (err == nil) || valid && !bytes.Equal(got, want.Bytes()) {
			t.Fatalf("%q gives %q, %v; want %q", text, got, err, &want)
		}
		var embedded string
		quoted := append(jsonx.AppendEmbedded([]byte{'"'}, got), '"')
		if valid && (json.Unmarshal(quoted, &embedded) != nil || embedded != string(got) || len(quoted) != 2+jsonx.EmbeddedSize(got)) {
			t.Fatalf("%q is embedded as %q", got, quoted)
		}
	})
}

func FuzzNextIs(f *testing.F) {
	for _, seed := range []string{`{"a":1,"a":2}`, `{ "a":1, "a" :2,"b":3}`, `{,"a":1}`, `{"a":1"a":2}`, `{"a":1,,"a":2}`, `{"a":}`, `{"a":1,"a":`, `{"a":1}"a":2`} {
		f.Add([]byte(seed))
	}
	read := func(text []byte, expecting bool) (members []string, valid bool) {
		s := jsonx.NewScanner(text)
		for s.Object(); ; {
			if expecting && s.NextIs(`"a":`) {
				members = append(members, `"a"`+string(s.Skip()))
			} else if s.Next() {
				members = append(members, string(s.Key())+string(s.Skip()))
			} else {
				return members, s.End() == nil
			}
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, valid := read(text, true)
		if want, wantValid := read(text, false); valid != wantValid || !slices.Equal(got, want) {
			t.Fatalf("%q gives %q, %v; want %q, %v", text, got, valid, want, wantValid)
		}
	})
}

func FuzzAppendString(f *testing.F) {
	f.Add("plain \"ä\" \\ \n\r\t\x00\x1f \xff\xe6\x97 \uFFFD")
	f.Fuzz(func(t *testing.T, text string) {
		quoted := jsonx.AppendString(nil, text)
		var got string
		if want := string([]rune(text)); json.Unmarshal(quoted, &got) != nil || got != want || string(jsonx.Unquote(quoted)) != want {
			t.Fatalf("%q is written as %s", text, quoted)
		}
	})
}

func TestEveryByteAtEveryPlaceOfAString(t *testing.T) {
	for _, frame := range []string{`"%s"`, `["%s",1]`, `{"%s":1}`} {
		for place := range 17 {
			for c := range 256 {
				content := []byte("abcdefghijklmnopq")
				content[place] = byte(c)
				text := fmt.Appendf(nil, frame, content)
				if _, err := jsonx.Compact(nil, text); (err == nil) != (json.Valid(text) && utf8.Valid(text)) {
					t.Fatalf("%q gives %v", text, err)
				}
			}
		}
	}
}

func TestTheLimitOnDepth(t *testing.T) {
	for depth, want := range map[int]error{jsonx.MaxDepth: nil, jsonx.MaxDepth + 1: jsonx.ErrTooDeep, 1 << 20: jsonx.ErrTooDeep} {
		if _, err := jsonx.Compact(nil, []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth))); !errors.Is(err, want) {
			t.Errorf("depth %d: got %v, want %v", depth, err, want)
		}
	}
}

func BenchmarkText(b *testing.B) {
	for name, row := range map[string]string{
		"rows":    `{"SalesOrder":"4500000123","Type":"OR","Blocked":false,"Note":"","Net":"1200.50","Items":12,"Customer":{"Name":"Domestic Customer 14","City":null}}`,
		"prose":   `{"id":"C-1042","supplier":"Northwind Traders Ltd.","text":"Height-adjustable desk with an oak top, two motors and a cable tray, delivered assembled","price":{"amount":649.9,"unit":"EUR"},"tags":["office","new"]}`,
		"escapes": `{"Text":"Größe \"groß\"\r\n日本語のテキスト \\ \u00e9 line two of the note\n"}`,
	} {
		text := []byte("[" + strings.Repeat(row+",", 1<<20/len(row)) + "0]")
		out := make([]byte, 0, 3*len(text))
		b.Run("Compact/"+name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				_, _ = jsonx.Compact(out, text)
			}
		})
		b.Run("Embed/"+name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				jsonx.AppendEmbedded(out, text)
			}
		})
	}
}

func FuzzRun(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"b":"x","c":null,"d":true,"e":-1.5e3}`, `{ "a" : "\"ü" , "b" : 2,` + "\n" + `"d":3}`, `{"b":1,"d":2,"a":3,"a":4}`, `{"a":{"b":1},"b":[2],"d":3}`,
		`{"a":1,"b":2x}`, `{"a":1"b":2}`, `{,"a":1}`, `{"a":1,"b":}`, `{"a":1,"b"`, `{"a":"` + "\xff" + `"}`, `{"a":1,}`, `{"a":1}"b":2`,
	} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, text []byte, gapped bool) {
		names := []string{"a", "b", "c", "d", "e"}
		order := &jsonx.Order{Keys: []string{`"a":`, `"b":`, "", `"d":`, `"e":`}, Stops: []bool{4: true}}
		if gapped {
			order.Gaps = jsonx.Gaps{1, 0, 1, 0, -4, 0} // b, d, a
		}
		// read gives the members that are neither c nor e, which a run must not pass.
		read := func(order *jsonx.Order) (kept string, valid bool) {
			s, out := jsonx.NewScanner(text), []byte(nil)
			s.Object()
			for last := -1; ; {
				if out, _ = s.CopyRun(out, order, last); !s.Next() {
					return string(out), s.End() == nil
				}
				name, key := s.Name()
				if last = slices.Index(names, string(name)); string(name) == "c" || string(name) == "e" {
					s.Skip()
				} else {
					out = append(s.Copy(append(append(out, key...), ':')), ',')
				}
			}
		}
		got, valid := read(order)
		if want, wantValid := read(&jsonx.Order{}); valid != wantValid || valid && got != want {
			t.Fatalf("%q gives %s, %v; want %s, %v", text, got, valid, want, wantValid)
		}
	})
}

func TestARunEndsAtTheFirstMemberThatIsNotAsForetold(t *testing.T) {
	order := &jsonx.Order{Keys: []string{`"a":`, `"b":`, `"c":`, `"d":`}, Stops: []bool{3: true}}
	for text, want := range map[string]string{
		`{"a":1, "b" : "x y","c":null,"d":1}`: `"a":1,"b":"x y","c":null,`,
		`{"a":1,"c":2}`:                       `"a":1,`,
		`{"a":1,"b":[],"c":2}`:                `"a":1,`,
		`{"ab":1}`:                            ``,
	} {
		s := jsonx.NewScanner([]byte(text))
		s.Object()
		if got, last := s.CopyRun(nil, order, -1); string(got) != want || last != strings.Count(want, ":")-1 {
			t.Errorf("%s gives %s up to place %d, want %s", text, got, last, want)
		}
	}
}
