package odata

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/byname"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	defaultAggregateRows = 100_000
	// aggregatePage rows, within aggregateRoom bytes, are held at a time.
	aggregatePage = 4999
	aggregateRoom = 4 << 20
	maxMeasures   = 20
	// answerTime is kept back from the call's time, to say why it failed.
	answerTime = 200 * time.Millisecond
)

// An aggregation is a checked request for totals.
type aggregation struct {
	*request
	groups   []*edm.Property
	measures []measure
}

// A measure is one column of totals, under the name that the caller wrote.
type measure struct {
	name     string
	method   method
	property *edm.Property // nil for count
}

// method is named as $apply names it.
type method string

const (
	count   method = "count"
	sum     method = "sum"
	minimum method = "min"
	maximum method = "max"
	average method = "average"
)

var methods = map[string]method{"sum": sum, "min": minimum, "max": maximum, "avg": average, "average": average}

// aggregate totals a set by group: in the service where it can, else here.
func (s *service) aggregate(ctx context.Context, call *mcp.Call, set *entitySet) (*mcp.Result, error) {
	r, err := s.parse(call, set, set.Type.Result)
	if err != nil {
		return nil, err
	}
	a := &aggregation{request: r}
	if err := a.parse(texts(call.Args.Get("group_by")), texts(call.Args.Get("measures"))); err != nil {
		return nil, err
	}
	if err := s.confine(ctx, r, activeOnly); err != nil {
		return nil, err
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(answerTime, time.Until(deadline)/10)))
		defer cancel()
	}
	t, err := s.total(ctx, call, a)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, mcp.Errorf(mcp.TooLarge, "The rows could not all be read within call_timeout, so there is no total. Narrow the filter.")
	}
	if err != nil {
		return nil, err
	}
	return t.page(call)
}

func (a *aggregation) parse(groups, measures []string) error {
	for _, name := range groups {
		if err := a.groupBy(strings.TrimSpace(name)); err != nil {
			return mcp.Errorf(mcp.InvalidArguments, "group_by: %v", err)
		}
	}
	if len(measures) > maxMeasures {
		return mcp.Errorf(mcp.TooLarge, "measures: the limit is %d.", maxMeasures)
	}
	if len(measures) == 0 {
		measures = []string{string(count)}
	}
	for _, text := range measures {
		if err := a.measure(strings.TrimSpace(text)); err != nil {
			return mcp.Errorf(mcp.InvalidArguments, "measures: %v", err)
		}
	}
	a.groups = byname.In(a.groups, func(p *edm.Property) string { return p.Name }).Distinct()
	return nil
}

// scalar returns the visible property of that name, which must hold one plain value.
func (a *aggregation) scalar(name string) (*edm.Property, error) {
	simple := func(p *edm.Property) bool {
		return !p.Type.Collection && p.Type.Kind != edm.Complex && p.Type.Kind != edm.Stream && p.Type.Kind != edm.Geo
	}
	if p := a.scope.property(name); p != nil && simple(p) && !a.scope.hides(name) {
		return p, nil
	}
	var valid []string
	for _, p := range a.scope.properties() {
		if simple(p) {
			valid = append(valid, p.Name)
		}
	}
	return nil, fmt.Errorf("%q is not a simple property. %s", suggest.Clip(name), suggest.Choices(name, valid))
}

func (a *aggregation) groupBy(name string) error {
	p, err := a.scalar(name)
	if err == nil {
		a.groups = append(a.groups, p)
	}
	return err
}

func (a *aggregation) measure(text string) error {
	if slices.ContainsFunc(a.measures, func(m measure) bool { return m.name == text }) {
		return nil
	}
	name, argument, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	name, argument = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(argument)
	if name == string(count) && (argument == "" || argument == "*") {
		a.measures = append(a.measures, measure{name: text, method: count})
		return nil
	}
	m := measure{name: text, method: methods[name]}
	if m.method == "" || !strings.HasSuffix(text, ")") {
		return fmt.Errorf("%q is none of count, sum(P), min(P), max(P) and avg(P)", suggest.Clip(text))
	}
	var err error
	if m.property, err = a.scalar(argument); err != nil {
		return err
	}
	if (m.method == sum || m.method == average) && !m.property.Type.Kind.IsNumber() {
		return fmt.Errorf("%s needs a number, and %s is %s", name, argument, m.property.Type)
	}
	if unit := m.property.Unit; unit != "" && a.groupBy(unit) != nil {
		return fmt.Errorf("%s has a currency or unit that cannot be grouped by, so a total could mix them", argument)
	}
	a.measures = append(a.measures, m)
	return nil
}

