package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"strconv"
	"time"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/base64x"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

const (
	linkPrefix  = "sap-mcp://media/"
	linkPurpose = "link"
	linkTTL     = time.Hour
	// textSumSize is how much of a text's hash a cursor keeps, to notice a change.
	textSumSize = 6
)

// shapeMedia sets e's data from its media, and returns a link if one is needed.
func (c *Call) shapeMedia(e *envelope) (sdk.Content, error) {
	media := e.Media
	if utf8.Valid(media.Bytes) {
		return nil, c.shapeText(e)
	}
	contentType := cmp.Or(media.ContentType, "application/octet-stream")
	head := jsonx.AppendString([]byte(`{"contentType":`), contentType)
	size := strconv.Itoa(len(media.Bytes))
	inline := len(head) + len(`,"encoding":"base64","size":,"data":""}`) + len(size) + base64.StdEncoding.EncodedLen(len(media.Bytes))
	if media.Inline || inline <= c.Room(nil, e.Warnings) || c.entry.writes() {
		buffer := c.Buffer(inline)
		out := append(append(buffer.B, head...), `,"encoding":"base64","size":`+size+`,"data":"`...)
		buffer.B = append(base64x.Append(out, media.Bytes), `"}`...)
		e.Data, e.unbounded = buffer.B, media.Inline
		return nil, nil
	}
	uri := linkPrefix + c.origin.engine.opts.Sealer.Seal(linkPurpose, linkTTL, mustMarshal(newLink(c.request)), c.Caller.ID())
	e.Data = append(head, `,"size":`+size+`,"uri":"`+uri+`"}`...)
	e.Warnings = append([]string{"The bytes are too many for a result. Read the resource at data.uri within an hour."}, e.Warnings...)
	return &sdk.ResourceLink{URI: uri, Name: c.Tool, MIMEType: contentType, Size: new(int64(len(media.Bytes)))}, nil
}

// shapeText sets e's data to as much of its text as fits, from the cursor on.
func (c *Call) shapeText(e *envelope) error {
	text := e.Media.Bytes
	sum := func() []byte { whole := sha256.Sum256(text); return whole[:textSumSize] }
	start := 0
	if c.textAt != nil {
		if !bytes.Equal(c.textAt[:textSumSize], sum()) {
			return errTextChanged()
		}
		offset, _ := binary.Uvarint(c.textAt[textSumSize:])
		start = int(offset)
	}
	end := len(text)
	if c.Operation.Paged && !c.entry.writes() {
		e.Page = &Page{}
		if end = start + fitText(text[start:], c.Room(nil, e.Warnings)); end < len(text) {
			e.cursor = c.sealCursor(textPosition, binary.AppendUvarint(sum(), uint64(end)))
		}
	}
	buffer := c.Buffer(end - start + 2)
	buffer.B = jsonx.AppendString(buffer.B, text[start:end])
	e.Data = buffer.B
	return nil
}

func errTextChanged() *Error {
	return Errorf(Conflict, "The text has changed since the last page. Start again without the cursor.")
}

// fitText returns how many bytes of text, in whole characters, make a JSON
// string of at most room characters.
func fitText(text []byte, room int) int {
	room -= len(`""`)
	for i, c := range text {
		switch {
		case c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t':
			room -= len(`\n`)
		case c < ' ':
			room -= len(`\u0000`)
		case utf8.RuneStart(c):
			room--
		}
		if room < 0 {
			return i
		}
	}
	return len(text)
}

// A link is a read that resources/read runs again.
type link [6]string

func newLink(r Request) link {
	return link{r.Tool, r.API, r.EntitySet, r.Operation, r.Navigation, string(r.Args)}
}

func (l link) request() Request {
	return Request{Tool: l[0], API: l[1], EntitySet: l[2], Operation: l[3], Navigation: l[4], Args: Args(l[5])}
}

// follow runs the read behind a link, authorized afresh, and returns its bytes.
func follow(ctx context.Context, call *Call, token string) (*Media, error) {
	var l link
	payload, err := call.origin.engine.opts.Sealer.Open(linkPurpose, token, call.Caller.ID())
	if err != nil || json.Unmarshal(payload, &l) != nil {
		return nil, Errorf(NotFound, "This link has expired or is not yours. Call the tool again for a new one.")
	}
	result, err := call.Invoke(ctx, l.request())
	if err != nil {
		return nil, err
	}
	if result.Media == nil {
		return nil, Errorf(NotFound, "The backend no longer answers this read with a file. Call the tool again.")
	}
	return result.Media, nil
}
