package jsoncut

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// A Mark is a place between two items. The zero Mark is the start.
type Mark struct {
	index  int    // how many items have been delivered
	offset int    // where the last of them starts in the text
	sum    uint32 // its checksum, by which it is found if the list has changed
}

// MaxMarkSize is the most that [Mark.Append] adds.
const MaxMarkSize = 2*binary.MaxVarintLen32 + 4

// IsZero reports whether m is the start, or, from [Answer.Cut], the end.
func (m Mark) IsZero() bool { return m.index == 0 }

// Append appends the mark's short binary form.
func (m Mark) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(m.index))
	if m.IsZero() {
		return dst
	}
	return binary.BigEndian.AppendUint32(binary.AppendUvarint(dst, uint64(m.offset)), m.sum)
}

// ParseMark reads what Append wrote, and returns the bytes after it.
func ParseMark(b []byte) (m Mark, rest []byte, ok bool) {
	index, n := binary.Uvarint(b)
	if n <= 0 || index >= 1<<31 {
		return Mark{}, nil, false
	}
	if b = b[n:]; index == 0 {
		return Mark{}, b, true
	}
	offset, n := binary.Uvarint(b)
	if n <= 0 || offset >= 1<<31 || len(b) < n+4 {
		return Mark{}, nil, false
	}
	return Mark{int(index), int(offset), binary.BigEndian.Uint32(b[n:])}, b[n+4:], true
}

// A Part is a run of an answer's items, within all that surrounds the list.
type Part struct {
	Data []byte
	// Next is where the next part starts. It is zero if this is the last.
	Next Mark
	// Shifted says that the item before this part is gone or has changed, so
	// that the part starts by count, and items may be missed or repeated.
	Shifted bool
}

// A TooLargeError says that not even one item fits.
type TooLargeError struct {
	Size, Room int
	// Largest names the largest fields with their sizes.
	Largest []string
}

func (e *TooLargeError) Error() string {
	text := fmt.Sprintf("the answer cannot be cut below %d characters, and there is room for %d", e.Size, e.Room)
	if len(e.Largest) == 0 {
		return text
	}
	return text + "; its largest fields are " + strings.Join(e.Largest, ", ")
}

// Cut returns as many whole items after from as fit in room bytes. The answer
// may have been fetched again since from was made. Data is Text itself if all
// of it fits. An error is a [*TooLargeError].
func (a *Answer) Cut(from Mark, room int) (Part, error) { return a.cut(from, room, false) }

// Resume is Cut for a mark that this very Answer gave. It takes time in
// proportion to the part, not to the answer.
func (a *Answer) Resume(from Mark, room int) (Part, error) { return a.cut(from, room, true) }

func (a *Answer) cut(from Mark, room int, unchanged bool) (Part, error) {
	if from.IsZero() && len(a.Text) <= room {
		return Part{Data: a.Text}, nil
	}
	if a.list.items == 0 {
		if len(a.Text) > room {
			return Part{}, tooLarge(a.Text, len(a.Text), room)
		}
		return Part{Data: a.Text, Shifted: true}, nil
	}
	var part Part
	start, closing := a.list.start+1, a.list.end-1
	if !from.IsZero() {
		if !unchanged {
			from, part.Shifted = a.find(from)
		}
		start = min(from.offset+len(a.item(from.offset))+1, closing)
	}
	head, tail := a.Text[:a.list.start+1], a.Text[closing:]
	around := len(head) + len(tail)
	if around > room {
		return Part{}, tooLarge(slices.Concat(head, tail), around, room)
	}
	end, next := start, from
	for at := start; at < closing; at = end + 1 {
		item := a.item(at)
		if around+at+len(item)-start > room {
			if at == start {
				return Part{}, tooLarge(item, around+len(item), room)
			}
			next.sum = crc32.ChecksumIEEE(a.Text[next.offset:end])
			part.Next = next
			break
		}
		end, next = at+len(item), Mark{index: next.index + 1, offset: at}
	}
	part.Data = slices.Concat(head, a.Text[start:end], tail)
	return part, nil
}

func (a *Answer) item(offset int) []byte {
	s := jsonx.NewScanner(a.Text[offset:])
	return s.Skip()
}

// find returns the mark of the delivered item that from stands after: the one
// nearest to its old place that is unchanged, or else whichever is there now.
func (a *Answer) find(from Mark) (found Mark, shifted bool) {
	var byCount Mark
	distance := func(m Mark) int { return max(m.index-from.index, from.index-m.index) }
	for m := (Mark{index: 1, offset: a.list.start + 1}); m.offset < a.list.end-1; m.index++ {
		if !found.IsZero() && distance(m) >= distance(found) {
			break
		}
		item := a.item(m.offset)
		if crc32.ChecksumIEEE(item) == from.sum {
			found = m
		}
		if m.index <= from.index {
			byCount = m
		}
		m.offset += len(item) + 1
	}
	if found.IsZero() {
		return byCount, true
	}
	return found, false
}

func tooLarge(value []byte, size, room int) error {
	type field struct {
		name string
		size int
	}
	var fields []field
	if s := jsonx.NewScanner(value); s.Peek() == '{' {
		for s.Object(); s.Next(); {
			name, _ := s.Name()
			fields = append(fields, field{string(name), len(s.Skip())})
		}
	}
	slices.SortStableFunc(fields, func(a, b field) int { return cmp.Compare(b.size, a.size) })
	err := &TooLargeError{Size: size, Room: room}
	for _, f := range fields[:min(len(fields), 3)] {
		err.Largest = append(err.Largest, fmt.Sprintf("%s (%d)", suggest.Clip(f.name), f.size))
	}
	return err
}
