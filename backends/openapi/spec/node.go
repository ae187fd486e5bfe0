package spec

import (
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

// A node is a part of a document, with the file that its references start from.
type node struct {
	gjson.Result
	file string
}

// get returns a member whose name is a plain word, or an item by its index.
func (n node) get(name string) node { return node{n.Get(name), n.file} }

func (n node) text(name string) string { return n.Get(name).String() }

func (n node) texts(name string) (texts []string) {
	for _, item := range n.get(name).members() {
		texts = append(texts, item.String())
	}
	return texts
}

// members yields an object's members, or an array's items under their indexes.
func (n node) members() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		if n.Type != gjson.JSON {
			return
		}
		i, array := -1, n.IsArray()
		n.ForEach(func(key, value gjson.Result) bool {
			if i++; array {
				key.Str = strconv.Itoa(i)
			}
			return yield(key.Str, node{value, n.file})
		})
	}
}

// A location is a file, relative to the spec's folder, and a JSON pointer.
type location struct{ file, pointer string }

// A resolver finds what references point to.
type resolver struct {
	// folder is empty if references may not leave the document.
	folder string
	nodes  map[location]node
	// indexed marks the nodes whose members are in nodes.
	indexed map[location]bool
}

func newResolver(folder string, root node) resolver {
	return resolver{folder, map[location]node{{file: root.file}: root}, map[location]bool{}}
}

// maxHops ends a chain of references that leads back to itself.
const maxHops = 32

// follow returns n, or what it refers to.
func (r *resolver) follow(n node) (node, error) {
	for range maxHops {
		ref := n.text("$ref")
		if ref == "" {
			return n, nil
		}
		var err error
		if n, _, err = r.resolve(n.file, ref); err != nil {
			return node{}, err
		}
	}
	return node{}, errors.New("a $ref refers to itself")
}

func (r *resolver) resolve(from, ref string) (node, location, error) {
	file, pointer, _ := strings.Cut(ref, "#")
	at := location{from, unescape(pointer)}
	if file != "" {
		at.file = path.Join(path.Dir(from), unescape(file))
		if r.folder == "" || strings.Contains(file, ":") || path.IsAbs(file) || !filepath.IsLocal(at.file) {
			return node{}, at, fmt.Errorf("$ref %q is not followed: only files in the spec's own folder are read", ref)
		}
	}
	n, err := r.find(at)
	if err != nil {
		return node{}, at, fmt.Errorf("$ref %q: %w", ref, err)
	}
	return n, at, nil
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (r *resolver) find(at location) (node, error) {
	if n, ok := r.nodes[at]; ok {
		return n, nil
	}
	if at.pointer == "" {
		return r.read(at.file)
	}
	if i := strings.LastIndexByte(at.pointer, '/'); i >= 0 {
		parent := location{at.file, at.pointer[:i]}
		n, err := r.find(parent)
		if err != nil {
			return node{}, err
		}
		if !r.indexed[parent] {
			r.indexed[parent] = true
			for name, member := range n.members() {
				r.nodes[location{at.file, parent.pointer + "/" + pointerEscaper.Replace(name)}] = member
			}
		}
	}
	if n, ok := r.nodes[at]; ok {
		return n, nil
	}
	return node{}, errors.New("the document has nothing there")
}

func (r *resolver) read(file string) (node, error) {
	// A Root refuses a symbolic link that leads out of the folder.
	root, err := os.OpenRoot(r.folder)
	if err != nil {
		return node{}, err
	}
	_, err = root.Stat(file)
	if err = errors.Join(err, root.Close()); err != nil {
		return node{}, err
	}
	text, err := textfile.Read(filepath.Join(r.folder, file))
	if err != nil {
		return node{}, err
	}
	value, err := parseText(text)
	if err != nil {
		return node{}, err
	}
	n := node{value, file}
	r.nodes[location{file: file}] = n
	return n, nil
}
