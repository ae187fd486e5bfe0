package tests

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

const (
	largestRequest  = 50*mib - margin
	largestAnswer   = 64*mib - margin
	largestDocument = 256*mib - margin
	farAbove        = 1024 * mib
)

// entrances have a member of params that leads a call to each. One that the
// direct entrance does not know is left to go-sdk.
var entrances = map[string]string{"direct": `"_meta":{}`, "go-sdk": `"unknown":true`}

// callWith returns a request of size bytes, whose arguments are a bulk.
func callWith(member, tool string, args bulk, size int) bulk {
	return bulk{
		head: fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{%s,"name":%q,"arguments":%s`, member, tool, args.head),
		item: args.item, tail: args.tail + "}}", size: size,
	}
}

// stream posts a request, with or without saying how long it is. The status is 0
// if the gateway hung up before it had been sent.
func stream(g *harness.Gateway, body bulk, announced bool) (status int, answer gjson.Result) {
	reader, writer := io.Pipe()
	go func() {
		_, err := body.WriteTo(writer)
		writer.CloseWithError(err)
	}()
	request, err := http.NewRequest(http.MethodPost, g.Endpoint, reader)
	if err != nil {
		panic(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Mcp-Protocol-Version": {"2025-11-25"}}
	if announced {
		request.ContentLength = int64(body.size)
	}
	response, err := g.HTTP.Do(request)
	if err != nil {
		return 0, gjson.Parse(fmt.Sprintf(`{"error":{"message":%q}}`, err))
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body) // what is missing shows in the answer
	return response.StatusCode, gjson.ParseBytes(text)
}

var textUpload = bulk{head: `{"content_type":"text/plain","text":"`, item: `a line\n`, tail: `"}`}

func uploaded(answer gjson.Result) bool {
	return answer.Get("result.structuredContent.metadata.http_status").Int() == http.StatusCreated
}

func TestLimitOfARequest(t *testing.T) {
	for entrance, member := range entrances {
		t.Run(entrance, func(t *testing.T) {
			b := startBulk(t)
			g := b.gateway(t)
			// The padding stands inside the base64, so there must be none.
			encoded := callWith(member, "execute_operation", bulk{
				head: `{"api":"notes","entitySet":"Notes","operation":"upload","arguments":{"content_type":"application/pdf","base64":"`, item: "////", tail: `"}}`,
			}, 0)
			encoded.size = len(encoded.head+encoded.tail) + largestRequest
			for _, announced := range []bool{true, false} {
				if _, answer := stream(g, encoded, announced); !uploaded(answer) || b.received.Load() != largestRequest/4*3 {
					t.Errorf("the backend got %d bytes: %.500s", b.received.Load(), answer.Raw)
				}
				if _, answer := stream(g, callWith(member, "Notes_upload", textUpload, largestRequest), announced); !uploaded(answer) {
					t.Errorf("text: %.500s", answer.Raw)
				}
				// A client that goes on sending may see the connection close before it reads the refusal.
				status, answer := stream(g, callWith(member, "Notes_upload", textUpload, farAbove), announced)
				if status != 0 && (status != http.StatusRequestEntityTooLarge || !strings.Contains(answer.Raw, "50 MiB")) {
					t.Errorf("far above: HTTP %d: %.500s", status, answer.Raw)
				}
			}

			for want, request := range map[string]bulk{
				"deeper than the limit of 100": callWith(member, "Notes_list", bulk{head: `{"filter":` + strings.Repeat("[", 20*mib), item: " ", tail: strings.Repeat("]", 20*mib) + `}`}, largestRequest),
				"16 KiB":                       callWith(member, "Notes_list", bulk{head: `{"filter":"`, item: "ID eq 1 or ", tail: `ID eq 1"}`}, largestRequest),
				"100000 values":                callWith(member, "Notes_list", bulk{head: `{"select":[`, item: `"ID",`, tail: `"ID"]}`}, largestRequest),
				"values":                       callWith(member, "Notes_list", bulk{head: `{"select":"[`, item: `1,`, tail: `1]"}`}, largestRequest),
				"apart from":                   {head: `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"a":[`, item: "{},", tail: "{}]}}}", size: largestRequest},
			} {
				if _, answer := stream(g, request, true); !strings.Contains(answer.Raw, want) {
					t.Errorf("got %.500s, want a refusal with %q", answer.Raw, want)
				}
			}
			g.OK("Notes_list", `{"top":1}`)
		})
	}
}

