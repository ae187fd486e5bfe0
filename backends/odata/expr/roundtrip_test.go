package expr

import (
	"math/rand/v2"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
)

// A generator makes random, well-typed trees over a sales order.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) condition(depth int) node {
	comparison := pick(g, opEq, opNe, opGt, opGe, opLt, opLe)
	switch choice := g.IntN(8); {
	case depth == 0 || choice == 0:
		return pick(g,
			binary{comparison, path{"Day"}, literal{formDate, "2026-01-31", "2026-01-31"}},
			binary{comparison, path{"At"}, literal{formTime, "PT1H", "time'PT1H'"}},
			binary{comparison, path{"Changed"}, literal{formDateTime, "2026-01-31T10:00+01:00", "2026-01-31T10:00+01:00"}},
			binary{opEq, path{"Open"}, literal{formBoolean, "true", "true"}})
	case choice == 1:
		return binary{comparison, g.number(depth - 1), g.number(depth - 1)}
	case choice == 2:
		return binary{comparison, g.text(depth - 1), g.text(depth - 1)}
	case choice == 3:
		return call{pick(g, "contains", "substringof", "startswith"), []node{g.text(depth - 1), g.text(depth - 1)}}
	case choice == 4:
		return membership{g.text(depth - 1), []node{g.string(), g.string()}}
	case choice == 5:
		return unary{opNot, g.condition(depth - 1)}
	}
	return join(pick(g, opAnd, opOr), g.condition(depth-1), g.condition(depth-1), g.condition(depth-1))
}

func (g generator) number(depth int) node {
	switch choice := g.IntN(5); {
	case depth == 0 || choice == 0:
		return path{pick(g, "Net", "Weight")}
	case choice == 1:
		return unary{opNegate, g.number(depth - 1)}
	case choice == 2:
		text := strconv.Itoa(g.IntN(2000)-1000) + pick(g, "", ".50", "e2")
		return binary{opMul, g.number(depth - 1), literal{formNumber, text, text}}
	}
	return binary{pick(g, opAdd, opSub, opMul, opDiv, opMod), g.number(depth - 1), g.number(depth - 1)}
}

func (g generator) text(depth int) node {
	if depth == 0 || g.IntN(2) == 0 {
		return pick(g, path{"Name"}, path{"Address", "City"}, path{"Customer", "Name"})
	}
	return call{"concat", []node{g.text(depth - 1), g.string()}}
}

// string returns text made of what could end a literal, an option or a URL.
func (g generator) string() node {
	var text string
	for range g.IntN(5) {
		text += pick(g, "'", "''", " or ", ")", "(", ",", "&", "%27", "+", "#", ";", "\\", "\n", "ß", "{claim.x}", "a")
	}
	return literal{formString, text, quote(text)}
}

func TestRoundTrip(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 2))}
	for range 2000 {
		tree := g.condition(4)
		text, _ := write(tree, edm.V4)
		parsed, err := parseAll(parser{src: text}, (*parser).expression)
		if err != nil || !reflect.DeepEqual(parsed, tree) {
			t.Fatalf("%s does not read back as its tree: %v", text, err)
		}

		// What is sent to one version means the same when it is sent on to the other.
		sent := map[*Context]string{}
		for _, c := range []*Context{&v2, &v4} {
			f, err := c.Filter(text)
			if err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			sent[c] = f.String()
			if query, err := url.ParseQuery("f=" + EscapeQuery(f.String())); err != nil || len(query) != 1 || query.Get("f") != f.String() {
				t.Fatalf("%s does not survive a URL: %v", f, err)
			}
		}
		for from, to := range map[*Context]*Context{&v2: &v4, &v4: &v2} {
			if f, err := to.Filter(sent[from]); err != nil || f.String() != sent[to] {
				t.Fatalf("%s\nbecomes %s, %v\n   want %s", sent[from], f, err, sent[to])
			}
		}
	}
}

// FuzzExpressions checks that no text panics, and that whatever is accepted is
// written in a form that reads back as itself.
func FuzzExpressions(f *testing.F) {
	for _, seed := range []string{
		"Name eq 'O''Neil' and not (Net gt 1.5M or Day ge 2026-01-31T10:00Z)", "Items/any(it:it/Quantity in (1,2) and Open)",
		"substringof('x',Name) eq false", "Color has NS.Color'Red,1'", "Hash eq X'0a'", "-Count add 1 desc,Net", "At lt time'PT1H'",
		"Items($select=Name;$filter=Quantity gt 1;$expand=Order/Memos)", "Address/City,*", "Order='1',Item=2L",
		"Org in {claim.orgs} or startswith(Name,'{user.name}')", "Changed gt '/Date(-1+0060)/'", `Name in ["a\"b"]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stable := func(what string, rewrite func(string) (string, error)) {
			once, err := rewrite(text)
			if err != nil {
				return
			}
			if twice, err := rewrite(once); !refusedAs(err, TooLarge) && (err != nil || twice != once) {
				t.Fatalf("%s %q is written as %q, and that as %q, %v", what, text, once, twice, err)
			}
		}
		for _, c := range []Context{v2, v4, {}} {
			stable("filter", func(text string) (string, error) {
				filter, err := c.Filter(text)
				filter.Judge(func([]string) (Value, bool) { return Bool(true), true })
				return filter.String(), err
			})
			stable("orderby", func(text string) (string, error) {
				order, err := c.OrderBy(text)
				return order.String(), err
			})
			stable("select", func(text string) (string, error) {
				p, err := c.Projection([]string{text}, nil)
				return strings.Join(p.Select, ","), err
			})
			stable("expand", func(text string) (string, error) {
				if strings.Contains(text, "Memos") { // its row filter is added each time
					text = ""
				}
				p, err := c.Projection(nil, []string{text})
				_, expands := p.Options(c.Version)
				return expands, err
			})
			stable("key", func(text string) (string, error) {
				key, err := ParseKey(text, itemKey, c.Version)
				return strings.TrimSuffix(strings.TrimPrefix(key.Text(c.Version), "("), ")"), err
			})
			if rows, err := ParseRows(text); err == nil {
				_, _ = c.Rows(rows, func(string) []string { return []string{"1", text} })
			}
		}
	})
}
