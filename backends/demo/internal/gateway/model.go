// Package gateway is a small in-memory OData V2 and V4 server that refuses
// what SAP Gateway refuses. It shares no code with the OData backend, so a
// mistake in one cannot hide the same mistake in the other.
package gateway

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shopspring/decimal"
)

// Version is the OData version of a service.
type Version int

// The versions that SAP Gateway serves.
const (
	V2 Version = 2
	V4 Version = 4
)

// Type is the type of a property, a parameter or a literal.
type Type int

// The types, with the Go type of their values.
const (
	String    Type = iota // string
	GUID                  // string, in lower case
	Boolean               // bool
	Integer               // decimal.Decimal
	Decimal               // decimal.Decimal
	Date                  // time.Time
	Timestamp             // time.Time
	untyped               // the literal null
)

// Trait is a set of restrictions on a property.
type Trait int

// The traits of a property.
const (
	Key        Trait = 1 << iota
	Required         // a create must give it
	Computed         // the server sets it and ignores a client's value
	Immutable        // only a create may set it
	NoFilter         // refused in $filter
	NoSort           // refused in $orderby
	Searchable       // a free-text search looks at it
)

// Property is a field of an entity or a parameter of an operation.
type Property struct {
	Name   string
	Label  string
	Type   Type
	Size   int    // a string's greatest length, or a decimal's scale
	Unit   string // the property that holds the currency or unit
	Traits Trait
}

func (p *Property) is(t Trait) bool { return p.Traits&t != 0 }

// initial is the value of a property that nobody has set. ABAP has no null
// strings or numbers.
func (p *Property) initial() any {
	switch p.Type {
	case String:
		return ""
	case Boolean:
		return false
	case Integer, Decimal:
		return decimal.Zero
	default:
		return nil
	}
}

// Row is one entity. A stored row is never changed, only replaced.
type Row map[string]any

// Text returns the value of a string property.
func (r Row) Text(name string) string {
	s, _ := r[name].(string)
	return s
}

// Number returns the value of an integer or decimal property.
func (r Row) Number(name string) decimal.Decimal {
	d, _ := r[name].(decimal.Decimal)
	return d
}

// Navigation leads from a parent to its children or back.
type Navigation struct {
	name   string
	target *Set
	down   bool // to the children
	many   bool
	back   *Navigation
}

// Set is an entity set with its type and its rows.
type Set struct {
	Name       string
	Label      string
	Properties []Property // the keys come first
	ETag       string     // the timestamp property that versions a row, if any
	Writable   bool       // if not, nothing may change it, and it can be read without a lock

	// Before may complete or refuse a change; After updates what depends on it.
	Before func(*Change) error
	After  func(*Change)

	navigations []*Navigation
	rows        []Row // ordered by key
}

// Compose makes child a part of s. The child's key must start with that of s.
// If it is no longer, each row of s has exactly one child.
func (s *Set) Compose(child *Set, down, up string) {
	toChildren := &Navigation{name: down, target: child, down: true, many: len(child.keys()) > len(s.keys())}
	toParent := &Navigation{name: up, target: s, back: toChildren}
	toChildren.back = toParent
	s.navigations = append(s.navigations, toChildren)
	child.navigations = append(child.navigations, toParent)
}

// Rows returns the rows whose key starts with the given values, in key order.
// The result is valid until the set next changes.
func (s *Set) Rows(key ...any) []Row {
	from, _ := s.search(key)
	to := from
	for to < len(s.rows) && s.compareKey(s.rows[to], key) == 0 {
		to++
	}
	return s.rows[from:to:to]
}

// Put stores row in place of any with the same key. It fills in the properties
// that row lacks.
func (s *Set) Put(row Row) {
	s.complete(row)
	if i, found := s.search(s.keyOf(row)); found {
		s.rows[i] = row
	} else {
		s.rows = slices.Insert(s.rows, i, row)
	}
}

func (s *Set) complete(row Row) {
	for _, p := range s.Properties {
		if row[p.Name] == nil {
			row[p.Name] = p.initial()
		}
	}
}

// remove deletes row and its children.
func (s *Set) remove(row Row) {
	for _, nav := range s.navigations {
		if nav.down {
			for _, child := range slices.Clone(s.follow(nav, row)) {
				nav.target.remove(child)
			}
		}
	}
	if i, found := s.search(s.keyOf(row)); found {
		s.rows = slices.Delete(s.rows, i, i+1)
	}
}

func (s *Set) follow(nav *Navigation, row Row) []Row {
	if nav.down {
		return nav.target.Rows(s.keyOf(row)...)
	}
	return nav.target.Rows(nav.target.keyOf(row)...)
}

func (s *Set) search(key []any) (int, bool) {
	return slices.BinarySearchFunc(s.rows, key, s.compareKey)
}

func (s *Set) compareKey(row Row, key []any) int {
	for i, value := range key {
		if c := compare(row[s.Properties[i].Name], value); c != 0 {
			return c
		}
	}
	return 0
}

func (s *Set) keys() []Property {
	n := 0
	for n < len(s.Properties) && s.Properties[n].is(Key) {
		n++
	}
	return s.Properties[:n]
}

func (s *Set) keyOf(row Row) []any {
	var key []any
	for _, p := range s.keys() {
		key = append(key, row[p.Name])
	}
	return key
}

func (s *Set) typeName() string { return s.Name + "Type" }

func (s *Set) having(t Trait) []string {
	var names []string
	for _, p := range s.Properties {
		if p.is(t) {
			names = append(names, p.Name)
		}
	}
	return names
}

func (s *Set) navigation(name string) *Navigation {
	return first(s.navigations, func(n *Navigation) bool { return n.name == name })
}

func property(among []Property, name string) *Property {
	for i := range among {
		if among[i].Name == name {
			return &among[i]
		}
	}
	return nil
}

// Operation is a function or an action that returns entities.
type Operation struct {
	Name       string
	Label      string
	Parameters []Property
	Set        *Set

	// An operation has one of these two. Find is a function that returns rows of
	// Set. Act is an action bound to one row of Set, which it changes.
	Find func(parameters Row) []Row
	Act  func(c *Change, parameters Row) error
}

// Service is an OData service.
type Service struct {
	Version    Version
	Path       string // of the service root, without the last slash
	Namespace  string
	Sets       []*Set
	Operations []*Operation
	PageSize   int // the most rows in one answer

	mu        sync.RWMutex
	lastStamp time.Time
}

// Snapshot returns the present rows of the named set, or nil if there is none.
func (s *Service) Snapshot(name string) []Row {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if set := s.set(name); set != nil {
		return slices.Clone(set.rows)
	}
	return nil
}

func (s *Service) set(name string) *Set {
	return first(s.Sets, func(set *Set) bool { return set.Name == name })
}

func first[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

// compare orders two values of one type, with null first.
func compare(a, b any) int {
	if a == nil || b == nil {
		return compareBools(a != nil, b != nil)
	}
	switch a := a.(type) {
	case decimal.Decimal:
		return a.Cmp(b.(decimal.Decimal))
	case time.Time:
		return a.Compare(b.(time.Time))
	case bool:
		return compareBools(a, b.(bool))
	default:
		return strings.Compare(a.(string), b.(string))
	}
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
