package usercert

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
)

// UnmarshalCaddyfile reads
//
//	credentials user_certificate {
//		pki                 CA_ID
//		ca                  FILE [KEY_FILE]
//		organization        NAME…
//		organizational_unit NAME…
//		country             CODE…
//		lifetime            DURATION
//		forward
//	}
func (c *Credentials) UnmarshalCaddyfile(d *caddyfile.Dispenser) (err error) {
	if d.Next(); d.NextArg() {
		return d.Err("expected: credentials user_certificate { pki CA_ID }")
	}
	for err == nil && d.NextBlock(0) {
		switch d.Val() {
		case "pki":
			err = caddyconf.Args(d, "pki CA_ID", &c.PKI)
		case "ca":
			c.CA, err = transport.UnmarshalPEM(d)
		case "organization":
			err = caddyconf.List(d, "organization NAME…", &c.Organization)
		case "organizational_unit":
			err = caddyconf.List(d, "organizational_unit NAME…", &c.Unit)
		case "country":
			err = caddyconf.List(d, "country CODE…", &c.Country)
		case "lifetime":
			err = caddyconf.Duration(d, &c.Lifetime)
		case "forward":
			c.Forward, err = true, caddyconf.Args(d, "forward, with no argument")
		default:
			err = caddyconf.Unknown(d, "pki", "ca", "organization", "organizational_unit", "country", "lifetime", "forward")
		}
	}
	if err != nil {
		return err
	}
	if err := c.check(); err != nil {
		return d.WrapErr(err)
	}
	return nil
}