// total takes the cheapest way that the service offers. A service that declares
// one and then refuses it is read row by row.
func (s *service) total(ctx context.Context, call *mcp.Call, a *aggregation) (*totals, error) {
	t := newTotals(a)
	var err error
	switch set := a.scope.set; {
	case a.filter.IsNone():
		return t, nil
	case a.verifier != nil: // only rows can be checked against a row filter
		return s.totalOfRows(ctx, call, a)
	case a.onlyCounts() && !set.NoCount:
		t.group(nil).rows, err = s.count(ctx, call, a.request)
	case set.Apply:
		err = s.drain(ctx, call, s.applyListing(a), t, t.addTotals)
	default:
		return s.totalOfRows(ctx, call, a)
	}
	if errors.Is(err, errIgnoresApply) || slices.Contains(unsupportedStatuses, statusOf(err)) {
		return s.totalOfRows(ctx, call, a)
	}
	return t, err
}

func (s *service) totalOfRows(ctx context.Context, call *mcp.Call, a *aggregation) (*totals, error) {
	l, err := s.rowListing(ctx, a)
	if err != nil {
		return nil, err
	}
	t := newTotals(a)
	return t, s.drain(ctx, call, l, t, t.addRow)
}

// unsupportedStatuses are the ways in which services refuse what they cannot do.
var unsupportedStatuses = []int{
	http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusInternalServerError, http.StatusNotImplemented,
}

func (a *aggregation) onlyCounts() bool {
	return len(a.groups) == 0 && !slices.ContainsFunc(a.measures, func(m measure) bool { return m.method != count })
}

// rowListing reads the rows themselves, with no more fields than the totals need.
func (s *service) rowListing(ctx context.Context, a *aggregation) (*listing, error) {
	r := *a.request
	r.top, r.count = aggregatePage, !r.scope.set.NoCount
	needed := slices.Clone(a.groups)
	onlySums := !slices.ContainsFunc(a.groups, (*edm.Property).IsMeasure)
	for _, m := range a.measures {
		onlySums = onlySums && m.method == sum && m.property.IsMeasure()
		if m.property != nil {
			needed = append(needed, m.property)
		}
	}
	switch typ := r.scope.typ; {
	case !typ.Analytical:
		needed = append(needed, typ.Key...)
	case !onlySums:
		// With a $select the service would add rows up, which only sums of measures by dimensions survive.
		needed = nil
	default:
		needed = append(needed, r.checkedDimensions()...)
	}
	r.projection.Select = byname.Names(append(r.projection.Select, names(needed)...)).Distinct()
	return s.listing(ctx, &r)
}

// applyListing has the service work out the totals.
func (s *service) applyListing(a *aggregation) *listing {
	var terms, names []string
	for i, m := range a.measures {
		if m.method == count {
			terms = append(terms, "$count as "+alias(i))
		} else {
			terms = append(terms, m.property.Name+" with "+string(m.method)+" as "+alias(i))
		}
	}
	var order expr.Order
	for _, p := range a.groups {
		names, order = append(names, p.Name), order.Then(p.Name)
	}
	apply := "aggregate(" + strings.Join(terms, ",") + ")"
	if len(names) > 0 {
		apply = "groupby((" + strings.Join(names, ",") + ")," + apply + ")"
	}
	if !a.filter.IsAll() {
		apply = "filter(" + a.filter.String() + ")/" + apply
	}
	// The rows have no declared type. Nothing of them is passed on but the groups
	// and measures, which have been checked.
	l := &listing{connection: s.connection, top: aggregatePage, plain: a.scope.set.NoTop || a.scope.set.NoSkip}
	l.path, l.template = a.address()
	l.query = withOption(withOption("", "$apply", apply), "$orderby", order.String())
	return l
}

func alias(i int) string { return fmt.Sprintf("mcp_total_%d", i) }

// drain passes every row of a listing to add, or fails.
func (s *service) drain(ctx context.Context, call *mcp.Call, l *listing, t *totals, add func(row []byte) error) error {
	limit := int64(s.config.aggregateRows())
	room := aggregateRoom
	if l.plain {
		// What was left of an answer could only be had by reading it again.
		l.top, room = 0, destination.MaxResponse
	}
	var h harvest
	var done int64
	for at := new(l.start()); at != nil; {
		h.reset()
		if err := l.gather(ctx, call, &h, *at, room); err != nil {
			return err
		}
		if h.shifted {
			err := mcp.Errorf(mcp.Conflict, "Rows were added or removed while they were read, so a total would be wrong. Try again, or narrow the filter.")
			err.Retryable = true
			return err
		}
		n := l.pageRows(&h)
		if done += int64(n); done > limit || h.total > limit {
			return mcp.Errorf(mcp.TooLarge, "More than %d rows match, which is the limit for a total (aggregate_rows). Narrow the filter.", limit)
		}
		for i := range n {
			if err := add(h.at(i)); err != nil {
				return err
			}
		}
		if l.guard != nil {
			h.total = 0 // it may count rows that are not the caller's
		}
		if at = l.positionOf(&h, n); at != nil {
			call.Progress(done, h.total, "rows read")
		}
	}
	t.status, t.warnings = h.status, h.warnings
	return nil
}
