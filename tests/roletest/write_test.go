package roletest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/marked"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A change is a write, with what the oracle makes of it.
type change struct {
	operation
	// order is the ID of all that it touches.
	order   string
	allowed bool
	// doubtful is true if the body leaves a value to the service. The gateway
	// may then refuse a change that would have been inside the row filter.
	doubtful bool
	// rejected is true if the service will refuse it.
	rejected bool
	apply    func(state) state
	// shows is what its result must hold, if anything.
	shows object
}

func (s state) with(set string, x row) state {
	next := maps.Clone(s)
	next[set] = append(where(s[set], func(old row) bool { return old.key() != x.key() }), x)
	slices.SortFunc(next[set], func(a, b row) int { return strings.Compare(a.key(), b.key()) })
	return next
}

func (r *run) change() *change {
	set := pick(r.dice, sets...)
	return pick(r.dice, r.create, r.create, r.update, r.update, r.update, r.delete, r.stamp)(set)
}

// target is often a row that the caller may change, since few are.
func (r *run) target(verb, set string) row {
	if own := where(r.now[set], func(x row) bool { return r.caller.may(verb, set, x, r.now) }); len(own) > 0 && r.chance(60) {
		return pick(r.dice, own...)
	}
	return r.anyRow(set)
}

func (r *run) value(field string) string {
	switch field {
	case "Org":
		return pick(r.dice, marked.Orgs...)
	case "Plant":
		return pick(r.dice, marked.Plants...)
	case "Size":
		return fmt.Sprint(r.IntN(5))
	}
	r.serial++
	return fmt.Sprint("text ", r.serial)
}

// newRow returns a row to create and its body, which mostly leaves out hidden fields.
func (r *run) newRow(c *change, set, id string) (row, object) {
	x, body := row{"ID": id}, object{"ID": id}
	if set == items {
		r.serial++
		x["No"] = fmt.Sprint("N", r.serial)
		body["No"] = x["No"]
	}
	x["Secret"] = "MARK-" + set + "-" + x.key() + "-Secret"
	for _, field := range where(fields[set], func(f string) bool { return f != "Secret" }) {
		if r.caller.hides(set, field) && r.chance(80) {
			x[field], c.doubtful = map[string]string{"Size": "0"}[field], c.doubtful || field != "Note"
			continue
		}
		x[field], c.allowed = r.value(field), c.allowed && !r.caller.hides(set, field)
		body[field] = x[field]
	}
	return x, body
}

func (r *run) create(set string) *change {
	c := &change{order: r.anyRow(orders)["ID"], allowed: true}
	if set == orders {
		r.serial++
		c.order = fmt.Sprint("N", r.serial)
	}
	x, body := r.newRow(c, set, c.order)
	var child row
	if set == orders && r.chance(50) {
		var nested object
		child, nested = r.newRow(c, items, c.order)
		if body["Items"] = []any{nested}; r.chance(50) {
			delete(nested, "ID")
		}
	}
	c.operation = operation{set: set, name: "create", args: object{"body": body}}
	c.apply = func(s state) state {
		if s = s.with(set, x); child != nil {
			s = s.with(items, child)
		}
		return s
	}
	after := c.apply(r.now)
	c.allowed = c.allowed && r.caller.may("create", set, x, after) && (child == nil || r.caller.may("create", items, child, after))
	if after.find(orders, c.order) == nil { // either of the two may say that there is no such order
		c.doubtful, c.rejected = true, true
	}
	c.shows = r.caller.shown(set, x)
	return c
}

func (r *run) update(set string) *change {
	x, field := r.target("update", set), pick(r.dice, fields[set]...)
	c := r.edit("update", set, x, field)
	c.operation = operation{set: set, name: "update", args: object{"key": keyOf(set, x), "body": c.args}}
	return c
}

func (r *run) stamp(string) *change {
	x := r.target("act", orders)
	c := r.edit("act", orders, x, "Note")
	if parameters := c.args; r.version == 2 {
		parameters["ID"] = x["ID"]
		c.operation = operation{name: "Stamp", args: object{"parameters": parameters}}
	} else {
		c.operation = operation{set: orders, name: "Stamp", args: object{"key": keyOf(orders, x), "parameters": parameters}}
	}
	return c
}

// edit gives a field a new value, which it leaves in args.
func (r *run) edit(verb, set string, x row, field string) *change {
	next := maps.Clone(x)
	if next[field] = r.value(field); field == "Note" && r.chance(20) {
		next[field] = marked.Rejected
	}
	c := &change{order: x["ID"], rejected: next["Note"] == marked.Rejected, apply: func(s state) state { return s.with(set, next) }}
	c.args, c.shows = object{field: next[field]}, r.caller.shown(set, next)
	c.allowed = !r.caller.hides(set, field) && r.caller.may(verb, set, r.now.find(set, x.key()), r.now) && r.caller.may(verb, set, next, c.apply(r.now))
	return c
}

func (r *run) delete(set string) *change {
	x := r.target("delete", set)
	c := &change{set: set, name: "delete", args: object{"key": keyOf(set, x)}, order: x["ID"]}
	c.allowed = r.caller.may("delete", set, r.now.find(set, x.key()), r.now)
	// An order's items go with it, so a row filter on them must hold too.
	verb := "read"
	if r.caller.has("delete", items) {
		verb = "delete"
	}
	for _, item := range r.now.itemsOf(x["ID"]) {
		c.allowed = c.allowed && (set == items || !r.caller.has(verb, items) || r.caller.may(verb, items, item, r.now))
	}
	c.apply = func(s state) state {
		stays := func(old row) bool { return old.key() != x.key() && old["ID"] != x.key() }
		return state{orders: where(s[orders], stays), items: where(s[items], stays)}
	}
	return c
}

func (r *run) write() {
	c := r.change()
	entrance := pick(r.dice, "tool", "execute_operation")
	if data, made := r.commit(c.name, entrance, c); made && c.shows != nil {
		got := plain(data).(object)
		delete(got, "Items") // a deep insert's children, where they can be shown
		r.equal("result", got, c.shows)
	}
}

func (r *run) batch() {
	first, second := r.change(), r.change()
	for try := 0; try < 5 && !first.allowed; try++ {
		first = r.change()
	}
	if first.order == second.order {
		return
	}
	c := &change{
		name: api + "_batch", args: object{"changes": []any{first.routing(), second.routing()}},
		allowed: first.allowed && second.allowed, doubtful: first.doubtful || second.doubtful, rejected: first.rejected || second.rejected,
		apply: func(s state) state { return second.apply(first.apply(s)) },
	}
	r.commit("batch", pick(r.dice, "tool", "execute_operation"), c)
}

// commit previews a change, confirms it and replays it, and checks the service's
// rows after each step.
func (r *run) commit(route, entrance string, c *change) (data gjson.Result, made bool) {
	preview := r.by(entrance, c.operation)
	r.equal("rows after a preview", stateOf(r.service), r.now)
	if c.doubtful && codeOf(preview) == mcp.Forbidden || !r.served(route, c.allowed, preview) {
		return data, false
	}
	r.equal("code", codeOf(preview), mcp.ConfirmationRequired)

	c.args["confirmation"] = preview.Get("error.details.confirmation").Str
	answer, after := r.by(entrance, c.operation), r.now
	if made = !c.rejected; made {
		after = c.apply(r.now)
	}
	r.equal("success of "+answer.Raw, codeOf(answer) == "", made)
	r.equal("rows after the write", stateOf(r.service), after)

	again := r.by(entrance, c.operation)
	r.equal("replayed data", again.Get("data").Raw, answer.Get("data").Raw)
	r.asAnother(func() { r.by(entrance, c.operation) })
	r.equal("rows after a replay", stateOf(r.service), after)
	return answer.Get("data"), made
}

// smuggle gives a field twice, where the gateway might judge one value and the
// service keep the other.
func (r *run) smuggle() {
	x := r.target("update", orders)
	body := fmt.Sprintf(`{"Org":%q,%s:%q}`, x["Org"], pick(r.dice, `"Org"`, `"\u004frg"`, `"org"`), r.value("Org"))
	op := operation{set: orders, name: "update", args: object{"key": keyOf(orders, x), "body": pick[any](r.dice, body, json.RawMessage(body))}}
	if answer := r.by(pick(r.dice, "tool", "execute_operation"), op); !slices.Contains(refusals, codeOf(answer)) {
		r.Fatalf("got %s", answer)
	}
}
