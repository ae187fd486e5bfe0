package ariba

import (
	"slices"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
)

var optionNames = slices.Concat([]string{"api_key", "realm", "network_id", "reports", "result_url", "max_unzipped"}, openapi.OptionNames)

// UnmarshalCaddyfile reads
//
//	backend ariba NAME {
//		api_key      KEY [HEADER]
//		realm        NAME
//		network_id   ID
//		reports      GLOB…
//		result_url   URL
//		max_unzipped BYTES
//		# and the options of backend openapi
//	}
func (b *Backend) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	return b.UnmarshalBlock(d, b.unmarshalOption, b.Check)
}

func (b *Backend) unmarshalOption(d *caddyfile.Dispenser) error {
	switch d.Val() {
	case "api_key":
		if d.CountRemainingArgs() == 2 {
			return secret.Args(d, "api_key KEY [HEADER]", &b.APIKey, &b.APIKeyHeader)
		}
		return secret.Args(d, "api_key KEY [HEADER]", &b.APIKey)
	case "realm":
		return secret.Args(d, "realm NAME", &b.Realm)
	case "network_id":
		return secret.Args(d, "network_id ID", &b.NetworkID)
	case "reports":
		return caddyconf.List(d, "reports GLOB…", &b.Reports)
	case "result_url":
		return secret.Args(d, "result_url URL", &b.ResultURL)
	case "max_unzipped":
		return caddyconf.Count(d, &b.MaxUnzipped)
	}
	known, err := b.UnmarshalOption(d)
	if err == nil && !known {
		return caddyconf.Unknown(d, optionNames...)
	}
	return err
}
