package jsonx

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// The functions in this file take the offset where something starts. They return
// the offset after it, or that of the fault in it and false.

// token returns the first byte from i on that is not white space, or 0 at the end.
func (s *Scanner) token(i int) (int, byte) {
	for ; i < len(s.src); i++ {
		if c := s.src[i]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return i, c
		}
		s.spaced = true
	}
	return i, 0
}

// containerEnd passes an object or array. Most bytes of a large answer go
// through it, so it is one loop that keeps its state in locals, and that passes
// a plain string with its punctuation without a call or a look for white space.
func (s *Scanner) containerEnd(i int) (int, bool) {
	var closers [MaxDepth + 1]byte
	src, depth := slices.Clip(s.src), s.depth // clipped, one bound serves both checks
	for c, ok := byte(0), false; ; {
		if closers[depth] == '}' {
			if !isByte(src, i, '"') {
				if i, c = s.token(i); c != '"' {
					return i, false
				}
			}
			if i = plainEnd(src, i+1); has(src, i, `":`) {
				i += 2
			} else if i, ok = s.nameEnd(i); !ok {
				return i, false
			}
		}
		if c = '"'; !isByte(src, i, '"') {
			i, c = s.token(i)
		}
		switch c {
		case '"':
			if i = plainEnd(src, i+1); has(src, i, `",`) {
				i += 2
				continue
			}
			i, ok = stringEnd(src, i)
		case '{', '[':
			if depth == MaxDepth {
				s.err = ErrTooDeep
				return i, false
			}
			depth++
			closers[depth], ok = c+2, true // as in ASCII
			if i, c = s.token(i + 1); c != closers[depth] {
				continue
			}
		default:
			i, ok = literalEnd(src, i)
		}
		if !ok {
			return i, false
		}
		for i, c = s.token(i); c != ','; i, c = s.token(i + 1) {
			if c != closers[depth] {
				return i, false
			}
			if depth--; depth == s.depth {
				return i + 1, true
			}
		}
		i++
	}
}

// nameEnd passes the rest of a member's name and its colon.
func (s *Scanner) nameEnd(i int) (int, bool) {
	i, ok := stringEnd(s.src, i)
	if !ok {
		return i, false
	}
	i, c := s.token(i)
	if c != ':' {
		return i, false
	}
	return i + 1, true
}

// isByte, has and plainEnd bound i from both sides, which spares the compiler's checks.

func isByte(src []byte, i int, c byte) bool { return i >= 0 && i < len(src) && src[i] == c }

func has(src []byte, i int, pair string) bool {
	return i >= 0 && i < len(src)-1 && binary.LittleEndian.Uint16(src[i:i+2]) == uint16(pair[0])|uint16(pair[1])<<8
}

// literalEnd passes a number, true, false or null.
func literalEnd(src []byte, i int) (_ int, ok bool) {
	at := func(i int) byte {
		if i < len(src) {
			return src[i]
		}
		return 0
	}
	switch rest := src[i:]; at(i) {
	case 't', 'n':
		return i + 4, len(rest) >= 4 && (string(rest[:4]) == "true" || string(rest[:4]) == "null")
	case 'f':
		return i + 5, len(rest) >= 5 && string(rest[:5]) == "false"
	case '-':
		i++
	}
	if at(i) == '0' {
		i, ok = i+1, true
	} else {
		i, ok = digitsEnd(src, i)
	}
	if ok && at(i) == '.' {
		i, ok = digitsEnd(src, i+1)
	}
	if ok && at(i)|0x20 == 'e' {
		if i++; at(i) == '+' || at(i) == '-' {
			i++
		}
		i, ok = digitsEnd(src, i)
	}
	return i, ok
}

func digitsEnd(src []byte, start int) (int, bool) {
	i := start
	for i < len(src) && src[i]-'0' < 10 {
		i++
	}
	return i, i > start
}

// Strings are searched eight bytes at a time.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// plainEnd passes ASCII text up to a quote, a backslash or a control character.
// It may stop early in the last bytes of src. It is small enough to be inlined.
func plainEnd(src []byte, i int) int {
	for ; i >= 0 && i < len(src)-7; i += 8 {
		word := binary.LittleEndian.Uint64(src[i : i+8])
		// Flipping bit 1 puts the quote right after the control characters. Those
		// and the backslash then borrow, and other scripts keep a high bit.
		if marks := (((word ^ 2*lowBits) - '!'*lowBits) | ((word ^ '\\'*lowBits) - lowBits)) & highBits; marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3
		}
	}
	return i
}

// stringEnd passes the content of a string and its closing quote.
func stringEnd(src []byte, i int) (int, bool) {
	for i = plainEnd(src, i); i < len(src); {
		switch c := src[i]; {
		case c == '"':
			return i + 1, true
		case c == '\\':
			size := escapeSize(src[i:])
			if size == 0 {
				return i, false
			}
			i += size
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(src[i:])
			if size == 1 {
				return i, false
			}
			i += size
		case c < ' ':
			return i, false
		default:
			i = plainEnd(src, i+1)
		}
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
