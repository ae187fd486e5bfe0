package jsonx

import (
	"errors"
	"fmt"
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
func (s *Scanner) Peek() (c byte) {
	s.pos, c = s.token(s.pos)
	return c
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
	if isByte(s.src, s.pos, ',') && !s.first {
		s.pos++
		return true
	}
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

// NextIs is Next and Key in one, if the next member is written as key: a valid
// JSON string and its colon. Otherwise it reads nothing. The objects of a list
// mostly repeat their names in one order, and comparing is cheaper than reading.
func (s *Scanner) NextIs(key string) bool {
	start := s.pos
	if !s.first {
		if !isByte(s.src, start, ',') {
			return false
		}
		start++
	}
	if rest := s.src[start:]; len(rest) < len(key) || string(rest[:len(key)]) != key {
		return false
	}
	s.pos, s.first = start+len(key), false
	return true
}

// Key reads a member's name and returns it as written, with its quotes.
func (s *Scanner) Key() (key []byte) {
	_, key = s.Name()
	return key
}

// Name is Key that also returns the name's text.
func (s *Scanner) Name() (name, key []byte) {
	if src, start := s.src, s.pos; isByte(src, start, '"') {
		if end := plainEnd(src, start+1); has(src, end, `":`) {
			s.pos = end + 2
			return src[start+1 : end], src[start : end+1]
		}
	}
	if key = s.String(); s.Peek() != ':' {
		s.fail()
		return nil, nil
	}
	s.pos++
	return Unquote(key), key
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
	start, c := s.token(s.pos)
	var ok bool
	switch c {
	case '"':
		end := plainEnd(s.src, start+1)
		if s.pos, ok = end+1, isByte(s.src, end, '"'); !ok {
			s.pos, ok = stringEnd(s.src, end)
		}
	case '{', '[':
		s.pos, ok = s.containerEnd(start)
	default:
		s.pos, ok = literalEnd(s.src, start)
	}
	if !ok {
		s.fail()
		return nil
	}
	return s.src[start:s.pos]
}

// Copy reads the next value and appends it to dst without white space.
func (s *Scanner) Copy(dst []byte) []byte {
	s.Peek()
	s.spaced = false
	return s.appendRead(dst, s.Skip())
}

// appendRead appends what has been read since spaced was cleared, without white space.
func (s *Scanner) appendRead(dst, value []byte) []byte {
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
