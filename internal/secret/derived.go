package secret

import (
	"slices"
	"sync"
)

// A Derived is something parsed from Values, such as a key pair, and parsed
// again when one of them changes.
type Derived[T any] struct {
	values []*Value
	parse  func(texts []string) (T, error)

	mu     sync.Mutex
	texts  []string
	result T
}

// Derive parses the texts of values, which parse gets in order.
func Derive[T any](parse func(texts []string) (T, error), values ...*Value) (*Derived[T], error) {
	d := &Derived[T]{values: values, parse: parse}
	d.texts = d.appendTexts(nil)
	var err error
	if d.result, err = parse(d.texts); err != nil {
		return nil, err
	}
	return d, nil
}

// Get returns the latest result that could be parsed. So a certificate and its
// key may be replaced one after the other.
func (d *Derived[T]) Get() T {
	d.mu.Lock()
	defer d.mu.Unlock()
	if texts := d.appendTexts(make([]string, 0, 4)); !slices.Equal(texts, d.texts) {
		d.texts = slices.Clone(texts)
		if result, err := d.parse(d.texts); err != nil {
			warn(err)
		} else {
			d.result = result
		}
	}
	return d.result
}

func (d *Derived[T]) appendTexts(texts []string) []string {
	for _, v := range d.values {
		texts = append(texts, v.Get())
	}
	return texts
}
