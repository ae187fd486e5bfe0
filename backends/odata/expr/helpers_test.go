package expr

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
)

// members is a Scope.
type members map[string]Member

func (m members) Member(name string) (Member, bool) {
	member, ok := m[name]
	return member, ok
}

func (m members) Names() []string { return slices.Sorted(maps.Keys(m)) }

func of(kind edm.Kind) Member { return Member{Type: edm.Type{Kind: kind}} }

func leadsTo(target Scope, many bool) Member {
	return Member{Type: edm.Type{Kind: edm.Entity, Collection: many}, Scope: target}
}

var color = &edm.EnumType{Namespace: "NS", Name: "Color", Members: []string{"Red", "Blue"}, Flags: true}

// orders returns the context of a sales order, with the types that its version has.
func orders(version edm.Version) Context {
	day, clock := of(edm.Date), of(edm.TimeOfDay)
	if version == edm.V2 {
		day, clock = Member{Type: edm.Type{Kind: edm.DateTime, DateOnly: true}}, of(edm.Time)
	}
	product := members{"Name": of(edm.String), "Price": of(edm.Decimal)}
	item := members{"Quantity": of(edm.Decimal), "Name": of(edm.String), "Product": leadsTo(product, false)}
	mine := Equal("Name", Value{present: true, kind: edm.String, text: "me"}, version)
	order := members{
		"Name": of(edm.String), "Count": of(edm.Int32), "Big": of(edm.Int64), "Net": of(edm.Decimal), "Weight": of(edm.Double),
		"ID": of(edm.Guid), "Open": of(edm.Boolean), "Changed": of(edm.DateTimeOffset), "Hash": of(edm.Binary), "Day": day, "At": clock,
		"Org":      {Type: edm.Type{Kind: edm.String, MaxLength: 4}},
		"Note":     {Type: edm.Type{Kind: edm.String}, NotFilterable: true, NotSortable: true},
		"Address":  {Type: edm.Type{Kind: edm.Complex}, Scope: members{"City": of(edm.String)}},
		"Items":    leadsTo(item, true),
		"Customer": leadsTo(members{"Name": of(edm.String)}, false),
		"Memos":    {Type: edm.Type{Kind: edm.Entity, Collection: true}, Scope: item, Rows: mine},
		"Owner":    {Type: edm.Type{Kind: edm.Entity}, Scope: item, Rows: mine},
	}
	item["Order"] = leadsTo(order, false)
	if version == edm.V4 {
		order["Color"] = Member{Type: edm.Type{Kind: edm.Enum, Enum: color}}
		order["Lead"] = of(edm.Duration)
		order["Tags"] = Member{Type: edm.Type{Kind: edm.String, Collection: true}}
	}
	return Context{version, order}
}

var v2, v4 = orders(edm.V2), orders(edm.V4)

// check compares an outcome with want: the text, or "!" and words of the refusal.
func check(t *testing.T, input, got string, err error, want string) {
	t.Helper()
	words, refused := strings.CutPrefix(want, "!")
	switch {
	case refused && (err == nil || !strings.Contains(err.Error(), words)):
		t.Errorf("%s\n got %q, %v\nwant a refusal with %q", input, got, err, words)
	case !refused && (err != nil || got != want):
		t.Errorf("%s\n got %q, %v\nwant %q", input, got, err, want)
	}
}

func refusedAs(err error, reason Reason) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Reason == reason
}
