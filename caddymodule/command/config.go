package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/envfile"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// commandWait is how long a command waits for a slow backend. Unlike a server,
// it has nothing else to do.
const commandWait = 2 * time.Minute

// configFlags are the flags of the commands that work on a config.
type configFlags struct {
	file     string
	envFiles []string
}

func (f *configFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.file, "config", "c", "Caddyfile", "The Caddyfile, or a config that ends in .json")
	cmd.Flags().StringSliceVar(&f.envFiles, "envfile", nil, "Files of KEY=VALUE lines, for variables that are not set")
}

// open provisions the config's mcp handler, and returns it with a way to end it.
func (f *configFlags) open(use caddymodule.Use, logLevel string) (*caddymodule.Handler, func(), error) {
	if err := f.loadEnv(); err != nil {
		return nil, nil, err
	}
	config, err := textfile.Read(f.file)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil, fmt.Errorf("%w; name a config with --config, or write one with `caddy mcp init`", err)
	}
	if err == nil && !strings.EqualFold(filepath.Ext(f.file), ".json") {
		config, err = adapt(config, f.file)
	}
	if err != nil {
		return nil, nil, err
	}
	return provision(config, use, logLevel)
}

func (f *configFlags) loadEnv() (err error) {
	for _, path := range f.envFiles {
		err = errors.Join(err, envfile.Load(path))
	}
	return err
}

func adapt(caddyfile []byte, name string) ([]byte, error) {
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt(caddyfile, map[string]any{"filename": name})
	return config, err
}

// provision loads only the handler, the storage and the CAs of a config. The
// rest would need the server's certificates, and might log to standard output.
func provision(config []byte, use caddymodule.Use, logLevel string) (*caddymodule.Handler, func(), error) {
	if !gjson.ValidBytes(config) {
		return nil, nil, errors.New("the config is not valid JSON")
	}
	whole := gjson.ParseBytes(config)
	handlers := findHandlers(whole.Get("apps.http"), nil)
	if len(handlers) != 1 {
		return nil, nil, fmt.Errorf("the config has %d different mcp blocks, and this command needs exactly one", len(handlers))
	}
	handler, err := sjson.Delete(handlers[0], "handler")
	if err != nil {
		return nil, nil, err
	}
	part := &caddy.Config{Logging: &caddy.Logging{Logs: map[string]*caddy.CustomLog{
		caddy.DefaultLoggerName: {BaseLog: caddy.BaseLog{Level: logLevel}},
	}}}
	if storage := whole.Get("storage"); storage.Exists() {
		part.StorageRaw = json.RawMessage(storage.Raw)
	}
	if pki := whole.Get("apps.pki"); pki.Exists() {
		part.AppsRaw = caddy.ModuleMap{"pki": json.RawMessage(pki.Raw)}
	}
	base, err := caddy.ProvisionContext(part)
	if err != nil {
		return nil, nil, err
	}
	base.Context = context.WithValue(base.Context, caddymodule.UseKey{}, use)
	ctx, end := caddy.NewContext(base)
	module, err := ctx.LoadModuleByID("http.handlers.mcp", json.RawMessage(handler))
	if err != nil {
		end()
		return nil, nil, err
	}
	return module.(*caddymodule.Handler), end, nil
}

// findHandlers appends each different mcp handler within value to found.
func findHandlers(value gjson.Result, found []string) []string {
	if value.IsObject() && value.Get("handler").Str == "mcp" {
		if !slices.Contains(found, value.Raw) {
			found = append(found, value.Raw)
		}
	} else if value.Type == gjson.JSON {
		for _, member := range value.ForEach {
			found = findHandlers(member, found)
		}
	}
	return found
}

// requireBackends fails if a backend could not be loaded.
func requireBackends(engine *mcp.Engine) (err error) {
	for _, s := range engine.Statuses(nil) {
		if s.State == mcp.Unavailable {
			err = errors.Join(err, problemOf(s))
		}
	}
	return err
}

// problemOf says why a backend is missing, with the cause that callers are not told.
func problemOf(s mcp.Status) error {
	if cause := errors.Unwrap(s.Problem); cause != nil {
		return fmt.Errorf("backend %s is not available: %w (%w)", s.API, s.Problem, cause)
	}
	return fmt.Errorf("backend %s is not available: %w", s.API, s.Problem)
}
