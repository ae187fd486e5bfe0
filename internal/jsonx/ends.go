package jsonx

import (
	"encoding/binary"
	"math/bits"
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
// through it, so it is one loop that keeps its state in locals.
func (s *Scanner) containerEnd(i int) (int, bool) {
	var closers [MaxDepth + 1]byte
	src, depth := s.src, s.depth
	for c, ok := byte(0), false; ; {
		if closers[depth] == '}' {
			if i, c = s.token(i); c != '"' {
				return i, false
			}
			if i, ok = stringEnd(src, i+1); !ok {
				return i, false
			}
			if i, c = s.token(i); c != ':' {
				return i, false
			}
			i++
		}
		switch i, c = s.token(i); c {
		case '"':
			i, ok = stringEnd(src, i+1)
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

// special marks the high bit of the first byte of word that is a quote, a
// backslash, a control character or not ASCII. Later marks may be false.
func special(word uint64) uint64 {
	return (word | (word - ' '*lowBits) | ((word ^ '"'*lowBits) - lowBits) | ((word ^ '\\'*lowBits) - lowBits)) & highBits
}

// stringEnd passes the content of a string and its closing quote.
func stringEnd(src []byte, i int) (int, bool) {
	for ; i >= 0 && i <= len(src)-8; i += 8 {
		word := binary.LittleEndian.Uint64(src[i : i+8])
		if marks := special(word); marks != 0 {
			if i += bits.TrailingZeros64(marks) >> 3; src[i] == '"' {
				return i + 1, true
			}
			break
		}
	}
	return specialStringEnd(src, i)
}

// specialStringEnd is stringEnd for text with escapes or beyond ASCII. It stands
// apart so that the usual case needs no stack frame.
func specialStringEnd(src []byte, i int) (int, bool) {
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
