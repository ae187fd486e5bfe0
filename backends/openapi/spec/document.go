// Package spec reads Swagger 2.0, OpenAPI 3.0 and OpenAPI 3.1 documents into
// one model, checks values against their schemas, and writes parameters and
// bodies in their wire form.
//
// An operation is resolved only when it is asked for, so a flaw in one part of
// a vendor's file does not keep the rest from loading. A Document is not safe
// for concurrent use; the requests and schemas that it returns are.
package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

// A Document describes an API.
type Document struct {
	Title, Description string
	// BaseURL is the first server that the document names, with the defaults
	// of its variables. It may be empty or relative, and is often a sandbox.
	BaseURL string
	// Operations are in the document's order.
	Operations []*Operation
	// KeyNames are the parameters that the security schemes use for API keys.
	KeyNames []string

	swagger bool
	root    node
	refs    resolver
	schemas map[schemaKey]*Schema
	// leaves holds the schemas that have no parts, by their text. Files repeat
	// them by the thousand, and each takes more than a kilobyte.
	leaves map[string]*Schema
	// mediaTypes holds Swagger's "consumes" and "produces". Looking for them may
	// pass over the whole document, so it is done once.
	mediaTypes map[string][]string
}

// An Operation is one method on one path.
type Operation struct {
	// ID is the operationId. It may be empty.
	ID                   string
	Method, Path         string
	Summary, Description string
	Tags                 []string

	doc        *Document
	item, node node
}

// Route returns "METHOD /path".
func (o *Operation) Route() string { return o.Method + " " + o.Path }

// Name returns the operationId, or the route if there is none.
func (o *Operation) Name() string { return cmp.Or(o.ID, o.Route()) }

var methods = []string{
	http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch,
	http.MethodDelete, http.MethodHead, http.MethodOptions,
}

// Open reads a JSON or YAML file. Its references may lead to files in its
// folder or below, and nowhere else.
func Open(path string) (*Document, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	doc, err := Parse(text, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return doc, nil
}

// Parse reads the JSON or YAML text of the file at path. If path is empty, its
// references must stay within it.
func Parse(text []byte, path string) (*Document, error) {
	var folder, file string
	if path != "" {
		folder, file = filepath.Dir(path), filepath.Base(path)
	}
	value, err := parseText(text)
	if err != nil {
		return nil, err
	}
	root := node{value, file}
	d := &Document{root: root, refs: newResolver(folder, root), schemas: map[schemaKey]*Schema{}, leaves: map[string]*Schema{}}
	switch swagger, openapi := root.text("swagger"), root.text("openapi"); {
	case strings.HasPrefix(swagger, "2"):
		d.swagger = true
	case strings.HasPrefix(openapi, "3"):
	default:
		return nil, errors.New(`this is not Swagger 2.0 or OpenAPI 3: it has no "swagger" or "openapi" version of that kind`)
	}
	d.Title, d.Description = root.get("info").text("title"), root.get("info").text("description")
	d.BaseURL = d.baseURL()
	d.mediaTypes = map[string][]string{"consumes": root.texts("consumes"), "produces": root.texts("produces")}
	for _, schemes := range []node{root.get("securityDefinitions"), root.get("components").get("securitySchemes")} {
		for _, scheme := range schemes.members() {
			if scheme.text("type") == "apiKey" {
				d.KeyNames = append(d.KeyNames, scheme.text("name"))
			}
		}
	}
	d.readPaths()
	if len(d.Operations) == 0 {
		return nil, errors.New(`the document has no operation under "paths"`)
	}
	return d, nil
}

func (d *Document) baseURL() string {
	if d.swagger {
		host, base := d.root.text("host"), d.root.text("basePath")
		if host == "" {
			return base
		}
		if schemes := d.root.texts("schemes"); slices.Contains(schemes, "http") && !slices.Contains(schemes, "https") {
			return "http://" + host + base
		}
		return "https://" + host + base
	}
	server := d.root.get("servers").get("0")
	url := server.text("url")
	for name, variable := range server.get("variables").members() {
		if value := variable.get("default"); value.Exists() {
			url = strings.ReplaceAll(url, "{"+name+"}", value.String())
		}
	}
	return url
}

func (d *Document) readPaths() {
	ids, routes := map[string]int{}, map[string]bool{}
	for path, item := range d.root.get("paths").members() {
		item, err := d.refs.follow(item)
		if err != nil || !strings.HasPrefix(path, "/") {
			continue
		}
		for method, n := range item.members() {
			op := &Operation{Method: strings.ToUpper(method), Path: path, doc: d, item: item, node: n}
			if !slices.Contains(methods, op.Method) || !n.IsObject() || routes[op.Route()] {
				continue
			}
			op.ID, op.Summary, op.Description = n.text("operationId"), n.text("summary"), n.text("description")
			op.Tags = n.texts("tags")
			d.Operations = append(d.Operations, op)
			routes[op.Route()] = true
			ids[op.ID]++
		}
	}
	// An id that two operations share names neither: they go by their routes.
	for _, op := range d.Operations {
		if ids[op.ID] > 1 {
			op.ID = ""
		}
	}
}
