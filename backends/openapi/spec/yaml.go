package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
)

// nodeCost is about the bytes that the YAML library takes for a key or a value.
const nodeCost = 350

// parseText reads JSON, which it keeps, or YAML.
func parseText(text []byte) (gjson.Result, error) {
	if json.Valid(text) {
		return gjson.Parse(jsonx.Freeze(text)), nil
	}
	converted, err := []byte(nil), errIndivisible
	if len(text) > 8*pieceSize {
		converted, err = fromPieces(text, pieceSize)
	}
	if errors.Is(err, errIndivisible) {
		converted, err = fromWhole(text)
	}
	if errors.Is(err, memory.ErrShort) {
		err = fmt.Errorf("as YAML %w, or convert the file to JSON", err)
	}
	return gjson.Parse(jsonx.Freeze(converted)), err
}

func fromWhole(text []byte) ([]byte, error) {
	if err := affordTree(text); err != nil {
		return nil, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, fmt.Errorf("this is neither JSON nor YAML: %w", err)
	}
	return FromYAML(&root)
}

func affordTree(text []byte) error {
	nodes := bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte(":")) + bytes.Count(text, []byte(","))
	return memory.Afford(int64(nodeCost*nodes + 3*len(text)))
}

// maxAliased bounds the JSON that aliases may add, since a few nested ones can
// stand for gigabytes.
const maxAliased = 16 << 20

// FromYAML returns YAML as JSON, with every digit and the order of members
// kept. What only YAML takes for a number or a date, such as 000010, is text.
func FromYAML(n *yaml.Node) ([]byte, error) {
	var c converter
	c.value(n, 0)
	return c.out, c.err
}

type converter struct {
	out []byte
	err error
	// aliases counts those being expanded, and aliased what they have added.
	aliases, aliased int
}

func (c *converter) value(n *yaml.Node, depth int) {
	if !c.enter(n, depth) {
		return
	}
	switch n.Kind {
	case yaml.DocumentNode:
		c.value(n.Content[0], depth)
	case yaml.AliasNode:
		c.aliases++
		c.value(n.Alias, depth+1)
		c.aliases--
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		c.items(n, depth)
		c.out = append(c.out, ']')
	case yaml.MappingNode:
		c.out = append(c.out, '{')
		c.members(n, map[string]bool{}, depth)
		c.out = append(c.out, '}')
	default:
		c.scalar(n)
	}
}

func (c *converter) enter(n *yaml.Node, depth int) bool {
	if c.aliases > 0 {
		c.aliased += len(n.Value) + len(n.Content) + 1
	}
	if c.aliased > maxAliased || depth > 10*jsonx.MaxDepth {
		c.err = errors.New("the YAML is nested too deeply, or its aliases expand without end")
	}
	return c.err == nil
}

func (c *converter) items(n *yaml.Node, depth int) {
	for _, item := range n.Content {
		c.out = jsonx.AppendComma(c.out)
		c.value(item, depth+1)
	}
}

// members appends those of a mapping, then those that "<<" merges into it.
func (c *converter) members(n *yaml.Node, seen map[string]bool, depth int) {
	if !c.enter(n, depth) {
		return
	}
	var merged []*yaml.Node
	switch n.Kind {
	case yaml.AliasNode:
		c.aliases++
		c.members(n.Alias, seen, depth+1)
		c.aliases--
	case yaml.SequenceNode:
		merged = n.Content
	case yaml.MappingNode:
		for i := 0; i+1 < len(n.Content); i += 2 {
			if key, value := n.Content[i], n.Content[i+1]; key.Tag == "!!merge" {
				merged = append(merged, value)
			} else if !seen[key.Value] && c.enter(key, depth) {
				seen[key.Value] = true
				c.out = jsonx.AppendKey(c.out, key.Value)
				c.value(value, depth+1)
			}
		}
	}
	for _, m := range merged {
		c.members(m, seen, depth+1)
	}
}

func (c *converter) scalar(n *yaml.Node) {
	switch tag, lower := n.ShortTag(), strings.ToLower(n.Value); {
	case tag == "!!null":
		c.out = append(c.out, "null"...)
	case tag == "!!bool" && (lower == "true" || lower == "false"):
		c.out = append(c.out, lower...)
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(n.Value)):
		c.out = append(c.out, n.Value...)
	default:
		c.out = jsonx.AppendString(c.out, n.Value)
	}
}
