package gateway

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

const timestampLayout = "2006-01-02T15:04:05.0000000Z"

func (s *Service) read(req *request) (*response, error) {
	switch req.path {
	case "":
		return s.serviceDocument(), nil
	case "$metadata":
		return s.metadata(req)
	}
	r, err := s.resolve(req)
	if err != nil {
		return nil, err
	}
	if r.operation != nil {
		if r.operation.Find == nil {
			return nil, notAllowed()
		}
		r.rows = r.operation.Find(r.parameters)
	}
	q, err := s.Version.parseQuery(r.set, r.single, req.options)
	if err != nil {
		return nil, err
	}
	if r.single {
		return s.entityResponse(req, http.StatusOK, q, r.rows[0])
	}
	rows, total := q.apply(r.rows)
	if r.count {
		return newResponse(http.StatusOK, "text/plain", []byte(strconv.Itoa(len(rows)))), nil
	}

	rows = rows[min(q.served, len(rows)):]
	next := ""
	if len(rows) > s.PageSize {
		rows, next = rows[:s.PageSize], s.nextLink(req, q.served+s.PageSize)
	}
	e := s.newEncoder(req)
	e.page(q, rows, total, next)
	return e.response(req, http.StatusOK)
}

// nextLink is absolute in V2 and starts at the host's root in V4, as SAP's are.
func (s *Service) nextLink(req *request, served int) string {
	pairs := slices.DeleteFunc(strings.Split(req.query, "&"), func(pair string) bool {
		return pair == "" || strings.HasPrefix(pair, "$skiptoken=") || strings.HasPrefix(pair, "%24skiptoken=")
	})
	pairs = append(pairs, "$skiptoken="+strconv.Itoa(served))
	return when(s.Version == V2, req.origin) + s.Path + "/" + req.path + "?" + strings.Join(pairs, "&")
}

func (s *Service) entityResponse(req *request, status int, q *query, row Row) (*response, error) {
	e := s.newEncoder(req)
	if s.Version == V2 {
		e.WriteString(`{"d":{`)
		e.members(q, row)
		e.WriteString(`}}`)
	} else {
		e.WriteByte('{')
		e.field("@odata.context", "$metadata#"+q.set.Name+"/$entity")
		e.members(q, row)
		e.WriteByte('}')
	}
	res, err := e.response(req, status)
	if err == nil {
		s.setETag(res, q.set, row)
	}
	return res, err
}

func (s *Service) etag(set *Set, row Row) string {
	stamp, versioned := row[set.ETag].(time.Time)
	switch {
	case !versioned:
		return ""
	case s.Version == V2:
		return `W/"datetimeoffset'` + url.QueryEscape(stamp.Format(timestampLayout)) + `'"`
	default:
		return `W/"SADL-` + stamp.Format("20060102150405.0000000") + `"`
	}
}

func (s *Service) setETag(res *response, set *Set, row Row) {
	if etag := s.etag(set, row); etag != "" {
		res.header.Set("ETag", etag)
	}
}

// encoder writes entities as JSON, with their properties in declared order.
type encoder struct {
	bytes.Buffer
	service      *Service
	root         string
	quoteNumbers bool // decimals and counts are strings
}

func (s *Service) newEncoder(req *request) *encoder {
	quote := s.Version == V2 || isIEEE754Compatible(req.header.Get("Accept")+req.options["$format"])
	return &encoder{service: s, root: req.origin + s.Path + "/", quoteNumbers: quote}
}

func isIEEE754Compatible(mediaType string) bool {
	return strings.Contains(strings.ToLower(mediaType), "ieee754compatible=true")
}

func (e *encoder) response(req *request, status int) (*response, error) {
	if e.service.Version == V4 {
		return newResponse(status, "application/json;odata.metadata=minimal"+when(e.quoteNumbers, ";IEEE754Compatible=true"), e.Bytes()), nil
	}
	if !req.acceptsJSON() {
		return nil, refusal(http.StatusNotAcceptable, "This system does not serve Atom; send Accept: application/json")
	}
	return newResponse(status, "application/json; charset=utf-8", e.Bytes()), nil
}

