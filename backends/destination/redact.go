package destination

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
)

const (
	// A shorter value would be found in a message by chance.
	shortestSecret = 6
	// A query value of this length is taken for a secret whatever its name.
	shortestKey = 16
)

var secretName = regexp.MustCompile(`(?i)key|token|secret|pass|sig|auth|code`)

// redact takes the request's secrets out of an error's body. Some servers quote
// the request there, and backends pass their messages on to the model.
func (x *exchange) redact(resp *Response, sent http.Header) {
	if resp.Status < http.StatusBadRequest {
		return
	}
	for _, secret := range x.secrets(sent) {
		for _, form := range []string{secret, escapeValue(secret), strings.ReplaceAll(secret, "/", `\/`)} {
			if len(secret) >= shortestSecret && bytes.Contains(resp.Body, []byte(form)) {
				resp.Body = bytes.ReplaceAll(resp.Body, []byte(form), []byte("…"))
			}
		}
	}
}

// secrets lists the logons, cookies and fixed values that a request carried.
func (x *exchange) secrets(sent http.Header) (secrets []string) {
	for _, c := range []*credential{x.logon, x.proxy} {
		for name := range c.Header {
			value := sent.Get(name)
			secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:]) // without the scheme
		}
	}
	for cookie := range strings.SplitSeq(sent.Get("Cookie"), "; ") {
		_, value, _ := strings.Cut(cookie, "=")
		secrets = append(secrets, strings.Trim(value, `"`))
	}
	// Without a caller, expand gives only the fixed values, and cannot fail.
	_ = x.route.header.expand(nil, func(_, value string) { secrets = append(secrets, value) })
	_ = x.route.query.expand(nil, func(name, value string) {
		if len(value) >= shortestKey || secretName.MatchString(name) {
			secrets = append(secrets, value)
		}
	})
	return secrets
}
