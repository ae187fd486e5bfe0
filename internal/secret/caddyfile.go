package secret

import (
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
)

// Args is [caddyconf.Args] for values that may hold placeholders. It makes a
// relative {file.PATH} start at the Caddyfile's folder.
func Args(d *caddyfile.Dispenser, usage string, targets ...*string) error {
	err := caddyconf.Args(d, usage, targets...)
	for _, target := range targets {
		*target = placeholder.ReplaceAllStringFunc(*target, func(match string) string {
			switch kind, name, _ := strings.Cut(match[1:len(match)-1], "."); {
			case kind == "file":
				return "{file." + caddyconf.Path(d, name) + "}"
			case kind == "http" && err == nil:
				err = d.WrapErr(errRequestPlaceholder(name))
			}
			return match
		})
	}
	return err
}
