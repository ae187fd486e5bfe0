package apiconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// decodeStrictly decodes text into target. Unlike encoding/json it refuses
// unknown, repeated and wrongly capitalized keys and missing ones that are
// tagged required, and says where they are, such as "apis[0].entitySets[3]".
func decodeStrictly(text []byte, target any) error {
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		return err
	}
	if err := conform(gjson.ParseBytes(text), reflect.TypeOf(target), ""); err != nil {
		return err
	}
	return json.Unmarshal(text, target)
}

func conform(value gjson.Result, t reflect.Type, place string) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	expect := func(ok bool, what string) error {
		if ok {
			return nil
		}
		return mistakeAt(place, "expected %s, found %s", what, suggest.Clip(strings.Join(strings.Fields(value.Raw), " ")))
	}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage]():
		return nil
	case t == reflect.TypeFor[json.Number]():
		return expect(value.Type == gjson.Number, "a number")
	case t == reflect.TypeFor[operation]() && !value.IsObject():
		return expect(value.IsBool(), `true, false or {"enabled": …}`)
	case kind == reflect.String:
		return expect(value.Type == gjson.String, "a string")
	case kind == reflect.Bool:
		return expect(value.IsBool(), "true or false")
	case kind == reflect.Int:
		var n int32
		return expect(json.Unmarshal([]byte(value.Raw), &n) == nil && n > 0, "a positive whole number")
	case kind == reflect.Slice:
		if !value.IsArray() {
			return expect(false, "a list")
		}
		for i, item := range value.Array() {
			if err := conform(item, t.Elem(), fmt.Sprintf("%s[%d]", place, i)); err != nil {
				return err
			}
		}
		return nil
	case !value.IsObject():
		return expect(false, "an object")
	}
	return conformMembers(value, t, place)
}

// conformMembers checks an object against a map or a struct.
func conformMembers(object gjson.Result, t reflect.Type, place string) error {
	var fields []reflect.StructField
	var names []string
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields, names = append(fields, field), append(names, name)
		}
	}
	within := func(name string) string { return strings.TrimPrefix(place+"."+name, ".") }
	seen := map[string]bool{}
	for key, value := range object.ForEach {
		if seen[key.Str] {
			return mistakeAt(within(key.Str), "the key is given twice")
		}
		seen[key.Str] = true
		var member reflect.Type
		if t.Kind() == reflect.Map {
			member = t.Elem()
		} else if i := slices.Index(names, key.Str); i >= 0 {
			member = fields[i].Type
		} else {
			return mistakeAt(within(key.Str), "unknown key. %s", suggest.Choices(key.Str, names))
		}
		if err := conform(value, member, within(key.Str)); err != nil {
			return err
		}
	}
	for i, field := range fields {
		if field.Tag.Get("required") != "" && !seen[names[i]] {
			return mistakeAt(within(names[i]), "it is missing")
		}
	}
	return nil
}

func mistakeAt(place, format string, args ...any) error {
	if place == "" {
		return fmt.Errorf(format, args...)
	}
	return fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))
}
