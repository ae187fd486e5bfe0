package jsonx

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxDepth is the deepest nesting that a Scanner accepts.
const MaxDepth = 100

// ErrTooDeep is a Scanner's error for nesting beyond MaxDepth.
var ErrTooDeep = fmt.Errorf("JSON is nested deeper than the limit of %d", MaxDepth)

// A Scanner walks JSON text and validates all that it passes, UTF-8 included.
// After an error every method returns nothing, so loops end by themselves and
// one look at End is enough:
//
//	s := jsonx.NewScanner(text)
//	for s.Object(); s.Next(); {
//		name := s.Key()
//		value := s.Skip()
//	}
//	err := s.End()
type Scanner struct {
	src   []byte
	pos   int
	depth int
	// objects has a bit for each open container, set if it is an object.
	objects [2]uint64
	// first is true between a container's opening and its first member.
	first bool
	// spaced records that white space has been passed.
	spaced bool
	err    error
}

// NewScanner returns a Scanner at the start of src.
func NewScanner(src []byte) Scanner { return Scanner{src: src} }

// Compact appends src to dst without white space, or says why src is not JSON.
func Compact(dst, src []byte) ([]byte, error) {
	s := NewScanner(src)
	dst = s.Copy(dst)
	return dst, s.End()
}

// Err returns the first error so far.
func (s *Scanner) Err() error { return s.err }

// End returns the first error, or one if anything is left unread.
func (s *Scanner) End() error {
	if s.Peek(); s.pos < len(s.src) || s.depth > 0 {
		s.fail()
	}
	return s.err
}

// Offset returns how many bytes have been read.
func (s *Scanner) Offset() int { return s.pos }

func (s *Scanner) fail() {
	switch {
	case s.err != nil:
	case s.pos >= len(s.src):
		s.err = errors.New("JSON ends too early")
	default:
		s.err = fmt.Errorf("invalid JSON at byte %d", s.pos)
	}
	s.pos = len(s.src)
}

// Peek returns the first byte of the next value, or 0 at the end.
func (s *Scanner) Peek() byte {
	if s.pos < len(s.src) && s.src[s.pos] > ' ' {
		return s.src[s.pos]
	}
	return s.skipSpace()
}

