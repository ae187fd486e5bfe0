package jsoncut

import (
	"bytes"
	"strings"
)

// A Mask tells hidden paths from others, as fast for many as for few.
type Mask struct {
	all []string
	// byLastName is nil if they are few.
	byLastName map[string][]string
}

// NewMask returns the Mask that hides paths.
func NewMask(paths ...string) Mask {
	m := Mask{all: paths}
	if len(paths) > fewPaths {
		m.byLastName = make(map[string][]string, len(paths))
		for _, path := range paths {
			name := path[strings.LastIndexByte(path, '.')+1:]
			m.byLastName[name] = append(m.byLastName[name], path)
		}
	}
	return m
}

// Hides reports whether path is, or lies within, one of the hidden paths.
func (m Mask) Hides(path string) bool { return m.match([]byte("."+path+"."), 1) }

// match takes a path that starts and ends with a dot, and looks for a hidden one
// that ends with any of its names from offset from on.
func (m Mask) match(path []byte, from int) bool {
	for from < len(path) {
		end, candidates := from+bytes.IndexByte(path[from:], '.'), m.all
		if m.byLastName != nil {
			candidates = m.byLastName[string(path[from:end])]
		}
		for _, hidden := range candidates {
			if start := end - len(hidden); start > 0 && path[start-1] == '.' && string(path[start:end]) == hidden {
				return true
			}
		}
		from = end + 1
	}
	return false
}
