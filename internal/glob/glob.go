// Package glob matches the name patterns of the configuration.
package glob

import (
	"slices"
	"strings"
)

// Match reports whether name matches pattern. A * stands for any text, slashes
// included, and every other character for itself.
func Match(pattern, name string) bool {
	literal, pattern, star := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, literal)
	if !ok || !star {
		return ok && name == ""
	}
	for {
		if literal, pattern, star = strings.Cut(pattern, "*"); !star {
			return strings.HasSuffix(name, literal)
		}
		if _, name, ok = strings.Cut(name, literal); !ok {
			return false
		}
	}
}

// MatchAny reports whether name matches one of patterns.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}
