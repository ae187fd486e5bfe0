package openapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A Page is one answer of a backend, shaped for the caller but not yet cut to
// the room in a result.
type Page struct {
	jsoncut.Answer
	// Media is set in place of the Answer if that is not JSON.
	Media *mcp.Media
	// Next is the position of the backend's next page, or empty after the last.
	Next string
	// Listed is true for a list, even one that has a single page.
	Listed bool
	// Total counts the items on all pages. It is negative if unknown.
	Total    int64
	Status   int
	Warnings []string

	// resumed is true of a kept page that somebody has read on in.
	resumed bool
}

// A page that takes several results is kept while its caller reads on, which
// spares the backend's quota. Any replica can do without it and fetch again.
const (
	keptBytes = 80 << 20
	keptFor   = 5 * time.Minute
)

// weight counts a page several times over until somebody reads on in it. Most
// are never continued, and would otherwise fill the cache.
func (p *Page) weight() int {
	weight := len(p.Text) + 1024
	if !p.resumed {
		weight += min(4*weight, keptBytes/10)
	}
	return min(weight, keptBytes)
}

var keptPages = sync.OnceValue(func() *cache.Cache[*Page] {
	pages := cache.New(cache.Options[*Page]{
		Size:   keptBytes,
		Weight: func(_ string, p *Page) int { return p.weight() },
		Life:   func(*Page) time.Duration { return keptFor },
	})
	memory.Sheds(pages.Clear)
	return pages
})

// A place is what a cursor holds: a backend's page, and a mark within it.
type place struct {
	mark jsoncut.Mark
	sum  uint32 // of the page's text, if mark is not its start
	at   string
}

func (p place) encode() []byte {
	out := p.mark.Append(nil)
	if !p.mark.IsZero() {
		out = binary.BigEndian.AppendUint32(out, p.sum)
	}
	return append(out, p.at...)
}

func decodePlace(b []byte) (p place, ok bool) {
	if b == nil {
		return p, true
	}
	if p.mark, b, ok = jsoncut.ParseMark(b); ok && !p.mark.IsZero() {
		if len(b) < crc32.Size {
			return p, false
		}
		p.sum, b = binary.BigEndian.Uint32(b), b[crc32.Size:]
	}
	p.at = string(b)
	return p, ok
}

// Read returns the items at the call's cursor that fit in a result. fetch gets
// the backend's page at a position, which is empty for the first.
func (c *Client) Read(call *mcp.Call, fetch func(at string) (*Page, error)) (*mcp.Result, error) {
	from, ok := decodePlace(call.Position)
	if !ok {
		return nil, mcp.Errorf(mcp.InvalidArguments, "The cursor cannot be read. Start again without it.")
	}
	var page *Page
	var kept bool
	if !from.mark.IsZero() {
		page, kept = keptPages().Get(c.pageKey(call, from))
	}
	if !kept {
		var err error
		if page, err = fetch(from.at); err != nil {
			return nil, err
		}
	}
	result := &mcp.Result{Data: page.Text, Media: page.Media, Status: page.Status, Warnings: slices.Clip(page.Warnings)}
	// A counted position is only a guess that the list goes on.
	if call.Verbatim && page.Next != "" && !strings.HasPrefix(page.Next, countedMark) {
		result.Page = &mcp.Page{Next: place{at: page.Next}.encode()}
	}
	if page.Media != nil || call.Verbatim {
		return result, nil
	}
	part, err := page.cut(call, from, kept)
	if err != nil {
		return nil, mcp.Errorf(mcp.TooLarge, "The result is too large: %v. Call again with `fields` to leave some out.", err)
	}
	if result.Data = part.Data; part.Shifted {
		result.Warnings = append(result.Warnings, shiftedWarning)
	}
	var next []byte
	if !part.Next.IsZero() {
		next = c.keep(call, page, place{part.Next, from.sum, from.at}, kept).encode()
	} else if page.Next != "" {
		next = place{at: page.Next}.encode()
	}
	if kept && part.Next.IsZero() {
		keptPages().Delete(c.pageKey(call, from))
	}
	if page.Listed || next != nil || call.Position != nil {
		result.Page = &mcp.Page{Next: next, Total: max(page.Total, 0), Counted: page.Total >= 0}
	}
	return result, nil
}

const shiftedWarning = "The list changed since the last page, so items may be missing or repeated. Start again if that matters."

func (p *Page) cut(call *mcp.Call, from place, kept bool) (jsoncut.Part, error) {
	warnings := p.Warnings
	if !kept && !from.mark.IsZero() {
		warnings = append(slices.Clip(warnings), shiftedWarning)
	}
	longest := make([]byte, max(len(p.Next)+1, jsoncut.MaxMarkSize+crc32.Size+len(from.at)))
	if kept {
		return p.Resume(from.mark, call.Room(longest, warnings))
	}
	return p.Cut(from.mark, call.Room(longest, warnings))
}

// keep stores a page for the next result, and returns the place in it.
func (c *Client) keep(call *mcp.Call, page *Page, next place, kept bool) place {
	if page.resumed {
		return next
	}
	if !kept {
		next.sum = crc32.ChecksumIEEE(page.Text)
	}
	key, own := c.pageKey(call, next), *page
	own.resumed = call.Position != nil
	if twin, ok := keptPages().Get(key); ok && bytes.Equal(twin.Text, page.Text) {
		own.Text = twin.Text
	} else {
		own.Text = bufpool.Keep(page.Text)
	}
	keptPages().Set(key, &own)
	return next
}

// pageKey differs for any two readers who might be given different data, and
// with the text of the page.
func (c *Client) pageKey(call *mcp.Call, p place) string {
	reader := fmt.Appendf(nil, "%q", [][]string{
		{c.destination.Identity(), call.Caller.ID(), call.API, call.Tool, string(call.Args), p.at},
		call.Rights.Hidden(call.Operation.Target.Name),
	})
	digest := sha256.Sum256(binary.BigEndian.AppendUint32(reader, p.sum))
	return string(digest[:])
}
