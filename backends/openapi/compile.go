package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/glob"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/mistake"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A service is one version of a spec, compiled for a configuration.
type service struct {
	*Backend
	doc        *spec.Document
	operations []*operation
	// targets has one for each exposed operation of the spec, which tools may share.
	targets map[*spec.Operation]*mcp.Target
	offer   *mcp.Offer
	// usesETags is true if some write takes If-Match.
	usesETags bool
	// declared is made when a role first hides a field.
	declared func() *propertyIndex
}

// An operation is one exposed operation of the spec.
type operation struct {
	service *service
	source  *spec.Operation
	request *spec.Request
	// response is nil if the spec does not describe a JSON answer.
	response *spec.Schema
	tool     *tool
	offered  *mcp.Operation

	arguments []*argument
	pinned    []pinnedParameter
	body      *body
	pager     pager
	// fields are all that an item keeps. None means every one.
	fields  []string
	preview *pairing
	// notes are the administrator's words on the operation ("") and its fields.
	notes map[string]string
	// safe are the parameters that reveal no hidden field, by the administrator's word.
	safe         []string
	answerFields func() fieldIndex
	// rivals returns the routes that a path parameter must not turn this one into.
	rivals func() []*spec.Matcher
}

// A flaw is a fault of the spec, as opposed to one of the configuration.
type flaw struct{ error }

func (b *Backend) compile(doc *spec.Document) (*service, error) {
	s := &service{Backend: b, doc: doc, targets: map[*spec.Operation]*mcp.Target{}}
	s.declared = sync.OnceValue(func() *propertyIndex {
		return indexProperties(s.schemasOf(func(*operation) bool { return true })...)
	})
	add := s.addByGlob
	if b.Tools != "" {
		add = func() error { return mistake.At(s.addFromFile(), "tools") }
	}
	for _, step := range []func() error{add, s.checkOptions, s.pairPreviews, s.readNotes} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	api := new(*b.own.APIs[0])
	api.Description, api.Locate, api.Targets = prose(doc.Title, maxText), s.locator(), slices.Clip(api.Targets)
	for _, op := range s.operations {
		if target := op.offered.Target; target.Operations[0] == op.offered {
			api.Targets = append(api.Targets, target)
		}
	}
	s.offer = &mcp.Offer{APIs: []*mcp.API{api}}
	return s, nil
}

func matches(pattern string, op *spec.Operation) bool {
	return glob.Match(pattern, op.Name()) || glob.Match(pattern, op.Route())
}

func names(operations []*spec.Operation) (list []string) {
	for _, op := range operations {
		list = append(list, op.Name())
	}
	return list
}

func (s *service) addByGlob() error {
	var reads, writes []*spec.Operation
	for _, op := range s.doc.Operations {
		if op.Method == http.MethodGet {
			reads = append(reads, op)
		} else {
			writes = append(writes, op)
		}
	}
	if err := s.addMatching("operations", s.Operations, reads, "GET operation"); err != nil {
		return err
	}
	if err := s.addMatching("write", s.Writes, writes, "operation other than a GET"); err != nil {
		return err
	}
	if len(s.operations) == 0 {
		return errors.New("each operation that is named has a flaw; the log says which")
	}
	return nil
}

