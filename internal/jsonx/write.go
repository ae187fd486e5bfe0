// Package jsonx reads and writes JSON text in place, in one pass, without
// decoding it. It is what keeps a call near the cost of a proxy hop.
package jsonx

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// Text is JSON or plain text in either of Go's forms.
type Text interface{ ~string | ~[]byte }

// Marshal is json.Marshal without the escaping of <, > and &, which would only
// cost a model tokens.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

// Append appends v as [Marshal] encodes it. Raw JSON, such as a write's preview,
// is checked several times faster.
func Append(dst []byte, v any) ([]byte, error) {
	if raw, ok := v.(json.RawMessage); ok && raw != nil {
		return Compact(dst, raw)
	}
	text, err := Marshal(v)
	return append(dst, text...), err
}

// AppendComma appends a comma unless dst is empty or has just opened an object
// or array.
func AppendComma(dst []byte) []byte {
	if n := len(dst); n > 0 && dst[n-1] != '{' && dst[n-1] != '[' {
		return append(dst, ',')
	}
	return dst
}

// AppendKey appends the name of an object's next member, with its punctuation.
func AppendKey(dst []byte, name string) []byte {
	return append(AppendString(AppendComma(dst), name), ':')
}

// AppendString appends text as a JSON string. Bytes that are not UTF-8 become
// U+FFFD.
func AppendString[T Text](dst []byte, text T) []byte {
	if b, ok := any(text).([]byte); ok {
		return appendString(dst, b)
	}
	return appendString(dst, Bytes(string(text)))
}

func appendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := plainEnd(text, 0); i < len(text); {
		c := text[i]
		if c >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[i:])
			if r == utf8.RuneError && size == 1 {
				dst = append(append(dst, text[start:i]...), "\uFFFD"...)
				start = i + 1
			}
			i += size
			continue
		}
		if i++; c >= ' ' && c != '"' && c != '\\' {
			i = plainEnd(text, i)
			continue
		}
		dst = append(dst, text[start:i-1]...)
		start = i
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(append(dst, text[start:]...), '"')
}
