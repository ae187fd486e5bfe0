package command

import (
	"fmt"
	"io"
)

// printClientSettings shows how to add a gateway to the usual clients. token
// is empty if none is needed, or if the client signs in by itself.
func printClientSettings(w io.Writer, url, token string) {
	var flag, member string
	if token != "" {
		flag = fmt.Sprintf(" --header %q", "Authorization: Bearer "+token)
		member = fmt.Sprintf(`,"headers":{"Authorization":%q}`, "Bearer "+token)
	}
	printf(w, "Claude Code:\n  claude mcp add --transport http sap %s%s\n", url, flag)
	printf(w, "VS Code, in .vscode/mcp.json:\n  "+`{"servers":{"sap":{"type":"http","url":%q%s}}}`+"\n", url, member)
	printf(w, "Cursor, in .cursor/mcp.json:\n  "+`{"mcpServers":{"sap":{"url":%q%s}}}`+"\n", url, member)
}

// printf writes to the terminal, where a failure has nobody left to tell.
func printf(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }
