package jsoncut

import (
	"bytes"
	"strings"
)

// Hides reports whether path is, or lies within, one of the hidden paths.
func Hides(hidden []string, path string) bool {
	return hiddenPaths{all: hidden}.match([]byte("."+path+"."), 1)
}

type hiddenPaths struct {
	all []string
	// byLastName is nil if they are few.
	byLastName map[string][]string
}

func indexHidden(paths []string) hiddenPaths {
	h := hiddenPaths{all: paths}
	if len(paths) > fewPaths {
		h.byLastName = make(map[string][]string, len(paths))
		for _, path := range paths {
			name := path[strings.LastIndexByte(path, '.')+1:]
			h.byLastName[name] = append(h.byLastName[name], path)
		}
	}
	return h
}

// match takes a path that starts and ends with a dot, and looks for a hidden one
// that ends with any of its names from offset from on.
func (h hiddenPaths) match(path []byte, from int) bool {
	for from < len(path) {
		end, candidates := from+bytes.IndexByte(path[from:], '.'), h.all
		if h.byLastName != nil {
			candidates = h.byLastName[string(path[from:end])]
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
