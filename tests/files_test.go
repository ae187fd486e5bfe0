package tests

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// savedFiles each put a word of their own, with an umlaut, into the tools.
var savedFiles = map[string]string{
	"Caddyfile": `http://127.0.0.1 {
		mcp {
			auth none
			destination notes {
				url http://127.0.0.1:1
			}
			backend odata notes {
				destination notes
				metadata notes.xml
				entity_sets Notes
				describe Notes.ID "Schlüssel {$WORD}"
			}
			backend openapi rest {
				destination notes
				spec spec.json
				tools tools.yaml
				user_map users.yaml
			}
			backend openapi more {
				destination notes
				spec spec.yaml
				operations *
			}
		}
	}`,
	".env":       "WORD=Übung\n",
	"notes.xml":  strings.Replace(notesMetadata, `Name="Text"`, `Name="Größe"`, 1),
	"spec.json":  "{\"openapi\":\"3.0.3\",\n\"paths\":{\"/a\":{\"get\":{\"operationId\":\"a\",\"parameters\":[\n{\"name\":\"q\",\"in\":\"query\",\"description\":\"Bär\"}]}}}}\n",
	"spec.yaml":  "openapi: 3.0.3\npaths:\n  /b:\n    get:\n      parameters:\n        - name: q\n          in: query\n          description: |\n            Käse\n            und Brot\n",
	"tools.yaml": "tools:\n  - operation_id: a\n    enabled: true\n    read_only: true\n    description: Read.\n    defaults:\n      q: Müller\n",
	"users.yaml": "alice: JÄGER\n",
}

func saveAs(t *testing.T, enc encoding.Encoding, text string) string {
	t.Helper()
	saved, err := enc.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	args := []string{"mcp", "tools", "--json", "--envfile", ".env"}
	folder := func(save func(name, text string) string) string {
		dir := t.TempDir()
		for name, text := range savedFiles {
			harness.WriteFile(t, dir, name, save(name, text))
		}
		return dir
	}
	want := succeed(t, folder(func(_, text string) string { return text }), args...)
	wantAll(t, want, "Schlüssel", "Übung", "Größe", "Bär", "Käse", "Müller")

	for form, enc := range map[string]encoding.Encoding{
		"UTF-8": unicode.UTF8, "UTF-8 with a mark": unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		dir := folder(func(_, text string) string { return saveAs(t, enc, strings.ReplaceAll(text, "\n", "\r\n")) })
		if got := succeed(t, dir, args...); got != want {
			t.Errorf("%s and CRLF give\n%s\nwant\n%s", form, got, want)
		}
	}

	for name, text := range savedFiles {
		// Only XML can say which code page it is in. Here it claims UTF-8.
		for content, advice := range map[string]string{
			saveAs(t, charmap.Windows1252, text):                   "save it as UTF-8",
			"<!DOCTYPE html>\r\n<html><title>Logon</title></html>": "logon page",
		} {
			dir := folder(func(_, text string) string { return text })
			harness.WriteFile(t, dir, name, content)
			failWith(t, dir, args, name, advice)
		}
	}
}

func TestCaddyRunLosesNoVariableSilently(t *testing.T) {
	for _, content := range []string{"\uFEFFMCP_READ_ONLY=true\r\n", "NAME=\"Sales\" # a comment\nMCP_READ_ONLY=true\n"} {
		dir := t.TempDir()
		harness.WriteFile(t, dir, ".env", content)
		harness.WriteFile(t, dir, "Caddyfile", "http://127.0.0.1 {\nmcp {\nauth none\nread_only \"{$MCP_READ_ONLY}\"\napi_config cloud-integration {\nurl http://127.0.0.1:1\n}\n}\n}")
		failWith(t, dir, []string{"validate", "--envfile", ".env"}, "MCP_READ_ONLY, which Caddy has not read")
		harness.WriteFile(t, dir, ".env", "# a comment\r\nNAME=\"Sales\"\r\nMCP_READ_ONLY=true\r\n")
		succeed(t, dir, "validate", "--envfile=.env")
	}
}
