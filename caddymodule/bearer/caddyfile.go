package bearer

import (
	"maps"
	"slices"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/signin"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
)

// options maps an option's name to what reads it.
type options map[string]func(*caddyfile.Dispenser) error

func one(usage string, target *string) func(*caddyfile.Dispenser) error {
	return func(d *caddyfile.Dispenser) error { return secret.Args(d, usage, target) }
}

func several(usage string, target *[]string) func(*caddyfile.Dispenser) error {
	return func(d *caddyfile.Dispenser) error { return caddyconf.List(d, usage, target) }
}

// unmarshal reads a block that has its own options and these:
//
//	auth TYPE [NAME] {
//		scope      SCOPE…
//		algorithms ALGORITHM…
//		signin     { … }
//		tls        { … }
//		proxy      URL|off
//	}
func (b *Block) unmarshal(d *caddyfile.Dispenser, known options) error {
	known["scope"] = several("scope SCOPE…", &b.Scopes)
	known["algorithms"] = b.unmarshalAlgorithms
	known["signin"] = func(d *caddyfile.Dispenser) error {
		if b.SignIn != nil {
			return d.Err("signin is given twice")
		}
		b.SignIn = new(signin.Config)
		return b.SignIn.UnmarshalBlock(d)
	}
	for _, name := range transport.OptionNames {
		known[name] = func(d *caddyfile.Dispenser) error {
			_, err := b.UnmarshalOption(d)
			return err
		}
	}
	d.Next()
	kind := d.Val()
	if d.Args(&b.Name); d.NextArg() {
		return d.Errf("expected: auth %s [NAME] { … }", kind)
	}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		read := known[d.Val()]
		if read == nil {
			return caddyconf.Unknown(d, slices.Sorted(maps.Keys(known))...)
		}
		if err := read(d); err != nil {
			return err
		}
	}
	return nil
}

func (b *Block) unmarshalAlgorithms(d *caddyfile.Dispenser) error {
	if err := caddyconf.List(d, "algorithms ALGORITHM…", &b.Algorithms); err != nil {
		return err
	}
	if err := checkAlgorithms(b.Algorithms); err != nil {
		return d.WrapErr(err)
	}
	return nil
}

// UnmarshalCaddyfile reads the common options and these:
//
//	auth oidc [NAME] {
//		issuer   URL
//		audience AUDIENCE…
//	}
func (o *OIDC) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	err := o.unmarshal(d, options{
		"issuer":   one("issuer URL", &o.Issuer),
		"audience": several("audience AUDIENCE…", &o.Audiences),
	})
	if err == nil && o.Issuer == "" {
		return d.Err("auth oidc needs an issuer")
	}
	return err
}

// UnmarshalCaddyfile reads the common options and these:
//
//	auth entra [NAME] {
//		tenant         GUID
//		client_id      GUID
//		app_role       ROLE…
//		identifier_uri URI
//		audience       AUDIENCE…
//		issuer         URL
//	}
func (e *Entra) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	err := e.unmarshal(d, options{
		"tenant":         one("tenant GUID", &e.Tenant),
		"client_id":      one("client_id GUID", &e.ClientID),
		"app_role":       several("app_role ROLE…", &e.AppRoles),
		"identifier_uri": one("identifier_uri URI", &e.IdentifierURI),
		"audience":       several("audience AUDIENCE…", &e.Audiences),
		"issuer":         one("issuer URL", &e.Issuer),
	})
	if err == nil && (e.Tenant == "" || e.ClientID == "") {
		return d.Err("auth entra needs a tenant and a client_id")
	}
	return err
}

// UnmarshalCaddyfile reads the common options and these:
//
//	auth xsuaa [NAME] {
//		binding  INSTANCE
//		fallback none [OPEN]
//	}
//
// OPEN is meant to come from the environment. Only "true" lets an unbound app
// run open on Cloud Foundry.
func (x *XSUAA) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	return x.unmarshal(d, options{
		"binding": one("binding INSTANCE", &x.Binding),
		"fallback": func(d *caddyfile.Dispenser) error {
			args := d.RemainingArgs()
			if len(args) == 0 || len(args) > 2 || args[0] != "none" {
				return d.Err("expected: fallback none [true]")
			}
			x.Fallback = &None{Public: slices.Equal(args[1:], []string{"true"})}
			return nil
		},
	})
}

// UnmarshalCaddyfile reads the common options and this:
//
//	auth ias [NAME] {
//		binding INSTANCE
//	}
func (i *IAS) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	return i.unmarshal(d, options{"binding": one("binding INSTANCE", &i.Binding)})
}

// UnmarshalCaddyfile reads
//
//	auth none [public]
func (n *None) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	args := d.RemainingArgs()
	if n.Public = slices.Equal(args, []string{"public"}); len(args) > 0 && !n.Public || d.NextBlock(d.Nesting()) {
		return d.Err("expected: auth none [public]")
	}
	return nil
}
