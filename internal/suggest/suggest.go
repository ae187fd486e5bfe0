// Package suggest words the valid choices for an error about a wrong name.
package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
)

const (
	listWhole = 15
	nearest   = 5
	// maxName bounds the work and the text that a caller's wrong name causes.
	maxName = 100
)

// Choices returns a sentence that lists valid, or its nearest names to wrong
// if it is long.
func Choices(wrong string, valid []string) string {
	switch {
	case len(valid) == 0:
		return "There are none."
	case len(valid) <= listWhole:
		return "Valid: " + strings.Join(valid, ", ") + "."
	}
	return fmt.Sprintf("Nearest of %d: %s.", len(valid), strings.Join(Nearest(wrong, valid, nearest), ", "))
}

// Nearest returns up to n of valid, those most like wrong first.
func Nearest(wrong string, valid []string, n int) []string {
	wrong = strings.ToLower(Clip(wrong))
	distance := make(map[string]int, len(valid))
	for _, name := range valid {
		lower := strings.ToLower(name)
		distance[name] = levenshtein.ComputeDistance(wrong, lower)
		if strings.Contains(lower, wrong) || strings.Contains(wrong, lower) {
			distance[name] /= 3
		}
	}
	sorted := slices.SortedStableFunc(slices.Values(valid), func(a, b string) int { return cmp.Compare(distance[a], distance[b]) })
	return sorted[:min(n, len(sorted))]
}

// Clip shortens a caller's text so that an error can quote it.
func Clip(text string) string { return excerpt.Of(text, maxName) }
