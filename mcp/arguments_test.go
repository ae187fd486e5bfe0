package mcp

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// A write's record holds this digest, so it must never change.
func TestTheCanonicalFormOfArgumentsIsThatOfVersion1(t *testing.T) {
	for args, want := range map[string]string{
		`{}`: "4d74440c32c4fad5c28ebb6cf407a7d3433fbd7ae90cff66354d9353b200b5b7",
		`{"b":[],"a":{"y":null,"x":[1.10,true,{"k":""},[[]]]}}`: "6847a6395bda3dfb8cf45b36ff3146fe5a4f5436a216b208ddf81b5df7d4aa38",
		`{"\u00e9":["a\/b\n","\ud83d\udce6"],"z":"\udc00x"}`:    "ce1dd4186c3d3e2e0247238a1e712883b7819353f1ee330989b62661772f250a",
		`{"long":["` + strings.Repeat("x", 1024) + `"]}`:        "9b04a7659671988160184caddcbf3126da6bdc77b9c4bada86e85bb4d8104108",
	} {
		if got := fmt.Sprintf("%x", sha256.Sum256(appendCanonical(nil, []byte(args)))); got != want {
			t.Errorf("%.80s gives %s", args, got)
		}
	}
}
