package views

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	defaultPageSize = 100
	defaultMaxItems = 1000
)

// nextLinks are where OData says that a page is not the last.
var nextLinks = []string{"d.__next", "@odata.nextLink", "@nextLink"}

// invoke runs a read for the view's caller.
type invoke func(context.Context, mcp.Request) (*mcp.Result, error)

// A source is a compiled Source.
type source struct {
	Source
	name      string
	path      *pattern
	arguments map[string]*pattern
	keep      selection
	// pages reports that the request depends on {$offset}.
	pages bool
}

// fetched is a source's JSON and what the model is told about it.
type fetched struct {
	json    []byte
	summary string
}

func compileSource(name string, config Source, inputs map[string]Input) (*source, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	s := &source{Source: config, name: name, arguments: map[string]*pattern{}, keep: newSelection(config.Select)}
	paged := config.Paginate != nil
	var err error
	if s.path, err = parsePattern(config.Path, true, paged, inputs); err != nil {
		return nil, fmt.Errorf("path: %w", err)
	}
	s.pages = s.path.pages
	for argument, text := range config.Arguments {
		p, err := parsePattern(text, false, paged, inputs)
		if err != nil {
			return nil, fmt.Errorf("arguments.%s: %w", argument, err)
		}
		s.arguments[argument], s.pages = p, s.pages || p.pages
	}
	return s, nil
}

func (s *source) request(v values) (mcp.Request, error) {
	if s.Tool == "" {
		path, err := s.path.fill(v)
		return mcp.Request{API: s.API, Path: path, Verbatim: true}, err
	}
	// Every argument goes as text, which the engine converts by declared type.
	args := []byte{'{'}
	for _, name := range slices.Sorted(maps.Keys(s.arguments)) {
		text, err := s.arguments[name].fill(v)
		if err != nil {
			return mcp.Request{}, err
		}
		args = jsonx.AppendString(jsonx.AppendKey(args, name), text)
	}
	return mcp.Request{Tool: s.Tool, Args: mcp.Args(append(args, '}')), Verbatim: true}, nil
}

// read makes one request. more reports that the backend holds a further page.
func (s *source) read(ctx context.Context, run invoke, v values) (a answer, more bool, err error) {
	request, err := s.request(v)
	if err != nil {
		return a, false, err
	}
	result, err := run(ctx, request)
	switch {
	case err != nil:
		return a, false, err
	case result.Media == nil:
		a = newAnswer(jsonx.Bytes(cmp.Or(jsonx.Freeze(result.Data), "null")))
	case utf8.Valid(result.Media.Bytes):
		a = newAnswer(jsonx.AppendString(nil, result.Media.Bytes))
	default:
		return a, false, mcp.Errorf(mcp.BackendError, "The answer is neither JSON nor text, so a view cannot show it.")
	}
	more = result.Page != nil && result.Page.Next != nil ||
		slices.ContainsFunc(nextLinks, func(path string) bool { return len(textOf(a.outer.Find(path).value)) > 0 })
	return a, more, nil
}

func (s *source) fetch(ctx context.Context, run invoke, v values) (fetched, error) {
	if s.Paginate != nil {
		return s.fetchPages(ctx, run, v)
	}
	answer, more, err := s.read(ctx, run, v)
	if err != nil {
		return fetched{}, err
	}
	json, count := s.keep.appendAnswer(nil, answer)
	return fetched{json, summarize(count, more)}, nil
}

// textOf returns the text of a string, and nil for any other value.
func textOf(value []byte) []byte {
	if len(value) == 0 || value[0] != '"' {
		return nil
	}
	return jsonx.Unquote(value)
}

func (s *source) fetchPages(ctx context.Context, run invoke, v values) (fetched, error) {
	first, limit := 0, cmp.Or(s.Paginate.MaxItems, defaultMaxItems)
	if s.Paginate.Strategy == "offset" {
		first = 1
	}
	v.pageSize = cmp.Or(s.Paginate.PageSize, defaultPageSize)
	out, appendItem := []byte(`{"items":[`), s.keep.appender()
	if s.Table {
		out, appendItem = append(columns(s.Select).appendNames([]byte(`{"columns":`)), `,"items":[`...), columns(s.Select).appendRow
	}
	seen, total := 0, -1
	for pages := 1; ; pages++ {
		v.offset = first + seen
		answer, linked, err := s.read(ctx, run, v)
		if err != nil {
			return fetched{}, err
		}
		if n, err := strconv.Atoi(strings.Trim(string(answer.outer.follow(s.Paginate.TotalPath)), `"`)); err == nil {
			total = n
		}
		items := s.itemsOf(answer)
		// SCIM leaves the list out of a page that has no items.
		if !isArray(items) && pages == 1 && total != 0 {
			return fetched{}, mcp.Errorf(mcp.BackendError, "The answer has no list of items. The view's itemsPath must say where it is.")
		}
		count, in := 0, jsonx.NewScanner(items)
		for in.Array(); in.Next(); count++ {
			if seen+count < limit {
				out = appendItem(jsonx.AppendComma(out), &in)
			} else {
				in.Skip()
			}
		}
		seen += count
		// A short page is not the last if the backend, which may have its own
		// page size, says that there is more.
		more := linked || seen < total || total < 0 && count >= v.pageSize
		if more && s.pages && count > 0 && seen < limit {
			continue
		}
		kept, truncated := min(seen, limit), more || seen > limit
		out = fmt.Appendf(out, `],"total":%d,"truncated":%t,"pages":%d}`, max(total, kept), truncated, pages)
		return fetched{out, summarize(kept, truncated)}, nil
	}
}

func (s *source) itemsOf(a answer) []byte {
	if s.Paginate.ItemsPath != "" {
		return a.outer.follow(s.Paginate.ItemsPath)
	}
	return a.items().value
}

// summarize takes a negative count for an answer that is no list.
func summarize(count int, more bool) string {
	text := "1 result"
	if count >= 0 {
		text = strconv.Itoa(count) + " items"
	}
	if more {
		text += " (capped, more available)"
	}
	return text
}
