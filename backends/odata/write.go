package odata

import "github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"

func (s *service) offerWrites(*mcp.API) error { return nil }
