package mcp_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

func TestArgumentsAreConvertedByDeclaredType(t *testing.T) {
	g := mcptest.New(t, libraryOptions())
	for args, want := range map[string]string{
		``:                                     `{"top":25}`,
		`null`:                                 `{"top":25}`,
		`{"top":null,"text":null,"cursor":""}`: `{"top":25}`,
		`"{\"top\":5}"`:                        `{"top":5}`,
		` { "top" : "5" } `:                    `{"top":5}`,
		`{"top":5.0}`:                          `{"top":5}`,
		`{"\u0074op":5}`:                       `{"top":5}`,
		`{"text":"000010"}`:                    `{"text":"000010","top":25}`,
		`{"text":4500000123}`:                  `{"text":"4500000123","top":25}`,
		`{"text":"ääääääääää"}`:                `{"text":"ääääääääää","top":25}`,
		`{"count":"True"}`:                     `{"count":true,"top":25}`,
		`{"price":"1.10"}`:                     `{"price":1.10,"top":25}`,
		`{"select":"A"}`:                       `{"select":["A"],"top":25}`,
		`{"select":"[\"A\", 1]"}`:              `{"select":["A","1"],"top":25}`,
		`{"key":"{\"ID\":7}"}`:                 `{"key":{"ID":"7"},"top":25}`,
		`{"body":{"n": 9007199254740993, "gone": null, "list": [ "1" ]}}`: `{"body":{"n":9007199254740993,"gone":null,"list":["1"]},"top":25}`,
	} {
		if got := g.OK("Books_echo", args).Get("data").Raw; got != want {
			t.Errorf("%s arrived as %s, want %s", args, got, want)
		}
	}
}

func TestBadArgumentsAreRefusedWithTheWayOut(t *testing.T) {
	g := mcptest.New(t, libraryOptions())
	for args, want := range map[string]string{
		`{"tpo":5}`:                     `"tpo" is unknown. Valid: text, format, top`,
		`{"tpo":null}`:                  `"tpo" is unknown`,
		`{"top":1,"top":2}`:             "top is given twice",
		`{"body":{"a":1,"\u0061":2}}`:   "body.a is given twice",
		`{"top":5001}`:                  "top must be at most 5000",
		`{"top":0}`:                     "top must be at least 1",
		`{"top":1.5}`:                   "whole number",
		`{"top":1e400}`:                 "whole number",
		`{"top":"five"}`:                "must be a number",
		`{"top":"05"}`:                  "must be a number",
		`{"id":9007199254740993}`:       "at most 9007199254740992",
		`{"price":0.09999999999999999}`: "at least 0.1",
		`{"format":"csv"}`:              "Valid: rows, table.",
		`{"text":"12345678901"}`:        "at most 10 characters",
		`{"text":{}}`:                   "must be a string",
		`{"count":1}`:                   "true or false",
		`{"select":["A",{}]}`:           "select[1] must be a string",
		`{"key":{}}`:                    "key.ID is required",
		`{"key":"7"}`:                   "key must be an object",
		`[]`:                            "must be an object",
		`{"top":`:                       "cannot be read",
		"{\"text\":\"\xff\"}":           "cannot be read",
		`{"body":{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}}`:   "limit of 100",
		`{"body":"{\"a\":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}"}`: "limit of 100",
	} {
		g.Fail("Books_echo", args, mcp.InvalidArguments, want)
	}
}

func FuzzArguments(f *testing.F) {
	g := mcptest.New(f, libraryOptions())
	f.Add(`{"top":"5","select":"[1]","key":"{\"ID\":1}","body":{"a":[null,1e9]},"price":"1e-3"}`)
	f.Fuzz(func(t *testing.T, args string) {
		g.Audit.TakeAll()
		result := g.In(t).Call("Books_echo", args)
		if code := result.Get("error.code"); code.Exists() {
			if code.Str != string(mcp.InvalidArguments) && code.Str != string(mcp.TooLarge) {
				t.Fatalf("%q: %s", args, result.Raw)
			}
			return
		}
		data := result.Get("data").Raw
		if again := g.In(t).OK("Books_echo", data).Get("data").Raw; again != data || !gjson.Valid(data) {
			t.Fatalf("%q became %s and then %s", args, data, again)
		}
	})
}

func TestArgumentsHoldAHundredThousandValuesAtMost(t *testing.T) {
	opts := libraryOptions()
	opts.MaxResult = 1 << 20
	g := mcptest.New(t, opts)
	for _, args := range []func(list string) string{
		func(list string) string { return `{"body":{"a":` + list + `}}` },
		func(list string) string { return `{"body":"{\"a\":` + list + `}"}` },
	} {
		const around = 3 // the arguments, the body and the list
		most := "[0" + strings.Repeat(",0", 100_000-around-1)
		g.OK("Books_echo", args(most+"]"))
		g.Fail("Books_echo", args(most+",0]"), mcp.InvalidArguments, "The arguments must hold at most 100000 values")
	}
}
