// Package sapmcp registers the gateway's handler, backends and commands with
// Caddy. Build it in with
//
//	xcaddy build --with github.com/caddy-sap-mcp/caddy-sap-mcp
package sapmcp

import (
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/backends/apiconfig"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/backends/ariba"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/usercert"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/backends/view"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/command"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/redis"
	_ "github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/webhook"
)
