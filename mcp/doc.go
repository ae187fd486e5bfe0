// Package mcp is the gateway's engine. It keeps the catalog of what backends
// offer, runs every call through one executor, and speaks MCP over HTTP and
// stdio. It knows neither Caddy nor SAP.
//
// A call takes this path, whether it came from a tool, the discovery tools, a
// view or the command line:
//
//	find the operation → authorize → validate → hooks → backend → shape → audit
//
// Plugins implement [Backend] to add tools and resources, and [Hook] to wrap
// calls.
package mcp
