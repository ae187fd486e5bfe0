package mcp

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"sync"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
)

// A bypass carries results and files around go-sdk's encoder, which validates
// and copies them at each level of a message. go-sdk is given short tickets,
// and the bypass exchanges them as the message is written.
type bypass struct {
	// mark starts each ticket. It is never written out, so no data can hold it.
	mark ticket

	mu     sync.Mutex
	issued uint64
	parked map[string][]part
}

// A ticket is written in base64, both as bytes and by String.
type ticket []byte

func (t ticket) String() string { return base64.StdEncoding.EncodeToString(t) }

func newBypass() *bypass {
	const size = 15 // whole groups of base64, so that it starts each ticket there too
	b := &bypass{mark: make(ticket, size), parked: map[string][]part{}}
	_, _ = rand.Read(b.mark) // it never fails
	return b
}

// park returns a ticket for a JSON value, whose buffers can then be released.
func (b *bypass) park(value ...part) ticket {
	for i := range value {
		value[i].text = bufpool.Keep(value[i].text)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.issued++
	t := ticket(binary.BigEndian.AppendUint64(b.mark[:len(b.mark):len(b.mark)], b.issued))
	b.parked[t.String()] = value
	return t
}

// exchange returns one whole message from go-sdk with what its tickets stand for,
// which it then forgets.
func (b *bypass) exchange(message []byte) (parts []part) {
	b.mu.Lock()
	defer b.mu.Unlock()
	mark := b.mark.String()
	for {
		before, rest, found := bytes.Cut(message, []byte(`"`+mark))
		if parts = append(parts, part{text: before}); !found {
			return parts
		}
		number, rest, _ := bytes.Cut(rest, []byte(`"`))
		t := mark + string(number)
		parts, message = append(parts, b.parked[t]...), rest
		delete(b.parked, t)
	}
}
