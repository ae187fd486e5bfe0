package jsonx

import "slices"

// An Order foretells the members of a list's objects, which mostly repeat their
// names. A member's place is its index in Keys, and -1 stands before the first.
type Order struct {
	// Keys are as for [Scanner.NextIs]. An empty one ends a run.
	Keys []string
	// Stops, unless it is nil, marks further places that end a run.
	Stops []bool
	Gaps  Gaps
}

// Gaps hold, at 1 + each place, how many places were left out after it. They are
// nil if none was.
type Gaps []int32

// After returns the place that is expected after last. It may be one past the end.
func (g Gaps) After(last int) int {
	if g == nil {
		return last + 1
	}
	return last + 1 + int(g[last+1])
}

// SkipRun reads members for as long as they are scalars and come in order after
// the place last. It returns the place of the last one read. That takes less than
// half as long as reading them one by one.
func (s *Scanner) SkipRun(o *Order, last int) int {
	src, end := slices.Clip(s.src), s.pos
	for first := s.first; ; first = false {
		place, i, c := o.Gaps.After(last), end, byte(0)
		if place >= len(o.Keys) || o.Keys[place] == "" || o.Stops != nil && o.Stops[place] {
			break
		}
		if !first {
			if !isByte(src, i, ',') {
				break
			}
			i++
		}
		key := o.Keys[place]
		if i, _ = s.token(i); len(src)-i < len(key) || string(src[i:i+len(key)-1]) != key[:len(key)-1] {
			break
		}
		if i, c = s.token(i + len(key) - 1); c != ':' {
			break
		}
		ok := true
		if i, c = s.token(i + 1); c != '"' {
			i, ok = literalEnd(src, i)
		} else if i = plainEnd(src, i+1); isByte(src, i, '"') {
			i++
		} else {
			i, ok = stringEnd(src, i)
		}
		if !ok { // whatever reads it next finds the fault, if it is one
			break
		}
		end, last = i, place
	}
	s.pos, s.first = end, s.first && end == s.pos
	return last
}

// CopyRun is SkipRun that appends each member, compact and followed by a comma.
func (s *Scanner) CopyRun(dst []byte, o *Order, last int) ([]byte, int) {
	start := s.pos
	if s.spaced = false; !s.first {
		start++
	}
	if last = s.SkipRun(o, last); s.pos <= start {
		return dst, last
	}
	return append(s.appendRead(dst, s.src[start:s.pos]), ','), last
}
