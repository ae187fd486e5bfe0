package expr

import (
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/byname"
)

// A Projection is a checked select and expand, in one form for both versions.
// The zero Projection asks for every property and no navigation.
type Projection struct {
	// Select lists the paths of structural properties. Empty means all.
	Select []string
	Expand []*Expansion

	all     bool // * was selected
	untyped bool // its paths are as the caller wrote them
	unasked bool // only Require has asked for it
}

// An Expansion is a navigation whose target comes with each row.
type Expansion struct {
	// Name is the navigation, after any complex properties that lead to it.
	Name   string
	Member Member
	Projection

	filter   Filter
	order    Order
	paging   []string
	narrowed bool // the caller has given a filter, an order or paging
}

// Projection parses and checks a select and an expand. Each string may be a
// list with commas. Selecting a navigation, or a path through one, expands it.
func (c Context) Projection(selects, expands []string) (Projection, error) {
	root := Projection{untyped: c.Scope == nil}
	var item expandItem
	var err error
	if text := joinItems(selects); text != "" {
		if item.selects, err = parseAll(parser{src: text}, (*parser).selects); err != nil {
			return Projection{}, annotate(err, "select: ", "")
		}
	}
	if text := joinItems(expands); text != "" {
		if item.expands, err = parseAll(parser{src: text}, (*parser).expands); err != nil {
			return Projection{}, annotate(err, "expand: ", "")
		}
	}
	if err := root.addExpands(c, item.expands); err != nil {
		return Projection{}, annotate(err, "expand: ", "")
	}
	if err := root.addSelects(c, item.selects); err != nil {
		return Projection{}, annotate(err, "select: ", "")
	}
	root.dropRepeats()
	return root, nil
}

func joinItems(items []string) string { return strings.TrimSpace(strings.Join(items, ",")) }

func (p *Projection) addSelects(c Context, selects []path) error {
	for _, selected := range selects {
		if err := p.addSelect(c, selected); err != nil {
			return err
		}
	}
	return nil
}

func (p *Projection) addSelect(c Context, selected path) error {
	if p.untyped {
		p.Select = append(p.Select, selected.String())
		return nil
	}
	if selected[0] == "*" {
		p.all, p.Select = true, nil
		return nil
	}
	head, member, err := firstNavigation(c.Scope, selected)
	if err != nil {
		return err
	}
	if member.navigates() {
		expansion, err := p.expansion(c, head, member)
		if err != nil || len(head) == len(selected) {
			return err
		}
		return expansion.addSelect(Context{c.Version, member.Scope}, selected[len(head):])
	}
	if c.Version == edm.V2 { // it cannot select a part of a complex property
		head = head[:1]
	}
	if !p.all {
		p.Select = append(p.Select, head.String())
	}
	return nil
}

func (p *Projection) dropRepeats() {
	if len(p.Select) > 1 && !p.untyped {
		p.Select = byname.Names(p.Select).Distinct()
	}
	for _, e := range p.Expand {
		e.dropRepeats()
	}
}

// firstNavigation follows p through complex properties, to its first
// navigation or else to its end.
func firstNavigation(scope Scope, p path) (head path, member Member, err error) {
	for i, name := range p {
		if name == "*" && scope != nil {
			return p[:i], member, nil
		}
		if member, err = lookup(scope, p[:i], name); err != nil || member.navigates() {
			return p[:i+1], member, err
		}
		scope = member.Scope
	}
	return p, member, nil
}

func (p *Projection) addExpands(c Context, items []expandItem) error {
	for _, item := range items {
		if err := p.addExpand(c, item); err != nil {
			return err
		}
	}
	return nil
}

func (p *Projection) addExpand(c Context, item expandItem) error {
	if p.untyped {
		expansion := &Expansion{Name: item.path.String(), untyped: true}
		p.Expand = append(p.Expand, expansion)
		return expansion.addOptions(c, item)
	}
	head, member, err := firstNavigation(c.Scope, item.path)
	if err != nil {
		return err
	}
	if !member.navigates() {
		return invalid("%s is not a navigation; it comes without being expanded", item.path)
	}
	expansion, err := p.expansion(c, head, member)
	if err != nil {
		return err
	}
	c.Scope = member.Scope
	if item.path = item.path[len(head):]; len(item.path) > 0 {
		err = expansion.addExpand(c, item)
	} else {
		err = expansion.addOptions(c, item)
	}
	return annotate(err, "in "+expansion.Name+", ", "")
}