func (s *Scanner) skipSpace() byte {
	for ; s.pos < len(s.src); s.pos++ {
		if c := s.src[s.pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
		s.spaced = true
	}
	return 0
}

// Object enters the next value, which must be an object.
func (s *Scanner) Object() { s.open('{') }

// Array enters the next value, which must be an array.
func (s *Scanner) Array() { s.open('[') }

func (s *Scanner) open(bracket byte) {
	if s.Peek() != bracket {
		s.fail()
		return
	}
	if s.depth == MaxDepth {
		s.err, s.pos = ErrTooDeep, len(s.src)
		return
	}
	s.pos++
	s.depth++
	s.first = true
	if bit := uint64(1) << (s.depth & 63); bracket == '{' {
		s.objects[s.depth>>6] |= bit
	} else {
		s.objects[s.depth>>6] &^= bit
	}
}

func (s *Scanner) closer() byte {
	if s.objects[s.depth>>6]>>(s.depth&63)&1 == 1 {
		return '}'
	}
	return ']'
}

// Next moves to the next member of the innermost container, or leaves the
// container and returns false. Each member must be read before the next.
func (s *Scanner) Next() bool {
	c, first := s.Peek(), s.first
	s.first = false
	switch {
	case c == ',' && !first:
		s.pos++
		return true
	case c == s.closer() && s.depth > 0:
		s.pos++
		s.depth--
		return false
	case first && c != 0:
		return true
	}
	s.fail()
	return false
}

// Key reads a member's name and returns it as written, with its quotes.
func (s *Scanner) Key() []byte {
	key := s.String()
	if s.Peek() != ':' {
		s.fail()
		return nil
	}
	s.pos++
	return key
}

// String reads a string and returns it as written, with its quotes.
func (s *Scanner) String() []byte {
	if s.Peek() != '"' {
		s.fail()
		return nil
	}
	start := s.pos
	end, ok := stringEnd(s.src, start+1)
	if s.pos = end; !ok {
		s.fail()
		return nil
	}
	return s.src[start:end]
}

// Skip reads the next value and returns it as written.
func (s *Scanner) Skip() []byte {
	c := s.Peek()
	start := s.pos
	s.skip(c)
	if s.err != nil {
		return nil
	}
	return s.src[start:s.pos]
}

func (s *Scanner) skip(c byte) {
	switch c {
	case '"':
		s.String()
	case '{':
		for s.Object(); s.Next(); {
			s.Key()
			s.skip(s.Peek())
		}
	case '[':
		for s.Array(); s.Next(); {
			s.skip(s.Peek())
		}
	case 't':
		s.word("true")
	case 'f':
		s.word("false")
	case 'n':
		s.word("null")
	default:
		s.number()
	}
}

// Copy reads the next value and appends it to dst without white space.
func (s *Scanner) Copy(dst []byte) []byte {
	s.Peek()
	s.spaced = false
	value := s.Skip()
	if !s.spaced {
		return append(dst, value...)
	}
	for i := 0; i < len(value); {
		switch c := value[i]; {
		case c == '"':
			end, _ := stringEnd(value, i+1)
			dst, i = append(dst, value[i:end]...), end
		case c > ' ':
			dst, i = append(dst, c), i+1
		default:
			i++
		}
	}
	return dst
}

func (s *Scanner) word(word string) {
	if end := s.pos + len(word); end <= len(s.src) && string(s.src[s.pos:end]) == word {
		s.pos = end
		return
	}
	s.fail()
}

func (s *Scanner) number() {
	s.accept('-', '-')
	if !s.accept('0', '0') {
		s.digits()
	}
	if s.accept('.', '.') {
		s.digits()
	}
	if s.accept('e', 'E') {
		s.accept('+', '-')
		s.digits()
	}
}

func (s *Scanner) accept(a, b byte) bool {
	if s.pos < len(s.src) && (s.src[s.pos] == a || s.src[s.pos] == b) {
		s.pos++
		return true
	}
	return false
}

func (s *Scanner) digits() {
	start := s.pos
	for s.pos < len(s.src) && s.src[s.pos]-'0' < 10 {
		s.pos++
	}
	if s.pos == start {
		s.fail()
	}
}

// Strings are searched eight bytes at a time.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// special marks the high bit of the first byte of word that is a quote, a
// backslash, a control character or not ASCII. Later marks may be false.
func special(word uint64) uint64 {
	return (word | (word - ' '*lowBits) | ((word ^ '"'*lowBits) - lowBits) | ((word ^ '\\'*lowBits) - lowBits)) & highBits
}

// stringEnd returns the offset after the string whose content starts at i, or
// that of the fault in it.
func stringEnd(src []byte, i int) (int, bool) {
	for i < len(src) {
		if i+8 <= len(src) {
			marks := special(binary.LittleEndian.Uint64(src[i:]))
			if marks == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(marks) / 8
		}
		size := 1
		switch c := src[i]; {
		case c == '"':
			return i + 1, true
		case c == '\\':
			size = escapeSize(src[i:])
		case c < ' ':
			size = 0
		case c >= utf8.RuneSelf:
			if _, size = utf8.DecodeRune(src[i:]); size == 1 {
				size = 0
			}
		}
		if size == 0 {
			break
		}
		i += size
	}
	return i, false
}

// escapeSize returns the length of the escape that text starts with, or 0.
func escapeSize(text []byte) int {
	if len(text) < 2 {
		return 0
	}
	switch text[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		if len(text) >= 6 && isHex(text[2]) && isHex(text[3]) && isHex(text[4]) && isHex(text[5]) {
			return 6
		}
	}
	return 0
}

func isHex(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 6 }

// Unquote returns the text of a string that a Scanner has read. Unless it has
// escapes, that is a part of quoted.
func Unquote(quoted []byte) []byte {
	if len(quoted) < 2 {
		return nil
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return []byte(gjson.ParseBytes(quoted).Str)
}
