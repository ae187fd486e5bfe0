package odata

import "github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"

// A picker takes the values out of shaped rows, by column.
type picker struct {
	// grows gives each name that is met a column. Otherwise it is passed.
	grows bool
	// keys are the columns' names, quoted and with their colon.
	keys  []string
	index map[string]int
	// follows has, at 1 + each column, the one that came after it in the last row.
	follows []int
	values  [][]byte
}

func newPicker(grows bool) *picker {
	return &picker{grows: grows, index: map[string]int{}, follows: []int{0}}
}

// column returns the place of a name among the values, which it adds if need be.
func (p *picker) column(name string) int {
	i, known := p.index[name]
	if !known {
		i, p.index[name] = len(p.keys), len(p.keys)
		p.keys, p.follows, p.values = append(p.keys, string(jsonx.AppendKey(nil, name))), append(p.follows, 0), append(p.values, nil)
	}
	return i
}

// pick returns a row's values, with nil for those that it lacks. They are valid
// until the next row.
func (p *picker) pick(row []byte) [][]byte {
	clear(p.values)
	s, last := jsonx.NewScanner(row), -1
	for s.Object(); ; {
		i := p.follows[last+1]
		if len(p.keys) == 0 || !s.NextIs(p.keys[i]) {
			if !s.Next() {
				return p.values
			}
			name, _ := s.Name()
			var known bool
			if i, known = p.index[string(name)]; !known && !p.grows {
				s.Skip()
				continue
			} else if !known {
				i = p.column(string(name))
			}
			p.follows[last+1] = i
		}
		p.values[i], last = s.Skip(), i
	}
}
