package expr

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// prefixes are the words that may stand before a quoted literal.
var prefixes = map[string]form{
	"guid":           formGUID,
	"date":           formDate,
	"datetime":       formDateTime,
	"datetimeoffset": formDateTime,
	"time":           formTime,
	"timeofday":      formTime,
	"duration":       formDuration,
	"binary":         formBinary,
	"x":              formHex,
}

// constant reads a literal or a placeholder. It returns nil if neither comes next.
func (p *parser) constant() (node, error) {
	c := p.peek()
	start := p.pos
	switch {
	case c == '\'':
		return p.stringLiteral()
	case c == '{' && p.placeholders:
		end := strings.IndexByte(p.src[start:], '}')
		if end < 0 {
			return nil, p.expected("{claim.NAME}")
		}
		p.pos += end + 1
		return parsePlaceholder(p.src[start:p.pos])
	case p.atBareLiteral():
		return p.bareLiteral()
	}

	word := p.word()
	if word != "" && p.at('\'') {
		return p.prefixedLiteral(word, start)
	}
	switch lower := strings.ToLower(word); {
	case lower == "null":
		return literal{formNull, "", lower}, nil
	case lower == "true", lower == "false":
		return literal{formBoolean, lower, lower}, nil
	case word == "INF", word == "NaN":
		return literal{formNumber, word, word}, nil
	}
	p.pos = start
	return nil, nil
}

func (p *parser) stringLiteral() (node, error) {
	start := p.pos
	text, err := p.quoted()
	if err != nil {
		return nil, err
	}
	if p.placeholders && (strings.Contains(text, "{claim.") || strings.Contains(text, "{user.")) {
		return parsePlaceholder(text) // quoting a placeholder is a natural slip
	}
	return literal{formString, text, p.src[start:p.pos]}, nil
}

func parsePlaceholder(text string) (node, error) {
	name := strings.TrimSuffix(strings.TrimPrefix(text, "{"), "}")
	claim, isClaim := strings.CutPrefix(name, "claim.")
	if len(name) != len(text)-2 || strings.ContainsAny(name, "{} ") || name != "user.name" && (!isClaim || claim == "") {
		return nil, invalid("%q is not a placeholder; write {claim.NAME} or {user.name} as a whole value", suggest.Clip(text))
	}
	return placeholder(name), nil
}

// jsonString reads a string in double quotes, as lists in brackets have them.
func (p *parser) jsonString() (node, error) {
	end := p.pos + 1
	for ; end < len(p.src) && p.src[end] != '"'; end++ {
		if p.src[end] == '\\' {
			end++
		}
	}
	var text string
	if end >= len(p.src) || json.Unmarshal([]byte(p.src[p.pos:end+1]), &text) != nil {
		return nil, p.expected("a string")
	}
	p.pos = end + 1
	return literal{formString, text, quote(text)}, nil
}

func (p *parser) prefixedLiteral(prefix string, start int) (node, error) {
	text, err := p.quoted()
	if err != nil {
		return nil, err
	}
	lower := strings.ToLower(prefix)
	form, known := prefixes[lower]
	switch {
	case lower == "geography", lower == "geometry":
		return nil, unsupported("a "+lower+" literal", "")
	case !known && strings.Contains(prefix, "."):
		form = formEnum
	case !known:
		return nil, invalid("%q at position %d is no literal prefix; put a space between an operator and a string", suggest.Clip(prefix), start+1)
	}
	return literal{form, text, p.src[start:p.pos]}, nil
}

// atBareLiteral reports whether a number, date, time or GUID starts here.
func (p *parser) atBareLiteral() bool {
	rest := p.src[p.pos:]
	if len(rest) >= guidLength && isGUID(rest[:guidLength]) {
		return true
	}
	if after, ok := strings.CutPrefix(rest, "-INF"); ok {
		return after == "" || !isAlphanumeric(after[0]) && after[0] != '_'
	}
	rest = trimSign(rest)
	return rest != "" && isDigit(rest[0])
}

func (p *parser) bareLiteral() (node, error) {
	start := p.pos
	for p.pos < len(p.src) && (isAlphanumeric(p.src[p.pos]) || strings.IndexByte("+-.:_", p.src[p.pos]) >= 0) {
		p.pos++
	}
	raw := p.src[start:p.pos]
	switch {
	case raw == "-INF", isNumber(raw):
		return literal{formNumber, raw, raw}, nil
	case strings.IndexByte("LlMmDdFf", raw[len(raw)-1]) >= 0 && isNumber(raw[:len(raw)-1]):
		return literal{formNumber, raw[:len(raw)-1], raw}, nil
	case isGUID(raw):
		return literal{formGUID, raw, raw}, nil
	}
	if _, ok := parseClock(raw); ok {
		return literal{formTime, raw, raw}, nil
	}
	switch m, err := parseMoment(raw); {
	case err == nil && m.hasClock:
		return literal{formDateTime, raw, raw}, nil
	case err == nil:
		return literal{formDate, raw, raw}, nil
	case !errors.Is(err, errMalformed):
		return nil, err
	}
	return nil, invalid("%q at position %d is not a number, date, time or GUID; put text in single quotes", suggest.Clip(raw), start+1)
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

const guidLength = 36

func isGUID(s string) bool {
	if len(s) != guidLength {
		return false
	}
	for i := range len(s) {
		c := s[i]
		if dash := i == 8 || i == 13 || i == 18 || i == 23; dash != (c == '-') {
			return false
		}
		if c != '-' && !isDigit(c) && (c|0x20 < 'a' || c|0x20 > 'f') {
			return false
		}
	}
	return true
}

// isNumber reports whether s is digits with an optional sign, fraction and exponent.
func isNumber(s string) bool {
	if e := strings.IndexAny(s, "eE"); e >= 0 {
		if !isDigits(trimSign(s[e+1:])) {
			return false
		}
		s = s[:e]
	}
	whole, fraction, hasFraction := strings.Cut(trimSign(s), ".")
	return isDigits(whole) && (!hasFraction || isDigits(fraction))
}

func isDigits(s string) bool {
	for i := range len(s) {
		if !isDigit(s[i]) {
			return false
		}
	}
	return s != ""
}

func trimSign(s string) string {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:]
	}
	return s
}
