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
		"a\xe4":                                   "save it as UTF-8",
		"<html>\xe4":                              "logon page",
		"<?xml version='1.0' encoding='windows-1252'?>\x80\xe4":    "<?xml version='1.0' encoding='windows-1252'?>€ä",
		"\xef\xbb\xbf<?xml version='1.0' encoding='ISO-8859-1'?>ä": "<?xml version='1.0' encoding='ISO-8859-1'?>ä",
		"<?xml version='1.0' encoding='UTF-16'?>ä":                 "<?xml version='1.0' encoding='UTF-16'?>ä",
		"<?xml version='1.0' encoding='Klingon'?>":                 "unknown encoding",
		"<headers/>": "<headers/>",
	} {
		text, err := Decode([]byte(raw))
		if err == nil && string(text) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q, %v; want %q", raw, text, err, want)
		}
	}
}
