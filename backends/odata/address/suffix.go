package address

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// ParseSuffix reads a caller's addition to the path of an entity set, and
// refuses one that could leave the set. The first segment has no name and holds
// the set's key, if there is one. navigations are those declared for the set.
func ParseSuffix(text string, navigations []string) (Address, error) {
	switch {
	case text != "" && !strings.ContainsAny(text[:1], "(?/"):
		return Address{}, errors.New("it is added to the entity set's own path, so it must start with ( for a key, ? for options, or /")
	case strings.Contains(text, ".."), strings.Contains(text, "%2e"), strings.Contains(text, "%2E"), strings.ContainsAny(text, `\#`):
		return Address{}, errors.New(`it must not hold "..", "%2e", "\" or "#"; give such values in "key" or "filter"`)
	case strings.ContainsFunc(text, unicode.IsControl), strings.HasSuffix(text, " "):
		return Address{}, errors.New("it must not hold control characters or end with a space")
	}
	a, err := Parse(text)
	if err != nil {
		return Address{}, err
	}
	if key := a.Segments[0].Key; key != nil && len(key) == 0 {
		return Address{}, errors.New("the key is empty")
	}
	if !strings.HasPrefix(text, "/") || slices.Contains(navigations, a.Segments[1].Name) {
		return a, nil
	}
	// What follows is the key of a plain REST service, which is one segment.
	if name := a.Segments[1].Name; len(a.Segments) > 2 || strings.TrimSpace(name) == "" || strings.ContainsFunc(name, isSlash) {
		return Address{}, fmt.Errorf("after a leading / comes a single key, or a navigation property. %s", suggest.Choices(name, navigations))
	}
	return a, nil
}
