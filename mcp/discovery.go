package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/search"
)

// The discovery tools.
const (
	searchOperations = "search_operations"
	executeOperation = "execute_operation"
	readOperation    = "read_operation"
)

func textProperty(name, description string) Property {
	return Property{Name: name, Schema: &Schema{Type: String, Description: description}}
}

func objectProperty(name, description string) Property {
	return Property{Name: name, Schema: &Schema{Type: Object, Description: description}}
}

func required(p Property) Property {
	p.Required = true
	return p
}

// misplaced are arguments of an operation that models put beside its name.
var misplaced = func() map[string]string {
	reasons := map[string]string{}
	for name := range strings.FieldsSeq("cursor confirmation idempotency_key key etag parameters filter select expand orderby search top skip count format fields") {
		reasons[name] = `Put it inside "arguments".`
	}
	return reasons
}()

func (c *catalog) addDiscoveryTools() {
	add := func(name, description string, properties ...Property) *entry {
		en := &entry{listed: true, builtin: true, op: &Operation{
			Tool: name, Name: name,
			Describe: func(*policy.Rights) Description {
				input := &Schema{Properties: properties}
				if name != searchOperations {
					input.Refused = misplaced
				}
				return Description{Text: description, Input: input}
			},
		}}
		c.add(en)
		return en
	}

	finder := add(searchOperations,
		"Find the entity sets and operations for a task. Search in business terms, such as \"sales order item\". "+
			"Ask for detail \"full\" to see fields and arguments, then call "+executeOperation+".",
		textProperty("query", "Words to look for, or a name. Empty lists everything."),
		textProperty("api", "Only this API."),
		textProperty("category", "Only this category."),
		Property{Name: "detail", Schema: &Schema{Type: String, Enum: []string{"brief", "full"}, Description: "Default: brief."}},
		Property{Name: "limit", Schema: &Schema{Type: Integer, Minimum: "1", Description: "The most results to return."}},
	)
	finder.op.Read = searchCatalog

	routing := []Property{
		required(textProperty("api", "The API, from "+searchOperations+".")),
		required(textProperty("operation", "Such as list, get or aggregate, or the name of a function or operation.")),
		textProperty("entitySet", "The entity set, if the operation belongs to one."),
		textProperty("navProperty", "A navigation property for list to follow from the entity in arguments.key."),
		objectProperty("arguments", "The operation's own arguments, such as filter, select, top, key or cursor."),
		textProperty("path", "Only where a search result shows it: key and query options, such as ('1')?$select=Id."),
		objectProperty("headers", "Only where a search result shows it: request headers."),
	}
	body := Property{Name: "body", Schema: &Schema{Type: Object, Description: "Short for arguments.body."}}
	add(executeOperation, "Run an operation found with "+searchOperations+".", append(slices.Clone(routing), body)...).forward = forward
	add(readOperation, "Run an operation that only reads. Prefer it to "+executeOperation+" for every read.", routing...).forward =
		func(args Args) (Request, error) {
			req, err := forward(args)
			req.readOnly = true
			return req, err
		}
}

// forward turns the arguments of execute_operation into the request they name.
func forward(args Args) (Request, error) {
	var req Request
	var members []string
	for name, text := range jsonx.Members(string(args)) {
		switch raw := jsonx.Freeze(text); name {
		case "api":
			req.API = jsonx.Value(text).Str
		case "operation":
			req.Operation = jsonx.Value(text).Str
		case "entitySet":
			req.EntitySet = jsonx.Value(text).Str
		case "navProperty":
			req.Navigation = jsonx.Value(text).Str
		case "arguments":
			if raw != "{}" {
				req.Args, members = Args(raw), append(members, raw[1:len(raw)-1])
			}
		default:
			if raw != `""` && (name == "body" || raw != "{}") {
				members = append(members, string(jsonx.AppendKey(nil, name))+raw)
			}
		}
	}
	if req.Args == "" || len(members) > 1 { // otherwise an upload needs no copy
		req.Args = Args("{" + strings.Join(members, ",") + "}")
	}
	switch {
	case req.API == "" || req.Operation == "":
		return req, Errorf(InvalidArguments, "api and operation cannot be empty. Find them with %s.", searchOperations)
	case req.Navigation != "" && req.EntitySet == "":
		return req, Errorf(InvalidArguments, "navProperty needs an entitySet.")
	}
	return req, nil
}

