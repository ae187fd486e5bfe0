package gateway

import (
	"encoding/json"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	jsonDate   = regexp.MustCompile(`^/Date\((-?\d{1,15})(?:[+-]\d{1,4})?\)/$`)
	jsonNumber = regexp.MustCompile(`^-?\d{1,29}(\.\d{1,29})?$`)
	jsonGUID   = regexp.MustCompile(`^` + guidPattern + `$`)
)

// payload is a decoded request body.
type payload struct {
	values   Row
	children map[*Navigation][]*payload
}

// decoder reads request bodies, in which each type has one JSON form.
type decoder struct {
	version       Version
	quotedNumbers bool
}

func (s *Service) decode(req *request, set *Set) (*payload, error) {
	contentType := req.header.Get("Content-Type")
	if mediaType, _, _ := mime.ParseMediaType(contentType); mediaType != "application/json" {
		return nil, refusal(http.StatusUnsupportedMediaType, "The request body has the unsupported format '%s'", contentType)
	}
	return decoder{s.Version, s.Version == V2 || isIEEE754Compatible(contentType)}.entity(set, req.body)
}

func (d decoder) entity(set *Set, data []byte) (*payload, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil || members == nil {
		return nil, syntaxError("Error while parsing the request body: expected a JSON object")
	}
	result := &payload{values: Row{}, children: map[*Navigation][]*payload{}}
	for name, raw := range members {
		var err error
		switch p, nav := property(set.Properties, name), set.navigation(name); {
		case p != nil:
			result.values[name], err = d.value(p, raw)
		case nav != nil && nav.many:
			result.children[nav], err = d.list(nav, raw)
		case d.version == V2 && name == "__metadata", d.version == V4 && strings.HasPrefix(name, "@odata."):
		default:
			err = Reject("/IWCOR/CX_DS_EP_PROPERTY_ERROR", name, "Property '%s' is invalid", name)
		}
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (d decoder) list(nav *Navigation, raw json.RawMessage) ([]*payload, error) {
	var wrapper map[string]json.RawMessage
	if d.version == V2 && json.Unmarshal(raw, &wrapper) == nil {
		raw = wrapper["results"]
	}
	var items []json.RawMessage
	if err := json.Unmarshal(raw, &items); err != nil {
		return nil, syntaxError("Navigation property '%s' needs a list of entities", nav.name)
	}
	children := make([]*payload, len(items))
	for i, item := range items {
		var err error
		if children[i], err = d.entity(nav.target, item); err != nil {
			return nil, err
		}
	}
	return children, nil
}

func (d decoder) value(p *Property, raw json.RawMessage) (any, error) {
	text := string(raw)
	if text == "null" {
		return nil, nil
	}
	quoted := json.Unmarshal(raw, &text) == nil
	var valid bool
	switch p.Type {
	case String:
		valid = quoted
	case GUID:
		valid = quoted && jsonGUID.MatchString(text)
	case Boolean:
		valid = !quoted && (text == "true" || text == "false")
	case Integer:
		valid = !quoted && jsonNumber.MatchString(text)
	case Decimal:
		valid = quoted == d.quotedNumbers && jsonNumber.MatchString(text)
	default:
		if m := jsonDate.FindStringSubmatch(text); m != nil && d.version == V2 {
			ms, err := strconv.ParseInt(m[1], 10, 64)
			return time.UnixMilli(ms).UTC(), err
		}
		typ, _, _ := V4.parseLiteral(text)
		valid = quoted && d.version == V4 && typ == p.Type
	}
	value, parsed := parseValue(p.Type, text)
	if !valid || !parsed {
		return nil, Reject("CX_SXML_PARSE_ERROR", p.Name, "Failed to read property '%s': %s is no value of type '%s'", p.Name, raw, d.version.edmType(p.Type))
	}
	return value, p.checkFacets(value)
}
