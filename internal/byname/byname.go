// Package byname finds the items of a list by name, in time that grows with the
// list and the number of names, and not with their product.
package byname

import "sync/atomic"

// few is both the length of a list that is always searched from its start, and
// how many such searches cost as much as an index.
const few = 16

// A List is safe for concurrent use. Its items must not change.
type List[T any] struct {
	Items    []T
	name     func(T) string
	searches atomic.Int32
	places   atomic.Pointer[map[string]int]
}

// In returns a List of items. It costs nothing until it is searched often.
func In[T any](items []T, name func(T) string) *List[T] { return &List[T]{Items: items, name: name} }

// Names returns a List of items that are their own names.
func Names(names []string) *List[string] { return In(names, func(name string) string { return name }) }

// Index returns the place of the first item with that name, or -1.
func (l *List[T]) Index(name string) int {
	if places := l.indexed(); places != nil {
		return places[name] - 1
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

// indexed returns 1 + the place of each name, or nil while searching is cheaper.
func (l *List[T]) indexed() map[string]int {
	if places := l.places.Load(); places != nil {
		return *places
	}
	if len(l.Items) <= few || l.searches.Add(1) <= few {
		return nil
	}
	places := make(map[string]int, len(l.Items))
	for i := len(l.Items); i > 0; i-- {
		places[l.name(l.Items[i-1])] = i
	}
	l.places.Store(&places)
	return places
}
