package expr

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/base64x"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// Literal returns v as it stands in a URL, not yet percent-encoded.
func (v Value) Literal(version edm.Version) string {
	switch {
	case !v.present:
		return "null"
	case v.kind == edm.String:
		return quote(v.text)
	case v.kind == edm.Enum:
		return v.enum.QualifiedName() + quote(v.text)
	case v.kind == edm.Duration:
		return "duration" + quote(v.text)
	case version == edm.V2:
		return v.literalV2()
	case v.kind == edm.Binary:
		return "binary" + quote(base64.URLEncoding.EncodeToString([]byte(v.text)))
	}
	return v.text
}

func (v Value) literalV2() string {
	switch v.kind {
	case edm.Int64:
		return v.text + "L"
	case edm.Decimal:
		return v.text + "M"
	case edm.Double, edm.Single:
		if isSpecialFloat(v.text) {
			return v.text
		}
		if v.kind == edm.Single {
			return v.text + "f"
		}
		return v.text + "d"
	case edm.Guid:
		return "guid" + quote(v.text)
	case edm.Binary:
		return fmt.Sprintf("binary'%X'", v.text)
	case edm.DateTime:
		return "datetime" + quote(v.text)
	case edm.DateTimeOffset:
		return "datetimeoffset" + quote(v.text)
	case edm.Time:
		return "time" + quote(v.clockAsDuration())
	}
	return v.text
}

func (v Value) clockAsDuration() string {
	return "PT" + v.text[:2] + "H" + v.text[3:5] + "M" + v.text[6:] + "S"
}

// A Format is a flavour of OData's JSON.
type Format struct {
	Version edm.Version
	// QuoteNumbers writes Edm.Int64 and Edm.Decimal as strings in V4 too. The
	// Content-Type must then say IEEE754Compatible=true.
	QuoteNumbers bool
}

// NeedsQuotes reports whether a service that reads JSON numbers as doubles
// would lose digits of v.
func (v Value) NeedsQuotes() bool {
	const exactDigits = 15
	return (v.kind == edm.Int64 || v.kind == edm.Decimal) && len(strings.Replace(trimSign(v.text), ".", "", 1)) > exactDigits
}

// AppendJSON appends v as it stands in a request body.
func (v Value) AppendJSON(dst []byte, f Format) ([]byte, error) {
	v2 := f.Version == edm.V2
	switch v.kind {
	case edm.Int64, edm.Decimal:
		if !v2 && !f.QuoteNumbers {
			return append(dst, v.text...), nil
		}
	case edm.Single, edm.Double:
		if !v2 && !isSpecialFloat(v.text) {
			return append(dst, v.text...), nil
		}
	case edm.Binary:
		encode := base64x.AppendURL
		if v2 {
			encode = base64x.Append
		}
		return append(encode(append(dst, '"'), jsonx.Bytes(v.text)), '"'), nil
	case edm.Time:
		return jsonx.AppendString(dst, v.clockAsDuration()), nil
	case edm.DateTime, edm.DateTimeOffset:
		if v2 {
			return v.appendJSONDate(dst)
		}
	}
	return v.AppendPlain(dst), nil
}

func (v Value) appendJSONDate(dst []byte) ([]byte, error) {
	milliseconds, exact := v.moment().milliseconds()
	if !exact {
		return nil, invalid("%s is finer than the milliseconds that OData V2 carries; round it", v.text)
	}
	dst = strconv.AppendInt(append(dst, `"/Date(`...), milliseconds, 10)
	if v.kind == edm.DateTimeOffset {
		dst = append(dst, "+0000"...)
	}
	return append(dst, `)/"`...), nil
}

// AppendPlain appends v as JSON for a caller, which FromJSON reads back.
func (v Value) AppendPlain(dst []byte) []byte {
	switch {
	case !v.present:
		return append(dst, "null"...)
	case v.kind == edm.Boolean, v.kind.IsInteger() && v.kind != edm.Int64:
		return append(dst, v.text...)
	}
	return jsonx.AppendString(dst, v.Text())
}

// EscapeQuery percent-encodes the value of a query option. A space becomes
// %20, since + is a plus sign in OData.
func EscapeQuery(s string) string { return escape(s, keptInQuery) }

// EscapePath percent-encodes one segment of a path. It encodes colons too, as
// relative URLs in a $batch need.
func EscapePath(s string) string { return escape(s, keptInPath) }

var keptInQuery, keptInPath = keeping("'(),=$*/:"), keeping("'(),=$")

// keeping marks the bytes that need no escape: the unreserved ones and these.
func keeping(punctuation string) (kept *[256]bool) {
	kept = new([256]bool)
	for c := range kept {
		kept[c] = isAlphanumeric(byte(c)) || strings.IndexByte("_-.~"+punctuation, byte(c)) >= 0
	}
	return kept
}

func escape(s string, kept *[256]bool) string {
	const hex = "0123456789ABCDEF"
	escapes := 0
	for i := range len(s) {
		if !kept[s[i]] {
			escapes++
		}
	}
	if escapes == 0 {
		return s
	}
	out := make([]byte, 0, len(s)+2*escapes)
	for i := range len(s) {
		if c := s[i]; kept[c] {
			out = append(out, c)
		} else {
			out = append(out, '%', hex[c>>4], hex[c&15])
		}
	}
	return jsonx.Freeze(out)
}
