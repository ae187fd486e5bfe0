module example.com/parts

go 1.27.0

require (
	github.com/caddy-sap-mcp/caddy-sap-mcp v0.0.0
	github.com/caddyserver/caddy/v2 v2.11.9
)

replace github.com/caddy-sap-mcp/caddy-sap-mcp => ../../../..
