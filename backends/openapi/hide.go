package openapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/glob"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

func (op *operation) hidden(rights *policy.Rights) []string {
	return rights.Hidden(op.offered.Target.Name)
}

// CheckPath reports why a role's field is not a path that can be hidden.
func CheckPath(path string) error {
	if slices.Contains(strings.Split(path, "."), "") || strings.ContainsAny(path, "*[]/") {
		return fmt.Errorf("write %q as names joined by dots, such as supplier.iban; arrays take no part", path)
	}
	return nil
}

// canHide reports whether a path can be hidden. Answers often hold more than
// their schema says, so a path that any operation has is hidden in all.
func (op *operation) canHide(path string) (bool, error) {
	if err := CheckPath(path); err != nil {
		return false, err
	}
	for _, a := range op.arguments {
		if a.In == spec.InPath && a.Name == path {
			return false, fmt.Errorf("%s is a key in the operation's path, and cannot be hidden", path)
		}
	}
	return op.service.declared().has(path) || op.answersWithMore(), nil
}

// mayHave reports whether the answer or the body can have the path.
func (op *operation) mayHave(path string) bool {
	return indexProperties(op.schemas()...).has(path) || op.answersWithMore()
}

// schemas returns those of the answer and the body.
func (op *operation) schemas() []*spec.Schema {
	if op.body == nil {
		return []*spec.Schema{op.response}
	}
	return []*spec.Schema{op.response, op.body.schema}
}

func (s *service) schemasOf(wanted func(*operation) bool) (schemas []*spec.Schema) {
	for _, op := range s.operations {
		if wanted(op) {
			schemas = append(schemas, op.schemas()...)
		}
	}
	return schemas
}

// answersWithMore reports whether the answer has parts that the spec does not describe.
func (op *operation) answersWithMore() bool {
	if op.response == nil && op.offered.Read != nil {
		return true
	}
	var open bool
	op.response.Walk(func(s *spec.Schema) {
		flat := s.Flat()
		open = open || flat.Open() && (flat.Type() == spec.Object || s == op.response && flat.Type() == "")
	})
	return open
}

// safeFor returns the parameters that the configuration vouches for.
func (b *Backend) safeFor(applies func(pattern string) bool) (names []string) {
	for _, rule := range b.SafeParameters {
		if applies(rule.Operations) {
			names = append(names, rule.Names...)
		}
	}
	return names
}

func (op *operation) guard(hidden []string) guard { return newGuard(hidden, op.answerFields, op.safe) }

// withholds reports whether a caller could learn a hidden value by trying values
// of an argument. Such an argument does not exist for that caller.
func (op *operation) withholds(a *argument, g guard) bool {
	if len(g.hidden) == 0 || op.pages(a) {
		return false
	}
	kind := a.schema.Flat().Type()
	switch {
	case a.In == spec.InPath:
		return g.suspectsSegment(a.Name)
	case g.suspects(a.Name):
		return true
	case !op.selectsBy(a) || g.knows(a.Name) || kind == spec.Object && a.Spreads():
		return false
	}
	return !hasWord(a.Name, expressionWords) || kind == spec.Boolean || kind == spec.Integer || kind == spec.Number
}

// selectsBy reports whether an argument may choose records, whatever its name. One
// that must have a single value leaves the caller no choice.
func (op *operation) selectsBy(a *argument) bool {
	return a.In == spec.InQuery && op.searches() && (!a.Required || len(a.schema.Flat().Rules.Enum) != 1)
}

// searches reports whether the operation may look for records. A POST that answers
// with a list may, though it is exposed as a write, unless its body brings that list.
func (op *operation) searches() bool {
	if op.offered.Read != nil || op.source.Method == http.MethodGet {
		return true
	}
	if op.source.Method != http.MethodPost || op.response == nil {
		return false
	}
	list := listPath(op.response, false, true)
	return list != "" && (op.body == nil || !newPropertyIndex(op.body.schema.Flat().Properties).has(list))
}

func (op *operation) pages(a *argument) bool {
	return a.Parameter == op.pager.parameter || a.Parameter == op.pager.size
}

func errProbes(what string) error {
	return mcp.Errorf(mcp.Forbidden, "Your roles hide fields of this operation, and %s could reveal them. Filter and sort only by fields that "+
		"the results show, with texts in quotes and without escapes. If it is harmless, the administrator can list it in safe_parameters.", suggest.Clip(what))
}

// CheckCriteria refuses an object of criteria that could reveal a field hidden in
// the call's target. visible are fields that its records are known to have.
func (c *Client) CheckCriteria(call *mcp.Call, criteria gjson.Result, visible ...string) error {
	target := call.Operation.Target.Name
	hidden := call.Rights.Hidden(target)
	if len(hidden) == 0 {
		return nil
	}
	g := newGuard(hidden, fieldsAt(visible...), c.backend.safeFor(func(pattern string) bool { return glob.Match(pattern, target) }))
	if name := g.probedBy(criteria, containsFold(g.safe, "filters")); name != "" {
		return errProbes(name)
	}
	return nil
}

// guardArgument refuses a value that could reveal a hidden field.
func (op *operation) guardArgument(a *argument, value gjson.Result, g guard) error {
	var probing bool
	switch {
	case !value.Exists():
		probing = a.Required && a.fallback == nil && !op.pages(a) // so it is withheld
	case op.pages(a) || value.Raw == string(a.fallback):
	case a.In == spec.InPath: // mostly an id, which may hold any character
		probing = hasWord(a.Name, expressionWords) && g.namedIn(value.String()) || !containsFold(g.safe, a.Name) && g.selectedBy(value.String())
	case value.IsObject() && a.Spreads():
		probing = g.probedBy(value, containsFold(g.safe, a.Name) || !op.selectsBy(a)) != ""
	default:
		probing = g.probes(a.Name, value, !op.selectsBy(a))
	}
	if probing {
		return errProbes(a.name)
	}
	return nil
}

// guardBody refuses a body that could reveal or overwrite a hidden field.
func (op *operation) guardBody(body gjson.Result, g guard) error {
	var probe string
	switch {
	case body.Type != gjson.JSON:
	case op.offered.Read != nil:
		probe = g.probedBy(body, containsFold(op.safe, bodyArgument))
	case op.searches() && body.IsObject() && !containsFold(op.safe, bodyArgument):
		probe = g.probedBy(body, true)
	case op.source.Method == http.MethodPost: // it may count, or change all that match
		probe = g.askedBy("", body)
	}
	if probe != "" {
		return errProbes(probe)
	}
	if op.source.Method == http.MethodPut && op.body != nil && slices.ContainsFunc(g.hidden, indexProperties(op.body.schema).has) {
		return mcp.Errorf(mcp.Forbidden, "This operation replaces a whole record, and would blank fields that your roles hide.")
	}
	if op.offered.Write != nil && op.overwrites(body, g) {
		return mcp.Errorf(mcp.Forbidden, "This body could change or copy fields that your roles hide. Change only single fields that the results show.")
	}
	return nil
}

// mask hides fields in a recorded result.
func (op *operation) mask(call *mcp.Call, data []byte) ([]byte, error) {
	hidden := op.hidden(call.Rights)
	if len(hidden) > 0 && gjson.ParseBytes(data).Type != gjson.JSON {
		return nil, nil // text, which may quote anything
	}
	return jsoncut.Hide(data, hidden)
}
