package expr

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// maxName is the longest identifier that OData allows, in characters.
const maxName = 128

// A parser reads text that is not percent-encoded.
type parser struct {
	src          string
	pos          int
	depth        int
	placeholders bool // {claim.NAME} is allowed
}

// parseAll reads the whole of src by one rule of the grammar.
func parseAll[T any](p parser, rule func(*parser) (T, error)) (T, error) {
	var none T
	if len(p.src) > MaxLength {
		return none, refuse(TooLarge, "it is %d bytes long and the limit is 16 KiB; split it over several calls", len(p.src))
	}
	if !utf8.ValidString(p.src) {
		return none, invalid("it is not valid UTF-8")
	}
	result, err := rule(&p)
	if err != nil {
		return none, err
	}
	if p.peek(); p.pos < len(p.src) {
		return none, p.expected("the end")
	}
	return result, nil
}

// separated reads one or more items with sep between them.
func separated[T any](p *parser, sep byte, item func(*parser) (T, error)) ([]T, error) {
	var items []T
	for {
		next, err := item(p)
		if err != nil {
			return nil, err
		}
		items = append(items, next)
		if !p.accept(sep) {
			return items, nil
		}
	}
}

var errTooDeep = refuse(TooLarge, "it is nested too deeply: the limit is a depth of %d", MaxDepth)

// descend counts one more level of nesting. The caller restores the depth.
func (p *parser) descend() error {
	if p.depth++; p.depth > MaxDepth {
		return errTooDeep
	}
	return nil
}

// peek skips white space and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.pos < len(p.src); p.pos++ {
		if c := p.src[p.pos]; c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

// at reports whether c comes next, with no white space before it.
func (p *parser) at(c byte) bool { return p.pos < len(p.src) && p.src[p.pos] == c }

func (p *parser) accept(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.pos++
	return true
}

func (p *parser) expect(c byte) error {
	if !p.accept(c) {
		return p.expected(`"` + string(c) + `"`)
	}
	return nil
}

// word reads a name with any leading $ and inner dots. It is empty if there is none.
func (p *parser) word() string {
	p.peek()
	start := p.pos
	for p.pos < len(p.src) {
		r, size := utf8.DecodeRuneInString(p.src[p.pos:])
		first := p.pos == start
		if !startsName(r) && (!first || r != '$') && (first || r != '.' && !continuesName(r)) {
			break
		}
		p.pos += size
	}
	return p.src[start:p.pos]
}

// keyword reads the word if it comes next, in any case.
func (p *parser) keyword(word string) bool {
	start := p.pos
	if strings.EqualFold(p.word(), word) {
		return true
	}
	p.pos = start
	return false
}

// name reads a plain identifier.
func (p *parser) name(what string) (string, error) {
	start := p.pos
	name := p.word()
	if !IsName(name) {
		p.pos = start
		return "", p.expected(what)
	}
	return name, nil
}

// quoted reads a string in single quotes, in which a quote is doubled.
func (p *parser) quoted() (string, error) {
	start := p.pos
	for p.at('\'') {
		end := strings.IndexByte(p.src[p.pos+1:], '\'')
		if end < 0 {
			return "", invalid("the string at position %d has no closing quote; write a quote inside a string twice, as in 'O''Neil'", start+1)
		}
		p.pos += end + 2
	}
	return strings.ReplaceAll(p.src[start+1:p.pos-1], "''", "'"), nil
}

// expected reports a syntax error, with advice for the usual slips.
func (p *parser) expected(what string) error {
	c := p.peek()
	if p.pos == len(p.src) {
		return invalid("it ends where %s was expected", what)
	}
	var advice string
	switch {
	case strings.IndexByte("=<>!&|", c) >= 0:
		advice = "; the operators are eq, ne, gt, ge, lt, le, in, and, or and not"
	case c == '%':
		advice = "; do not percent-encode it"
	case c == '"':
		advice = "; strings take single quotes"
	case p.pos > 0 && p.src[p.pos-1] == '\'':
		advice = "; write a quote inside a string twice, as in 'O''Neil'"
	case p.keywordAhead("like"):
		advice = "; use contains(Property,'text') or startswith(Property,'text')"
	case p.keywordAhead("is"):
		advice = "; use eq null or ne null"
	}
	return invalid("expected %s at position %d, found %q%s", what, p.pos+1, suggest.Clip(p.src[p.pos:]), advice)
}

func (p *parser) keywordAhead(word string) bool {
	ahead := *p
	return ahead.keyword(word)
}

// IsName reports whether s is a simple OData identifier.
func IsName(s string) bool {
	for i, r := range s {
		if !startsName(r) && (i == 0 || !continuesName(r)) {
			return false
		}
	}
	return s != "" && utf8.RuneCountInString(s) <= maxName
}

func startsName(r rune) bool { return r == '_' || unicode.IsLetter(r) }

func continuesName(r rune) bool {
	return unicode.IsDigit(r) || r > unicode.MaxASCII && unicode.IsMark(r)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }
