package gateway

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"
)

// part is one member of a multipart body.
type part struct {
	header textproto.MIMEHeader
	body   []byte
}

func malformedBatch(reason string) error {
	return syntaxError("The Data Services Request could not be understood due to malformed syntax: %s", reason)
}

// batch serves $batch. The whole body is parsed before any of it runs.
func (s *Service) batch(outer *request) (*response, error) {
	if outer.method != http.MethodPost {
		return nil, notAllowed()
	}
	parts, err := readParts(outer.header.Get("Content-Type"), outer.body)
	if err != nil {
		return nil, err
	}
	groups := make([][]*request, len(parts))
	for i, p := range parts {
		if groups[i], err = s.readGroup(outer, p); err != nil {
			return nil, err
		}
	}

	var answers []part
	for i, group := range groups {
		answer, failed := s.runGroup(group, parts[i].isChangeSet())
		answers = append(answers, answer)
		if failed && s.Version == V4 && !strings.Contains(outer.header.Get("Prefer"), "continue-on-error") {
			break
		}
	}
	status := http.StatusOK
	if s.Version == V2 {
		status = http.StatusAccepted
	}
	all := joinParts(answers)
	return newResponse(status, all.header.Get("Content-Type"), all.body), nil
}

func (p part) isChangeSet() bool {
	return strings.HasPrefix(p.header.Get("Content-Type"), "multipart/mixed")
}

// readGroup reads a change set or a single request.
func (s *Service) readGroup(outer *request, p part) ([]*request, error) {
	members := []part{p}
	if p.isChangeSet() {
		var err error
		if members, err = readParts(p.header.Get("Content-Type"), p.body); err != nil {
			return nil, err
		}
	}
	var group []*request
	for _, member := range members {
		req, err := readRequest(outer, member)
		switch {
		case err != nil:
			return nil, err
		case p.isChangeSet() && req.reads():
			return nil, malformedBatch("a change set holds a read")
		case p.isChangeSet() && s.Version == V4 && req.contentID == "":
			return nil, malformedBatch("a member of a change set has no Content-ID")
		case !p.isChangeSet() && s.Version == V2 && !req.reads():
			return nil, malformedBatch("a write stands outside a change set")
		}
		group = append(group, req)
	}
	return group, nil
}

// runGroup answers a failed change set with the one error, and undoes the rest.
func (s *Service) runGroup(group []*request, changeSet bool) (answer part, failed bool) {
	if !changeSet {
		res := s.serve(group[0])
		return res.asPart(group[0]), res.status >= http.StatusBadRequest
	}
	var answers []part
	created := map[string]string{}
	err := s.atomically(func() error {
		for _, req := range group {
			if reference, _, _ := strings.Cut(req.path, "/"); created[reference] != "" {
				req.path = created[reference] + req.path[len(reference):]
			}
			res, err := s.write(req)
			if err != nil {
				answer = s.failure(req, err).asPart(req)
				return err
			}
			created["$"+req.contentID] = res.created
			answers = append(answers, res.asPart(req))
		}
		return nil
	})
	if err != nil {
		return answer, true
	}
	return joinParts(answers), false
}

func readParts(contentType string, body []byte) ([]part, error) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	boundary := parameters["boundary"]
	if mediaType != "multipart/mixed" || boundary == "" {
		return nil, malformedBatch("expected multipart/mixed with a boundary")
	}
	// Go's reader would put up with bare line feeds.
	if !bytes.Contains(body, []byte("--"+boundary+"\r\n")) {
		return nil, malformedBatch("no boundary line that ends in CRLF")
	}
	var parts []part
	for reader := multipart.NewReader(bytes.NewReader(body), boundary); ; {
		next, err := reader.NextRawPart()
		if errors.Is(err, io.EOF) && len(parts) > 0 && bytes.Contains(body, []byte("--"+boundary+"--")) {
			return parts, nil
		}
		if err != nil {
			return nil, malformedBatch(err.Error())
		}
		content, err := io.ReadAll(next)
		if err != nil {
			return nil, malformedBatch(err.Error())
		}
		parts = append(parts, part{next.Header, content})
	}
}

func readRequest(outer *request, p part) (*request, error) {
	if p.header.Get("Content-Type") != "application/http" || p.header.Get("Content-Transfer-Encoding") != "binary" {
		return nil, malformedBatch("a part must be application/http in binary encoding")
	}
	head, body, complete := bytes.Cut(p.body, []byte("\r\n\r\n"))
	line, fields, _ := strings.Cut(string(head), "\r\n")
	words := strings.Split(line, " ")
	if !complete || len(words) != 3 || words[2] != "HTTP/1.1" {
		return nil, malformedBatch("a part must hold a request line, headers and an empty line")
	}
	header, err := textproto.NewReader(bufio.NewReader(strings.NewReader(fields + "\r\n\r\n"))).ReadMIMEHeader()
	if err != nil {
		return nil, malformedBatch(err.Error())
	}
	req := &request{method: words[0], origin: outer.origin, header: http.Header(header), body: body, contentID: p.header.Get("Content-ID")}
	req.path, req.query, _ = strings.Cut(words[1], "?")
	return req, req.parse()
}

func (res *response) asPart(req *request) part {
	var b bytes.Buffer
	fmt.Fprintf(&b, "HTTP/1.1 %d %s\r\n", res.status, http.StatusText(res.status))
	writeMessage(&b, textproto.MIMEHeader(res.header), res.body)
	header := textproto.MIMEHeader{"Content-Type": {"application/http"}, "Content-Transfer-Encoding": {"binary"}}
	if req.contentID != "" {
		header["Content-ID"] = []string{req.contentID}
	}
	return part{header, b.Bytes()}
}

func joinParts(parts []part) part {
	boundary := rand.Text()
	var b bytes.Buffer
	for _, p := range parts {
		b.WriteString("--" + boundary + "\r\n")
		writeMessage(&b, p.header, p.body)
		b.WriteString("\r\n")
	}
	b.WriteString("--" + boundary + "--\r\n")
	return part{textproto.MIMEHeader{"Content-Type": {"multipart/mixed; boundary=" + boundary}}, b.Bytes()}
}

func writeMessage(b *bytes.Buffer, header textproto.MIMEHeader, body []byte) {
	for name, values := range header {
		fmt.Fprintf(b, "%s: %s\r\n", name, values[0])
	}
	b.WriteString("\r\n")
	b.Write(body)
}
