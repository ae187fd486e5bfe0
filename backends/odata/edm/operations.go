package edm

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// signature reads what operations and V2 imports have in common.
func (p *parser) signature(e *element, action bool) *Operation {
	op := &Operation{
		Name:        e.attr("Name"),
		Label:       e.attr("label"),
		Description: documentation(e),
		Action:      action,
		Method:      http.MethodGet,
	}
	if action {
		op.Method = http.MethodPost
	}
	for _, c := range e.children {
		if c.name == "Parameter" && c.attr("Mode") != "Out" && p.named(c) {
			op.Parameters = append(op.Parameters, p.property(c))
		}
	}
	result := e.child("ReturnType")
	if name := cmp.Or(e.attr("ReturnType"), result.attr("Type")); name != "" {
		op.Returns = new(Type)
		p.typeOf(result, name, op.Returns)
	}
	if path := e.attr("EntitySetPath"); path != "" {
		op.ReturnPath = strings.Split(path, "/")
	}
	p.inline(e, annotateTypes, func(term string, a *element) { annotateOperation(op, term, a) })
	return op
}

// operation reads a V4 Function or Action.
func (p *parser) operation(e *element) {
	if !p.named(e) {
		return
	}
	op := p.signature(e, e.name == "Action")
	op.QualifiedName = p.qualified(e)
	p.operations[op.QualifiedName] = append(p.operations[op.QualifiedName], op)
	if e.isTrue("IsBound") {
		p.bindOperation(op)
	}
}

// bindOperation turns the first parameter into the binding, and offers the
// operation on that type and its subtypes.
func (p *parser) bindOperation(op *Operation) {
	if len(op.Parameters) == 0 {
		return
	}
	op.Binding, op.Parameters = &op.Parameters[0].Type, op.Parameters[1:]
	var offer func(*Struct)
	offer = func(s *Struct) {
		s.Operations = append(s.Operations, op)
		for _, derived := range s.Derived {
			offer(derived)
		}
	}
	p.later(linkOperations, func() {
		if op.Binding.Struct != nil {
			offer(op.Binding.Struct)
		}
	})
}

func (p *parser) operationImport(e *element) {
	if !p.named(e) {
		return
	}
	name, returnSet := e.attr("Name"), e.attr("EntitySet")
	if target := cmp.Or(e.attr("Function"), e.attr("Action")); target != "" {
		op := new(Operation)
		p.later(linkOperations, func() {
			if !mergeOverloads(op, p.operations[p.qualify(target)]) {
				p.warn("import %s is left out: %s is not declared", name, target)
				return
			}
			// Annotations on the operation reach the import too.
			p.operations[op.QualifiedName] = append(p.operations[op.QualifiedName], op)
			op.Name = name
			p.addImport(op, returnSet)
		})
		p.inline(e, annotateSets, func(term string, a *element) { annotateOperation(op, term, a) })
		return
	}

	// An import that names no method may have side effects unless it says otherwise.
	method := strings.ToUpper(e.attr("HttpMethod"))
	op := p.signature(e, method != http.MethodGet && (method != "" || !e.isFalse("IsSideEffecting")))
	op.Method = cmp.Or(method, op.Method)
	if e.isTrue("IsBindable") {
		op.QualifiedName = name
		p.bindOperation(op)
		return
	}
	actionFor := e.attr("action-for")
	p.later(linkOperations, func() {
		op.ActionFor = p.structs[p.qualify(actionFor)]
		p.addImport(op, returnSet)
	})
}

func (p *parser) addImport(op *Operation, returnSet string) {
	if p.operations["/"+op.Name] != nil {
		p.warn("import %s is declared twice; the first is used", op.Name)
		return
	}
	op.ReturnSet = p.setAt(returnSet)
	p.operations["/"+op.Name] = []*Operation{op}
	p.model.Operations = append(p.model.Operations, op)
}

// mergeOverloads makes one operation of the unbound overloads. A parameter that
// only some of them take becomes optional.
func mergeOverloads(into *Operation, overloads []*Operation) bool {
	found := false
	for _, op := range overloads {
		if op.Binding != nil {
			continue
		}
		if !found {
			*into, found = *op, true
			into.Parameters = slices.Clone(op.Parameters)
			continue
		}
		for _, parameter := range into.Parameters {
			parameter.HasDefault = parameter.HasDefault || op.Parameter(parameter.Name) == nil
		}
		for _, parameter := range op.Parameters {
			if into.Parameter(parameter.Name) == nil {
				parameter.HasDefault = true
				into.Parameters = append(into.Parameters, parameter)
			}
		}
	}
	return found
}

// Parameter returns the parameter of that name, or nil.
func (o *Operation) Parameter(name string) *Property {
	for _, p := range o.Parameters {
		if p.Name == name {
			return p
		}
	}
	return nil
}
