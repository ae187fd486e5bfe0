package spec

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
)

// pieceSize is how much YAML the library is given at a time. Its tree takes 20 to
// 50 times the text.
const pieceSize = 128 << 10

var errIndivisible = errors.New("the YAML can be read only as a whole")

// fromPieces converts a large document in block style without building its whole
// tree. It cuts between the entries of a mapping or sequence, by indentation, and
// leaves all else to the library. A cut in the wrong place, such as in a quoted
// text or between an anchor and its alias, leaves a piece that the library
// refuses, and the error is errIndivisible.
func fromPieces(text []byte, size int) ([]byte, error) {
	p := pieces{size: size, total: len(text)}
	if first, rest := firstContent(text); string(bytes.TrimRight(first, " \r\n")) == "---" {
		text = rest
	}
	err := p.collection(text, 0)
	return p.out, err
}

type pieces struct {
	converter
	// size is that of a piece, and done how much of total has been converted.
	size, done, total int
}

// A block is a mapping or sequence whose entries start at one column.
type block struct {
	kind   yaml.Kind
	indent int
	seen   map[string]bool
}

func (p *pieces) collection(text []byte, depth int) error {
	first, _ := firstContent(text)
	indent, content := indentOf(first)
	b, brackets := block{yaml.MappingNode, indent, map[string]bool{}}, "{}"
	if isItem(content) {
		b.kind, brackets = yaml.SequenceNode, "[]"
	}
	if first == nil || depth > jsonx.MaxDepth {
		return errIndivisible
	}
	p.out = append(p.out, brackets[0])
	for len(text) > 0 {
		end, entries, err := b.cut(text, p.size)
		if err == nil && entries == 1 && end > p.size && b.kind == yaml.MappingNode {
			err = p.largeMember(b, text[:end], depth)
		} else if err == nil {
			err = p.piece(b, text[:end], depth)
		}
		if err != nil {
			return err
		}
		text = text[end:]
	}
	p.out = append(p.out, brackets[1])
	return nil
}

// cut returns the length of as many whole entries as fit in size, and of one at least.
func (b block) cut(text []byte, size int) (end, entries int, err error) {
	at, begun := 0, false
	for line := range bytes.Lines(text) {
		switch indent, content := indentOf(line); {
		case content == nil || indent > b.indent:
		case indent < b.indent || bytes.ContainsAny(content[:1], "?:%\t") || bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("...")):
			return 0, 0, errIndivisible
		case isItem(content) != (b.kind == yaml.SequenceNode): // a member's items may stand right below its key
		case !begun:
			begun = true
		default:
			end, entries = at, entries+1
		}
		if at += len(line); at > size && entries > 0 {
			return end, entries, nil
		}
	}
	return len(text), entries + 1, nil
}

// largeMember converts one member, in pieces if its value is a block below its key.
func (p *pieces) largeMember(b block, text []byte, depth int) error {
	line, value := firstContent(text)
	key, err := b.parse(line)
	first, _ := firstContent(value)
	indent, content := indentOf(first)
	if err != nil || len(key.Content) != 2 || !isAbsent(key.Content[1]) || key.Content[0].Kind != yaml.ScalarNode || b.seen[key.Content[0].Value] ||
		!isItem(content) && (indent <= b.indent || !bytes.Contains(content, []byte(":")) || bytes.ContainsAny(content[:1], "[{&!|>")) {
		return p.piece(b, text, depth)
	}
	b.seen[key.Content[0].Value] = true
	p.out = jsonx.AppendKey(p.out, key.Content[0].Value)
	return p.collection(value, depth+1)
}

func isAbsent(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style == 0 && n.Anchor == "" && n.Tag == "!!null"
}

// piece converts some of a block's entries.
func (p *pieces) piece(b block, text []byte, depth int) error {
	n, err := b.parse(text)
	if err == nil {
		err = p.reserve(len(text))
	}
	if err != nil {
		return err
	}
	if b.kind == yaml.MappingNode {
		p.members(n, b.seen, depth)
	} else {
		p.items(n, depth)
	}
	p.done += len(text)
	return p.err
}

// reserve makes room for the next piece, and for the rest at the rate so far.
// Growing by append would hold more than twice the result.
func (p *pieces) reserve(next int) error {
	if 2*next <= cap(p.out)-len(p.out) || p.done <= 8*p.size {
		return nil
	}
	size := int(1.03*float64(len(p.out))/float64(p.done)*float64(p.total)) + 4*next
	if err := memory.Afford(int64(size)); err != nil {
		return err
	}
	p.out = append(make([]byte, 0, size), p.out...)
	return nil
}

// parse returns text's tree, which must be entries of the block and nothing else.
func (b block) parse(text []byte) (*yaml.Node, error) {
	if err := affordTree(text); err != nil {
		return nil, err
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if decoder.Decode(&document) != nil || decoder.Decode(new(yaml.Node)) != io.EOF {
		return nil, errIndivisible
	}
	n := document.Content[0]
	merges := slices.ContainsFunc(n.Content, func(key *yaml.Node) bool { return key.Tag == "!!merge" })
	if n.Kind != b.kind || n.Style != 0 || n.Anchor != "" || n.Column != b.indent+1 || merges {
		return nil, errIndivisible
	}
	return n, nil
}

// firstContent returns the first line that is more than a comment, and what follows it.
func firstContent(text []byte) (line, rest []byte) {
	for line := range bytes.Lines(text) {
		text = text[len(line):]
		if _, content := indentOf(line); content != nil {
			return line, text
		}
	}
	return nil, nil
}

// indentOf splits a line. content is nil if it is empty or a comment.
func indentOf(line []byte) (indent int, content []byte) {
	content = bytes.TrimLeft(line, " ")
	if rest := bytes.TrimLeft(content, " \t\r\n"); len(rest) == 0 || rest[0] == '#' {
		return 0, nil
	}
	return len(line) - len(content), content
}

func isItem(content []byte) bool {
	return len(content) > 0 && content[0] == '-' && (len(content) == 1 || bytes.ContainsAny(content[1:2], " \t\r\n"))
}
