package command

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule"
)

func stdioCommand() *cobra.Command {
	var config configFlags
	var serviceURL string
	cmd := &cobra.Command{
		Use:   "stdio [--config FILE | --url URL]",
		Short: "Serves one desktop client over standard input and output",
		Long: `Serves one desktop client over standard input and output. Nothing listens on the
network, no auth block is needed, and logs go to standard error.

With --url it reads one OData service, with no config file.` + credentialsHelp,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Whatever else prints must not break the protocol.
			protocol := os.Stdout
			os.Stdout = os.Stderr
			handler, end, err := openForStdio(&config, serviceURL)
			if err != nil {
				return err
			}
			defer end()
			return handler.Engine().ServeStdio(cmd.Context(), os.Stdin, protocol)
		},
	}
	config.addTo(cmd)
	cmd.Flags().StringVar(&serviceURL, "url", "", "The URL of an OData service to read")
	cmd.MarkFlagsMutuallyExclusive("config", "url")
	return cmd
}

func openForStdio(config *configFlags, serviceURL string) (*caddymodule.Handler, func(), error) {
	// A desktop client does not wait long, so a slow backend joins later.
	use := caddymodule.Use{Local: true}
	if serviceURL == "" {
		return config.open(use, "INFO")
	}
	if err := config.loadEnv(); err != nil {
		return nil, nil, err
	}
	p, err := planService(serviceURL)
	if err != nil {
		return nil, nil, err
	}
	return p.open(use, "INFO")
}
