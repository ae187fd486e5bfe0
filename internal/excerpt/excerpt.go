// Package excerpt shortens text for descriptions, messages and logs.
package excerpt

import "strings"

const ellipsis = "…"

// Of returns text as valid UTF-8, cut to limit bytes with an ellipsis if it is longer.
func Of(text string, limit int) string {
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "?")
	}
	return strings.ToValidUTF8(text[:max(0, limit-len(ellipsis))], "") + ellipsis
}
