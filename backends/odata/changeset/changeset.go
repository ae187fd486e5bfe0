// Package changeset writes a $batch that holds one change set, and reads its
// answer. OData V2 and V4 share this multipart format.
package changeset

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
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A Request is one write. Path and Query are escaped, and relative to the service's root.
type Request struct {
	Method, Path, Query string
	Header              http.Header
	Body                []byte
}

// Encode returns the body of the $batch request, with its Content-Type.
func Encode(requests []Request) (contentType string, body []byte) {
	random := rand.Text() // no caller can guess it, so no body holds it
	batch, set := "batch_"+random, "changeset_"+random
	var b bytes.Buffer
	fmt.Fprintf(&b, "--%s\r\nContent-Type: multipart/mixed; boundary=%s\r\n\r\n", batch, set)
	for i, r := range requests {
		fmt.Fprintf(&b, "--%s\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\nContent-ID: %d\r\n\r\n", set, i+1)
		fmt.Fprintf(&b, "%s %s HTTP/1.1\r\n", r.Method, strings.TrimSuffix(r.Path+"?"+r.Query, "?"))
		_ = r.Header.Write(&b) // a Buffer does not fail
		if len(r.Body) > 0 {
			fmt.Fprintf(&b, "Content-Length: %d\r\n", len(r.Body))
		}
		fmt.Fprintf(&b, "\r\n%s\r\n", r.Body)
	}
	fmt.Fprintf(&b, "--%s--\r\n\r\n--%s--\r\n", set, batch)
	return "multipart/mixed; boundary=" + batch, b.Bytes()
}

// A Response is the answer to one request, or to the whole change set.
type Response struct {
	// Index is that of the request, or -1 if the service does not say.
	Index  int
	Status int
	Header http.Header
	Body   []byte
}

// Decode reads the answer to a change set of n requests. If all succeeded, it
// returns their responses in the order of the requests. If the set was rolled
// back, it returns the refusal. An error means that the answer shows neither;
// its text holds nothing of the answer.
func Decode(contentType string, body []byte, n int) (responses []Response, refusal *Response, err error) {
	responses, err = appendParts(nil, contentType, bytes.NewReader(body), n, 2)
	if err != nil {
		return nil, nil, err
	}
	failed := func(r Response) bool { return r.Status >= 400 }
	succeeded := func(r Response) bool { return r.Status >= 200 && r.Status < 300 }
	if len(responses) > 0 && !slices.ContainsFunc(responses, func(r Response) bool { return !failed(r) }) {
		// 424 only says that another request failed.
		cause := slices.IndexFunc(responses, func(r Response) bool { return r.Status != http.StatusFailedDependency })
		return nil, &responses[max(cause, 0)], nil
	}
	if len(responses) != n || slices.ContainsFunc(responses, func(r Response) bool { return !succeeded(r) }) {
		return nil, nil, errors.New("it reports neither that all changes succeeded nor that all failed")
	}
	if !slices.ContainsFunc(responses, func(r Response) bool { return r.Index >= 0 }) { // V2 keeps the order
		return responses, nil, nil
	}
	slices.SortFunc(responses, func(a, b Response) int { return a.Index - b.Index })
	for i, r := range responses {
		if r.Index != i {
			return nil, nil, errors.New("its Content-IDs are not those of the requests")
		}
	}
	return responses, nil, nil
}

var errMalformed = errors.New("it is not well-formed multipart/mixed")

// appendParts flattens a multipart that is nested at most depth deep.
func appendParts(responses []Response, contentType string, body io.Reader, n, depth int) ([]Response, error) {
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || mediaType != "multipart/mixed" || depth == 0 {
		return nil, errMalformed
	}
	for parts := multipart.NewReader(body, parameters["boundary"]); len(responses) <= n; {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is an answer that was cut short
			return responses, nil
		}
		if err != nil {
			return nil, errMalformed
		}
		if inner := part.Header.Get("Content-Type"); strings.HasPrefix(strings.ToLower(inner), "multipart/") {
			responses, err = appendParts(responses, inner, part, n, depth-1)
		} else {
			var r Response
			r, err = readResponse(part, n)
			responses = append(responses, r)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("it has more parts than there were changes")
}

// readResponse takes a body to the end of its part, since services get Content-Length wrong.
func readResponse(part *multipart.Part, n int) (Response, error) {
	text := textproto.NewReader(bufio.NewReader(part))
	line, _ := text.ReadLine() // a failure leaves it empty
	words := strings.Fields(line)
	if len(words) < 2 || !strings.HasPrefix(words[0], "HTTP/") {
		return Response{}, errMalformed
	}
	status, err := strconv.Atoi(words[1])
	header, headerErr := text.ReadMIMEHeader()
	body, bodyErr := io.ReadAll(text.R)
	// Some services leave out the blank line where there is no body.
	if err != nil || bodyErr != nil || headerErr != nil && !errors.Is(headerErr, io.EOF) {
		return Response{}, errMalformed
	}
	r := Response{Index: -1, Status: status, Header: http.Header(header), Body: bytes.TrimSpace(body)}
	for _, id := range []string{part.Header.Get("Content-ID"), header.Get("Content-ID"), contentIDOf(r)} {
		if i, err := strconv.Atoi(id); err == nil && i >= 1 && i <= n && r.Index < 0 {
			r.Index = i - 1
		}
	}
	return r, nil
}

// contentIDOf returns the request that an error's body blames, in SAP's V4 or V2 way.
func contentIDOf(r Response) string {
	if r.Status < 400 {
		return ""
	}
	failure := gjson.GetBytes(bytes.TrimPrefix(r.Body, []byte("\uFEFF")), "error")
	for name, value := range failure.ForEach {
		if strings.HasSuffix(name.Str, "ContentID") {
			return value.String()
		}
	}
	return failure.Get("innererror.errordetails.0.ContentID").String()
}