func (s *service) addMatching(option string, patterns []string, candidates []*spec.Operation, kind string) error {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(candidates, func(op *spec.Operation) bool { return matches(pattern, op) }) {
			return mistake.At(fmt.Errorf("%s %q matches no %s. %s", option, pattern, kind, suggest.Choices(pattern, names(candidates))), option, pattern)
		}
	}
	for _, source := range candidates {
		if !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, source) }) {
			continue
		}
		err := s.add(source, &tool{})
		named := slices.Contains(patterns, source.Name()) || slices.Contains(patterns, source.Route())
		if _, flawed := errors.AsType[flaw](err); flawed && !named {
			s.logger.Warn("leaving out an operation that the spec does not describe soundly", zap.Error(err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *service) addFromFile() error {
	for _, t := range s.tools {
		i := slices.IndexFunc(s.doc.Operations, func(op *spec.Operation) bool { return named(op, t.OperationID) })
		if i < 0 {
			return fmt.Errorf("%s: the spec has no operation_id %q. %s", s.Tools, t.OperationID,
				suggest.Choices(t.OperationID, names(s.doc.Operations)))
		}
		if !t.Enabled {
			continue
		}
		source := s.doc.Operations[i]
		if strings.TrimSpace(t.Description+source.Summary+source.Description) == "" {
			return fmt.Errorf("%s: %s needs a description, since the spec has none", s.Tools, t.OperationID)
		}
		if err := s.add(source, t); err != nil {
			return fmt.Errorf("%s: %w", s.Tools, err)
		}
	}
	return nil
}

func named(op *spec.Operation, name string) bool { return op.Name() == name || op.Route() == name }

// find returns the exposed operation with this id, route or tool name, or nil.
func (s *service) find(name string) *operation {
	for _, op := range s.operations {
		if named(op.source, name) || op.tool.ToolName == name {
			return op
		}
	}
	return nil
}

func (s *service) add(source *spec.Operation, t *tool) error {
	op := &operation{service: s, source: source, tool: t, response: source.Response(), notes: map[string]string{}}
	var err error
	if op.request, err = source.Request(); err != nil {
		return fmt.Errorf("%s: %w", source.Name(), flaw{err})
	}
	for _, step := range []func() error{op.offer, op.findPaging, op.bindParameters, op.bindBody, op.checkTool} {
		if err := step(); err != nil {
			return fmt.Errorf("%s: %w", source.Name(), err)
		}
	}
	op.rivals = s.rivalsOf(source)
	op.safe = s.safeFor(func(pattern string) bool { return matches(pattern, source) })
	op.answerFields = sync.OnceValue(func() fieldIndex { return indexFields(op.response, source.Path) })
	op.fields = t.Fields
	for _, rule := range s.Fields {
		if op.fields == nil && matches(rule.Operations, source) {
			op.fields = rule.Fields
		}
	}
	op.offered.Target.Operations = append(op.offered.Target.Operations, op.offered)
	s.operations, s.targets[source] = append(s.operations, op), op.offered.Target
	return nil
}

// offer makes the operation that the engine sees.
func (op *operation) offer() error {
	s, source, t := op.service, op.source, op.tool
	o := &mcp.Operation{
		Tool: cmp.Or(t.ToolName, source.ID, routeName(source)), KeepName: t.ToolName != "", Name: source.Name(),
		Describe: func(rights *policy.Rights) mcp.Description { return op.describe(rights, false) },
	}
	if shared := s.targets[source]; shared == nil {
		o.Target = op.target()
	} else if t.ToolName == "" {
		return errors.New("it is listed twice, so the second entry needs a tool_name")
	} else {
		o.Target, o.Name = shared, t.ToolName
	}
	op.offered = o

	reads := *cmp.Or(t.ReadOnly, new(source.Method == http.MethodGet))
	switch {
	case !reads:
		o.Access, o.Write, o.Mask, o.Confirm = policy.Act, op.write, op.mask, s.Confirm
		if s.Confirm == "" && s.Tools != "" {
			o.Confirm = mcp.ConfirmOff
		}
	case source.Method == http.MethodPut || source.Method == http.MethodPatch || source.Method == http.MethodDelete:
		return fmt.Errorf("a %s changes data, so it cannot have read_only: true", source.Method)
	default:
		o.Read, o.Paged = op.read, true
	}
	return nil
}

func (op *operation) target() *mcp.Target {
	source := op.source
	return &mcp.Target{
		Name: source.Name(), Alias: source.Route(), Label: prose(source.Summary, maxNestedText),
		Description: prose(cmp.Or(op.tool.Description, source.Description), maxText),
		Category:    op.service.Category, Keywords: op.keywords, CanHide: op.canHide,
	}
}

var (
	pathParameter = regexp.MustCompile(`\{([^}]*)\}`)
	notInToolName = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// routeName turns "GET /items/{id}" into "get_items_by_id".
func routeName(op *spec.Operation) string {
	name := strings.ToLower(op.Method) + pathParameter.ReplaceAllString(op.Path, "by_$1")
	return strings.Trim(notInToolName.ReplaceAllString(name, "_"), "_")
}

// checkOptions refuses an option that applies to nothing in the spec.
func (s *service) checkOptions() error {
	check := func(option, pattern string) error {
		if slices.ContainsFunc(s.doc.Operations, func(op *spec.Operation) bool { return matches(pattern, op) }) {
			return nil
		}
		return mistake.At(fmt.Errorf("%s %q matches no operation. %s", option, pattern, suggest.Choices(pattern, names(s.doc.Operations))), option, pattern)
	}
	var errs []error
	for _, rule := range s.Paging {
		errs = append(errs, check("paging", rule.Operations))
	}
	for _, rule := range s.Fields {
		errs = append(errs, check("fields", rule.Operations))
	}
	for _, rule := range s.SafeParameters {
		if !slices.ContainsFunc(s.own.APIs[0].Targets, func(t *mcp.Target) bool { return glob.Match(rule.Operations, t.Name) }) {
			errs = append(errs, check("safe_parameters", rule.Operations))
		}
	}
	for _, pin := range s.bodyPins {
		if !slices.ContainsFunc(s.doc.Operations, func(op *spec.Operation) bool {
			request, err := op.Request()
			return err == nil && request.Body != nil && reach(request.Body.Schema, respell(request.Body.Schema, pin.path)) != nil
		}) {
			pointer := "/" + strings.Join(pin.path, "/")
			errs = append(errs, mistake.At(fmt.Errorf("body %s: no request body in the spec has that field", pointer), "body", pointer))
		}
	}
	return cmp.Or(errs...)
}

// readNotes hands each "describe" to its operation. Names may hold dots, so the
// longest that names an operation wins.
func (s *service) readNotes() error {
	for name, text := range s.Describe {
		target := name
		for s.find(target) == nil && strings.Contains(target, ".") {
			target, _, _ = strings.CutLast(target, ".")
		}
		op, field := s.find(target), strings.TrimPrefix(name[len(target):], ".")
		switch {
		case slices.ContainsFunc(s.own.APIs[0].Targets, func(t *mcp.Target) bool { return t.Name == name }):
			continue
		case op == nil:
			return mistake.At(fmt.Errorf("describe %s: no exposed operation has that name. %s", name, suggest.Choices(name, s.names())), "describe", name)
		case field == "":
			op.offered.Target.Description = strings.TrimSpace(text + " " + op.offered.Target.Description)
		case op.argument(field) == nil && !op.mayHave(field):
			return mistake.At(fmt.Errorf("describe %s: %s has no argument or field %q", name, target, field), "describe", name)
		}
		op.notes[field] = text
	}
	return nil
}

func (s *service) names() (list []string) {
	for _, op := range s.operations {
		list = append(list, op.source.Name())
	}
	return list
}
