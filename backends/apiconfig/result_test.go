package apiconfig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

func TestWhatAWriteReports(t *testing.T) {
	g, backend := serve(t, shopFile, mcp.Options{})
	const args = `{"body":{"Name":"a"}}`

	backend.answer("", `{"d":{"Id":"4711","Content":"`+strings.Repeat("A", 100_000)+`"}}`)
	if result := g.OK("Products_create", args); result.Get("data.Id").Str != "4711" || !strings.Contains(result.Get("warnings").Raw, "cut short") {
		t.Errorf("an answer with a file in it became %.300s", result.Raw)
	}

	backend.answer("", `{"d":{}}`)
	backend.setStatus(http.StatusAccepted)
	if got := g.OK("Products_create", args).Get("warnings").Raw; !strings.Contains(got, "may not have finished") {
		t.Errorf("HTTP 202 warns %s", got)
	}

	backend.answer("text/plain", "crashed")
	backend.setStatus(http.StatusInternalServerError)
	g.Fail("Products_create", args, mcp.OutcomeUnknown)
}

func TestEtagIsNoWildcard(t *testing.T) {
	g, backend := serve(t, shopFile, mcp.Options{})
	g.Fail("Products_delete", `{"path":"('1')","etag":"*"}`, mcp.InvalidArguments, "@etag")
	backend.wantNone(t)
}

func TestJSONMayStartWithABOM(t *testing.T) {
	g, backend := serve(t, shopFile, mcp.Options{})
	for body, want := range map[string]string{`{"d":{"results":[{"a":1}]}}`: `[{"a":1}]`, `{"things":[1]}`: `{"things":[1]}`} {
		backend.answer("", "\ufeff"+body)
		if got := g.OK("Products_list", `{}`).Get("data").Raw; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheToolListIsSmallerThanThePredecessors(t *testing.T) {
	const theirs = 113_000 // odata-mcp-proxy 1.3.0, for the same file
	g, _ := serve(t, string(corpus.Read(t, "api-config/cpi.json")), mcp.Options{})
	var list strings.Builder
	encoder := json.NewEncoder(&list)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(g.Tools()); err != nil {
		t.Fatal(err)
	}
	if t.Logf("%d tools take %d bytes", len(g.Tools()), list.Len()); list.Len() >= theirs {
		t.Errorf("that is not below %d", theirs)
	}
}

func TestTheFullViewOfFailedMessagesFitsTheBudget(t *testing.T) {
	g, backend := serve(t, cloudIntegration, mcp.Options{})
	const flow = `"Replicate_Business_Partner_from_S4HANA_to_C4C"`
	row := fmt.Sprintf(`{"MessageGuid":"AGQx7VbZk3mPqLr9TnWc2YdHs4Uf","IntegrationFlowName":%s,"IntegrationArtifact":{"Name":%[1]s},
		"ApplicationMessageId":"0000000012345678","Receiver":"C4C_PROD","LogStart":"/Date(1700000000000)/","LogEnd":"/Date(1700000001000)/"}`, flow)
	backend.answer("", `{"d":{"__count":"5000","results":[`+strings.Join(slices.Repeat([]string{row}, 1000), ",")+`]}}`)
	result := g.OK("UI_FailedMessages", `{}`)
	if size := utf8.RuneCountInString(result.Raw); size > mcp.DefaultMaxResult*3/4 || !result.Get("data.messages.truncated").Bool() {
		t.Errorf("the view has %d characters: %.300s", size, result.Raw)
	}
}
