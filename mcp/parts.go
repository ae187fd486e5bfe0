package mcp

import (
	"encoding/base64"
	"io"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/base64x"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// window is how much of a message is built before it is written. It stays in
// the processor's cache, and spares a large one a buffer of its whole size. On Linux,
// both smaller writes and those above 64 KiB cost more for each byte.
const window = 60 << 10

// A part is a piece of a message, which is encoded as it is written.
type part struct {
	text     []byte
	encoding encoding
}

type encoding uint8

const (
	asIs encoding = iota
	// embedded JSON is written as the content of a string.
	embedded
	inBase64
)

func literal(text string) part { return part{jsonx.Bytes(text), asIs} }

// appendTo appends the document as JSON.
func (d document) appendTo(dst []part) []part {
	return append(dst, part{text: d.head}, part{text: d.data}, part{text: d.tail})
}

// appendAsText appends the document as a JSON string.
func (d document) appendAsText(dst []part) []part {
	return append(dst, literal(`"`), part{d.head, embedded}, part{d.data, embedded}, part{d.tail, embedded}, literal(`"`))
}

func sizeOf(parts []part) (size int) {
	for _, p := range parts {
		switch p.encoding {
		case asIs:
			size += len(p.text)
		case embedded:
			size += jsonx.EmbeddedSize(p.text)
		case inBase64:
			size += base64.StdEncoding.EncodedLen(len(p.text))
		}
	}
	return size
}

// writeParts sends parts in as few writes as whole windows allow.
func writeParts(w io.Writer, parts []part) error {
	// A step is whole groups of base64. It can double in size, and the escaping
	// writes a little ahead.
	const step, slack = 3 * window / 32, 512
	var most int
	for _, p := range parts {
		most += 2 * len(p.text)
	}
	buffer := bufpool.Get(min(most, window+2*step) + slack)
	defer buffer.Release()
	out := buffer.B
	for _, p := range parts {
		for text := p.text; len(text) > 0; {
			n := min(len(text), step)
			switch {
			case p.encoding == embedded:
				out = jsonx.AppendEmbedded(out, text[:n])
			case p.encoding == inBase64:
				out = base64x.Append(out, text[:n])
			case len(out) == 0 && len(text) >= window:
				n = window
				if _, err := w.Write(text[:n]); err != nil {
					return err
				}
			default:
				n = min(len(text), window-len(out))
				out = append(out, text[:n]...)
			}
			if text = text[n:]; len(out) >= window {
				if _, err := w.Write(out[:window]); err != nil {
					return err
				}
				out = append(out[:0], out[window:]...)
			}
		}
	}
	_, err := w.Write(out)
	return err
}
