package caddymodule

import (
	"slices"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// unmarshalRole reads:
//
//	role NAME {
//		auth  NAME
//		when  CLAIM VALUE…
//		read  BACKEND GLOB…
//		write BACKEND GLOB [create|update|delete]…
//		hide  BACKEND GLOB FIELD…
//		rows  BACKEND SET "FILTER"
//	}
func unmarshalRole(d *caddyfile.Dispenser) (role policy.Role, err error) {
	err = caddyconf.Args(d, "role NAME { … }", &role.Name)
	for nesting := d.Nesting(); err == nil && d.NextBlock(nesting); {
		err = unmarshalRoleLine(d, &role)
	}
	return role, err
}

func unmarshalRoleLine(d *caddyfile.Dispenser, role *policy.Role) error {
	switch d.Val() {
	case "auth":
		return caddyconf.Args(d, "auth NAME", &role.Auth)
	case "when":
		args := d.RemainingArgs()
		if len(args) < 2 {
			return d.Err("expected: when CLAIM VALUE…")
		}
		role.When = append(role.When, policy.Condition{Claim: args[0], Values: args[1:]})
	case "read":
		args := d.RemainingArgs()
		if len(args) < 2 {
			return d.Err("expected: read BACKEND GLOB…")
		}
		for _, targets := range args[1:] {
			role.Read = append(role.Read, policy.Grant{Backend: args[0], Targets: targets})
		}
	case "write":
		args := d.RemainingArgs()
		if len(args) < 2 || slices.ContainsFunc(args[2:], func(verb string) bool { return !policy.IsVerb(verb) }) {
			return d.Err("expected: write BACKEND GLOB [create|update|delete]…")
		}
		role.Write = append(role.Write, policy.Grant{Backend: args[0], Targets: args[1], Verbs: args[2:]})
	case "hide":
		args := d.RemainingArgs()
		if len(args) < 3 {
			return d.Err("expected: hide BACKEND GLOB FIELD…")
		}
		role.Hide = append(role.Hide, policy.Hide{Backend: args[0], Targets: args[1], Fields: args[2:]})
	case "rows":
		var rows policy.Rows
		if err := caddyconf.Args(d, `rows BACKEND SET "FILTER"`, &rows.Backend, &rows.Set, &rows.Filter); err != nil {
			return err
		}
		role.Rows = append(role.Rows, rows)
	default:
		return caddyconf.Unknown(d, "auth", "when", "read", "write", "hide", "rows")
	}
	return nil
}
