// Package ariba is the backend for SAP Ariba's APIs: the openapi backend with
// Ariba's application key, realm, acting user and asynchronous reporting jobs.
package ariba

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
)

func init() { caddy.RegisterModule(new(Backend)) }

// apiError is the code of a refusal by Ariba.
const apiError mcp.Code = "ARIBA_API_ERROR"

const (
	defaultKeyHeader   = "apiKey"
	defaultMaxUnzipped = destination.MaxResponse
)

// Backend serves one Ariba API. Its texts may hold placeholders.
type Backend struct {
	openapi.Backend

	// APIKey is the application key from the Developer Portal.
	APIKey string `json:"api_key,omitempty"`
	// APIKeyHeader carries it. Default: "apiKey".
	APIKeyHeader string `json:"api_key_header,omitempty"`
	// Realm is the site, such as "acme-T". It goes where an operation declares
	// it, and otherwise in the query.
	Realm string `json:"realm,omitempty"`
	// NetworkID is the AN id that Business Network APIs take in place of a realm.
	NetworkID string `json:"network_id,omitempty"`

	// Reports are globs for the view templates that may be run as jobs. The
	// destination's URL is then that of the job submission API.
	Reports []string `json:"reports,omitempty"`
	// ResultURL is the base URL of the API that has the jobs' status and files.
	ResultURL string `json:"result_url,omitempty"`
	// MaxUnzipped is the most bytes in one file of a job. Default: 64 MiB.
	MaxUnzipped int `json:"max_unzipped,omitempty"`

	// results is nil without reporting jobs.
	results *openapi.Client
}

// CaddyModule returns the Caddy module information.
func (*Backend) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.backends.ariba", New: func() caddy.Module { return new(Backend) }}
}

// Check reports a mistake that shows without the spec.
func (b *Backend) Check() error {
	switch {
	case (b.ResultURL == "") != (len(b.Reports) == 0):
		return fmt.Errorf("backend %s: reporting jobs need both `reports VIEW…` and `result_url URL`", b.Name)
	case b.MaxUnzipped < 0 || b.MaxUnzipped > maxUnzippedLimit:
		return fmt.Errorf("backend %s: max_unzipped must be between 1 and %d bytes", b.Name, maxUnzippedLimit)
	case len(b.Reports) > 0 && !b.needsSpec():
		return b.Options.Check()
	}
	return b.Backend.Check()
}

// needsSpec reports whether any option concerns operations other than the jobs.
func (b *Backend) needsSpec() bool {
	for name := range b.Describe {
		if name != reportsTarget {
			return true
		}
	}
	return b.Spec+b.Tools != "" || len(b.Operations)+len(b.Writes)+len(b.Fields)+len(b.Paging)+len(b.Previews)+len(b.Body) > 0
}

// maxUnzippedLimit keeps offsets within what a cursor holds.
const maxUnzippedLimit = 1 << 30

// Provision opens the destination and reads the tools file. It sends nothing.
func (b *Backend) Provision(ctx caddy.Context) error {
	if err := b.Check(); err != nil {
		return err
	}
	if b.APIKey != "" {
		header := map[string]string{cmp.Or(b.APIKeyHeader, defaultKeyHeader): b.APIKey}
		maps.Copy(header, b.Destination.Header)
		b.Destination.Header = header
	}
	dialect := openapi.Dialect{ErrorCode: apiError, Reserved: []openapi.Reserved{
		{Names: []string{"realm", "X-Realm"}, Value: b.Realm, In: spec.InQuery, Option: "realm NAME"},
		{Names: []string{"X-ARIBA-NETWORK-ID"}, Value: b.NetworkID, In: spec.InHeader, Option: "network_id ID"},
		{Names: []string{defaultKeyHeader}, Value: b.APIKey, Option: "api_key KEY"},
		{Names: []string{"passwordAdapter"}},
		{Names: []string{"user", "userId", "onBehalfOf", "actingUser"}, Actor: true},
	}}
	if len(b.Reports) > 0 {
		dialect.Targets = func(jobs *openapi.Client) ([]*mcp.Target, error) {
			return b.reportTargets(jobs, mcp.HostFrom(ctx).Sealer)
		}
	}
	return b.ProvisionAs(ctx, dialect)
}

func (b *Backend) reportTargets(jobs *openapi.Client, sealer *seal.Sealer) (_ []*mcp.Target, err error) {
	if b.results, err = jobs.At(b.ResultURL); err != nil {
		return nil, fmt.Errorf("result_url: %w", err)
	}
	r := &reports{
		jobs: jobs, results: b.results, views: b.Reports, sealer: sealer,
		maxUnzipped: int64(cmp.Or(b.MaxUnzipped, defaultMaxUnzipped)),
	}
	return []*mcp.Target{r.target(&b.Options)}, nil
}

// Diagnose implements [mcp.Diagnoser]. It also checks the way to result_url, and
// submits no job.
func (b *Backend) Diagnose(ctx context.Context, report func(mcp.Finding)) {
	b.Backend.Diagnose(ctx, report)
	if b.results != nil {
		b.results.Diagnose(ctx, func(f mcp.Finding) {
			f.Check = b.Name + ": result_url: " + f.Check
			report(f)
		})
	}
}

// Interface guards
var (
	_ caddy.Provisioner     = (*Backend)(nil)
	_ caddy.CleanerUpper    = (*Backend)(nil)
	_ caddyfile.Unmarshaler = (*Backend)(nil)
	_ mcp.Backend           = (*Backend)(nil)
	_ mcp.Diagnoser         = (*Backend)(nil)
)
