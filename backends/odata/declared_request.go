package odata

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/address"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// callerHeaders are the headers that a caller may set. They negotiate the
// answer or guard a write, and say nothing of who is calling.
var callerHeaders = []string{
	"Accept", "Accept-Language", "If-Match", "If-None-Match", "Prefer",
	"DataServiceVersion", "MaxDataServiceVersion", "OData-Version", "OData-MaxVersion",
}

const maxHeaderValue = 1024

// A declaredRequest is a call's arguments as one checked request, whether they
// came as a path or as a key and options.
type declaredRequest struct {
	address.Address
	key []address.Part
	// deep reports that the caller added segments to the set and its key.
	deep bool
	// template is the path without the caller's values.
	template string
	header   http.Header
	warnings []string
}

func (e *endpoint) request(call *mcp.Call) (*declaredRequest, error) {
	suffix, err := address.ParseSuffix(call.Args.Get("path").Str, e.set.navigations)
	if err != nil {
		return nil, badPath(err)
	}
	if err := e.addKey(&suffix, call.Args.Get(e.keyArgument())); err != nil {
		return nil, err
	}
	if err := e.addOptions(&suffix, call.Args); err != nil {
		return nil, err
	}
	r := &declaredRequest{key: suffix.Segments[0].Key, deep: len(suffix.Segments) > 1}
	if len(e.keys) > 0 && r.key == nil && (!r.deep || strings.HasPrefix(suffix.Segments[1].Name, "$")) {
		return nil, e.needsKey()
	}
	if e.Route != "" {
		err = e.follow(r, call, suffix.Options)
	} else {
		err = e.extend(r, call, suffix)
	}
	if err != nil {
		return nil, err
	}
	return r, r.setHeaders(call.Args)
}

func (e *endpoint) keyArgument() string {
	if e.set.IsAction() {
		return "parameters"
	}
	return "key"
}

func (e *endpoint) needsKey() error {
	return mcp.Errorf(mcp.InvalidArguments, "This needs %s. Give %q, or a path such as %s.", listKeys(e.keys), e.keyArgument(), examplePath(e.keys))
}

func (e *endpoint) addKey(suffix *address.Address, key gjson.Result) error {
	if !key.Exists() {
		return nil
	}
	first := &suffix.Segments[0]
	if first.Key != nil {
		return mcp.Errorf(mcp.InvalidArguments, "The key is given twice, in %q and in \"path\". Leave out one.", e.keyArgument())
	}
	for _, k := range e.keys {
		value := mcp.Args(key.Raw).Get(k.Name)
		if value.Type == gjson.Null {
			return e.needsKey()
		}
		part := address.Part{Name: k.Name, Literal: value.Raw}
		switch k.Type {
		case "number":
		case "int64":
			part.Literal += "L"
		default:
			var err error
			if part, err = address.StringPart(k.Name, value.Str); err != nil {
				return mcp.Errorf(mcp.InvalidArguments, "The key is refused: %s.", err)
			}
		}
		if len(e.keys) == 1 {
			part.Name = ""
		}
		first.Key = append(first.Key, part)
	}
	return nil
}

// A queryArgument is an argument that stands for a query option.
type queryArgument struct {
	mcp.Property
	option string
	// single is true if it also applies to one entity.
	single bool
}

var queryArguments = []queryArgument{
	{mcp.Property{Name: "filter", Schema: &mcp.Schema{Type: mcp.String, MaxLength: 16 << 10, Description: "OData $filter."}}, "$filter", false},
	{mcp.Property{Name: "select", Schema: &mcp.Schema{Type: mcp.Array, Items: &mcp.Schema{Type: mcp.String}}}, "$select", true},
	{mcp.Property{Name: "expand", Schema: &mcp.Schema{Type: mcp.Array, Items: &mcp.Schema{Type: mcp.String}}}, "$expand", true},
	{mcp.Property{Name: "orderby", Schema: &mcp.Schema{Type: mcp.String}}, "$orderby", false},
	{mcp.Property{Name: "top", Schema: &mcp.Schema{Type: mcp.Integer, Minimum: "1", Maximum: "5000", Description: "Rows in all."}}, "$top", false},
	{mcp.Property{Name: "skip", Schema: &mcp.Schema{Type: mcp.Integer, Minimum: "0"}}, "$skip", false},
	{mcp.Property{Name: "count", Schema: &mcp.Schema{Type: mcp.Boolean}}, "$inlinecount", false},
}

func (e *endpoint) takes(option string) bool {
	return e.Options == nil || !strings.HasPrefix(option, "$") || slices.Contains(e.Options, option)
}

func (e *endpoint) addOptions(suffix *address.Address, args mcp.Args) error {
	for name, value := range jsonx.Each(gjson.Parse(string(args))) {
		i := slices.IndexFunc(queryArguments, func(a queryArgument) bool { return a.Name == name })
		if i < 0 {
			continue
		}
		option := address.Option{Name: queryArguments[i].option, Value: optionValue(value)}
		if _, twice := suffix.Option(option.Name); twice {
			return mcp.Errorf(mcp.InvalidArguments, "%s is given twice, in %q and in \"path\". Leave out one.", option.Name, name)
		}
		if option.Value != "" {
			suffix.Options = append(suffix.Options, option)
		}
	}
	// The gateway asks for JSON anyway, and services without $format refuse it.
	suffix.Options = slices.DeleteFunc(suffix.Options, func(o address.Option) bool { return o.Name == "$format" && !e.takes(o.Name) })
	for _, o := range suffix.Options {
		if !e.takes(o.Name) {
			return mcp.Errorf(mcp.InvalidArguments, "The service does not support %s here. %s", suggest.Clip(o.Name), suggest.Choices(o.Name, e.Options))
		}
		if destination.OverridesMethod(o.Name) {
			return mcp.Errorf(mcp.InvalidArguments, "The path must not change the request's method. Use the tool for that operation.")
		}
		if destination.ChoosesLogon(o.Name) {
			return mcp.Errorf(mcp.InvalidArguments, "The path must not set %s: the gateway's destination decides the client and the user. Leave it out.", suggest.Clip(o.Name))
		}
	}
	return nil
}

func optionValue(argument gjson.Result) string {
	switch {
	case argument.IsArray():
		var names []string
		for _, name := range argument.ForEach {
			names = append(names, name.Str)
		}
		return strings.Join(names, ",")
	case argument.Type == gjson.True:
		return "allpages"
	case argument.Type == gjson.False:
		return ""
	}
	return argument.String()
}

// extend addresses r to the set's own path with the caller's suffix.
func (e *endpoint) extend(r *declaredRequest, call *mcp.Call, suffix address.Address) error {
	base, added := e.set.base, suffix.Segments[1:]
	if e.Navigation != "" {
		added = append(added, address.Segment{Name: e.Navigation})
	}
	if err := e.set.checkReach(call.Rights, e.access, r.key != nil, added, suffix.Options); err != nil {
		return err
	}
	for _, o := range suffix.Options {
		if _, fixed := base.Option(o.Name); fixed {
			return mcp.Errorf(mcp.InvalidArguments, "The configuration sets %s for %s. Leave it out.", o.Name, e.set.Name)
		}
	}
	r.Segments, r.Options = slices.Concat(base.Segments, added), slices.Concat(base.Options, suffix.Options)
	r.template = cmp.Or(e.set.Path, e.set.Name)
	if r.key != nil {
		last := &r.Segments[len(base.Segments)-1]
		if last.Key != nil || last.Name == "" {
			return mcp.Errorf(mcp.InvalidArguments, "%s takes no key. Leave it out.", e.set.Name)
		}
		last.Key, r.template = r.key, r.template+"({key})"
	}
	if r.deep {
		r.template += "/{path}"
	}
	if e.Navigation != "" {
		r.template += "/" + e.Navigation
	}
	return e.set.checkOwner(call, e.access, r.Address)
}

// follow addresses r to the operation's route.
func (e *endpoint) follow(r *declaredRequest, call *mcp.Call, options []address.Option) (err error) {
	if r.deep || e.Writes() && options != nil {
		return mcp.Errorf(mcp.InvalidArguments, "This operation has its own address, so \"path\" can hold only its key, such as %s, and the options of a read.", examplePath(e.keys))
	}
	if err := e.set.checkReach(call.Rights, e.access, true, nil, options); err != nil {
		return err
	}
	if r.Address, err = e.fill(e.Route, r.key); err != nil {
		return err
	}
	r.Options, r.template = append(r.Options, options...), e.Route
	return nil
}

func (e *endpoint) fill(route string, key []address.Part) (address.Address, error) {
	if len(key) != len(e.keys) {
		return address.Address{}, e.needsKey()
	}
	var pairs []string
	for _, k := range e.keys {
		i := slices.IndexFunc(key, func(p address.Part) bool { return p.Name == k.Name || p.Name == "" && len(key) == 1 })
		if i < 0 {
			return address.Address{}, e.needsKey()
		}
		pairs = append(pairs, "{"+k.Name+"}", expr.EscapePath(key[i].Literal))
	}
	a, err := address.Parse(strings.NewReplacer(pairs...).Replace(route))
	if err != nil {
		return a, badPath(err)
	}
	return a, nil
}

func isRawValue(a address.Address) bool { return a.Segments[len(a.Segments)-1].Name == "$value" }

func acceptFor(a address.Address) http.Header {
	if isRawValue(a) {
		return acceptAny
	}
	return acceptJSON
}

func (r *declaredRequest) setHeaders(args mcp.Args) error {
	r.header = acceptFor(r.Address)
	headers := args.Get("headers")
	if !headers.Exists() {
		return nil
	}
	r.header = r.header.Clone()
	for name, value := range headers.ForEach {
		if !slices.ContainsFunc(callerHeaders, func(h string) bool { return strings.EqualFold(h, name.Str) }) {
			r.warnings = addWarnings(r.warnings, fmt.Sprintf("The header %q was not sent. Allowed: %s.", suggest.Clip(name.Str), strings.Join(callerHeaders, ", ")))
			continue
		}
		text := value.String()
		if len(text) > maxHeaderValue || !httpguts.ValidHeaderFieldValue(text) {
			return mcp.Errorf(mcp.InvalidArguments, "The header %s must be one line of at most %d bytes.", name.Str, maxHeaderValue)
		}
		r.header.Set(name.Str, text)
	}
	return nil
}
