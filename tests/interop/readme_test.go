//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// The first of the three commands, make build, has made the binary under test.
func TestTheReadmeGoesFromAServiceURLToAnAnswerInThreeCommands(t *testing.T) {
	readme, err := os.ReadFile(filepath.Join(corpus.Root(t), "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile("make build\nbin/caddy (.*?) +#.*\nbin/caddy (.*?) +#.*\n```").FindStringSubmatch(string(readme))
	if commands == nil {
		t.Fatal("the README has no such three commands")
	}
	shop, dir := startCAP(t), t.TempDir()
	var out, stderr string
	for _, command := range commands[1:] {
		command = strings.NewReplacer("http://localhost:4004/odata/v4/shop", shop.V4, "'", "").Replace(command)
		if out, stderr, err = harness.Run(t, dir, strings.Fields(command)...); err != nil {
			t.Fatalf("%s: %v\n%s%s", command, err, out, stderr)
		}
	}
	if rows := gjson.Get(out, "data.#").Int(); rows != 3 {
		t.Errorf("got %d rows: %s", rows, out)
	}
}
