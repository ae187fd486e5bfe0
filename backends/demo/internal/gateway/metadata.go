package gateway

import (
	"bytes"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"html"
	"net/http"
	"strconv"
	"strings"
)

const (
	metadataNamespace = "http://schemas.microsoft.com/ado/2007/08/dataservices/metadata"
	decimalPrecision  = "16"
)

// metadata answers a request for $metadata, which exists only as XML.
func (s *Service) metadata(req *request) (*response, error) {
	if _, given := req.options["$format"]; given {
		return nil, syntaxError("System query option '$format' is not compatible with $metadata")
	}
	if accept := req.header.Get("Accept"); accept != "" && !strings.Contains(accept, "xml") && !strings.Contains(accept, "*/*") {
		return nil, refusal(http.StatusNotAcceptable, "$metadata is available as application/xml only")
	}
	var doc document
	doc.WriteString(xml.Header)
	if s.Version == V2 {
		s.writeV2Metadata(&doc)
	} else {
		s.writeV4Metadata(&doc)
	}

	res := newResponse(http.StatusOK, "application/xml", doc.Bytes())
	etag := fmt.Sprintf(`W/"%.8x"`, sha256.Sum256(res.body))
	if req.header.Get("If-None-Match") == etag {
		res = newResponse(http.StatusNotModified, "", nil)
	}
	res.header.Set("ETag", etag)
	return res, nil
}

// serviceDocument lists the entity sets.
func (s *Service) serviceDocument() *response {
	var names []string
	var sets []object
	for _, set := range s.Sets {
		names = append(names, set.Name)
		sets = append(sets, object{"name": set.Name, "url": set.Name})
	}
	if s.Version == V2 {
		return newResponse(http.StatusOK, "application/json", marshal(object{"d": object{"EntitySets": names}}))
	}
	return newResponse(http.StatusOK, "application/json", marshal(object{"@odata.context": "$metadata", "value": sets}))
}

// document writes XML. Attributes are pairs of name and value, and one with an
// empty value is left out.
type document struct{ bytes.Buffer }

func (d *document) element(name string, content func(), attributes ...string) {
	d.WriteString("<" + name)
	for i := 0; i < len(attributes); i += 2 {
		if attributes[i+1] != "" {
			d.WriteString(" " + attributes[i] + `="` + html.EscapeString(attributes[i+1]) + `"`)
		}
	}
	if content == nil {
		d.WriteString("/>")
		return
	}
	d.WriteByte('>')
	content()
	d.WriteString("</" + name + ">")
}

func (d *document) empty(name string, attributes ...string) { d.element(name, nil, attributes...) }

func (d *document) text(name, text string, attributes ...string) {
	d.element(name, func() { d.WriteString(html.EscapeString(text)) }, attributes...)
}

func (d *document) keyRefs(name string, set *Set, attributes ...string) {
	d.element(name, func() {
		for _, p := range set.keys() {
			d.empty("PropertyRef", "Name", p.Name)
		}
	}, attributes...)
}

// facets returns the attributes that declare p in either version.
func (v Version) facets(p Property) []string {
	attributes := []string{"Name", p.Name, "Type", v.edmType(p.Type), "Nullable", when(p.is(Key|Required), "false")}
	switch p.Type {
	case String:
		return append(attributes, "MaxLength", when(p.Size > 0, strconv.Itoa(p.Size)))
	case Decimal:
		return append(attributes, "Precision", decimalPrecision, "Scale", strconv.Itoa(p.Size))
	case Timestamp:
		return append(attributes, "Precision", "7")
	default:
		return attributes
	}
}

func (s *Service) qualified(name string) string { return s.Namespace + "." + name }

func (s *Service) typeOf(set *Set, many bool) string {
	if many {
		return "Collection(" + s.qualified(set.typeName()) + ")"
	}
	return s.qualified(set.typeName())
}

// isCurrency tells a currency from a unit of measure, by SAP's naming.
func isCurrency(propertyName string) bool { return strings.HasSuffix(propertyName, "Currency") }

func when(condition bool, value string) string {
	if condition {
		return value
	}
	return ""
}
