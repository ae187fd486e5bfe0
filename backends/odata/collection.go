package odata

import (
	"bytes"
	"strconv"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// An envelope is what one answer says about the collection in it.
type envelope struct {
	// found is false if the answer holds no collection, and foreign is true if
	// it holds data beside one.
	found, foreign bool
	rows           int
	next           string
	total          int64
	counted        bool
}

// collection reads an answer of any version, and calls row to read each member.
// function names the wrapper that V2 may put around a function's result.
func (sh *shaper) collection(e *envelope, function string, row func()) {
	switch c := sh.Peek(); {
	case c == '[' && !e.found:
		e.found = true
		for sh.Array(); sh.Next(); e.rows++ {
			row()
		}
	case c == '{':
		for sh.Object(); sh.Next(); {
			name, _ := sh.Name()
			sh.envelopeMember(e, name, function, row)
		}
	default:
		e.foreign = true
		sh.Skip()
	}
}

func (sh *shaper) envelopeMember(e *envelope, name []byte, function string, row func()) {
	switch string(name) {
	case "d", "results", "value", function:
		sh.collection(e, function, row)
	case "__next", "@odata.nextLink", "@nextLink", "odata.nextLink":
		e.next = string(jsonx.Unquote(sh.text()))
	case "__count", "@odata.count", "@count", "odata.count":
		total, err := strconv.ParseInt(string(bytes.Trim(sh.Skip(), `"`)), 10, 64)
		e.total, e.counted = total, err == nil && total >= 0
	default:
		e.foreign = e.foreign || !isControl(string(name))
		sh.Skip()
	}
}
