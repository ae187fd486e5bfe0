package expr

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/base64x"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// A Value is a primitive value of a declared type. The zero Value is null.
type Value struct {
	present bool
	// kind is Unknown for a literal that the parser has read but that has no
	// declared type. text is then that literal as written.
	kind edm.Kind
	text string
	enum *edm.EnumType
}

// Bool returns a Boolean value.
func Bool(b bool) Value { return Value{present: true, kind: edm.Boolean, text: strconv.FormatBool(b)} }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return !v.present }

// Text returns the value as ParseValue reads it: ISO 8601 for dates and times,
// base64 for bytes, and no quotes, prefix or suffix.
func (v Value) Text() string {
	if v.kind == edm.Binary {
		return jsonx.Freeze(base64x.Append(nil, jsonx.Bytes(v.text)))
	}
	return v.text
}

// FromJSON converts a JSON scalar to a declared type. It goes by the type and
// not by the look of the value, so 5 and "5" are the same Edm.Int32 and the
// same Edm.String. It reads both versions' JSON as well.
func FromJSON(json gjson.Result, t edm.Type) (Value, error) {
	text := json.Raw
	switch json.Type {
	case gjson.Null:
		return Value{}, nil
	case gjson.String:
		text = json.Str
	case gjson.Number:
		if t.Kind == edm.Unknown {
			t.Kind = numberKind(text)
		}
	case gjson.True, gjson.False:
		if t.Kind != edm.Boolean && t.Kind != edm.Unknown {
			return Value{}, mismatch(text, t)
		}
		return Bool(json.Bool()), nil
	default:
		return Value{}, mismatch(text, t)
	}
	return ParseValue(text, t)
}

// ParseValue converts plain text to a declared type. See [Value.Fits] for the
// type's facets.
func ParseValue(text string, t edm.Type) (Value, error) {
	if t.Kind == edm.Unknown {
		t.Kind = edm.String
	}
	canonical, err := canonicalize(text, t)
	if errors.Is(err, errMalformed) {
		err = mismatch(text, t)
	}
	if err != nil {
		return Value{}, err
	}
	return Value{true, t.Kind, canonical, t.Enum}, nil
}

func canonicalize(text string, t edm.Type) (string, error) {
	switch t.Kind {
	case edm.String:
		return wellFormed(text, utf8.ValidString(text))
	case edm.Boolean:
		return wellFormed(text, text == "true" || text == "false")
	case edm.Byte, edm.SByte, edm.Int16, edm.Int32, edm.Int64:
		return canonicalInteger(text, t.Kind)
	case edm.Decimal:
		return canonicalDecimal(text)
	case edm.Single, edm.Double:
		return canonicalFloat(text, t.Kind)
	case edm.Guid:
		return wellFormed(strings.ToLower(text), isGUID(text))
	case edm.Binary:
		bytes, ok := base64x.DecodeAny(text)
		return wellFormed(jsonx.Freeze(bytes), ok)
	case edm.Date, edm.DateTime, edm.DateTimeOffset:
		return canonicalMoment(text, t)
	case edm.TimeOfDay, edm.Time:
		c, ok := parseTimeOfDay(text)
		return wellFormed(c.String(), ok)
	case edm.Duration:
		text = strings.ToUpper(text)
		return wellFormed(text, isDuration(text))
	case edm.Enum:
		return canonicalEnum(text, t.Enum)
	}
	return "", unsupported("a literal of "+t.String(), "")
}

func wellFormed(text string, ok bool) (string, error) {
	if !ok {
		return "", errMalformed
	}
	return text, nil
}

var integerRanges = [...]struct{ least, most int64 }{
	edm.Byte:  {0, 1<<8 - 1},
	edm.SByte: {-1 << 7, 1<<7 - 1},
	edm.Int16: {-1 << 15, 1<<15 - 1},
	edm.Int32: {-1 << 31, 1<<31 - 1},
	edm.Int64: {-1 << 63, 1<<63 - 1},
}

func canonicalInteger(text string, kind edm.Kind) (string, error) {
	plain, err := canonicalDecimal(text)
	whole, fraction, _ := strings.Cut(plain, ".")
	if err != nil || strings.Trim(fraction, "0") != "" {
		return "", errMalformed
	}
	n, err := strconv.ParseInt(whole, 10, 64)
	if r := integerRanges[kind]; err != nil || n < r.least || n > r.most {
		return "", invalid("%s is outside the range of Edm.%s, %d to %d", suggest.Clip(text), kind, r.least, r.most)
	}
	return strconv.FormatInt(n, 10), nil
}

// maxDigits bounds a number's length and its exponent, so that 1e999999999 is cheap to refuse.
const maxDigits = 400

// canonicalDecimal keeps every digit after the point, and spells out an exponent.
func canonicalDecimal(text string) (string, error) {
	if isSpecialFloat(text) {
		return "", unsupported(text+" as an Edm.Decimal", "")
	}
	if len(text) > maxDigits || !isNumber(text) {
		return "", errMalformed
	}
	if !strings.ContainsAny(text, "eE") {
		return trimNumber(text), nil
	}
	d, err := decimal.NewFromString(text)
	if err != nil || d.Exponent() < -maxDigits || d.Exponent() > maxDigits {
		return "", errMalformed
	}
	text = d.String()
	return wellFormed(text, len(text) <= maxDigits)
}

