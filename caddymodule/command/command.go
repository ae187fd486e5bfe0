// Package command adds "caddy mcp" and its subcommands.
package command

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "mcp",
		Short: "Sets up, checks and runs the SAP MCP gateway",
		CobraFunc: func(cmd *cobra.Command) {
			cmd.AddCommand(demoCommand(), initCommand(), doctorCommand(), toolsCommand(), callCommand(), stdioCommand())
		},
	})
}
