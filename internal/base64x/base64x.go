// Package base64x decodes and encodes base64 that may be a whole file, several
// times faster than the standard library.
package base64x

import (
	"slices"
	"strings"

	"github.com/segmentio/asm/base64"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// Decode reads the standard alphabet, with padding. It passes line breaks.
func Decode(text string) ([]byte, bool) { return decode(base64.StdEncoding, jsonx.Bytes(text)) }

var toStandard = strings.NewReplacer("-", "+", "_", "/")

// DecodeAny reads either alphabet, with or without padding.
func DecodeAny(text string) ([]byte, bool) {
	if strings.Contains(text, "-") || strings.Contains(text, "_") {
		text = toStandard.Replace(text)
	}
	return decode(base64.RawStdEncoding, jsonx.Bytes(strings.TrimRight(text, "=")))
}

// decode works in steps, since Go cannot interrupt the decoder's assembly, and a
// garbage collection would spin until it returns.
func decode(encoding *base64.Encoding, text []byte) ([]byte, bool) {
	const step, decodedStep = 4 << 16, 3 << 16
	content, size := make([]byte, encoding.DecodedLen(len(text))), 0
	for ; len(text) > step; text, size = text[step:], size+decodedStep {
		if n, err := encoding.Decode(content[size:], text[:step]); err != nil || n < decodedStep {
			break // at a line break or a fault, which only the whole rest can tell apart
		}
	}
	n, err := encoding.Decode(content[size:], text)
	return content[:size+n], err == nil
}

// Append appends content in the standard alphabet, with padding.
func Append(dst, content []byte) []byte { return appendIn(base64.StdEncoding, dst, content) }

// AppendURL is Append in the alphabet for URLs.
func AppendURL(dst, content []byte) []byte { return appendIn(base64.URLEncoding, dst, content) }

func appendIn(encoding *base64.Encoding, dst, content []byte) []byte {
	start, size := len(dst), encoding.EncodedLen(len(content))
	dst = slices.Grow(dst, size)[:start+size]
	encoding.Encode(dst[start:], content)
	return dst
}