func TestLimitOfAFileInABody(t *testing.T) {
	post := func(name, content string) string {
		return fmt.Sprintf(`"/%s":{"post":{"operationId":%[1]q,"requestBody":{"content":{%s}},"responses":{"201":{"description":"Made"}}}}`, name, content)
	}
	const holding = `{"schema":{"type":"object","properties":{"file":{"type":"string","format":%q}}}}`
	files := map[string]string{
		"notes.xml": strings.Replace(notesMetadata, "</Key>", `</Key><Property Name="File" Type="Edm.Binary"/>`, 1),
		"files.json": `{"openapi":"3.0.3","info":{"title":"Files","version":"1"},"paths":{` + post("form", `"multipart/form-data":`+fmt.Sprintf(holding, "binary")) +
			"," + post("json", `"application/json":`+fmt.Sprintf(holding, "byte")) + "," + post("xml", `"application/xml":{}`) + "}}",
	}
	// Some encoders escape each slash, which costs a copy at each look.
	for _, group := range []string{"AAA/", strings.Repeat("A", 63) + `\/`} {
		for tool, args := range map[string]bulk{
			"form":         {head: `"body":{"file":{"data":"`, item: group, tail: `"}}}`},
			"json":         {head: `"body":{"file":"`, item: group, tail: `"}}`},
			"xml":          {head: `"body":"`, item: group, tail: `"}`},
			"Notes_create": {head: `"body":{"ID":1,"File":"`, item: group, tail: `"}}`},
		} {
			t.Run(tool, func(t *testing.T) {
				b := startBulk(t)
				g := startCapped(t, 0, harness.Config{Files: files, MCP: fmt.Sprintf(`
					backend odata notes {
						url %s
						metadata notes.xml
						entity_sets Notes
						write Notes create
					}
					backend openapi files {
						url %[1]s
						spec files.json
						write *
					}`, b.URL)})
				call := func(confirmation string) gjson.Result {
					request := callWith(entrances["direct"], tool, bulk{head: "{" + confirmation + args.head, item: args.item, tail: args.tail}, 0)
					request.size = len(request.head+request.tail) + largestRequest/len(args.item)*len(args.item)
					_, answer := stream(g, request, true)
					return answer
				}
				preview := call("")
				answer := call(`"confirmation":` + preview.Get("result.structuredContent.error.details.confirmation").Raw + ",")
				if !uploaded(answer) || b.received.Load() < largestRequest/10*7 {
					t.Errorf("the backend got %d bytes: %.500s, then %.500s", b.received.Load(), preview.Raw, answer.Raw)
				}
			})
		}
	}
}

func TestLimitsOfArguments(t *testing.T) {
	b := startBulk(t)
	g := b.gateway(t)
	filter := func(text string) string { return fmt.Sprintf(`{"top":1,"filter":%q}`, text) }
	long := func(size int) string { return filter("Text eq '" + strings.Repeat("x", size-len("Text eq ''")) + "'") }
	deep := func(n int) string { return filter(strings.Repeat("(", n) + "ID eq 1" + strings.Repeat(")", n)) }
	g.OK("Notes_list", long(16<<10))
	g.Fail("Notes_list", long(16<<10+1), mcp.TooLarge, "16 KiB")
	g.OK("Notes_list", deep(49))
	g.Fail("Notes_list", deep(8000), mcp.TooLarge, "50")
	g.OK("Notes_list", `{"top":5000}`)
	g.Fail("Notes_list", `{"top":5001}`, mcp.InvalidArguments, "5000")
	g.Fail("Notes_list", `{"top":1000000000000000000000000}`, mcp.InvalidArguments, "5000")

	nested := func(n int) string { return strings.Repeat(`{"a":`, n) + "1" + strings.Repeat("}", n) }
	g.Fail("Notes_list", nested(100), mcp.InvalidArguments, `"a" is unknown`)
	g.Fail("Notes_list", nested(101), mcp.InvalidArguments, "limit of 100")
	b.giveBytes([]byte(nested(100)), "Content-Type", "application/json")
	if got := g.OK("listNotes", `{}`).Get("data").Raw; got != nested(100) {
		t.Errorf("got %s", got)
	}
	b.giveBytes([]byte(nested(10_000_000)), "Content-Type", "application/json")
	g.Fail("listNotes", `{}`, mcp.BackendError, "limit of 100")
}

// largeReads each get a few rows, or the start of a text, out of a large answer.
var largeReads = []struct{ kind, tool, args, path, want string }{
	{"rows", "Notes_list", `{"top":5000}`, "data.1", bulkRow},
	{"rows", "Notes_list", `{"top":5000,"format":"table"}`, "pagination.has_more", "true"},
	{"rows", "listNotes", `{}`, "data.value.1", bulkRow},
	{"rows", "listNotes", `{"fields":["Text"]}`, "data.value.1.@keys", `["Text"]`},
	{"rows", "Files_list", `{}`, "data.value.1", bulkRow},
	{"row", "Notes_list", `{"format":"table"}`, "error.code", `"TOO_LARGE"`},
	{"text", "Notes_download", `{"key":{"ID":1}}`, "pagination.has_more", "true"},
	{"bytes", "Notes_download", `{"key":{"ID":1}}`, "data.size", fmt.Sprint(largestAnswer)},
}

