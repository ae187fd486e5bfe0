package gateway

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Change is the creation, update or deletion of one row.
type Change struct {
	Old Row // nil in a creation
	New Row // nil in a deletion
	Now time.Time

	request *request
}

// Warn adds a message to the answer of a change that succeeds.
func (c *Change) Warn(code, target, text string) {
	c.request.warnings = append(c.request.warnings, Error{Code: code, Message: text, Target: target})
}

// atomically runs change and undoes all that it did if it fails.
func (s *Service) atomically(change func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	saved := map[*Set][]Row{}
	for _, set := range s.Sets {
		if set.Writable {
			saved[set] = slices.Clone(set.rows)
		}
	}
	err := change()
	if err != nil {
		for set, rows := range saved {
			set.rows = rows
		}
	}
	return err
}

// write serves any request that is not a read. The caller holds the lock.
func (s *Service) write(req *request) (*response, error) {
	for name := range req.options {
		if strings.HasPrefix(name, "$") && (s.Version == V2 || !slices.Contains(entityOptions, name)) {
			return nil, syntaxError("The Data Services Request contains SystemQueryOptions that are not allowed for this Request Type")
		}
	}
	r, err := s.resolve(req)
	if err != nil {
		return nil, err
	}
	var res *response
	switch post := req.method == http.MethodPost; {
	case post && r.operation != nil && r.operation.Act != nil:
		res, err = s.act(req, r)
	case r.operation != nil || r.count || !r.set.Writable || post == r.single:
		err = notAllowed()
	case post:
		res, err = s.create(req, r)
	case req.method == http.MethodDelete:
		res, err = s.delete(req, r)
	case req.method == http.MethodPatch, req.method == http.MethodPut, req.method == "MERGE" && s.Version == V2:
		res, err = s.update(req, r)
	default:
		err = notAllowed()
	}
	if err == nil && req.warnings != nil {
		s.setWarnings(res, req.warnings)
	}
	return res, err
}

func (s *Service) create(req *request, r *resource) (*response, error) {
	body, err := s.decode(req, r.set)
	if err != nil {
		return nil, err
	}
	q, err := s.Version.parseQuery(r.set, true, req.options)
	if err != nil {
		return nil, err
	}
	row, err := s.insert(req, r.set, body, r.inherited)
	if err != nil {
		return nil, err
	}
	for nav := range body.children {
		q.expanded[nav.name] = newQuery(nav.target)
	}
	res, err := s.entityResponse(req, http.StatusCreated, q, row)
	if err != nil {
		return nil, err
	}
	res.created = r.set.Name + r.set.predicate(row)
	res.header.Set("Location", req.origin+s.Path+"/"+res.created)
	return res, nil
}

// insert stores a new row with its children and returns it as it then stands.
func (s *Service) insert(req *request, set *Set, body *payload, inherited Row) (Row, error) {
	row := body.values
	for _, name := range set.having(Computed) {
		delete(row, name)
	}
	maps.Copy(row, inherited)
	for _, nav := range set.navigations {
		if !nav.down && len(set.follow(nav, row)) == 0 {
			return nil, notFound(nav.target.typeName())
		}
	}
	if err := s.commit(set, s.newChange(req, nil, row)); err != nil {
		return nil, err
	}
	for _, nav := range set.navigations {
		for _, child := range body.children[nav] {
			if _, err := s.insert(req, nav.target, child, set.keyValues(row)); err != nil {
				return nil, err
			}
		}
	}
	return set.Rows(set.keyOf(row)...)[0], nil
}

func (s *Service) update(req *request, r *resource) (*response, error) {
	c, err := s.changeOf(req, r)
	if err != nil {
		return nil, err
	}
	body, err := s.decode(req, r.set)
	if err != nil {
		return nil, err
	}
	if len(body.children) > 0 {
		return nil, refusal(http.StatusNotImplemented, "Inline entities are not allowed in an update")
	}
	for _, p := range r.set.Properties {
		value, given := body.values[p.Name]
		switch {
		case p.is(Computed):
		case p.is(Key | Immutable):
			if given && compare(value, c.Old[p.Name]) != 0 {
				return nil, Reject("/IWBEP/CM_MGW_RT/023", p.Name, "Property %s cannot be changed", p.Name)
			}
		case given || req.method == http.MethodPut:
			c.New[p.Name] = value
		}
	}
	if err := s.commit(r.set, c); err != nil {
		return nil, err
	}
	if s.Version == V4 {
		return s.entityResponse(req, http.StatusOK, newQuery(r.set), c.New)
	}
	res := newResponse(http.StatusNoContent, "", nil)
	s.setETag(res, r.set, c.New)
	return res, nil
}

