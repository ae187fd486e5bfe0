package openapi

import (
	"slices"
	"strings"
	"unicode"
)

// words splits an identifier or an expression into lower-case words.
func words(text string) []string {
	var out []rune
	var previous rune
	for _, r := range text {
		if !inWord(r) || unicode.IsUpper(r) && unicode.IsLower(previous) {
			out = append(out, ' ')
		}
		if previous = r; inWord(r) {
			out = append(out, unicode.ToLower(r))
		}
	}
	return strings.Fields(string(out))
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func hasWord(name string, list []string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return slices.Contains(list, word) })
}

// squeeze returns a name without its style: unit_price and unitPrice are unitprice.
func squeeze(name string) string {
	return strings.Map(func(r rune) rune {
		if inWord(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// rangeWords turn a field into a bound on it, as in maxPrice and createdFrom.
var rangeWords = strings.Fields("min max from to up until since before after at on date time")

// stem is squeeze without the rangeWords.
func stem(name string) string {
	rest := strings.Join(slices.DeleteFunc(words(name), func(word string) bool { return slices.Contains(rangeWords, word) }), "")
	if event := strings.TrimPrefix(rest, "last"); event == "modified" || event == "updated" || event == "changed" {
		return event
	}
	return rest
}

func leaf(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }
