package odata

import (
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// changedMember lists, in the result of an update, the old and new value of
// each property that differs.
const changedMember = "@changed"

// written is what is known of an entity after a write.
type written struct {
	// key is nil for a new entity.
	key         expr.Key
	before, now snapshot
	asked       gjson.Result
}

// done returns the result of a write that has no data.
func (r *reply) done() *mcp.Result {
	return &mcp.Result{Status: r.Status, Warnings: append(destination.Caveats(r.Status), r.warnings...)}
}

// warn puts a warning of ours before the service's.
func warn(result *mcp.Result, text string) {
	result.Warnings = append([]string{text}, result.Warnings...)
}

// report returns an entity that has been written, as far as the caller may see it.
func (sc *scope) report(ctx context.Context, answer *reply, w written) *mcp.Result {
	result := answer.done()
	if w.key == nil && !sc.owner.Singleton {
		if w.key = w.now.key(sc); w.key != nil && sc.prefix == "" {
			sc.call.Note(func(t *mcp.Trail) { t.Key = sc.owner.Name + clip(w.key.Text(sc.service.version)) })
		}
	}
	onlyKey := func(why string) *mcp.Result {
		if warn(result, "The write was made. "+why); w.key != nil {
			result.Data = w.key.AppendJSON(nil)
		}
		return result
	}
	if !w.now.Exists() {
		return onlyKey("The entity could not be read back; read it to see what the service stored.")
	}
	// The service may have derived a value that the row filter depends on.
	if sc.restricted() && (w.key == nil || sc.service.requireRow(ctx, sc, w.key, policy.Read) != nil) {
		result.Warnings = nil
		return onlyKey("The entity is not shown, since it was not found among the rows that you may read.")
	}

	result.Data = masked(w.now.Result, sc)
	now := jsonx.Value(result.Data)
	if adjusted := sc.adjusted(w.asked, now); len(adjusted) > 0 {
		warn(result, clip("The service stored other values than were given for "+strings.Join(adjusted, ", ")+"."))
	}
	if w.before.Exists() {
		open := append(sc.call.Buffer(2*len(now.Raw)).B, now.Raw[:len(now.Raw)-len("}")]...)
		result.Data = append(sc.appendChanges(jsonx.AppendKey(open, changedMember), jsonx.Value(masked(w.before.Result, sc)), now), '}')
	}
	if len(result.Data) > sc.call.Room(nil, result.Warnings) {
		result.Data = nil
		return onlyKey("The entity is too large to show here; read it with select.")
	}
	return result
}

// adjusted lists the scalars that the service did not store as they were asked for.
func (sc *scope) adjusted(asked, now gjson.Result) (properties []string) {
	stored := membersOf(now)
	for name, text := range jsonx.Members(asked.Raw) {
		p := sc.property(name)
		if p == nil || p.Type.Collection || p.Type.Kind >= edm.Stream {
			continue
		}
		value := stored.Get(name)
		if !value.Exists() || value.Raw == string(text) {
			continue
		}
		want, _ := expr.FromJSON(jsonx.Value(text), p.Type) // it has been checked
		if got, err := expr.FromJSON(value, p.Type); err == nil && !got.Equal(want) {
			properties = append(properties, p.Name)
		}
	}
	return properties
}

func (sc *scope) appendChanges(dst []byte, before, now gjson.Result) []byte {
	old := membersOf(before)
	dst = append(dst, '{')
	for name, text := range jsonx.Members(now.Raw) {
		p := sc.property(name)
		if was := old.Get(name); was.Raw != string(text) && name != "@etag" && (p == nil || !sc.set.IsETag(p)) {
			dst = appendChange(dst, name, was, jsonx.Value(text))
		}
	}
	return append(dst, '}')
}

// appendChange appends "name":{"old":…,"new":…}, without old if that is not known.
func appendChange(dst []byte, name string, old, next gjson.Result) []byte {
	if dst = append(jsonx.AppendKey(dst, name), '{'); old.Exists() {
		dst = append(jsonx.AppendKey(dst, "old"), old.Raw...)
	}
	return append(append(jsonx.AppendKey(dst, "new"), next.Raw...), '}')
}

// maskJSON implements [mcp.Operation.Mask] for results of the scope's type.
func maskJSON(data []byte, sc *scope) ([]byte, error) {
	if sc == nil {
		return nil, errors.New("the caller may no longer see this type")
	}
	return masked(gjson.ParseBytes(data), sc), nil
}

func masked(value gjson.Result, sc *scope) []byte {
	return appendMasked(make([]byte, 0, len(value.Raw)), value, sc)
}

// appendMasked appends JSON that already has the shape of a result, less what
// the scope does not show. A nil scope shows everything.
func appendMasked(dst []byte, value gjson.Result, sc *scope) []byte {
	switch {
	case !value.Exists():
		return append(dst, "null"...)
	case sc == nil || value.Type != gjson.JSON:
		return append(dst, value.Raw...)
	case value.IsArray():
		dst = append(dst, '[')
		for _, item := range jsonx.Each(value) {
			dst = appendMasked(jsonx.AppendComma(dst), item, sc)
		}
		return append(dst, ']')
	}
	return appendMaskedMembers(dst, value, sc, appendMasked)
}

// appendMaskedMembers masks an object, and each of its values with mask.
func appendMaskedMembers(dst []byte, object gjson.Result, sc *scope, mask func([]byte, gjson.Result, *scope) []byte) []byte {
	dst = append(dst, '{')
	for name, text := range jsonx.Members(object.Raw) {
		switch i, declared := sc.layout.index[name]; {
		case name == changedMember:
			dst = appendMaskedMembers(jsonx.AppendKey(dst, name), jsonx.Value(text), sc, appendMaskedChange)
		case declared && sc.shows(i) && sc.layout.fields[i].treatment == asStructure:
			dst = mask(jsonx.AppendKey(dst, name), jsonx.Value(text), sc.child(i))
		case declared && sc.shows(i):
			dst = append(append(jsonx.AppendComma(dst), sc.layout.fields[i].key...), text...)
		case name == "@etag", name == "@type",
			!declared && !strings.Contains(name, "@") && sc.showsUndeclared(text[0] != '{' && text[0] != '['):
			dst = append(jsonx.AppendKey(dst, name), text...)
		}
	}
	return append(dst, '}')
}

func appendMaskedChange(dst []byte, oldAndNew gjson.Result, sc *scope) []byte {
	dst = append(dst, '{')
	for name, value := range jsonx.Each(oldAndNew) {
		dst = appendMasked(jsonx.AppendKey(dst, name), value, sc)
	}
	return append(dst, '}')
}
