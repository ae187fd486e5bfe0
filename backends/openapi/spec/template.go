package spec

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// A Template is a path with parameters, such as "/items/{id}".
type Template struct {
	// Query is the fixed query that some files write into the path.
	Query string
	// literals, which are escaped, stand before, between and after the names.
	literals, names []string
}

var placeholder = regexp.MustCompile(`\{([^{}/]+)\}`)

func parseTemplate(path string) (Template, error) {
	// A fragment only tells apart two operations on one path.
	plain, _, _ := strings.Cut(path, "#")
	plain, query, _ := strings.Cut(plain, "?")
	t := Template{Query: query, literals: placeholder.Split(plain, -1)}
	for _, match := range placeholder.FindAllStringSubmatch(plain, -1) {
		t.names = append(t.names, match[1])
	}
	if strings.ContainsAny(strings.Join(t.literals, "")+query, "{}") || hasDotSegment(plain) {
		return t, fmt.Errorf("the path %q is malformed", path)
	}
	for i, literal := range t.literals {
		t.literals[i] = (&url.URL{Path: unescape(literal), RawPath: literal}).EscapedPath()
	}
	return t, nil
}

func hasDotSegment(path string) bool {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' || r == ';' }) {
		if segment == "." || segment == ".." {
			return true
		}
	}
	return false
}

// Expand returns the path with each parameter's escaped value, which stays
// within its segment.
func (t Template) Expand(value func(name string) string) (string, error) {
	path := t.literals[0]
	for i, name := range t.names {
		text := value(name)
		if text == "" || hasDotSegment(unescape(text)) {
			return "", fmt.Errorf(`%s goes in the path, where it cannot be empty, "." or ".."`, name)
		}
		// In OData's Set('{key}'), a quote would end the key.
		if strings.HasSuffix(t.literals[i], "'") && strings.HasPrefix(t.literals[i+1], "'") {
			text = strings.ReplaceAll(text, "%27", "%27%27")
		}
		path += text + t.literals[i+1]
	}
	return path, nil
}

// A Matcher recognises the paths that a template expands to.
type Matcher struct {
	// Fixed counts the characters that are not parameters. Of two templates
	// that match a path, servers take the one with more.
	Fixed int

	pattern  *regexp.Regexp
	template Template
}

// Matcher returns the matcher of the operation's path, or nil if that is malformed.
func (o *Operation) Matcher() *Matcher {
	t, err := parseTemplate(o.Path)
	if err != nil {
		return nil
	}
	m := &Matcher{template: t}
	quoted := make([]string, len(t.literals))
	for i, literal := range t.literals {
		quoted[i] = inEitherForm(literal)
		m.Fixed += len(literal)
	}
	// Many servers ignore case.
	m.pattern = regexp.MustCompile("(?i)^" + strings.Join(quoted, "([^/]+)") + "$")
	return m
}

// inEitherForm returns a pattern for an escaped literal that also takes its
// punctuation escaped, as it is in a parameter's value. Servers decode first.
func inEitherForm(literal string) string {
	var pattern strings.Builder
	for c := range strings.SplitSeq(literal, "") {
		if escaped := string(AppendEscaped(nil, c)); escaped == c || c == "/" || c == "%" {
			pattern.WriteString(regexp.QuoteMeta(c))
		} else {
			pattern.WriteString("(?:" + regexp.QuoteMeta(c) + "|" + escaped + ")")
		}
	}
	return pattern.String()
}

// Matches reports whether an escaped path is one of the template's.
func (m *Matcher) Matches(path string) bool { return m.pattern.MatchString(path) }

// Values returns the parameters' values in a path that matches.
func (m *Matcher) Values(path string) map[string]string {
	values := map[string]string{}
	for i, text := range m.pattern.FindStringSubmatch(path)[1:] {
		if text = unescape(text); strings.HasSuffix(m.template.literals[i], "'") {
			text = strings.ReplaceAll(text, "''", "'")
		}
		values[m.template.names[i]] = text
	}
	return values
}