func (s *Service) delete(req *request, r *resource) (*response, error) {
	c, err := s.changeOf(req, r)
	if err != nil {
		return nil, err
	}
	c.New = nil
	return newResponse(http.StatusNoContent, "", nil), s.commit(r.set, c)
}

func (s *Service) act(req *request, r *resource) (*response, error) {
	c, err := s.changeOf(req, r)
	if err != nil {
		return nil, err
	}
	if s.Version == V4 {
		body, err := s.decode(req, &Set{Properties: r.operation.Parameters})
		if err != nil {
			return nil, err
		}
		r.parameters = body.values
	}
	if err := requireAll(r.operation.Parameters, Required, r.parameters); err != nil {
		return nil, err
	}
	if err := r.operation.Act(c, r.parameters); err != nil {
		return nil, err
	}
	if err := s.commit(r.set, c); err != nil {
		return nil, err
	}
	return s.entityResponse(req, http.StatusOK, newQuery(r.set), c.New)
}

// changeOf starts a change of the one row of r, if the request has its ETag.
func (s *Service) changeOf(req *request, r *resource) (*Change, error) {
	row := r.rows[0]
	switch given, current := req.header.Get("If-Match"), s.etag(r.set, row); {
	case given == "" && current != "":
		return nil, refusal(http.StatusPreconditionRequired, `The Data Service Request is required to be conditional. Try using the "If-Match" header.`)
	case given != current && given != "*":
		return nil, refusal(http.StatusPreconditionFailed, "Precondition failed: the entity was changed by another user")
	}
	return s.newChange(req, row, maps.Clone(row)), nil
}

func (s *Service) newChange(req *request, before, after Row) *Change {
	// Two changes within a millisecond must still differ in their ETags.
	now := time.Now().UTC().Truncate(time.Millisecond)
	if !now.After(s.lastStamp) {
		now = s.lastStamp.Add(time.Millisecond)
	}
	s.lastStamp = now
	return &Change{Old: before, New: after, Now: now, request: req}
}

// commit runs the set's hooks around one change.
func (s *Service) commit(set *Set, c *Change) error {
	if c.New != nil {
		if err := requireAll(set.Properties, Required, c.New); err != nil {
			return err
		}
		set.complete(c.New)
	}
	if set.Before != nil {
		if err := set.Before(c); err != nil {
			return err
		}
	}
	if c.New == nil {
		set.remove(c.Old)
	} else if err := set.store(c); err != nil {
		return err
	}
	if set.After != nil {
		set.After(c)
	}
	return nil
}

func (s *Set) store(c *Change) error {
	if err := requireAll(s.Properties, Key, c.New); err != nil {
		return err
	}
	if c.Old == nil && len(s.Rows(s.keyOf(c.New)...)) > 0 {
		return refusal(http.StatusConflict, "%s%s already exists", s.Name, s.predicate(c.New))
	}
	if s.ETag != "" {
		c.New[s.ETag] = c.Now
	}
	s.Put(c.New)
	return nil
}

func (s *Service) setWarnings(res *response, warnings []Error) {
	messages := make([]object, len(warnings))
	for i, w := range warnings {
		messages[i] = object{"code": w.Code, "message": w.Message, "target": w.Target}
		if s.Version == V2 {
			messages[i]["severity"] = "warning"
		} else {
			messages[i]["numericSeverity"] = 3
		}
	}
	if s.Version == V4 {
		res.header.Set("sap-messages", string(marshal(messages)))
		return
	}
	messages[0]["details"] = messages[1:]
	res.header.Set("sap-message", string(marshal(messages[0])))
}
