package views

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	defaultPageSize = 100
	defaultMaxItems = 1000
	// maxSourceBytes holds all pages of a source to the limit of one backend answer.
	maxSourceBytes = 64 << 20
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
		a = newAnswer(gjson.Parse(cmp.Or(string(result.Data), "null")))
	case utf8.Valid(result.Media.Bytes):
		a = newAnswer(gjson.ParseBytes(jsonx.AppendString(nil, result.Media.Bytes)))
	default:
		return a, false, mcp.Errorf(mcp.BackendError, "The answer is neither JSON nor text, so a view cannot show it.")
	}
	more = result.Page != nil && result.Page.Next != nil ||
		slices.ContainsFunc(nextLinks, func(path string) bool { return a.outer[path].Str != "" })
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
	summary := "1 result"
	if items, ok := answer.items(); ok {
		summary = itemSummary(int(items.Get("#").Int()), more)
	}
	return fetched{s.keep.appendAnswer(nil, answer), summary}, nil
}

func (s *source) fetchPages(ctx context.Context, run invoke, v values) (fetched, error) {
	first, limit := 0, cmp.Or(s.Paginate.MaxItems, defaultMaxItems)
	if s.Paginate.Strategy == "offset" {
		first = 1
	}
	v.pageSize = cmp.Or(s.Paginate.PageSize, defaultPageSize)
	out, appendItem := []byte(`{"items":[`), s.keep.appendItem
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
		if n, err := strconv.Atoi(lookup(answer.Result, s.Paginate.TotalPath).String()); err == nil {
			total = n
		}
		items, ok := s.itemsOf(answer)
		// SCIM leaves the list out of a page that has no items.
		if !ok && pages == 1 && total != 0 {
			return fetched{}, mcp.Errorf(mcp.BackendError, "The answer has no list of items. The view's itemsPath must say where it is.")
		}
		for _, item := range items[:min(len(items), limit-seen)] {
			out = appendItem(jsonx.AppendComma(out), item)
		}
		if len(out) > maxSourceBytes {
			return fetched{}, mcp.Errorf(mcp.TooLarge, "The items exceed the limit of %d MiB. Ask for less.", maxSourceBytes>>20)
		}
		seen += len(items)
		// A short page is not the last if the backend, which may have its own
		// page size, says that there is more.
		more := linked || seen < total || total < 0 && len(items) >= v.pageSize
		if more && s.pages && len(items) > 0 && seen < limit {
			continue
		}
		kept, truncated := min(seen, limit), more || seen > limit
		out = fmt.Appendf(out, `],"total":%d,"truncated":%t,"pages":%d}`, max(total, kept), truncated, pages)
		return fetched{out, itemSummary(kept, truncated)}, nil
	}
}

func (s *source) itemsOf(answer answer) ([]gjson.Result, bool) {
	var items gjson.Result
	if s.Paginate.ItemsPath != "" {
		items = lookup(answer.Result, s.Paginate.ItemsPath)
	} else {
		items, _ = answer.items()
	}
	if !items.IsArray() {
		return nil, false
	}
	return items.Array(), true
}

func itemSummary(count int, more bool) string {
	if more {
		return fmt.Sprintf("%d items (capped, more available)", count)
	}
	return fmt.Sprintf("%d items", count)
}
