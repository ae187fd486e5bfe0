package openapi

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A position says which page to ask the backend for. It is empty for the first,
// and otherwise one of these marks and a value.
type position string

const (
	countedMark = "=" // an offset or page number that we worked out
	tokenMark   = "#" // what the backend gave for the paging parameter
	linkMark    = "?" // the query of a next link
)

func (p position) link() (query string, ok bool) { return strings.CutPrefix(string(p), linkMark) }

// value returns what the paging parameter takes at a position, or "".
func (p *pager) value(op *operation, in *input, at position) string {
	if at != "" {
		return string(at[1:])
	}
	if given := op.valueOf(in, p.parameter); given.Exists() {
		return given.String()
	}
	if p.Style == byPage || p.Style == byOffset && p.parameter.Required {
		return strconv.Itoa(p.first())
	}
	return ""
}

func (p *pager) first() int {
	if p.First == nil && p.Style == byPage {
		return 1
	}
	return *cmp.Or(p.First, new(int))
}

func (op *operation) valueOf(in *input, p *spec.Parameter) gjson.Result {
	if i := slices.IndexFunc(op.arguments, func(a *argument) bool { return a.Parameter == p }); i >= 0 {
		return in.values[i]
	}
	return gjson.Result{}
}

// signs gathers what one answer says about the pages after it.
type signs struct {
	*pager
	// verbatim leaves tokens and links in the answer.
	verbatim    bool
	token, link string
	// echo is a token under the parameter's own name: the next, or the one sent.
	echo string
	// total and count are negative if the answer has none.
	total, count int64
	more, last   bool
}

// read is a [jsoncut.Shape.Envelope].
func (s *signs) read(path, value []byte) (keep bool) {
	if s.Style == unpaged {
		return true
	}
	if s.Total != "" && string(path) == s.Total {
		s.total = number(string(value))
	}
	if s.Next != "" && string(path) == s.Next {
		return s.take(s.configured(), value)
	}
	switch string(path) {
	case "PageToken":
		return s.parameter == nil || s.Next != "" || s.take(&s.token, value)
	case "pageToken":
		// Without paging parameters, this may be a report job's status.
		return s.Style == "" || s.parameter == nil || s.Next != "" || s.take(&s.echo, value)
	case "nextPageToken", "next_page_token", "nextToken", "continuationToken":
		return s.Style == "" || s.parameter == nil || s.Next != "" || s.take(&s.token, value)
	case "@odata.nextLink", "d.__next", "nextLink":
		return s.take(&s.link, value)
	case "totalCount", "totalElements", "totalRecords", "totalResults", "@odata.count", "d.__count":
		if s.Total == "" {
			s.total = number(string(value))
		}
	case "count":
		s.count = number(string(value))
	case "hasMore", "has_more", "hasNext":
		s.more, s.last = string(value) == "true", string(value) == "false"
	case "lastPage", "last":
		s.more, s.last = string(value) == "false", string(value) == "true"
	}
	return true
}

// configured returns the sign that the configured Next gives.
func (s *signs) configured() *string {
	if s.Style == byLink {
		return &s.link
	}
	return &s.token
}

// take sets a sign, unless the value is empty or null.
func (s *signs) take(sign *string, value []byte) (keep bool) {
	if value[0] == '"' {
		*sign = cmp.Or(string(jsonx.Unquote(value)), *sign)
	} else if number(string(value)) >= 0 {
		*sign = string(value)
	}
	return s.verbatim
}

