package mcp

import (
	"crypto/rand"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// maxFrame is the most that go-sdk is given to decode over HTTP. It holds a request
// several times over, and builds maps of the parts that it does not know.
const maxFrame = 256 << 10

// lifted are a call's arguments, taken out of a request. go-sdk gets a stand-in,
// so it still decides whether they are the arguments at all. That is no object,
// so no tool would ever accept it in their place.
type lifted struct {
	standIn string
	args    Args
	scanned bool
}

// lift returns a request with a stand-in for args, which must be a slice of it
// with all of its capacity. request must never change again. ordinary says that
// decode has read all of it.
func lift(request, args []byte, ordinary bool) (frame []byte, l lifted) {
	start := cap(request) - cap(args)
	l = lifted{standIn: `["` + rand.Text() + `"]`, args: Args(jsonx.Freeze(args)), scanned: ordinary}
	return slices.Concat(request[:start], []byte(l.standIn), request[start+len(args):]), l
}

// argumentsIn returns the arguments of a request that may not be ordinary, or nil.
func argumentsIn(request []byte) []byte {
	args := gjson.Get(jsonx.Freeze(request), "params.arguments")
	if args.Index == 0 {
		return nil
	}
	return request[args.Index:][:len(args.Raw)]
}

// restore returns a request with what go-sdk's decoded arguments stand for.
func restore(decoded []byte, candidates ...lifted) Request {
	for _, l := range candidates {
		if l.standIn == string(decoded) {
			return Request{Args: l.args, scanned: l.scanned}
		}
	}
	return Request{Args: Args(decoded)}
}
