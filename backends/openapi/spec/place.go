package spec

import (
	"strconv"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// A place is the way to a value, from the name of the whole. It is spelled out only
// for an error. Those below one place share memory, so only the latest is valid.
type place []step

// A step leads to a member, or to the item at index if that is not negative.
type step struct {
	name  string
	index int
}

func topOf(name string) place {
	const usualDepth = 8
	return make(place, 0, usualDepth).member(name)
}

func (p place) member(name string) place { return append(p, step{name, -1}) }

func (p place) item(i int) place { return append(p, step{index: i}) }

// String returns the place as errors show it.
func (p place) String() string {
	var text string
	for i, s := range p {
		switch {
		case s.index >= 0:
			text += "[" + strconv.Itoa(s.index) + "]"
		case i == 0:
			text = s.name
		default:
			text += "." + suggest.Clip(s.name)
		}
	}
	return text
}

// path returns the place as hidden paths name it.
func (p place) path() (path string) {
	for _, s := range p[1:] {
		if s.index < 0 {
			path = strings.TrimPrefix(path+"."+s.name, ".")
		}
	}
	return path
}
