package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const defaultPort = 8080

type initOptions struct {
	configFlags
	port     int
	baseURL  string
	services []string
}

func initCommand() *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init URL|SPEC",
		Short: "Writes a read-only Caddyfile for a service, a system or a spec file",
		Long: `Writes a commented, read-only Caddyfile, after checking that it works. Give it

  the URL of an OData service,
  the URL of an SAP Gateway system, without a path, to read its service catalog, or
  a Swagger or OpenAPI file.

It never overwrites a file.` + credentialsHelp,
		Example: `  caddy mcp init http://localhost:4004/odata/v4/catalog
  caddy mcp init 'https://s4.example.com?sap-client=100' --services 'API_SALES*'
  caddy mcp init orders.yaml --url https://openapi.ariba.com/api/purchase-orders/v1/prod`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), cmd.OutOrStdout(), args[0]) },
	}
	o.addTo(cmd)
	cmd.Flags().Lookup("config").Usage = "The Caddyfile to write"
	cmd.Flags().IntVar(&o.port, "port", defaultPort, "The port to serve on")
	cmd.Flags().StringVar(&o.baseURL, "url", "", "The base URL of the API in a spec file")
	cmd.Flags().StringSliceVar(&o.services, "services", nil, "Globs for the services to take from a system's catalog")
	return cmd
}

func (o *initOptions) run(ctx context.Context, w io.Writer, source string) error {
	if _, err := os.Lstat(o.file); err == nil {
		return fmt.Errorf("%s exists and is left as it is; choose another name with --config", o.file)
	}
	if err := o.loadEnv(); err != nil {
		return err
	}
	p, err := o.plan(ctx, source)
	if err != nil {
		return err
	}
	p.File, p.Port = o.file, o.port
	text, err := p.caddyfile()
	if err != nil {
		return err
	}
	var operations []mcp.OperationInfo
	unset := unsetVariables(text)
	if len(unset) == 0 {
		if operations, err = p.try(); err != nil {
			return fmt.Errorf("nothing was written: %w", err)
		}
	}
	if err := writeNew(o.file, text); err != nil {
		return err
	}
	o.report(w, operations, unset)
	return nil
}

func (o *initOptions) plan(ctx context.Context, source string) (*plan, error) {
	if !strings.Contains(source, "://") {
		named, err := filepath.Abs(source)
		if err != nil {
			return nil, err
		}
		if filepath.IsLocal(source) && filepath.Dir(o.file) == "." {
			named = source
		}
		return planSpec(source, named, o.baseURL)
	}
	if u, err := url.Parse(source); err == nil && strings.Trim(u.Path, "/") == "" {
		return planSystem(ctx, source, o.services)
	}
	return planService(source)
}

var variableInUse = regexp.MustCompile(`\{env\.(\w+)\}`)

// unsetVariables returns the variables that a Caddyfile needs and lacks.
func unsetVariables(caddyfile []byte) (names []string) {
	for line := range strings.Lines(string(caddyfile)) {
		for _, match := range variableInUse.FindAllStringSubmatch(line, -1) {
			if !strings.HasPrefix(strings.TrimSpace(line), "#") && os.Getenv(match[1]) == "" {
				names = append(names, match[1])
			}
		}
	}
	return names
}

// try loads the planned backends and returns their operations.
func (p *plan) try() ([]mcp.OperationInfo, error) {
	handler, end, err := p.open(local, "ERROR")
	if err != nil {
		return nil, err
	}
	defer end()
	for _, s := range handler.Engine().Statuses(nil) {
		if s.State != mcp.Unavailable {
			continue
		}
		if mcp.AsError(s.Problem).Code == mcp.BackendAuth {
			return nil, fmt.Errorf("%s: %w%s", s.API, s.Problem, credentialsHelp)
		}
		return nil, problemOf(s)
	}
	return handler.Engine().Operations(), nil
}

func writeNew(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (o *initOptions) report(w io.Writer, operations []mcp.OperationInfo, unset []string) {
	var flags string
	if o.file != "Caddyfile" {
		flags = " --config " + o.file + " --adapter caddyfile"
	}
	for _, file := range o.envFiles {
		flags += " --envfile " + file
	}
	own := strings.Replace(flags, " --adapter caddyfile", "", 1)
	if len(unset) > 0 {
		printf(w, "Wrote %s, but could not try it. Set %s, then check it:\n  %s mcp doctor%s\n", o.file, strings.Join(unset, ", "), os.Args[0], own)
	} else {
		printf(w, "Wrote %s, with %d read-only operations.\n", o.file, len(operations))
	}
	if i := slices.IndexFunc(operations, needsNoArguments); i >= 0 {
		printf(w, "Get a first answer:\n  %s mcp call%s %s\n", os.Args[0], own, operations[i].Tool)
	}
	printf(w, "Serve your assistant:\n  %s run%s\n\n", os.Args[0], flags)
	printClientSettings(w, fmt.Sprintf("http://127.0.0.1:%d/mcp", o.port), "")
}

func needsNoArguments(op mcp.OperationInfo) bool {
	return op.ReadOnly && !slices.ContainsFunc(op.InputSchema.Properties, func(p mcp.Property) bool { return p.Required })
}