func (e *encoder) page(q *query, rows []Row, total int, next string) {
	countName, rowsName, nextName, end := "@odata.count", "value", "@odata.nextLink", "}"
	if e.service.Version == V2 {
		countName, rowsName, nextName, end = "__count", "results", "__next", "}}"
		e.WriteString(`{"d":{`)
	} else {
		e.WriteByte('{')
		e.field("@odata.context", "$metadata#"+q.set.Name)
	}
	if q.count {
		e.name(countName)
		e.number(strconv.Itoa(total))
	}
	e.name(rowsName)
	e.list(q, rows)
	if next != "" {
		e.field(nextName, next)
	}
	e.WriteString(end)
}

func (e *encoder) list(q *query, rows []Row) {
	e.WriteByte('[')
	for i, row := range rows {
		e.WriteString(when(i > 0, ","))
		e.entity(q, row)
	}
	e.WriteByte(']')
}

func (e *encoder) entity(q *query, row Row) {
	e.WriteByte('{')
	e.members(q, row)
	e.WriteByte('}')
}

func (e *encoder) members(q *query, row Row) {
	v2, set := e.service.Version == V2, q.set
	uri, etag := e.root+set.Name+set.predicate(row), e.service.etag(set, row)
	if v2 {
		control := object{"id": uri, "uri": uri, "type": e.service.typeOf(set, false)}
		if etag != "" {
			control["etag"] = etag
		}
		e.field("__metadata", control)
	} else if etag != "" {
		e.field("@odata.etag", etag)
	}
	for _, p := range set.Properties {
		if q.selects(p.Name) || (!v2 && p.is(Key)) {
			e.name(p.Name)
			e.value(p, row[p.Name])
		}
	}
	for _, nav := range set.navigations {
		switch inner := q.expanded[nav.name]; {
		case v2 && !q.selects(nav.name): // even if it is expanded
		case inner != nil:
			e.expansion(nav, inner, set.follow(nav, row))
		case v2:
			e.field(nav.name, object{"__deferred": object{"uri": uri + "/" + nav.name}})
		}
	}
}

func (e *encoder) expansion(nav *Navigation, q *query, related []Row) {
	rows, total := q.apply(related)
	if q.count {
		e.name(nav.name + "@odata.count")
		e.number(strconv.Itoa(total))
	}
	e.name(nav.name)
	switch {
	case !nav.many:
		e.entity(q, rows[0])
	case e.service.Version == V2:
		e.WriteString(`{"results":`)
		e.list(q, rows)
		e.WriteByte('}')
	default:
		e.list(q, rows)
	}
}

func (e *encoder) value(p Property, value any) {
	switch value := value.(type) {
	case decimal.Decimal:
		if p.Type == Integer {
			e.WriteString(value.String())
		} else {
			e.number(value.StringFixed(int32(p.Size)))
		}
	case time.Time:
		switch {
		case e.service.Version == V2:
			e.WriteString(`"\/Date(` + strconv.FormatInt(value.UnixMilli(), 10) + when(p.Type == Timestamp, "+0000") + `)\/"`)
		case p.Type == Date:
			e.Write(marshal(value.Format(time.DateOnly)))
		default:
			e.Write(marshal(value))
		}
	default:
		e.Write(marshal(value))
	}
}

func (e *encoder) number(digits string) {
	quote := when(e.quoteNumbers, `"`)
	e.WriteString(quote + digits + quote)
}

func (e *encoder) name(name string) {
	e.WriteString(when(e.Bytes()[e.Len()-1] != '{', ",") + `"` + name + `":`)
}

func (e *encoder) field(name string, value any) {
	e.name(name)
	e.Write(marshal(value))
}
