package command

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

func callCommand() *cobra.Command {
	var config configFlags
	cmd := &cobra.Command{
		Use:   "call [--config FILE] TOOL [ARGS]",
		Short: "Calls one tool and prints its result",
		Long: `Calls one tool, without a server, and prints its result as JSON. ARGS is a JSON
object, or - to read one from standard input. The caller has no token, and so
only the roles without "when".`,
		Example: `  caddy mcp call A_SalesOrder_list '{"top":3}'`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := readArguments(cmd.InOrStdin(), append(args, "{}")[1])
			if err != nil {
				return err
			}
			handler, end, err := config.open(local, "ERROR")
			if err != nil {
				return err
			}
			defer end()
			result, failed, err := handler.Engine().Call(cmd.Context(), &mcp.Caller{}, args[0], arguments)
			if err != nil {
				return err
			}
			_, _ = cmd.OutOrStdout().Write(result) // formatting would copy a file
			printf(cmd.OutOrStdout(), "\n")
			if failed {
				return errors.Join(errors.New("the call failed"), requireBackends(handler.Engine()))
			}
			return nil
		},
	}
	config.addTo(cmd)
	return cmd
}

func readArguments(stdin io.Reader, given string) (mcp.Args, error) {
	if given != "-" {
		return mcp.Args(given), nil
	}
	// Memory that stays unused costs nothing, and a buffer that grows costs a copy.
	raw, err := bufpool.Read(stdin, mcp.MaxRequestSize, mcp.MaxRequestSize)
	if errors.Is(err, bufpool.ErrTooLarge) {
		err = fmt.Errorf("the arguments are larger than the limit of %d MiB", mcp.MaxRequestSize>>20)
	}
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(raw.B)
	return mcp.Args(jsonx.Freeze(text)), err
}
