package view

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

// In a Caddyfile {$now} is an environment variable, and {query} is short for a
// part of the HTTP request. So there a view's placeholders are written
// {view.now} and {view.query}.

const builtinPlaceholders = `(now|daysAgo|monthsAgo|offset|pageSize)([(:}])`

var (
	asEnvironment = regexp.MustCompile(`\{\$` + builtinPlaceholders)
	asBuiltin     = regexp.MustCompile(`\{view\.` + builtinPlaceholders)
)

// placeholders returns text with its placeholders as a [views.Config] spells them.
func placeholders(d *caddyfile.Dispenser, text string) (string, error) {
	if strings.Contains(text, "{http.") {
		return "", d.Err("Caddy takes an input such as {query} or {path} for its own placeholder; write {view.NAME}")
	}
	return strings.ReplaceAll(asBuiltin.ReplaceAllString(text, "{$$$1$2"), "{view.", "{"), nil
}

// checkSpelling looks in these lines of a Caddyfile for placeholders that Caddy
// has silently replaced. No token shows that any more, so it reads the file.
func checkSpelling(file string, first, last int) error {
	text, _ := textfile.Read(file) // a Caddyfile need not come from a file
	for i, line := range strings.Split(string(text), "\n") {
		if match := asEnvironment.FindStringSubmatch(line); match != nil && first <= i+1 && i+1 <= last {
			return fmt.Errorf("in a Caddyfile {$%s} is an environment variable; write {view.%[1]s}, at %s:%d", match[1], file, i+1)
		}
	}
	return nil
}
