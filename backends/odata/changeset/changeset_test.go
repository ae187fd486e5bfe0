package changeset_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/changeset"
)

func TestEncode(t *testing.T) {
	contentType, body := changeset.Encode([]changeset.Request{
		{Method: "MERGE", Path: "Orders('1')", Header: http.Header{"If-Match": {`W/"7"`}}, Body: []byte(`{"Note":"ä"}`)},
		{Method: "POST", Path: "Release", Query: "Order='2'"},
	})
	const part = "--changeset_X\nContent-Type: application/http\nContent-Transfer-Encoding: binary\n"
	want := "multipart/mixed; boundary=batch_X --batch_X\nContent-Type: multipart/mixed; boundary=changeset_X\n\n" +
		part + "Content-ID: 1\n\nMERGE Orders('1') HTTP/1.1\nIf-Match: W/\"7\"\nContent-Length: 13\n\n{\"Note\":\"ä\"}\n" +
		part + "Content-ID: 2\n\nPOST Release?Order='2' HTTP/1.1\n\n\n--changeset_X--\n\n--batch_X--\n"
	if got := regexp.MustCompile(`_[A-Z2-7]{26}`).ReplaceAllString(contentType+" "+string(body), "_X"); got != strings.ReplaceAll(want, "\n", "\r\n") {
		t.Errorf("got\n%s\nwant, with CRLF,\n%s", got, want)
	}
}

const outer = "multipart/mixed; boundary=b"

func multipart(boundary string, parts ...string) string {
	return "--" + boundary + "\r\n" + strings.Join(parts, "\r\n--"+boundary+"\r\n") + "\r\n--" + boundary + "--\r\n"
}

func set(parts ...string) string {
	return multipart("b", "Content-Type: multipart/mixed; boundary=c\r\n\r\n"+multipart("c", parts...))
}

func response(id string, status int, body string) string {
	return fmt.Sprintf("Content-Type: application/http\r\nContent-ID: %s\r\n\r\nHTTP/1.1 %d Status\r\nContent-Length: 1\r\n\r\n%s", id, status, body)
}

var answers = map[string]struct{ body, want string }{ // to two requests
	"in order":                       {set(response("", 201, "first"), response("", 204, "")), "201 first,204 ,"},
	"out of order":                   {set(response("2", 204, ""), response("1", 201, "first")), "201 first,204 ,"},
	"no blank line":                  {set(response("", 201, "first"), "\r\nHTTP/1.1 204 No Content"), "201 first,204 ,"},
	"rolled back":                    {multipart("b", response("", 400, "why")), "refused 400 at -1"},
	"blamed after a byte order mark": {multipart("b", response("", 400, "\uFEFF"+`{"error":{"@Core.ContentID":"2"}}`)), "refused 400 at 1"},
	"blamed in the body":             {multipart("b", response("", 400, `{"error":{"@Core.ContentID":"2"}}`)), "refused 400 at 1"},
	"each one failed":                {set(response("1", 424, ""), response("2", 412, "")), "refused 412 at 1"},
	"half done":                      {set(response("1", 201, ""), response("2", 400, "")), "unknown"},
	"one is missing":                 {set(response("1", 201, "")), "unknown"},
	"one too many":                   {set(response("", 201, ""), response("", 201, ""), response("", 201, "")), "unknown"},
	"the same Content-ID twice":      {set(response("1", 201, ""), response("1", 201, "")), "unknown"},
	"cut short":                      {set(response("1", 201, ""), response("2", 201, "long body"))[:230], "unknown"},
	"no multipart":                   {`{"d":{}}`, "unknown"},
}

func TestDecode(t *testing.T) {
	for name, c := range answers {
		var got string
		responses, refusal, err := changeset.Decode(outer, []byte(c.body), 2)
		for _, r := range responses {
			got += fmt.Sprintf("%d %s,", r.Status, r.Body)
		}
		if refusal != nil {
			got += fmt.Sprintf("refused %d at %d", refusal.Status, refusal.Index)
		}
		if err != nil {
			got += "unknown"
		}
		if got != c.want {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, c.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range answers {
		f.Add([]byte(c.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		responses, refusal, err := changeset.Decode(outer, body, 2)
		if err == nil && (refusal == nil) != (len(responses) == 2) || refusal != nil && refusal.Index >= 2 {
			t.Errorf("got %v and %v", responses, refusal)
		}
	})
}