// newIndex indexes the targets, without hidden fields. What the caller may not
// use is left out altogether, so that it cannot sway the ranking.
func (o *outlook) newIndex() *search.Index {
	documents := make([]search.Document, len(o.targets))
	shown := o.shown()
	for i, t := range o.targets {
		if !shown[i] {
			continue
		}
		documents[i] = search.Document{Name: t.Name, Label: t.Label, Description: t.Description, Category: t.Category, Keywords: t.Keywords}
		if hidden := o.rights[t.api.Name].Hidden(t.Name); len(hidden) > 0 && t.Keywords != nil {
			documents[i].Keywords = func(yield func(field, text string) bool) {
				t.Keywords(func(field, text string) bool { return slices.Contains(hidden, field) || yield(field, text) })
			}
		}
	}
	return search.New(documents)
}

// searchCatalog is search_operations.
func searchCatalog(_ context.Context, call *Call) (*Result, error) {
	o := call.origin.outlook
	visible, err := o.searchScope(call.Args.Get("api").Str, call.Args.Get("category").Str)
	if err != nil {
		return nil, err
	}
	var warnings []string
	for _, api := range slices.DeleteFunc(o.missing(), func(api string) bool { return !o.concerns(api) }) {
		warnings = append(warnings, fmt.Sprintf("The backend %s is not available, so it was not searched.", api))
	}
	query, full := call.Args.Get("query").Str, call.Args.Get("detail").Str == "full"
	found, total := o.index().Search(query, o.searchLimit(call.Args, full), visible)
	matched := total > 0
	if !matched {
		// A list to narrow down serves a model better than a dead end.
		for i := range o.targets {
			if visible(i) {
				found = append(found, i)
			}
		}
		total, full = len(found), false
		found = found[:min(total, o.searchLimit(call.Args, full))]
		warnings = append(warnings, "Nothing matched, so this is the start of the whole catalog. Try other words.")
	}

	out := fmt.Appendf(call.Buffer(min(call.limit, smallAnswer)).B, `{"matched":%t,"total":%d,"results":[`, matched, total)
	room := call.Room(nil, warnings) - len("]}")
	for n, i := range found {
		var summary []byte
		if full {
			// Only the best match may be abridged; a later one is better left brief.
			summary = o.full(o.targets[i], room-len(out)-1, n == 0)
		}
		if summary == nil {
			summary = o.brief(o.targets[i])
		}
		if len(out)+1+len(summary) > room {
			break
		}
		out = append(jsonx.AppendComma(out), summary...)
	}
	return &Result{Data: append(out, "]}"...), Warnings: warnings}, nil
}

func (o *outlook) searchLimit(args Args, full bool) int {
	limit := o.layout.maxResults
	if full {
		limit = o.layout.maxFullResults
	}
	if asked := args.Get("limit"); asked.Exists() && asked.Num < float64(limit) {
		return int(asked.Int())
	}
	return limit
}

// searchScope returns which targets a search covers.
func (o *outlook) searchScope(api, category string) (func(i int) bool, error) {
	if api != "" {
		if _, err := o.findAPI(api); err != nil {
			return nil, err
		}
	}
	shown := o.shown()
	if category != "" {
		var categories []string
		for i, t := range o.targets {
			if shown[i] && t.Category != "" && !slices.Contains(categories, t.Category) {
				categories = append(categories, t.Category)
			}
		}
		if !slices.Contains(categories, category) {
			return nil, Errorf(InvalidArguments, "Unknown category %q. %s", suggest.Clip(category), suggest.Choices(category, categories))
		}
	}
	return func(i int) bool {
		t := o.targets[i]
		return shown[i] && (api == "" || t.api.Name == api) && (category == "" || t.Category == category)
	}, nil
}
