package mcp

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
)

// An origin is one request from a client, and what all the calls that it causes
// have in common.
type origin struct {
	engine  *Engine
	outlook *outlook
	caller  *Caller
	id      string

	// progress is nil unless the client asked for notifications.
	progress func(done, total int64, message string)
	// canAsk is true if the client can put a question to its user, and reply is
	// that user's answer to an earlier one.
	canAsk bool
	reply  *reply

	// share is its room for arguments and answers, and holds is true once it has asked for any.
	share memory.Share
	holds atomic.Bool
	// sent, if set, ends once an answer that outlives the origin has been sent.
	sent context.Context

	mu      sync.Mutex
	buffers []*bufpool.Buffer
}

func (e *Engine) newOrigin(caller *Caller) *origin {
	var id [12]byte
	binary.LittleEndian.PutUint64(id[:], rand.Uint64())
	binary.LittleEndian.PutUint32(id[8:], rand.Uint32())
	return &origin{engine: e, outlook: e.catalog.Load().outlookOf(caller), caller: caller, id: hex.EncodeToString(id[:])}
}

// release recycles the buffers, once the answer has been sent or copied.
func (o *origin) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, b := range o.buffers {
		b.Release()
	}
	o.buffers = nil
	if !o.holds.Load() {
		return
	}
	if o.sent != nil {
		context.AfterFunc(o.sent, o.releaseShare)
	} else {
		o.releaseShare()
	}
}

// Buffer returns an empty pooled buffer that is valid until the answer has
// been sent, which makes it the place to build [Result.Data].
func (c *Call) Buffer(size int) *bufpool.Buffer {
	b := bufpool.Get(size)
	c.Own(b)
	return b
}

// Own releases b once the answer has been sent.
func (c *Call) Own(b *bufpool.Buffer) {
	c.origin.mu.Lock()
	defer c.origin.mu.Unlock()
	c.origin.buffers = append(c.origin.buffers, b)
}

// Progress tells the client, if it asked, how far a long call has come. A
// total of 0 is unknown.
func (c *Call) Progress(done, total int64, message string) {
	if c.origin.progress != nil {
		c.origin.mu.Lock()
		defer c.origin.mu.Unlock()
		c.origin.progress(done, total, message)
	}
}
