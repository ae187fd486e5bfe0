package jsoncut

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

func apply(t testing.TB, s Shape, src string) Answer {
	t.Helper()
	a, err := s.Apply([]byte(src))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestApply(t *testing.T) {
	type paths = []string
	for _, tc := range []struct {
		name      string
		shape     Shape
		src, want string
		unmatched paths
	}{
		{"white space goes, digits stay", Shape{}, ` { "n" : 9007199254740993, "a": [ 1.10 , {"b": " "} ] } `, `{"n":9007199254740993,"a":[1.10,{"b":" "}]}`, nil},
		{"a name is hidden at any depth", Shape{Hidden: paths{"iban"}}, `{"iban":1,"l":[[{"x":{"iban":2},"xiban":3}]]}`, `{"l":[[{"x":{},"xiban":3}]]}`, nil},
		{"a path is hidden only as a whole", Shape{Hidden: paths{"bank.id"}}, `[{"id":1,"bank":[{"id":2,"n":3}]}]`, `[{"id":1,"bank":[{"n":3}]}]`, nil},
		{"escaped and repeated names", Shape{Hidden: paths{"iban"}}, `{"\u0069ban":1,"iban":2,"a":3}`, `{"a":3}`, nil},
		{"names with dots", Shape{Hidden: paths{"Bank"}}, `[{"Bank.Id":1,"Supplier.Bank":2,"Banker":3}]`, `[{"Banker":3}]`, nil},
		{"fields trim items and keep the envelope", Shape{List: "l", Fields: paths{"id", "p.a"}}, `{"id":0,"l":[{"id":1,"x":2,"p":{"a":3,"b":4}}],"z":9}`, `{"id":0,"l":[{"id":1,"p":{"a":3}}],"z":9}`, nil},
		{"fields find an unnamed list", Shape{Fields: paths{"id"}}, `{"n":1,"l":[{"id":1,"x":2}]}`, `{"n":1,"l":[{"id":1}]}`, nil},
		{"fields trim one entity", Shape{Fields: paths{"id", "l.x"}}, `{"id":0,"n":1,"l":[{"id":1,"x":2}]}`, `{"id":0,"l":[{"x":2}]}`, nil},
		{"fields of an entity leave out its list", Shape{Fields: paths{"id", "n"}}, `{"id":0,"n":1,"d":{"l":[{"id":1}]}}`, `{"id":0,"n":1}`, nil},
		{"fields and names with dots", Shape{Fields: paths{"a", "b.c.d"}}, `[{"a.x":1,"ax":2,"b.c":{"d":3,"e":4},"b":{"c.d":5,"c.dx":6}}]`, `[{"a.x":1,"b.c":{"d":3},"b":{"c.d":5}}]`, nil},
		{"a hidden field looks like a missing one", Shape{Hidden: paths{"x"}, Fields: paths{"id", "x", "y"}}, `[{"id":1,"x":2}]`, `[{"id":1}]`, paths{"x", "y"}},
		{"an empty list misses no field", Shape{Fields: paths{"id"}}, `{"l":[]}`, `{"l":[]}`, nil},
		{"the envelope can drop a value", Shape{Envelope: func(path, _ []byte) bool { return string(path) != "p.t" }}, `{"p":{"t":"x","u":1},"l":[{"p":{"t":2}}]}`, `{"p":{"u":1},"l":[{"p":{"t":2}}]}`, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := apply(t, tc.shape, tc.src)
			if string(got.Text) != tc.want || !slices.Equal(got.Unmatched, tc.unmatched) {
				t.Errorf("got %s, unmatched %q; want %s, %q", got.Text, got.Unmatched, tc.want, tc.unmatched)
			}
			absent := strings.Fields("A a- a0 i ib id- id0 p- zz.id zz.iban")
			if tc.shape.Hidden = slices.Concat(absent, tc.shape.Hidden); tc.shape.Fields != nil {
				tc.shape.Fields = slices.Concat(absent, tc.shape.Fields)
			}
			if got := apply(t, tc.shape, tc.src); string(got.Text) != tc.want {
				t.Errorf("among many paths: got %s, want %s", got.Text, tc.want)
			}
		})
	}
}

func TestList(t *testing.T) {
	const src = `{"small":[1],"in":{"large":[10,20,30]},"secret":[1,2,3,4,5,6,7]}`
	for list, want := range map[string]string{"small": "1", "": "30", "absent": "30", "secret": "30"} {
		a := apply(t, Shape{List: list, Hidden: []string{"secret"}}, src)
		if got := string(a.Last()); got != want {
			t.Errorf("list %q ends in %s, want %s", list, got, want)
		}
	}
}

func TestCutDeliversEachItemOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		var items []string
		for range random.IntN(40) {
			items = append(items, fmt.Sprintf(`{"v":"%s"}`, strings.Repeat("é", random.IntN(4))))
		}
		a := apply(t, Shape{}, `{"a":1,"l":[`+strings.Join(items, " , ")+`],"z":2}`)
		cut, room := a.Cut, 34+random.IntN(100)
		if round%2 == 0 {
			cut = a.Resume
		}
		var got []string
		for mark, more := (Mark{}), true; more; more = !mark.IsZero() {
			part, err := cut(mark, room)
			if err != nil || part.Shifted || len(part.Data) > room || !json.Valid(part.Data) || gjson.GetBytes(part.Data, "z").Int() != 2 {
				t.Fatalf("room %d: %s, %v", room, part.Data, err)
			}
			for _, item := range gjson.GetBytes(part.Data, "l").Array() {
				got = append(got, item.Raw)
			}
			mark, _, _ = ParseMark(part.Next.Append(nil))
		}
		if !slices.Equal(got, items) {
			t.Fatalf("got %v, want %v", got, items)
		}
	}
}

func TestCutAfterTheListChanged(t *testing.T) {
	before := apply(t, Shape{}, `[10,20,30,40]`)
	first, err := before.Cut(Mark{}, 7)
	if err != nil || string(first.Data) != `[10,20]` {
		t.Fatalf("%s, %v", first.Data, err)
	}
	for _, tc := range []struct {
		now, want string
		shifted   bool
	}{
		{`[1,2,10,20,30,40]`, `[30,40]`, false},
		{`[20,30,40]`, `[30,40]`, false},
		{`[10,21,30,40]`, `[30,40]`, true},
		{`[10]`, `[]`, true},
		{`[]`, `[]`, true},
	} {
		now := apply(t, Shape{}, tc.now)
		got, err := now.Cut(first.Next, 7)
		if err != nil || string(got.Data) != tc.want || got.Shifted != tc.shifted {
			t.Errorf("%s: got %s, shifted %v, %v", tc.now, got.Data, got.Shifted, err)
		}
	}
}

func TestTooLargeNamesTheLargestField(t *testing.T) {
	item := `{"id":1,"blob":"` + strings.Repeat("x", 99) + `"}`
	for _, src := range []string{item, "[" + item + "]", item[:len(item)-1] + `,"l":[1]}`} {
		a := apply(t, Shape{}, src)
		_, err := a.Cut(Mark{}, 50)
		if e, ok := errors.AsType[*TooLargeError](err); !ok || e.Largest[0] != "blob (101)" {
			t.Errorf("%.30s: %v", src, err)
		}
	}
}

func FuzzApply(f *testing.F) {
	f.Add([]byte(`{"a":[{"h":1,"f":{"h":[2]}},3],"h":[1,2,3,4,5,6,7,8,9]}`), 20)
	f.Add([]byte(`{"":[[],{}],"a":{"":1}}`), 9)
	f.Add([]byte(`[1,`), 3)
	f.Fuzz(func(t *testing.T, src []byte, room int) {
		for _, fields := range [][]string{nil, {"f", "a.b"}} {
			a, err := Shape{Hidden: []string{"h"}, Fields: fields}.Apply(bytes.Clone(src))
			if err != nil {
				return
			}
			if !json.Valid(src) || bytes.Contains(a.Text, []byte(`{"h":`)) {
				t.Fatalf("%q became %q", src, a.Text)
			}
			for mark, more := (Mark{}), true; more; more = !mark.IsZero() {
				part, err := a.Cut(mark, room)
				if err == nil && (len(part.Data) > room || !json.Valid(part.Data)) {
					t.Fatalf("part %q of %q", part.Data, a.Text)
				}
				mark = part.Next
			}
		}
	})
}

// Text that moves forward must not overwrite what is still to be read.
func FuzzApplyInPlace(f *testing.F) {
	for _, seed := range []string{` { "next" : "abcdefgh" , "a" : [ { "b" : "c d" } , 1 ] , "n" : { "total" : 12 } } `, `{"next":x}`, `{"a":{"b"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		got, err := Shape{Envelope: func(path, value []byte) bool {
			if !json.Valid(value) || !bytes.Contains(src, value) {
				t.Fatalf("in %q, %s was seen as %q", src, path, value)
			}
			return true
		}}.Apply(bytes.Clone(src))
		if want, wantErr := jsonx.Compact(nil, src); (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got.Text, want) {
			t.Fatalf("%q became %q, %v", src, got.Text, err)
		}
	})
}

func BenchmarkApply(b *testing.B) {
	const item = `{"documentNumber":"4500000123","supplierName":"Müller GmbH","poAmount":{"amount":1200.50,"currencyCode":"EUR"},"status":"Acknowledged","created":"2026-01-31T10:00:00Z"}`
	for _, items := range []int{25, 6000} {
		src := []byte(`{"content":[` + strings.Repeat(item+",", items-1) + item + `]}`)
		for name, shape := range map[string]Shape{"plain": {}, "hide": {Hidden: []string{"amount"}}, "fields": {Fields: []string{"status"}}} {
			shape.List = "content"
			b.Run(fmt.Sprintf("%s/%dKB", name, len(src)>>10), func(b *testing.B) {
				buf := make([]byte, len(src))
				b.SetBytes(int64(len(src)))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := shape.Apply(append(buf[:0], src...)); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