func TestLimitOfAnAnswer(t *testing.T) {
	b := startBulk(t)
	g := b.gateway(t)
	for i, read := range largeReads {
		announced := i%2 == 0
		b.give(read.kind, largestAnswer, announced)
		if got := g.Call(read.tool, read.args); got.Get(read.path).Raw != read.want {
			t.Errorf("%s %s: got %.500s", read.tool, read.args, got.Raw)
		}
		b.give(read.kind, farAbove, announced)
		g.Fail(read.tool, read.args, mcp.TooLarge, "64 MiB")
	}
	b.giveBytes(gzipBomb(), "Content-Encoding", "gzip")
	g.Fail("Notes_list", `{}`, mcp.TooLarge, "64 MiB")
}

func TestLimitOfAReport(t *testing.T) {
	b := startBulk(t)
	g := b.gateway(t)
	job := g.OK("submit_report", `{"view":"Notes"}`).Get("data.{jobId}").Raw
	b.giveReport(t, largestAnswer)
	if got := g.OK("read_report", job).Get("data.1").Raw; got != bulkRow {
		t.Errorf("got %s", got)
	}
	atOnce(t, 6, func(int) (bool, string) { return outcomeOf(g.Do("read_report", mcptest.With(job, "fields.0", "Text"))) })
	b.giveReport(t, farAbove/2)
	g.Fail("read_report", job, mcp.TooLarge, "max_unzipped")
}

func TestLimitOfAFileThatIsSentWhole(t *testing.T) {
	b := startBulk(t)
	g := b.gateway(t)
	b.give("bytes", largestAnswer, true)
	link := g.OK("Notes_download", `{"key":{"ID":1}}`).Get("data.{uri}").Raw
	// Each way returns the file's base64, or else its whole answer.
	way := func(method, params, path string) func() (bool, string) {
		return func() (bool, string) {
			result, err := g.TryRPC(method, params)
			return len(result.Get(path).Str) == base64.StdEncoding.EncodedLen(largestAnswer), fmt.Sprintf("%.1000s %v", result.Raw, err)
		}
	}
	ways := []func() (bool, string){way("resources/read", link, "contents.0.blob")}
	for _, member := range entrances {
		ways = append(ways, way("tools/call", `{"name":"Files_get","arguments":{"path":"(1)/$value"},`+member+`}`, "structuredContent.data.data"))
	}
	for _, get := range ways {
		if ok, answer := get(); !ok {
			t.Errorf("got %s", answer)
		}
	}
	atOnce(t, 2*len(ways), func(i int) (bool, string) { return ways[i%len(ways)]() })
}

func outcomeOf(result gjson.Result, err error) (ok bool, answer string) {
	return result.Get("data").Exists(), fmt.Sprintf("%.1000s %v", result.Raw, err)
}

// atOnce makes n calls together. One at least must succeed, and each of the
// others must be told to try again.
func atOnce(t *testing.T, n int, call func(i int) (ok bool, answer string)) {
	t.Helper()
	var succeeded atomic.Int32
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			if ok, answer := call(i); ok {
				succeeded.Add(1)
			} else if !strings.Contains(answer, "Try again") {
				t.Errorf("call %d: %s", i, answer)
			}
		})
	}
	calls.Wait()
	if t.Logf("%d of %d calls succeeded", succeeded.Load(), n); succeeded.Load() == 0 {
		t.Error("they kept each other from finishing")
	}
}

func TestLimitOfTheBytesInFlight(t *testing.T) {
	for name, load := range map[string]struct{ uploads, request, reads, answer, holes int }{
		"the largest requests": {6, largestRequest, 0, mib, 0},
		"the largest answers":  {0, mib, 6, largestAnswer, 0},
		"many of both":         {20, 10 * mib, 20, 10 * mib, 0},
		// Blocks of two sizes leave holes in Go's heap. RLIMIT_DATA counts those, and a container does not.
		"the largest of both": {5, largestRequest, 5, largestAnswer, 256 * mib},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBulk(t)
			b.holes = load.holes
			g := b.gateway(t)
			upload := func(i int) (bool, string) {
				status, answer := stream(g, callWith(entrances[[]string{"direct", "go-sdk"}[i%2]], "Notes_upload", textUpload, load.request), i%3 > 0)
				if status == 0 { // it was refused while it was still sending
					return false, "Try again"
				}
				return uploaded(answer), answer.Raw
			}
			b.give("rows", load.answer, false)
			atOnce(t, load.uploads+load.reads, func(i int) (bool, string) {
				if i < load.uploads {
					return upload(i)
				}
				return outcomeOf(g.Do(largeReads[i%5].tool, largeReads[i%5].args))
			})
			// All room has been given back.
			g.OK("Notes_list", `{}`)
			if ok, answer := upload(1); !ok {
				t.Errorf("got %s", answer)
			}
		})
	}
}