func canonicalFloat(text string, kind edm.Kind) (string, error) {
	if isSpecialFloat(text) {
		return text, nil
	}
	if len(text) > maxDigits || !isNumber(text) {
		return "", errMalformed
	}
	bits := 64
	if kind == edm.Single {
		bits = 32
	}
	_, err := strconv.ParseFloat(text, bits) // for its range only: the digits go out as they came
	return wellFormed(trimNumber(text), err == nil)
}

func isSpecialFloat(text string) bool { return text == "INF" || text == "-INF" || text == "NaN" }

// trimNumber removes the plus sign and leading zeros, which JSON does not allow.
func trimNumber(text string) string {
	digits := trimSign(text)
	for len(digits) > 1 && digits[0] == '0' && isDigit(digits[1]) {
		digits = digits[1:]
	}
	if text[0] == '-' {
		return "-" + digits
	}
	return digits
}

// numberKind returns the type of a number that nothing declares.
func numberKind(text string) edm.Kind {
	if isSpecialFloat(text) || strings.ContainsAny(text, "eE") {
		return edm.Double
	}
	switch n, err := strconv.ParseInt(text, 10, 64); {
	case err != nil:
		return edm.Decimal
	case int64(int32(n)) != n:
		return edm.Int64
	}
	return edm.Int32
}

func canonicalMoment(text string, t edm.Type) (string, error) {
	m, err := parseMoment(text)
	switch {
	case err != nil:
		return "", err
	case t.Kind == edm.Date:
		return wellFormed(m.at.Format(dateLayout), m.midnight())
	case t.Kind == edm.DateTimeOffset:
		return m.zoned(), nil
	case t.DateOnly: // converting to UTC could change the day
		return m.local(), nil
	}
	return m.utc().local(), nil
}

func canonicalEnum(text string, enum *edm.EnumType) (string, error) {
	members := strings.Split(text, ",")
	if len(members) > 1 && !enum.Flags {
		return "", invalid("%s takes one member, not a list", enum.Name)
	}
	for i, member := range members {
		member = strings.TrimSpace(member)
		if n, err := strconv.ParseInt(member, 10, 64); err == nil {
			member = strconv.FormatInt(n, 10)
		} else if !slices.Contains(enum.Members, member) {
			return "", invalid("%q is not a member of %s. %s", suggest.Clip(member), enum.Name, suggest.Choices(member, enum.Members))
		}
		members[i] = member
	}
	return strings.Join(members, ","), nil
}

func mismatch(text string, t edm.Type) error {
	var want string
	switch {
	case t.Kind == edm.Date, t.DateOnly:
		want = "a date, such as 2026-01-31"
	case t.Kind == edm.DateTime, t.Kind == edm.DateTimeOffset:
		want = "a date and time, such as 2026-01-31T10:30:00Z"
	case t.Kind == edm.Time, t.Kind == edm.TimeOfDay:
		want = "a time of day, such as 10:30:00"
	case t.Kind == edm.Duration:
		want = "a duration in days or less, such as P1DT2H30M"
	case t.Kind == edm.Guid:
		want = "a GUID, such as 01234567-89ab-cdef-0123-456789abcdef"
	case t.Kind == edm.Boolean:
		want = "true or false"
	case t.Kind == edm.Binary:
		want = "base64"
	case t.Kind.IsInteger():
		want = "a whole number"
	case t.Kind.IsNumber():
		want = "a number, such as 1200.50"
	default:
		want = "text"
	}
	return invalid("%q is not a value of %s: give %s", suggest.Clip(text), t, want)
}

// Fits checks v against the facets of t, so that a service does not cut or
// round what it stores.
func (v Value) Fits(t edm.Type) error {
	switch v.kind {
	case edm.String:
		return fitsLength(utf8.RuneCountInString(v.text), t, "characters")
	case edm.Binary:
		return fitsLength(len(v.text), t, "bytes")
	case edm.Decimal:
		return v.fitsDigits(t)
	case edm.DateTime:
		if t.DateOnly && !v.moment().midnight() {
			return mismatch(v.text, t)
		}
	}
	return nil
}

func fitsLength(length int, t edm.Type, unit string) error {
	if t.MaxLength > 0 && length > int(t.MaxLength) {
		return invalid("it has %d %s and the most is %d", length, unit, t.MaxLength)
	}
	return nil
}

func (v Value) fitsDigits(t edm.Type) error {
	whole, fraction, _ := strings.Cut(trimSign(v.text), ".")
	before, after := len(strings.TrimLeft(whole, "0")), len(strings.TrimRight(fraction, "0"))
	switch precision, scale := int(t.Precision), int(t.Scale); {
	case t.HasScale && after > scale:
		return invalid("%s has %d decimal places and the most is %d; round it", v.text, after, scale)
	case precision > 0 && t.HasScale && before > precision-scale:
		return invalid("%s has %d digits before the point and the most is %d", v.text, before, precision-scale)
	case precision > 0 && before+after > precision:
		return invalid("%s has %d digits and the most is %d", v.text, before+after, precision)
	}
	return nil
}

// moment returns the moment of a date or timestamp, whose text is canonical.
func (v Value) moment() moment {
	m, _ := parseMoment(v.text)
	return m
}
