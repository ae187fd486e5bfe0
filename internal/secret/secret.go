// Package secret resolves configuration values that hold {env.NAME} and
// {file.PATH}. They are checked at start, and files are read again while the
// gateway runs, so that a secret rotates without a reload.
package secret

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

// Recheck is how long a file's content is used before it is read again.
const Recheck = time.Second

const maxFileSize = 16 << 20

// Braces around anything else are text, since passwords may hold them.
var placeholder = regexp.MustCompile(`\{(env|file|http)\.([^{}]*)\}`)

// A Value is a text that may change. The nil Value is the empty text.
type Value struct {
	// load is nil if the text cannot change.
	load    func() (string, error)
	current atomic.Pointer[reading]
}

type reading struct {
	text   string
	at     time.Time
	failed bool
}

// New returns the Value of text, or nil if text is empty. It fails if a
// variable or file that text names is missing or empty.
func New(text string) (*Value, error) {
	if text == "" {
		return nil, nil
	}
	v, err := watch(func() (string, error) { return Resolve(text) })
	if err == nil && !strings.Contains(text, "{file.") {
		v.load = nil
	}
	return v, err
}

// File returns a Value with the exact bytes of a file. path may hold placeholders.
func File(path string) (*Value, error) {
	path, err := Resolve(path)
	if err != nil {
		return nil, err
	}
	return watch(func() (string, error) {
		raw, err := readFile(path)
		return string(raw), err
	})
}

func watch(load func() (string, error)) (*Value, error) {
	text, err := load()
	if err != nil {
		return nil, err
	}
	v := &Value{load: load}
	v.current.Store(&reading{text: text, at: time.Now()})
	return v, nil
}

// Get returns the text. While a file is missing or empty, as it may be in the
// middle of a rotation, that is the last good one.
func (v *Value) Get() string {
	if v == nil {
		return ""
	}
	last := v.current.Load()
	if v.load == nil || time.Since(last.at) < Recheck {
		return last.text
	}
	text, err := v.load()
	// An unchanged text keeps its bytes, which makes comparing it free.
	if err != nil || text == last.text {
		text = last.text
	}
	if v.current.CompareAndSwap(last, &reading{text, time.Now(), err != nil}) && err != nil && !last.failed {
		warn(err)
	}
	return text
}

// String keeps the text out of anything that is printed by mistake.
func (v *Value) String() string { return "(secret)" }

func warn(err error) {
	caddy.Log().Named("mcp.secret").Warn("a changed file cannot be used; keeping its last good content", zap.Error(err))
}

// Resolve returns text with its placeholders replaced, once. What they stand
// for is not searched for further placeholders.
func Resolve(text string) (string, error) {
	var errs []error
	resolved := placeholder.ReplaceAllStringFunc(text, func(match string) string {
		kind, name, _ := strings.Cut(match[1:len(match)-1], ".")
		value, err := lookUp(kind, name)
		errs = append(errs, err)
		return value
	})
	return resolved, errors.Join(errs...)
}

func lookUp(kind, name string) (string, error) {
	switch kind {
	case "env":
		if value := os.Getenv(name); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %s is not set, or is empty", name)
	case "file":
		return readText(name)
	}
	return "", errRequestPlaceholder(name)
}

// errRequestPlaceholder explains {http.NAME}, which the Caddyfile adapter also
// makes of shorthands such as {file.name}.
func errRequestPlaceholder(name string) error {
	if file, ok := strings.CutPrefix(name, "request.uri.path.file."); ok {
		return fmt.Errorf("{file.%s} is Caddy's shorthand for part of a request; for a file write {file../%[1]s}", file)
	}
	return fmt.Errorf("{http.%s} belongs to a request and cannot be used here; use {env.NAME} or {file.PATH}", name)
}

func readText(path string) (string, error) {
	raw, err := readFile(path)
	if err != nil {
		return "", err
	}
	if raw, err = textfile.Decode(raw); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if text := strings.TrimRight(string(raw), "\r\n"); text != "" {
		return text, nil
	}
	return "", fmt.Errorf("%s is empty", path)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(raw) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	case len(raw) > maxFileSize:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	return raw, nil
}
