package jsonx

// A Picker takes the values out of a list's objects, by column. It expects each
// object's names in the order of the one before.
type Picker struct {
	// grows gives each name that is met a column. Otherwise it is passed.
	grows bool
	// names starts with one that stands before an object's first member.
	names  []pickedName
	index  map[string]int
	keys   []string
	values [][]byte
}

// A pickedName is one that is wanted, or that has been met.
type pickedName struct {
	// key is quoted, and has its colon.
	key string
	// column is -1 if the name is passed, and next is the name that last followed it.
	column, next int
}

// maxPassed bounds the unwanted names that a Picker learns.
const maxPassed = 4096

// NewPicker returns a Picker of the columns that it is given.
func NewPicker() *Picker { return newPicker(16) }

// NewPickerOfAll returns a Picker that gives every name a column, and expects so many.
func NewPickerOfAll(expected int) *Picker {
	p := newPicker(expected)
	p.grows, p.keys, p.values = true, make([]string, 0, expected), make([][]byte, 0, expected)
	return p
}

func newPicker(expected int) *Picker {
	return &Picker{names: make([]pickedName, 1, expected+1), index: make(map[string]int, expected)}
}

// Column returns the place of a name among the values, which it adds if need be.
// It must not be called after Pick.
func (p *Picker) Column(name string) int {
	i := p.index[name]
	if i == 0 {
		i = p.learn(Bytes(name), true)
	}
	return p.names[i].column
}

// Keys returns the columns' names, quoted and with their colon.
func (p *Picker) Keys() []string { return p.keys }

func (p *Picker) learn(name []byte, wanted bool) int {
	key := Freeze(append(AppendString(make([]byte, 0, len(name)+len(`"":`)), name), ':'))
	n := pickedName{key: key, column: -1}
	if wanted {
		n.column, p.keys, p.values = len(p.keys), append(p.keys, key), append(p.values, nil)
	}
	p.index[string(name)], p.names = len(p.names), append(p.names, n)
	return len(p.names) - 1
}

// Pick reads an object and returns its values, with nil for those that it lacks.
// The first of a repeated name counts. They are valid until the next Pick.
func (p *Picker) Pick(s *Scanner) [][]byte {
	clear(p.values)
	s.Object()
	for last := 0; ; {
		i := p.names[last].next
		if i == 0 || !s.NextIs(p.names[i].key) {
			if !s.Next() {
				return p.values
			}
			name, _ := s.Name()
			if i = p.index[string(name)]; i == 0 && (p.grows || len(p.names) < maxPassed) {
				i = p.learn(name, p.grows)
			}
			p.names[last].next = i
		}
		if value, column := s.Skip(), p.names[i].column; i > 0 && column >= 0 && p.values[column] == nil {
			p.values[column] = value
		}
		last = i
	}
}