func TestLimitOfADocument(t *testing.T) {
	const odata, openapi = "backend odata notes {\nentity_sets *\nmetadata ", "backend openapi notes {\noperations *\nspec "
	metadata := bulks["metadata"].bulk
	jsonSpec := bulk{head: bulkSpec[:len(bulkSpec)-1] + `,"x-notes":[`, item: bulkRow + ",", tail: "{}]}"}
	yamlSpec := bulk{head: "openapi: 3.0.3\npaths: {/notes: {get: {operationId: listNotes}}}\nx-notes:\n", item: "- type: string\n  maxLength: 10\n"}
	// As in a vendor's file, a third is indentation.
	yamlTexts := bulk{head: yamlSpec.head, item: "- description: >\n" + strings.Repeat(strings.Repeat(" ", 24)+strings.Repeat("word ", 9)+"\n", 50)}
	head, tail, _ := strings.Cut(notesMetadata, "<EntityContainer")
	types := bulk{head: head, tail: "<EntityContainer" + tail, item: `<ComplexType Name="T">` + strings.Repeat(`<Property Name="P" Type="Edm.String" sap:label="A label"/>`, 40) + "</ComplexType>"}
	for name, c := range map[string]struct {
		backend, tool string
		text          bulk
		size          int
		// refusal is what a reload says of a document of that size.
		refusal string
	}{
		"$metadata":                          {odata, "Notes_list", metadata, largestDocument, ""},
		"$metadata far above":                {odata, "Notes_list", metadata, 300 * mib, "256 MiB"},
		"$metadata of declarations":          {odata, "Notes_list", types, largestDocument, "memory"},
		"$metadata of declarations that fit": {odata, "Notes_list", types, 90 * mib, ""},
		"JSON":                               {openapi, "listNotes", jsonSpec, largestDocument, ""},
		"YAML":                               {openapi, "listNotes", yamlSpec, 20 * mib, ""},
		"YAML of long texts":                 {openapi, "listNotes", yamlTexts, 200 * mib, ""},
		"YAML beyond the memory":             {openapi, "listNotes", yamlSpec, largestDocument, "memory"},
		"YAML far above":                     {openapi, "listNotes", yamlSpec, 300 * mib, "256 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBulk(t)
			// backend returns a backend whose document has size bytes.
			backend := func(size int) string {
				path := filepath.Join(t.TempDir(), "document")
				c.text.size = size
				file, err := os.Create(path)
				if err == nil {
					_, err = c.text.WriteTo(file)
				}
				if err != nil || file.Close() != nil {
					t.Fatal(err)
				}
				return c.backend + path + "\nurl " + b.URL + "\n}"
			}
			g := startCapped(t, 0, harness.Config{MCP: backend(mib)})
			err := g.Reload(func(config *harness.Config) { config.MCP = "auth none\n" + backend(c.size) })
			if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
				t.Errorf("got %v, want the refusal %q", err, c.refusal)
			}
			g.HTTP.CloseIdleConnections()
			g.OK(c.tool, `{}`)
		})
	}
}

func TestLimitOfAFetchedDocument(t *testing.T) {
	for name, c := range map[string]struct {
		size      int
		announced bool
		logged    string
	}{
		"just below":                    {largestDocument, true, "cannot store a copy"},
		"far above":                     {farAbove, true, "256 MiB"},
		"of unknown length":             {100 * mib, false, ""},
		"of unknown length, just below": {largestDocument, false, "cannot store a copy"},
		"of unknown length, far above":  {farAbove, false, "256 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBulk(t)
			b.give("metadata", c.size, c.announced)
			g := startCapped(t, 0, harness.Config{MCP: "backend odata notes {\nentity_sets *\nurl " + b.URL + "\n}"})
			g.AwaitLog(c.logged)
			if c.logged == "" || c.logged == "cannot store a copy" {
				harness.Await(t, "the backend to join", func() bool { return g.Get(g.URL+"/health/ready").Status == http.StatusOK })
				b.give("rows", 1000, true)
				g.OK("Notes_list", `{}`)
			}
		})
	}
}
