package gateway

import (
	"crypto/rand"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
)

// Error is a refusal, with the code of an ABAP message class.
type Error struct {
	Status  int
	Code    string
	Message string
	Target  string // the property at fault, if any
}

func (e *Error) Error() string { return e.Message }

// Reject is an application's refusal of a change.
func Reject(code, target, format string, args ...any) error {
	return &Error{http.StatusBadRequest, code, fmt.Sprintf(format, args...), target}
}

func refusal(status int, format string, args ...any) error {
	return &Error{Status: status, Code: fmt.Sprintf("/IWCOR/CX_OD_ERROR/%d", status), Message: fmt.Sprintf(format, args...)}
}

func syntaxError(format string, args ...any) error {
	return refusal(http.StatusBadRequest, format, args...)
}

func unknownProperty(set *Set, name string) error {
	return syntaxError("Property %s not found in type %s", name, set.typeName())
}

func notFound(segment string) error {
	return &Error{Status: http.StatusNotFound, Code: "/IWBEP/CM_MGW_RT/020", Message: "Resource not found for segment '" + segment + "'"}
}

func notAllowed() error {
	return refusal(http.StatusMethodNotAllowed, "The specified HTTP method is not allowed for the resource identified by the Data Service Request URI")
}

type object = map[string]any

// failure writes err in the shape of the service's version. V2 answers in XML
// unless JSON was asked for.
func (s *Service) failure(req *request, err error) *response {
	e := &Error{Status: http.StatusInternalServerError, Code: "/IWBEP/CM_MGW_RT/000", Message: err.Error()}
	errors.As(err, &e)
	transaction := make([]byte, 16)
	rand.Read(transaction)

	switch {
	case s.Version == V4:
		body := object{
			"code": e.Code, "message": e.Message,
			"innererror": object{"ErrorDetails": object{"@SAP__common.TransactionId": fmt.Sprintf("%X", transaction)}},
		}
		if e.Target != "" {
			body["target"] = e.Target
		}
		return newResponse(e.Status, "application/json", marshal(object{"error": body}))
	case req.acceptsJSON():
		return newResponse(e.Status, "application/json", marshal(object{"error": object{
			"code":    e.Code,
			"message": object{"lang": "en", "value": e.Message},
			"innererror": object{
				"transactionid": fmt.Sprintf("%X", transaction),
				"errordetails":  []object{{"code": e.Code, "message": e.Message, "severity": "error", "target": e.Target}},
			},
		}}))
	default:
		var doc document
		doc.element("error", func() {
			doc.text("code", e.Code)
			doc.text("message", e.Message, "xml:lang", "en")
			doc.element("innererror", func() { doc.text("transactionid", fmt.Sprintf("%X", transaction)) })
		}, "xmlns", metadataNamespace)
		return newResponse(e.Status, "application/xml", append([]byte(xml.Header), doc.Bytes()...))
	}
}

// marshal encodes values of our own making, which cannot fail.
func marshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
