// Package byname finds the items of a list by name, in time that grows with the
// list and the number of names, and not with their product.
package byname

// few is both the length of a list that is always searched from its start, and
// how many such searches cost as much as an index.
const few = 16

// A List is not for concurrent use. Its items must not change.
type List[T any] struct {
	Items    []T
	name     func(T) string
	searches int
	// places has 1 + the place of each name. It is nil while searching is cheaper.
	places map[string]int
}

// In returns a List of items. It costs nothing until it is searched often.
func In[T any](items []T, name func(T) string) *List[T] { return &List[T]{Items: items, name: name} }

// Names returns a List of items that are their own names.
func Names(names []string) *List[string] { return In(names, func(name string) string { return name }) }

// Index returns the place of the first item with that name, or -1.
func (l *List[T]) Index(name string) int {
	if l.searches++; l.places == nil && min(l.searches, len(l.Items)) > few {
		l.places = make(map[string]int, len(l.Items))
		for i := len(l.Items); i > 0; i-- {
			l.places[l.name(l.Items[i-1])] = i
		}
	}
	if l.places != nil {
		return l.places[name] - 1
	}
	for i, item := range l.Items {
		if l.name(item) == name {
			return i
		}
	}
	return -1
}

// Find returns the first item with that name, or the zero item.
func (l *List[T]) Find(name string) (item T) {
	if i := l.Index(name); i >= 0 {
		return l.Items[i]
	}
	return item
}

// Distinct returns the first item of each name.
func (l *List[T]) Distinct() []T {
	distinct := make([]T, 0, len(l.Items))
	for i, item := range l.Items {
		if l.Index(l.name(item)) == i {
			distinct = append(distinct, item)
		}
	}
	return distinct
}
