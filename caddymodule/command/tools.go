package command

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// local is how the commands that serve no HTTP provision a handler.
var local = caddymodule.Use{Local: true, StartWait: commandWait}

func toolsCommand() *cobra.Command {
	var config configFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tools [--config FILE] [--json]",
		Short: "Lists every operation that a config exposes",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			handler, end, err := config.open(local, "ERROR")
			if err != nil {
				return err
			}
			defer end()
			return errors.Join(printOperations(cmd.OutOrStdout(), handler.Engine().Operations(), asJSON), requireBackends(handler.Engine()))
		},
	}
	config.addTo(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print JSON, with each input schema")
	return cmd
}

func printOperations(w io.Writer, operations []mcp.OperationInfo, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(operations)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	printf(table, "TOOL\tAPI\tENTITY SET\tOPERATION\tACCESS\n")
	for _, op := range operations {
		access := "write"
		if op.ReadOnly {
			access = "read"
		}
		printf(table, "%s\t%s\t%s\t%s\t%s\n", op.Tool, cmp.Or(op.API, "-"), cmp.Or(op.EntitySet, "-"), cmp.Or(op.Operation, "-"), access)
	}
	return table.Flush()
}
