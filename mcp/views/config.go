// Package views turns declarations into read-only tools that fetch data under
// the caller's own rights and return it as a page for people, in the forms that
// MCP Apps hosts and classic mcp-ui hosts display.
package views

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// Config declares a view. It is also an entry of "ui" in an api-config.json.
type Config struct {
	// Tool is the name of the tool that shows the view.
	Tool string `json:"tool"`
	// Description tells the model what the view shows.
	Description string `json:"description,omitempty"`
	// URI is the ui:// address at which hosts fetch the template.
	URI string `json:"uri"`
	// Template is the HTML file. Its first "__DATA__", with the quotes, becomes
	// {"view","params","data"}, or null when a host fetches the bare template.
	Template string `json:"template"`
	// Partials maps literal tokens in the template to the files that replace them.
	Partials map[string]string `json:"partials,omitempty"`
	// RequiredScope is a token scope that the caller needs.
	RequiredScope string `json:"requiredScope,omitempty"`
	// Inputs are the tool's arguments.
	Inputs map[string]Input `json:"inputs,omitempty"`
	// Data names the sources, which are fetched concurrently.
	Data map[string]Source `json:"data,omitempty"`
	// FrameSize is the preferred width and height. Default: "100%", "760px".
	FrameSize []string `json:"frameSize,omitempty"`
}

// An Input is an argument of a view's tool.
type Input struct {
	// Type is "string", "number" or "boolean".
	Type        mcp.Type `json:"type"`
	Description string   `json:"description,omitempty"`
	Required    bool     `json:"required,omitempty"`
	// Default stands in for an omitted argument.
	Default json.RawMessage `json:"default,omitempty"`
	// Min and Max bound a number.
	Min json.Number `json:"min,omitempty"`
	Max json.Number `json:"max,omitempty"`
}

// A Source is a read that feeds a view: API and Path, or Tool and Arguments.
// Path and the values of Arguments may hold placeholders.
type Source struct {
	// API names a backend, and Path is below its root, with any query.
	API  string `json:"api,omitempty"`
	Path string `json:"path,omitempty"`
	// Tool names any tool that reads, and Arguments are given to it.
	Tool      string            `json:"tool,omitempty"`
	Arguments map[string]string `json:"arguments,omitempty"`
	// Optional turns a failure into null.
	Optional bool `json:"optional,omitempty"`
	// Select keeps only these dotted paths of each item.
	Select []string `json:"select,omitempty"`
	// Table writes each item as an array of the values in Select, and adds
	// "columns". It takes about half the room, and needs Select and Paginate.
	Table bool `json:"table,omitempty"`
	// Paginate repeats the read and yields {"items","total","truncated","pages"}.
	Paginate *Paginate `json:"paginate,omitempty"`
}

// Paginate says how a source is read page by page.
type Paginate struct {
	// Strategy is "offset" if {$offset} starts at 1, or "skiptop" if at 0.
	Strategy string `json:"strategy"`
	// PageSize is the value of {$pageSize}. Default: 100.
	PageSize int `json:"pageSize,omitempty"`
	// MaxItems caps the items of all pages. Default: 1000.
	MaxItems int `json:"maxItems,omitempty"`
	// ItemsPath is the dotted path of a page's items. Default: the first array
	// among value, resources, results, content and d.results.
	ItemsPath string `json:"itemsPath,omitempty"`
	// TotalPath is the dotted path of the backend's count of all items.
	TotalPath string `json:"totalPath,omitempty"`
}

var (
	toolName  = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)
	inputName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	viewURI   = regexp.MustCompile(`^ui://[A-Za-z0-9._~-]+(/[^\s]*)?$`)
)

// check reports a mistake outside the inputs and sources. Like every error of
// this file, it starts with the place within the Config.
func (c *Config) check() error {
	switch {
	case !toolName.MatchString(c.Tool):
		return fmt.Errorf("tool: %q is not a name of letters, digits, _, . and -", c.Tool)
	case !viewURI.MatchString(c.URI):
		return fmt.Errorf("uri: %q is not an address such as ui://my-server/orders", c.URI)
	case c.Template == "":
		return errors.New("template: name an HTML file")
	case c.FrameSize != nil && len(c.FrameSize) != 2:
		return errors.New(`frameSize: give a width and a height, such as "100%" and "760px"`)
	}
	if _, ok := c.Partials[""]; ok {
		return errors.New("partials: a token is empty")
	}
	return nil
}

func inputSchema(inputs map[string]Input) (*mcp.Schema, error) {
	schema := &mcp.Schema{Type: mcp.Object}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		in := inputs[name]
		if !inputName.MatchString(name) {
			return nil, fmt.Errorf("inputs: %q is not a name of up to 64 letters, digits, _, . and -", name)
		}
		if err := in.check(); err != nil {
			return nil, fmt.Errorf("inputs.%s.%w", name, err)
		}
		schema.Properties = append(schema.Properties, mcp.Property{
			Name:     name,
			Required: in.Required && in.Default == nil,
			Schema:   &mcp.Schema{Type: in.Type, Description: in.Description, Default: in.Default, Minimum: in.Min, Maximum: in.Max},
		})
	}
	return schema, nil
}

func (in Input) check() error {
	value, low, high := gjson.ParseBytes(in.Default), gjson.Parse(string(in.Min)), gjson.Parse(string(in.Max))
	fits, known := map[mcp.Type]bool{
		mcp.String:  value.Type == gjson.String,
		mcp.Number:  value.Type == gjson.Number,
		mcp.Boolean: value.IsBool(),
	}[in.Type]
	switch {
	case !known:
		return fmt.Errorf("type: %q is not string, number or boolean", in.Type)
	case in.Type != mcp.Number && (low.Exists() || high.Exists()):
		return errors.New("type: min and max need a number")
	case low.Exists() && high.Exists() && low.Num > high.Num:
		return errors.New("min: it is above max")
	case in.Default == nil:
		return nil
	case !fits:
		return fmt.Errorf("default: %s is not a %s", in.Default, in.Type)
	case low.Exists() && value.Num < low.Num, high.Exists() && value.Num > high.Num:
		return fmt.Errorf("default: %s is outside min and max", in.Default)
	}
	return nil
}

func (s *Source) check() error {
	byTool := s.Tool != "" || s.Arguments != nil
	switch p := s.Paginate; {
	case byTool && (s.API != "" || s.Path != ""):
		return errors.New("tool: give either api and path, or tool and arguments")
	case byTool && s.Tool == "":
		return errors.New("tool: name the tool that takes the arguments")
	case !byTool && s.API == "":
		return errors.New("api: name the API to read")
	case !byTool && s.Path == "":
		return errors.New("path: give the path to read")
	case slices.Contains(s.Select, ""):
		return errors.New("select: a path is empty")
	case s.Table && (p == nil || len(s.Select) == 0):
		return errors.New("table: it needs select and paginate")
	case p == nil:
		return nil
	case p.Strategy != "offset" && p.Strategy != "skiptop":
		return fmt.Errorf("paginate.strategy: %q is not offset or skiptop", p.Strategy)
	case p.PageSize < 0 || p.MaxItems < 0:
		return errors.New("paginate: pageSize and maxItems must be positive")
	}
	return nil
}