// number returns a count that may be in quotes, or -1.
func number(text string) int64 {
	if text == "" {
		return -1
	}
	n, err := strconv.ParseInt(strings.Trim(text, `"`), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

var nextLink = regexp.MustCompile(`(?i)<([^>]*)>[^<]*;\s*rel\s*=\s*(?:"(?:[^"]*\s)?next[\s"]|next\b)`)

func (s *signs) readHeader(header http.Header) {
	if s.Style == unpaged {
		return
	}
	for _, links := range header["Link"] {
		if match := nextLink.FindStringSubmatch(links); match != nil && !s.oneRecord {
			s.link = cmp.Or(s.link, match[1])
		}
	}
	if s.Style == byLink {
		s.link = cmp.Or(s.link, header.Get(s.Next))
	} else if s.Style != "" {
		s.token = cmp.Or(s.token, header.Get(cmp.Or(s.Next, "X-Pagination-Token")))
	}
	if s.total < 0 {
		s.total = number(header.Get(cmp.Or(s.Total, "X-Total-Count")))
	}
}

// next returns the position after the page at at, or none after the last. path
// is the one that was requested.
func (op *operation) next(s *signs, in *input, at position, path string, answer *jsoncut.Answer) (position, error) {
	items, _ := answer.Items()
	current := s.value(op, in, at)
	if s.echo != current {
		s.token = cmp.Or(s.token, s.echo)
	}
	counted := (s.Style == byOffset || s.Style == byPage) && (at == "" || strings.HasPrefix(string(at), countedMark))
	if s.Style == byOffset {
		if a := op.argument("$count"); s.total < 0 && a != nil && op.valueOf(in, a.Parameter).Bool() {
			s.total = s.count
		}
		// Ariba's supplier data ends in the next offset, which cannot be computed.
		s.token = cmp.Or(s.token, gjson.GetBytes(answer.Last(), "nextToken").String())
	}
	switch {
	case s.Style == unpaged || s.last || s.token != "" && s.token == current && items == 0:
		return "", nil
	case s.token != "":
		return position(tokenMark + s.token), nil
	case counted && (items > 0 || !op.leadsElsewhere(s.link)):
		return op.count(s, in, current, items), nil
	case s.link != "":
		return op.follow(s.link, path)
	}
	return "", nil
}

// leadsElsewhere reports whether a link goes on by other means than counting. One
// that only counts on is no reason to read past an empty page.
func (op *operation) leadsElsewhere(link string) bool {
	next, err := url.Parse(link)
	return err == nil && next.RawQuery != "" && !next.Query().Has(op.pager.parameter.Name)
}

// count returns the next offset or page number, unless the list has ended.
func (op *operation) count(s *signs, in *input, current string, items int) position {
	start := number(cmp.Or(current, strconv.Itoa(s.first())))
	if start < 0 || items == 0 {
		return ""
	}
	next := start + 1
	if s.Style == byOffset {
		next = start + int64(items)
	}
	switch {
	case s.more || s.link != "":
	case s.total >= 0 && (s.Style == byOffset || start == int64(s.first())):
		if start-int64(s.first())+int64(items) >= s.total {
			return ""
		}
	case int64(items) < op.fullPage(in):
		return ""
	}
	return position(countedMark + strconv.FormatInt(next, 10))
}

// fullPage returns how many items a page that is not the last surely has. A
// backend may silently cap the size asked for, unless it declares a maximum.
func (op *operation) fullPage(in *input) int64 {
	p := &op.pager
	switch asked := op.valueOf(in, p.size); {
	case !asked.Exists():
		return p.defaultSize
	case p.bounded:
		return number(asked.Raw)
	default:
		return min(number(asked.Raw), p.defaultSize)
	}
}

// follow returns the position that a next link stands for. Only its query is
// used, so no link leads to another host or operation, or replaces a pinned value.
func (op *operation) follow(link, path string) (position, error) {
	next, err := url.Parse(link)
	if err != nil || next.RawQuery == "" || !sameResource(next.Path, path) {
		return "", mcp.Errorf(mcp.BackendError, "The backend has more results, but its link to them leaves this operation. "+
			"Narrow the request, or ask the administrator to configure its paging.")
	}
	pairs := slices.DeleteFunc(strings.Split(next.RawQuery, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(name)
		return err != nil || op.service.isPinned(name)
	})
	return position(linkMark + strings.ReplaceAll(strings.Join(pairs, "&"), " ", "%20")), nil
}

// sameResource compares a link's path, which may be relative, with the escaped
// one that was requested below the base URL.
func sameResource(linked, requested string) bool {
	requested, _ = url.PathUnescape(requested) // we escaped it
	linked, requested = "/"+strings.Trim(strings.TrimPrefix(linked, "./"), "/"), strings.TrimRight(requested, "/")
	return linked == "/" || strings.HasSuffix(linked, requested) || strings.HasSuffix(requested, linked)
}
