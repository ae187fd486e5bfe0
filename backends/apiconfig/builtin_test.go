package apiconfig

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

var everyWrite = []string{"write * create update delete", "actions *"}

func TestCatalogKeepsTheToolNames(t *testing.T) {
	url := "url " + newRecorder(t).url
	theirs, err := provision(t, corpus.Path(t, "api-config/cpi.json"), url)
	if err != nil {
		t.Fatal(err)
	}
	ours, err := provision(t, cloudIntegration, append(everyWrite, url)...)
	if err != nil {
		t.Fatal(err)
	}
	missing := slices.DeleteFunc(tools(theirs), func(name string) bool { return slices.Contains(tools(ours), name) })
	unpublished := []string{
		"ValueMappingDesigntimeArtifacts_update", "CustomTagConfigurations_update", "CustomTagConfigurations_delete",
		"Partners_get", "Partners_create", "Partners_update",
	}
	if diff := cmp.Diff(unpublished, missing); diff != "" {
		t.Error(diff)
	}
	categories := map[string]string{}
	for _, target := range ours.offer.APIs[0].Targets {
		categories[target.Name] = target.Category
	}
	for _, target := range theirs.offer.APIs[0].Targets {
		if categories[target.Name] != target.Category {
			t.Errorf("%s is in %q, not %q", target.Name, categories[target.Name], target.Category)
		}
	}
}

func TestCatalogOnlyReadsUntilWritesAreNamed(t *testing.T) {
	b, err := provision(t, cloudIntegration, "url "+newRecorder(t).url, "write *Parameters delete", "categories partner-directory")
	if err != nil {
		t.Fatal(err)
	}
	var writes []string
	for _, target := range b.offer.APIs[0].Targets {
		for _, op := range target.Operations {
			if op.Write != nil {
				writes = append(writes, op.Tool+" "+string(op.Confirm))
			}
		}
	}
	if diff := cmp.Diff([]string{"StringParameters_delete preview", "BinaryParameters_delete preview"}, writes); diff != "" {
		t.Error(diff)
	}
	if len(b.offer.Tools) > 0 {
		t.Error("the view of failed messages is offered without their category")
	}
}

func TestCatalogRoutes(t *testing.T) {
	g, backend := serve(t, cloudIntegration, mcp.Options{}, append(everyWrite, "confirm off")...)
	for _, tt := range []struct{ tool, args, want string }{
		{"IntegrationDesigntimeArtifacts_list", `{"key":{"PackageId":"P"}}`, "GET IntegrationPackages('P')/IntegrationDesigntimeArtifacts"},
		{"MessageProcessingLogs_ErrorInformations_list", `{"path":"('G')"}`, "GET MessageProcessingLogs('G')/ErrorInformation"},
		{"IntegrationPackages_list", `{"path":"?$format=json&$top=1"}`, "GET IntegrationPackages?$top=1"},
		{"AccessPolicies_get", `{"key":{"Id":"19"}}`, "GET AccessPolicies(19L)"},
		{"IntegrationFlowConfigurations_update", `{"path":"(ParameterKey='a/b {Id}',Id='F',Version='active')","body":{"ParameterValue":"v"}}`,
			`PUT IntegrationDesigntimeArtifacts(Id='F',Version='active')/$links/Configurations('a%2Fb%20%7BId%7D') {"ParameterValue":"v"}`},
		{"DeployIntegrationDesigntimeArtifact", `{"parameters":{"Id":"F'&x=+","Version":"active"}}`,
			"POST DeployIntegrationDesigntimeArtifact?Id='F''%26x=%2B'&Version='active'"},
	} {
		g.OK(tt.tool, tt.args)
		if got := strings.Replace(backend.take(), "/api/v1/", "", 1); got != tt.want {
			t.Errorf("%s\n got %s\nwant %s", tt.tool, got, tt.want)
		}
	}

	g.Fail("DataStoreEntries_list", `{"path":"?$filter=Status eq 'Overdue'"}`, mcp.InvalidArguments, "does not support $filter")
	g.Fail("IntegrationDesigntimeArtifacts_list", `{}`, mcp.InvalidArguments, "PackageId")
	g.Fail("IntegrationFlowConfigurations_update", `{"path":"(Id='F',Version='active',Key='k')","body":{}}`, mcp.InvalidArguments, "ParameterKey")
	g.Fail("DeployIntegrationDesigntimeArtifact", `{"path":"(Id='F',Version='active')?Id='G'"}`, mcp.InvalidArguments, "only its key")
	g.Fail("IntegrationPackages_delete", `{"path":"('P')/IntegrationDesigntimeArtifacts(Id='F',Version='active')"}`, mcp.Forbidden, "beyond")
	if got := backend.take(); got != "" {
		t.Errorf("the backend got %s", got)
	}
}
