package excerpt

import "testing"

func TestOf(t *testing.T) {
	for text, want := range map[string]string{"abcdef": "abcdef", "abcdefg": "abc…", "abäääää": "ab…", "a\xffb": "a?b"} {
		if got := Of(text, 6); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