// expansion returns the expansion of a navigation, adding it if it is new.
// Every expansion starts here, so none lacks its row filter.
func (p *Projection) expansion(c Context, navigation path, member Member) (*Expansion, error) {
	name := navigation.String()
	if existing := p.Expansion(name); existing != nil {
		return existing, nil
	}
	if member.NotExpandable {
		return nil, invalid("the service cannot expand %s", name)
	}
	if !member.Rows.IsAll() && (c.Version == edm.V2 || !member.Type.Collection || member.Rows.usesIt()) {
		return nil, restricted(navigation, "expand")
	}
	expansion := &Expansion{Name: name, Member: member, filter: member.Rows}
	p.Expand = append(p.Expand, expansion)
	return expansion, nil
}

// Expansion returns the expansion with that name, or nil.
func (p *Projection) Expansion(name string) *Expansion {
	for _, e := range p.Expand {
		if e.Name == name {
			return e
		}
	}
	return nil
}

func (e *Expansion) addOptions(c Context, item expandItem) error {
	if item.filter != nil || item.order != nil || item.paging != nil {
		if err := e.narrow(c, item); err != nil {
			return err
		}
	}
	if err := e.addExpands(c, item.expands); err != nil {
		return err
	}
	return e.addSelects(c, item.selects)
}

// narrow applies the options that choose among the rows of a collection.
func (e *Expansion) narrow(c Context, item expandItem) (err error) {
	const options = "$filter, $orderby, $top or $skip"
	switch {
	case e.untyped:
	case c.Version == edm.V2:
		return unsupported(options+" inside expand on this OData V2 service", "list the navigation's rows instead")
	case !e.Member.Type.Collection:
		return invalid("there is one entity, which takes no %s", options)
	case e.narrowed:
		return invalid("give %s in one item only", options)
	}
	e.narrowed, e.paging = true, item.paging
	if e.order, err = (&checker{Context: c, nested: true, sorting: true}).order(item.order); err != nil || item.filter == nil {
		return err
	}
	filter, err := (&checker{Context: c, nested: true}).filter(item.filter)
	e.filter = filter.And(e.filter)
	return err
}

// Options returns the values of $select and $expand, not yet percent-encoded.
// Either may be empty.
func (p *Projection) Options(version edm.Version) (selects, expands string) {
	if version == edm.V2 && !p.untyped {
		if p.selective() {
			selects = strings.Join(p.selectPaths(nil, ""), ",")
		}
		return selects, strings.Join(p.expandPaths(nil, ""), ",")
	}
	items := make([]string, len(p.Expand))
	for i, e := range p.Expand {
		items[i] = e.nested(version)
	}
	return strings.Join(p.Select, ","), strings.Join(items, ",")
}

// nested writes an expansion as V4 does.
func (e *Expansion) nested(version edm.Version) string {
	selects, expands := e.Options(version)
	var options []string
	for _, option := range [][2]string{{"$select=", selects}, {"$filter=", e.filter.text}, {"$orderby=", e.order.String()}, {"$expand=", expands}} {
		if option[1] != "" {
			options = append(options, option[0]+option[1])
		}
	}
	if options = append(options, e.paging...); len(options) == 0 {
		return e.Name
	}
	return e.Name + "(" + strings.Join(options, ";") + ")"
}

// selective reports whether anything is selected, at any depth.
func (p *Projection) selective() bool {
	return len(p.Select) > 0 || slices.ContainsFunc(p.Expand, func(e *Expansion) bool { return e.selective() })
}

// selectPaths lists V2's $select, which must name the expanded navigations too.
func (p *Projection) selectPaths(paths []string, prefix string) []string {
	if len(p.Select) == 0 {
		paths = append(paths, prefix+"*")
	}
	for _, name := range p.Select {
		paths = append(paths, prefix+name)
	}
	for _, e := range p.Expand {
		if e.selective() {
			paths = e.selectPaths(paths, prefix+e.Name+"/")
		} else {
			paths = append(paths, prefix+e.Name)
		}
	}
	return paths
}

// expandPaths lists V2's $expand, in which a path implies its beginnings.
func (p *Projection) expandPaths(paths []string, prefix string) []string {
	for _, e := range p.Expand {
		if len(e.Expand) == 0 {
			paths = append(paths, prefix+e.Name)
		}
		paths = e.expandPaths(paths, prefix+e.Name+"/")
	}
	return paths
}
