package mcp

import (
	"crypto/rand"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// maxFrame is the most that go-sdk is given to decode. It holds a request several
// times over, and builds maps of the parts that it does not know.
const maxFrame = 256 << 10

// lifted are a call's arguments, taken out of a large request. go-sdk gets a
// stand-in, so it still decides whether they are the arguments at all.
type lifted struct{ standIn, args string }

// lift returns a request with a stand-in for its arguments. body must never
// change again. ok is false if the rest is still more than maxFrame.
func lift(body []byte) (frame []byte, l lifted, ok bool) {
	args := gjson.Get(jsonx.Freeze(body), "params.arguments")
	if len(body)-len(args.Raw) > maxFrame || args.Index == 0 {
		return nil, l, false
	}
	l = lifted{`{"lifted":"` + rand.Text() + `"}`, args.Raw}
	return slices.Concat(body[:args.Index], []byte(l.standIn), body[args.Index+len(args.Raw):]), l, true
}

// arguments returns what go-sdk's decoded arguments stand for.
func (x *httpExchange) arguments(decoded []byte) Args {
	if x != nil && string(decoded) == x.lifted.standIn {
		return Args(x.lifted.args)
	}
	return Args(decoded)
}
