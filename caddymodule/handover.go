package caddymodule

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
)

const (
	// handoverQuiet is how long without a request shows that busy clients have left.
	handoverQuiet = 500 * time.Millisecond
	maxHandover   = 10 * time.Second
	// maxHold ends a hold if something else keeps Caddy from stopping its servers.
	maxHold = 2 * time.Second
)

// A handover moves HTTP/1 clients to the next config before Caddy stops this one.
//
// A server that is stopping closes connections between requests, and drops a
// request that it has just read. A client cannot tell whether that was run, so it
// does not send a POST again. Both configs accept connections for a while, and
// each answer of the old one ends its connection, until nobody comes any more.
// The answers that are still due then wait until the servers have stopped, since
// their clients may be back at once.
// HTTP/2 and HTTP/3 tell clients what to send again, and need none of this.
type handover struct {
	calls *calls
	// config ends once Caddy has stopped its servers.
	config  context.Context
	leaving atomic.Bool
	// stirred is set whenever a call begins or ends.
	stirred atomic.Bool
}

// calls is what handovers share, since a slow call can outlast several.
type calls struct {
	inFlight atomic.Int64
	// hold keeps back the answers of every config that is leaving, until it ends.
	hold atomic.Pointer[context.Context]
}

var (
	processCalls calls
	// handovers has one for each config, by its events app. Caddy would run those
	// of several handlers in turn, and the first one's hold would end too soon.
	handovers sync.Map
)

// handoverOf returns the handover of the config that is being provisioned.
func handoverOf(ctx caddy.Context) (*handover, error) {
	events, err := ctx.App("events")
	if err != nil {
		return nil, err
	}
	stored, known := handovers.LoadOrStore(events, &handover{calls: &processCalls, config: ctx})
	h := stored.(*handover)
	if known {
		return h, nil
	}
	context.AfterFunc(ctx, func() { handovers.Delete(events) })
	return h, events.(*caddyevents.App).On("stopping", h)
}

// serve runs next, which must answer r.
func (h *handover) serve(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	if r.ProtoMajor != 1 {
		next(w, r)
		return
	}
	h.count(+1)
	defer h.count(-1)
	if h.leaving.Load() {
		w.Header().Set("Connection", "close")
	}
	next(&heldWriter{w, h}, r)
	h.awaitHold() // an answer without a body leaves only now
}

func (h *handover) count(change int64) {
	h.stirred.Store(true)
	h.calls.inFlight.Add(change)
}

func (h *handover) awaitHold() {
	if hold := h.calls.hold.Load(); hold != nil && h.leaving.Load() {
		<-(*hold).Done()
	}
}

// Handle implements [caddyevents.Handler]. Caddy stops the servers when it returns.
func (h *handover) Handle(context.Context, caddy.Event) error {
	if caddy.Exiting() {
		return nil
	}
	h.leaving.Store(true)
	for start := time.Now(); time.Since(start) < maxHandover && h.stirred.Swap(false); {
		time.Sleep(handoverQuiet)
	}
	if h.calls.inFlight.Load() > 0 || h.stirred.Load() {
		hold, end := context.WithTimeout(h.config, maxHold)
		h.calls.hold.Store(&hold)
		context.AfterFunc(hold, func() {
			end()
			h.calls.hold.CompareAndSwap(&hold, nil) // or it would keep the config in memory
		})
		time.Sleep(handoverQuiet) // for those who have just had their answer
	}
	return nil
}

// A heldWriter writes nothing during a hold.
type heldWriter struct {
	http.ResponseWriter
	handover *handover
}

func (w *heldWriter) Write(p []byte) (int, error) {
	w.handover.awaitHold()
	return w.ResponseWriter.Write(p)
}

// Unwrap serves [http.ResponseController].
func (w *heldWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
