// Package textfile is the one place where the bytes of a document become text.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
)

// MaxSize is the size of the largest document that the gateway reads.
const MaxSize = 256 << 20

// ErrWebPage is returned for HTML in place of a document.
var ErrWebPage = errors.New("this is a web page, probably a logon page saved in place of the document; log on, then download it again")

var (
	webPage     = regexp.MustCompile(`(?is)\A\s*(<\?xml.*?>\s*)?(<!--.*?-->\s*)*<(!doctype\s+html|html|head|body)\b`)
	xmlEncoding = regexp.MustCompile(`\A\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)
)

// Read returns a file's text, as Decode does, and refuses a web page.
func Read(path string) ([]byte, error) {
	raw, err := readBounded(path)
	if err != nil {
		return nil, err
	}
	text, err := Decode(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// ReadHTML is Read for files that are meant to be web pages or parts of them.
func ReadHTML(path string) ([]byte, error) {
	raw, err := readBounded(path)
	if err != nil {
		return nil, err
	}
	return decode(raw)
}

// Decode returns a document as UTF-8, which it must be already unless a byte
// order mark or, failing that, an XML declaration says otherwise. It refuses a
// web page. The text may be raw itself.
func Decode(raw []byte) ([]byte, error) {
	text, err := decode(raw)
	if webPage.Match(text[:min(len(text), 4096)]) {
		return nil, ErrWebPage
	}
	return text, err
}

// decode returns the text even if it is not UTF-8, with the error.
func decode(raw []byte) (text []byte, err error) {
	unmarked, err := declaredEncoding(raw)
	// No byte order mark starts with ASCII, so most documents need no copy.
	if text = raw; err == nil && (unmarked != encoding.Nop || len(raw) > 0 && raw[0] >= utf8.RuneSelf) {
		if err = memory.Afford(int64(len(raw))); err == nil {
			text, _, err = transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), raw)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case bytes.IndexByte(text, 0) >= 0:
		return text, errors.New("this is not text, or it is UTF-16 without a byte order mark; save it as UTF-8")
	case !utf8.Valid(text):
		return text, errors.New("it is in a code page, such as Windows' ANSI, that it does not name; save it as UTF-8")
	}
	return text, nil
}

func declaredEncoding(raw []byte) (encoding.Encoding, error) {
	declared := xmlEncoding.FindSubmatch(raw[:min(len(raw), 256)])
	if declared == nil {
		return encoding.Nop, nil
	}
	switch enc, name := charset.Lookup(string(declared[1])); {
	case enc == nil:
		return nil, fmt.Errorf("it declares the unknown encoding %q; save it as UTF-8, and declare that", declared[1])
	case strings.HasPrefix(name, "utf-"): // a declaration that reads as ASCII has outlived its UTF-16
		return encoding.Nop, nil
	default:
		return enc, nil
	}
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var raw bytes.Buffer
	if info.Size() <= MaxSize {
		if err := memory.Afford(info.Size()); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		raw.Grow(int(info.Size()) + bytes.MinRead)
		if _, err := raw.ReadFrom(io.LimitReader(file, MaxSize+1)); err != nil {
			return nil, err
		}
	}
	if info.Size() > MaxSize || raw.Len() > MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxSize>>20)
	}
	return raw.Bytes(), nil
}
