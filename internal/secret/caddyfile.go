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

// Pair reads "OPTION NAME VALUE" into pairs, as Args does. A name is given once.
func Pair(d *caddyfile.Dispenser, pairs *map[string]string) error {
	option := d.Val()
	var name, value string
	if err := Args(d, option+" NAME VALUE", &name, &value); err != nil {
		return err
	}
	if _, twice := (*pairs)[name]; twice {
		return d.Errf("%s %s is given twice", option, name)
	}
	if *pairs == nil {
		*pairs = map[string]string{}
	}
	(*pairs)[name] = value
	return nil
}
