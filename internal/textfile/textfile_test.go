package textfile

import (
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for raw, want := range map[string]string{
		"aä":                    "aä",
		"\xef\xbb\xbfaä":        "aä",
		"\xff\xfea\x00\xe4\x00": "aä",
		"\xfe\xff\x00a\x00\xe4": "aä",
		"a\x00\xe4\x00":         "save it as UTF-8",
		"\r\n<!DOCTYPE html><title>Logon</title>": "logon page",
		"<?xml version='1.0'?><!-- x --><HTML>":   "logon page",
		"<headers/>":                              "<headers/>",
	} {
		text, err := Decode([]byte(raw))
		if err == nil && string(text) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q, %v; want %q", raw, text, err, want)
		}
	}
}
