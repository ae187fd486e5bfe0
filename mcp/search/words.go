package search

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// words splits prose and identifiers alike: "A_BPBankAccount2" gives A, BP,
// Bank, Account and 2. Scripts without spaces give a word for each character.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, previous := 0, separator
		for i, r := range text {
			current := classOf(r)
			if startsWord(previous, current, text[i:]) {
				if previous != separator && !yield(text[start:i]) {
					return
				}
				start = i
			}
			previous = current
		}
		if previous != separator {
			yield(text[start:])
		}
	}
}

type class uint8

const (
	separator class = iota
	lower
	upper
	digit
	ideograph
)

func classOf(r rune) class {
	switch {
	case unicode.IsLower(r):
		return lower
	case unicode.IsUpper(r):
		return upper
	case unicode.IsDigit(r):
		return digit
	case r < utf8.RuneSelf:
		return separator
	case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana):
		return ideograph
	case unicode.IsLetter(r) || unicode.IsMark(r):
		return lower
	}
	return separator
}

// startsWord reports whether a word ends before rest, which begins with a
// character of the current class.
func startsWord(previous, current class, rest string) bool {
	if previous == upper && current == upper {
		// The last capital of "BPBank" belongs to Bank, but "IDs" is one word.
		_, size := utf8.DecodeRuneInString(rest)
		next, nextSize := utf8.DecodeRuneInString(rest[size:])
		after, _ := utf8.DecodeRuneInString(rest[size+nextSize:])
		return unicode.IsLower(next) && (next != 's' || unicode.IsLetter(after))
	}
	return current == ideograph || previous != current && (previous != upper || current != lower)
}

// stem folds a word's case, number and tense, so that its forms are equal. The
// result need not be a word.
func stem(word string) string {
	w := strings.ToLower(word)
	switch {
	case len(w) > 4 && (strings.HasSuffix(w, "ies") || strings.HasSuffix(w, "ied")):
		return w[:len(w)-3] + "y"
	case len(w) > 2 && w[len(w)-1] == 's' && !strings.HasSuffix(w, "ss") && !strings.HasSuffix(w, "us"):
		w = w[:len(w)-1]
	}
	for _, suffix := range [...]string{"ing", "ed", "e"} {
		if root, ok := strings.CutSuffix(w, suffix); ok && len(root) > 2 {
			w = root
			break
		}
	}
	if n := len(w); n > 3 && w[n-1] == w[n-2] && w[n-1] >= 'a' && w[n-1] <= 'z' {
		w = w[:n-1] // "cancelled" and "cancel"
	}
	return strings.Replace(w, "iz", "is", 1) // "organization" and "organisation"
}

func stems(text string) (out []string) {
	for word := range words(text) {
		out = append(out, stem(word))
	}
	return out
}
