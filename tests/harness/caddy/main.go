// Caddy is what "make build" builds, without xcaddy, so that "go test" can
// rebuild it in a moment and with its own flags.
package main

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddy-sap-mcp/caddy-sap-mcp"
)

func main() { caddycmd.Main() }
