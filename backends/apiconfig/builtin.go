package apiconfig

import (
	"bytes"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/view"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/glob"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/specs"
)

// cloudIntegration names the built-in catalog. Its API and default destination
// have the names that odata-mcp-proxy gives them.
const (
	cloudIntegration = "cloud-integration"
	cpiAPI           = "cpi"
	cpiDestination   = "CPI_DESTINATION"
)

// builtinCatalog returns Cloud Integration with its reads and the named writes.
func builtinCatalog(writes []odata.Write, actions []string) (*catalog, error) {
	text, err := specs.Files.ReadFile(cloudIntegration + ".yaml")
	if err != nil {
		return nil, err
	}
	var sets []odata.DeclaredSet
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&sets); err != nil {
		return nil, err
	}

	// An action is enabled like a write with the verb "action".
	for _, pattern := range actions {
		writes = append(slices.Clip(writes), odata.Write{Sets: pattern, Verbs: []string{"action"}})
	}
	for _, w := range writes {
		if err := checkWrite(w, sets); err != nil {
			return nil, err
		}
	}
	s := &service{
		Name: cpiAPI, Description: "SAP Cloud Integration", CSRF: true, Confirm: mcp.ConfirmPreview, Confined: true,
		destination: cpiDestination, pathPrefix: defaultPathPrefix,
	}
	for _, set := range sets {
		set.Operations = slices.DeleteFunc(set.Operations, func(op odata.DeclaredOperation) bool {
			return op.Writes() && !slices.ContainsFunc(writes, func(w odata.Write) bool {
				return glob.Match(w.Sets, set.Name) && slices.Contains(w.Verbs, op.Name)
			})
		})
		if len(set.Operations) > 0 {
			s.sets = append(s.sets, placedSet{set, set.Name})
		}
	}
	return &catalog{services: []*service{s}}, nil
}

// checkWrite refuses a verb that enables nothing.
func checkWrite(w odata.Write, sets []odata.DeclaredSet) error {
	for _, verb := range w.Verbs {
		var able []string
		for _, set := range sets {
			if slices.ContainsFunc(set.Operations, func(op odata.DeclaredOperation) bool { return op.Writes() && op.Name == verb }) {
				able = append(able, set.Name)
			}
		}
		if !slices.ContainsFunc(able, func(name string) bool { return glob.Match(w.Sets, name) }) {
			return fmt.Errorf("%q matches no %s in the catalog. %s", w.Sets, verb, suggest.Choices(w.Sets, able))
		}
	}
	return nil
}

// addBuiltinViews adds the view of failed messages, if their logs are exposed.
func (c *catalog) addBuiltinViews(offer *mcp.Offer) error {
	for api, set := range c.eachSet {
		if set.Name == "MessageProcessingLogs" {
			return (&view.Builtin{Name: view.FailedMessages, API: api}).AddTo(offer)
		}
	}
	return nil
}
